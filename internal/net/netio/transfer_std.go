//go:build !linux || race

package netio

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// The ordinary wrappers are the only stable interface outside Linux. They also tell
// the race detector which memory a call touches.

func receive(fd int, p []byte) (int, syscall.Errno) { return outcome(syscall.Read(fd, p)) }

func send(fd int, p []byte) (int, syscall.Errno) { return outcome(syscall.Write(fd, p)) }

func sendVectors(fd int, first []byte, rest [][]byte) (int, syscall.Errno) {
	return outcome(unix.Writev(fd, append([][]byte{first}, rest...)))
}

func outcome(n int, err error) (int, syscall.Errno) {
	if err != nil {
		return 0, Errno(err)
	}
	return n, 0
}

// peek looks for one byte without taking it.
func peek(fd int) (int, error) {
	var b [1]byte
	for {
		if n, _, err := unix.Recvfrom(fd, b[:], unix.MSG_PEEK); err != unix.EINTR {
			return n, err
		}
	}
}
