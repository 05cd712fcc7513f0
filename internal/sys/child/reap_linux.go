package child

import (
	"os"
	"os/signal"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReapOrphans collects, from now on, every child that Start did not start.
func ReapOrphans() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for {
			for reapOne() {
			}
			<-exits
		}
	}()
}

// reapOne reports whether there may be more to do.
func reapOne() bool {
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); err != nil {
		return err == unix.EINTR
	}
	// x/sys hides the union that starts with the pid. It is aligned as a pointer is.
	pid := int((*struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	})(unsafe.Pointer(&info)).pid)
	if pid == 0 {
		return false
	}
	starting.Lock()
	_, ours := owned.Load(pid)
	if !ours {
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // Nobody wants an orphan's status.
	}
	starting.Unlock()
	if ours {
		// It hides the others until its own goroutine has collected it.
		time.Sleep(time.Millisecond)
	}
	return true
}
