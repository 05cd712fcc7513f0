// Package luasocket is the C part of LuaSocket 3: socket.core. Its calls block and keep the
// worker, as on nginx, because scripts share one such socket between requests without a lock.
// It has nothing to do with cosockets, and looks names up as the system does.
package luasocket

import (
	"errors"
	"math"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/gcpace"
)

var (
	errTimeout = errors.New("timeout")
	errClosed  = errors.New("closed")
)

// wording is LuaSocket's text for the errors that it does not leave to C.
var wording = map[syscall.Errno]string{
	unix.EADDRINUSE: "address already in use", unix.EISCONN: "already connected", unix.EACCES: "permission denied",
	unix.ECONNREFUSED: "connection refused", unix.ECONNABORTED: "closed", unix.ECONNRESET: "closed",
	unix.EPIPE: "closed", unix.ETIMEDOUT: "timeout",
}

func describe(err error) string {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return err.Error()
	}
	if text, ok := wording[errno]; ok {
		return text
	}
	return errlog.Strerror(errno)
}

// role is what a socket can do now, by LuaSocket's name.
type role string

const (
	master      role = "tcp{master}"
	client      role = "tcp{client}"
	server      role = "tcp{server}"
	unconnected role = "udp{unconnected}"
	connected   role = "udp{connected}"
)

const noDescriptor = -1

type socket struct {
	role role
	// family is AF_UNSPEC, and there is no descriptor, until an address decides it.
	family, fd int
	closed     bool
	dropped    runtime.Cleanup
	counted    gcpace.Descriptors

	// The two timeouts, in seconds. A negative one is no limit.
	block, total   float64
	unread         []byte
	received, sent int
	born           time.Time
}

func newSocket(r role) *socket {
	return &socket{role: r, fd: noDescriptor, block: -1, total: -1, born: time.Now()}
}

func (s *socket) isUDP() bool { return s.role == unconnected || s.role == connected }

// adopt makes a descriptor, keeping it from any process that is being started meanwhile.
func (s *socket) adopt(create func() (int, error)) error {
	counted := gcpace.Opened(1)
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := create()
	if err != nil {
		counted.Closed()
		return err
	}
	unix.CloseOnExec(fd)
	s.fd, s.counted, s.dropped = fd, counted, runtime.AddCleanup(s, func(fd int) { _ = unix.Close(fd) }, fd)
	return unix.SetNonblock(fd, true)
}

func (s *socket) open(family int) error {
	kind := unix.SOCK_STREAM
	if s.isUDP() {
		kind = unix.SOCK_DGRAM
	}
	err := s.adopt(func() (int, error) { return unix.Socket(family, kind, 0) })
	if err != nil {
		return err
	}
	s.family, s.closed = family, false
	if family == unix.AF_INET6 {
		return unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 1)
	}
	return nil
}

func (s *socket) release() {
	if s.fd != noDescriptor {
		s.dropped.Stop()
		s.counted.Closed()
		_ = unix.Close(s.fd)
	}
	s.fd, s.unread = noDescriptor, nil
}

// forked returns a worker's copy, which has its own descriptor for the same connection.
func (s *socket) forked() *socket {
	twin := *s
	twin.fd, twin.unread = noDescriptor, append([]byte(nil), s.unread...)
	if s.fd != noDescriptor && twin.adopt(func() (int, error) { return unix.Dup(s.fd) }) != nil {
		twin.closed = true
	}
	return &twin
}

// A call is the time that one operation has left.
type call struct {
	// deadline is zero if there is no limit.
	deadline time.Time
	// heed lets the watchdog end a call that keeps its worker for too long.
	heed func()
}

const (
	heedInterval = 50 * time.Millisecond
	longestWait  = 1e9 // seconds
)

func newCall(heed func(), timeouts ...float64) call {
	shortest := math.Inf(1)
	for _, seconds := range timeouts {
		if seconds >= 0 {
			shortest = min(shortest, seconds)
		}
	}
	if shortest > longestWait {
		return call{heed: heed}
	}
	return call{time.Now().Add(time.Duration(shortest * float64(time.Second))), heed}
}

func (c call) expired() bool { return !c.deadline.IsZero() && !time.Now().Before(c.deadline) }

// poll waits until one of fds is ready.
func (c call) poll(fds []unix.PollFd) error {
	for {
		pause := heedInterval
		if !c.deadline.IsZero() {
			pause = max(min(pause, time.Until(c.deadline)+time.Millisecond-1), 0)
		}
		ready, err := unix.Poll(fds, int(pause/time.Millisecond))
		switch {
		case err != nil && err != unix.EINTR:
			return err
		case ready > 0:
			return nil
		case c.expired():
			return errTimeout
		}
		c.heed()
	}
}

// retry repeats a system call for as long as it would block.
func (s *socket) retry(c call, event int16, attempt func() error) error {
	for s.fd != noDescriptor {
		c.heed()
		err := attempt()
		if err == unix.EAGAIN {
			err = c.poll([]unix.PollFd{{Fd: int32(s.fd), Events: event}})
			if err == nil {
				continue
			}
		}
		if err != unix.EINTR {
			return err
		}
	}
	return errClosed
}

func (s *socket) connect(c call, to unix.Sockaddr) error {
	err := unix.Connect(s.fd, to)
	if err != unix.EINPROGRESS && err != unix.EALREADY && err != unix.EINTR {
		return err
	}
	if err := c.poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}); err != nil {
		return err
	}
	errno, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if errno != 0 {
		return syscall.Errno(errno)
	}
	return err
}
