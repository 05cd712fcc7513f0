//go:build linux && !race

package netio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so the scheduler need not hear of them. The socket calls
// are used because read and write take a longer way through the kernel.

func receive(fd int, p []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
	return max(int(n), 0), errno
}

func send(fd int, p []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	return max(int(n), 0), errno
}

func sendVectors(fd int, first []byte, rest [][]byte) (int, syscall.Errno) {
	if len(rest) == 0 {
		return send(fd, first)
	}
	var vectors [maxVectors]unix.Iovec
	vectors[0].Base = unsafe.SliceData(first)
	vectors[0].SetLen(len(first))
	for i, p := range rest {
		vectors[i+1].Base = unsafe.SliceData(p)
		vectors[i+1].SetLen(len(p))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(1 + len(rest))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return max(int(n), 0), errno
}

// peek looks for one byte without taking it.
func peek(fd int) (int, error) {
	var b byte
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1, unix.MSG_PEEK|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
