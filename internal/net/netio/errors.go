package netio

import (
	"errors"
	"os"
	"syscall"
)

// ErrInterrupted is returned after Interrupt. It is a temporary net.Error, so that
// crypto/tls can go on reading once the interrupt is cleared.
var ErrInterrupted error = interruptedError{}

type interruptedError struct{}

func (interruptedError) Error() string   { return "interrupted" }
func (interruptedError) Timeout() bool   { return false }
func (interruptedError) Temporary() bool { return true }

// Errno returns the system's error number behind err: ETIMEDOUT for a timeout, and 0
// if there is none.
func Errno(err error) syscall.Errno {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return syscall.ETIMEDOUT
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}
