package bench

import (
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gateway/tests/harness"
)

func needLinux(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Fatal("measuring another process's CPU time needs Linux")
	}
}

// cpuTime sums the user and system time of a server's processes, which share its group.
func cpuTime(t testing.TB, server *harness.Gateway) (total time.Duration) {
	entries, err := os.ReadDir("/proc")
	must(t, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if group, err := syscall.Getpgid(pid); err != nil || group != server.Pid() {
			continue
		}
		// This is clock_getcpuclockid(3). It counts nanoseconds, where /proc counts hundredths.
		var used unix.Timespec
		must(t, unix.ClockGettime(int32(^pid<<3|2), &used))
		total += time.Duration(used.Nano())
	}
	return total
}

// peakMemory returns the most that the serving child has had resident, in MiB.
func peakMemory(t testing.TB, server *harness.Gateway) int {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(server.ChildPid()) + "/status")
	must(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kib >> 10
}
