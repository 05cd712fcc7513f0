package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Parent returns the parent of a process, or 0 if that has ended.
func Parent(pid int) int {
	stat := read(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 || fields[0] == "Z" {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// ServingChild returns the child of a supervisor that serves, or 0 if there is none just now.
func ServingChild(t testing.TB, supervisor int) int {
	t.Helper()
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		Missing(t, "a process's children can be found only through /proc")
	}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if Parent(pid) == supervisor && strings.HasSuffix(read(folder+"/cmdline"), "\x00serving-child\x00") {
			return pid
		}
	}
	return 0
}

// ChildPid waits for the gateway to have a serving child, and returns it.
func (g *Gateway) ChildPid() (pid int) {
	g.t.Helper()
	Eventually(g.t, "a serving child", func() bool {
		pid = ServingChild(g.t, g.Pid())
		return pid != 0
	})
	return pid
}

// KillChild kills the serving child, and returns once it is gone with all its threads.
func (g *Gateway) KillChild() {
	g.t.Helper()
	pid := g.ChildPid()
	must(g.t, syscall.Kill(pid, syscall.SIGKILL))
	Eventually(g.t, "the child's end", func() bool { return syscall.Kill(pid, 0) != nil })
	g.Client.CloseIdleConnections()
}
