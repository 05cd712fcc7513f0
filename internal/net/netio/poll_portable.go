//go:build !linux || portablepoll

package netio

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// shortReadDrains is false because Go's poller gives one event for the last bytes and
// the hang-up behind them.
const shortReadDrains = false

// registration is the descriptor as Go's own poller knows it. This poller spends two
// goroutines on a connection; the portablepoll tag selects it on Linux, for tests.
type registration struct{ file *os.File }

// register starts events for c, or closes its descriptor.
func (c *Conn) register() error {
	raw, err := c.adopt()
	if err != nil {
		return err
	}
	go c.relay(raw.Read, func() (in, out uint32) {
		switch n, err := peek(c.fd); {
		case err == unix.EAGAIN:
			return 0, 0
		case n > 0:
			return ready, 0
		}
		return ready | hungUp, 0
	}, unix.POLLIN)
	go c.relay(raw.Write, func() (in, out uint32) { return 0, ready }, unix.POLLOUT)
	return nil
}

func (c *Conn) registerListener() error {
	raw, err := c.adopt()
	if err == nil {
		go c.relay(raw.Read, func() (in, out uint32) { return ready, 0 }, unix.POLLIN)
	}
	return err
}

func (c *Conn) adopt() (syscall.RawConn, error) {
	c.watch.file = os.NewFile(uintptr(c.fd), "socket")
	raw, err := c.watch.file.SyscallConn()
	if err != nil {
		c.closeDescriptor()
	}
	return raw, err
}

// relay turns the wake-ups of one direction into notifications, until Close.
func (c *Conn) relay(each func(func(uintptr) bool) error, flags func() (in, out uint32), interest int16) {
	_ = each(func(uintptr) (done bool) { // ends with the error of a closed file
		// Handlers may close c, which waits for this function: hence the goroutines.
		switch events := pollNow(c.fd, interest); {
		case events == 0:
		case events&unix.POLLERR != 0:
			// Peeking would use up the error that the next read or WaitConnected needs.
			go c.notify(ready|hungUp, ready)
		default:
			go c.notify(flags())
		}
		return false
	})
}

func pollNow(fd int, interest int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: interest}}
	for {
		if _, err := unix.Poll(fds, 0); err != unix.EINTR {
			return fds[0].Revents
		}
	}
}

func (*Conn) unregister() {}

func (c *Conn) closeDescriptor() {
	_ = c.watch.file.Close() // the descriptor is gone whatever close reports
}
