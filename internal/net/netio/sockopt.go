package netio

import (
	"net"

	"golang.org/x/sys/unix"
)

// Control calls f with the descriptor, which stays open meanwhile. f must not wait.
func (c *Conn) Control(f func(fd int) error) error {
	if !c.hold() {
		return net.ErrClosed
	}
	defer c.release()
	return f(c.fd)
}

// CloseWrite sends the end of the stream; reading goes on.
func (c *Conn) CloseWrite() error {
	return c.Control(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

// SetOption sets an integer socket option.
func (c *Conn) SetOption(level, name, value int) error {
	return c.Control(func(fd int) error { return unix.SetsockoptInt(fd, level, name, value) })
}

// Option reads an integer socket option.
func (c *Conn) Option(level, name int) (value int, err error) {
	err = c.Control(func(fd int) error {
		value, err = unix.GetsockoptInt(fd, level, name)
		return err
	})
	return value, err
}

// SetNoDelay sets TCP_NODELAY, which TCP connections start with.
func (c *Conn) SetNoDelay(on bool) error { return c.setFlag(unix.IPPROTO_TCP, unix.TCP_NODELAY, on) }

func (c *Conn) setFlag(level, name int, on bool) error {
	if on {
		return c.SetOption(level, name, 1)
	}
	return c.SetOption(level, name, 0)
}

// Reset closes the connection so that the peer sees a reset, and unsent bytes are dropped.
func (c *Conn) Reset() error {
	// If the option cannot be set, an ordinary close is the next best thing.
	_ = c.Control(func(fd int) error {
		return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	})
	return c.Close()
}
