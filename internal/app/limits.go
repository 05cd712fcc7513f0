package app

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"gateway/internal/modules/process"
	"gateway/internal/sys/hostio"
)

func setLimits(s *process.Settings) (failures []error) {
	limit := func(name string, resource int, value *uint64) {
		if value == nil {
			return
		}
		var now syscall.Rlimit
		_ = syscall.Getrlimit(resource, &now) // On failure, zero asks for just the value.
		// The hard limit is never lowered: without root, a reload could not raise it again.
		if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: *value, Max: max(*value, now.Max)}); err != nil {
			failures = append(failures, &hostio.Error{Call: fmt.Sprintf("setrlimit(%s, %d)", name, *value), Err: err})
		}
	}
	limit("RLIMIT_NOFILE", syscall.RLIMIT_NOFILE, s.OpenFiles)
	limit("RLIMIT_CORE", syscall.RLIMIT_CORE, s.CoreSize)
	if s.Priority != 0 {
		if err := setPriority(s.Priority); err != nil {
			failures = append(failures, &hostio.Error{Call: fmt.Sprintf("setpriority(%d)", s.Priority), Err: err})
		}
	}
	return failures
}

// setPriority covers Linux too, where each thread has its own, and passes it to
// the threads that it starts.
func setPriority(priority int) error {
	threads, _ := os.ReadDir("/proc/self/task") // Elsewhere there are none to list.
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, priority) // It may have ended.
		}
	}
	return syscall.Setpriority(syscall.PRIO_PROCESS, 0, priority)
}
