package netio

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// DialOptions are the settings of a new connection. The zero value is usable.
type DialOptions struct {
	// Timeout limits Dial; 0 is no limit. StartDial does not use it.
	Timeout time.Duration
	// Local, if valid, is the address that a TCP connection comes from.
	Local netip.AddrPort
	// Control, if set, is called with the descriptor before it is bound.
	Control func(fd int) error
}

// Dial connects to addr. Errno finds the cause of its errors; if ctx ends first, the
// error is ErrInterrupted.
func Dial(ctx context.Context, addr Addr, opts DialOptions) (*Conn, error) {
	c, err := StartDial(addr, opts)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, c.InterruptWrite)
	err = c.WaitConnected(opts.Timeout)
	if !stop() {
		err = ErrInterrupted
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// StartDial begins to connect and returns at once, for callers that want the Conn in
// hand to interrupt it. They call WaitConnected next, and Close whatever it returns.
func StartDial(addr Addr, opts DialOptions) (*Conn, error) {
	addr, err := Admit(addr, false)
	if err != nil {
		return nil, err
	}
	family, sa := addr.sockaddr()
	fd, err := openSocket(family)
	if err != nil {
		return nil, dialError(addr, os.NewSyscallError("socket", err))
	}
	if err := prepare(fd, family, opts); err != nil {
		_ = unix.Close(fd)
		return nil, dialError(addr, err)
	}
	err = unix.Connect(fd, sa)
	if err != nil && err != unix.EINPROGRESS && err != unix.EINTR {
		_ = unix.Close(fd)
		return nil, dialError(addr, os.NewSyscallError("connect", err))
	}
	// Registered only now: a socket that is not yet connecting polls as hung up.
	return newConn(fd, addr.IP)
}

func prepare(fd, family int, opts DialOptions) error {
	if opts.Control != nil {
		if err := opts.Control(fd); err != nil {
			return err
		}
	}
	if family == unix.AF_UNIX {
		return nil
	}
	if err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
		return os.NewSyscallError("setsockopt", err)
	}
	if !opts.Local.IsValid() {
		return nil
	}
	if opts.Local.Port() != 0 {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return os.NewSyscallError("setsockopt", err)
		}
	}
	_, local := Addr{IP: opts.Local}.sockaddr()
	return os.NewSyscallError("bind", unix.Bind(fd, local))
}

// WaitConnected waits for the outcome of StartDial, for at most timeout unless that is
// 0. After a timeout or an interrupt it may be called again.
func (c *Conn) WaitConnected(timeout time.Duration) error {
	if err := c.waitFor(&c.out, timeout); err != nil {
		return err
	}
	errno, err := c.Option(unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		err = dialError(Addr{IP: c.remote}, os.NewSyscallError("connect", syscall.Errno(errno)))
	}
	return err
}

func dialError(addr Addr, err error) error {
	return &net.OpError{Op: "dial", Net: addr.Network(), Addr: addr.standard(), Err: err}
}
