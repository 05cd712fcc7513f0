package netio

import (
	"errors"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Pair returns the two ends of a new local connection. It lets code that needs a
// Conn talk, through a relay, to a connection of any other kind.
func Pair() (near, far *Conn, err error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	var ends [2]*Conn
	for i, fd := range fds {
		blockErr := unix.SetNonblock(fd, true)
		end, endErr := newConn(fd, netip.AddrPort{})
		ends[i], err = end, errors.Join(err, blockErr, endErr)
	}
	if err == nil {
		return ends[0], ends[1], nil
	}
	for _, end := range ends {
		if end != nil {
			_ = end.Close()
		}
	}
	return nil, nil, err
}

// WatchHangup is OnHangup for a socket of package net, from which it reads nothing.
// The socket stays open until stop is called, even if its owner closes it.
func WatchHangup(socket syscall.Conn, f func()) (stop func(), err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var dupErr error
	err = raw.Control(func(fd uintptr) { copied, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) })
	err = errors.Join(err, dupErr)
	if err != nil {
		return nil, err
	}
	c, err := newConn(copied, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	c.OnHangup(f)
	return func() {
		c.unregister() // closing a copy of a descriptor leaves it in the epoll set
		_ = c.Close()
	}, nil
}
