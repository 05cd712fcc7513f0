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
	// The workers share one process, which gets the allowances of all if it can.
	limit := func(name string, resource int, value *uint64, workers int) {
		if value == nil {
			return
		}
		var now syscall.Rlimit
		_ = syscall.Getrlimit(resource, &now) // On failure, zero asks for just the value.
		// The hard limit is never lowered: without root, a reload could not raise it again.
		set := func(to uint64) error {
			return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: max(to, now.Max)})
		}
		total := *value * uint64(workers)
		if set(total) == nil {
			return
		}
		if err := set(max(*value, min(total, now.Max))); err != nil {
			_ = set(now.Max) // The most that there is comes nearest.
			failures = append(failures, &hostio.Error{Call: fmt.Sprintf("setrlimit(%s, %d)", name, *value), Err: err})
		}
	}
	limit("RLIMIT_NOFILE", syscall.RLIMIT_NOFILE, s.OpenFiles, s.WorkerCount())
	limit("RLIMIT_CORE", syscall.RLIMIT_CORE, s.CoreSize, 1)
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
