// Package netio owns non-blocking stream sockets, TCP and Unix, for listeners,
// upstream connections and cosockets. It knows nothing of HTTP, Lua or DNS.
//
// Package net finds out that a socket is empty by reading it, and keeps a
// goroutine on every connection that is being watched. Here each connection has
// ready flags, as in nginx, so a proxied request costs two reads and two writes,
// and an idle connection needs no goroutine.
package netio

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Conn is a connected stream socket and a full net.Conn. One goroutine may read
// while another writes. Close, the interrupts, deadlines and timeouts may be used
// from any goroutine.
type Conn struct {
	fd     int
	users  atomic.Uint32 // system calls in progress, and closing
	watch  registration
	remote netip.AddrPort
	in     direction
	out    direction

	timerAt atomic.Int64 // when timer fires, or 0

	mu        sync.Mutex
	timer     *time.Timer
	parked    ParkHandler
	parkUntil instant
	onHangup  func()
}

var _ net.Conn = (*Conn)(nil)

// closing marks Conn.users once Close has been called.
const closing = 1 << 31

// maxVectors is how many buffers one system call takes.
const maxVectors = 16

// newConn takes ownership of a non-blocking descriptor, also when it fails.
func newConn(fd int, remote netip.AddrPort) (*Conn, error) {
	c := &Conn{fd: fd, remote: remote}
	if err := c.register(); err != nil {
		return nil, err
	}
	return c, nil
}

// hold keeps the descriptor open until release, so that a concurrent Close cannot
// let its number pass to another socket in the middle of a system call.
func (c *Conn) hold() bool {
	for {
		users := c.users.Load()
		if users&closing != 0 {
			return false
		}
		if c.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
}

func (c *Conn) release() {
	if c.users.Add(^uint32(0)) == closing {
		c.closeDescriptor()
	}
}

// Close closes the socket. Waiting calls return net.ErrClosed.
func (c *Conn) Close() error {
	users := c.users.Or(closing)
	if users&closing != 0 {
		return net.ErrClosed
	}
	c.out.signal(closed)
	if c.in.signal(closed)&parked != 0 {
		c.unparkLater(Closed)
	}
	c.stopTimer()
	if users == 0 {
		c.closeDescriptor()
	}
	return nil
}

// Read waits for bytes and reads them.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, c.in.failure()
	}
	for {
		if err := c.wait(&c.in); err != nil {
			return 0, err
		}
		if n, err := c.readOnce(p); n > 0 || err != nil {
			return n, err
		}
	}
}

// TryRead is Read without the wait. It returns 0, nil when nothing has arrived.
func (c *Conn) TryRead(p []byte) (int, error) {
	if err := c.in.failure(); err != nil || len(p) == 0 || !c.Readable() {
		return 0, err
	}
	return c.readOnce(p)
}

func (c *Conn) readOnce(p []byte) (int, error) {
	if !c.hold() {
		return 0, net.ErrClosed
	}
	// Cleared before the call, so that bytes which arrive during it set it again.
	c.in.state.And(^ready)
	n, errno := receive(c.fd, p)
	c.release()
	if errno == syscall.EAGAIN {
		return 0, nil
	}
	if errno != 0 || n == 0 || n == len(p) || !shortReadDrains {
		c.in.state.Or(ready)
	}
	switch {
	case errno == syscall.EINTR:
		return 0, nil
	case errno != 0:
		return 0, c.opError("read", errno)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// WaitReadable waits until a Read is unlikely to wait, so that a caller need hold
// no buffer meanwhile. The end of the stream counts as readable.
func (c *Conn) WaitReadable() error { return c.wait(&c.in) }

// Readable reports, without a system call, whether WaitReadable would return at once
// for bytes or the end of the stream.
func (c *Conn) Readable() bool { return c.in.state.Load()&(ready|hungUp) != 0 }

// Quiet reports whether the connection is open with nothing to read, which is what
// a pool requires. It is for the reading goroutine, and is normally free.
func (c *Conn) Quiet() bool {
	state := c.in.state.Load()
	if state&(hungUp|closed) != 0 {
		return false
	}
	if state&ready == 0 {
		return true
	}
	if !c.hold() {
		return false
	}
	defer c.release()
	c.in.state.And(^ready)
	if _, err := peek(c.fd); err == syscall.EAGAIN {
		return true
	}
	c.in.state.Or(ready)
	return false
}

// QuietNow is Quiet at the price of a system call, for bytes that the poller has yet to report.
func (c *Conn) QuietNow() bool {
	c.in.state.Or(ready)
	return c.Quiet()
}

// Write writes all of p, waiting as often as needed.
func (c *Conn) Write(p []byte) (int, error) {
	Gather()
	return c.WriteNow(p)
}

// WriteNow is Write without Gather.
func (c *Conn) WriteNow(p []byte) (int, error) {
	written := 0
	for {
		if err := c.beginWrite(); err != nil {
			return written, err
		}
		n, errno := send(c.fd, p[written:])
		written += n
		if err := c.endWrite(errno); err != nil || written == len(p) {
			return written, err
		}
	}
}

// TryWrite is Write without the wait. It writes as much of p as the socket has room for.
func (c *Conn) TryWrite(p []byte) (int, error) {
	if err := c.beginWrite(); err != nil {
		return 0, err
	}
	n, errno := send(c.fd, p)
	if errno == syscall.EAGAIN {
		errno = 0
	}
	return n, c.endWrite(errno)
}

// WriteBuffers writes all the buffers in order, in one system call if the socket has
// room. It does not change bufs.
func (c *Conn) WriteBuffers(bufs ...[]byte) (int, error) {
	written, skip := 0, 0
	for {
		for len(bufs) > 0 && skip >= len(bufs[0]) {
			skip -= len(bufs[0])
			bufs = bufs[1:]
		}
		if len(bufs) == 0 {
			return written, nil
		}
		if err := c.beginWrite(); err != nil {
			return written, err
		}
		n, errno := sendVectors(c.fd, bufs[0][skip:], bufs[1:min(len(bufs), maxVectors)])
		written += n
		skip += n
		if err := c.endWrite(errno); err != nil {
			return written, err
		}
	}
}

func (c *Conn) beginWrite() error {
	if err := c.out.failure(); err != nil {
		return err
	}
	if !c.hold() {
		return net.ErrClosed
	}
	c.out.state.And(^ready)
	return nil
}

// endWrite waits for room if the system call found none.
func (c *Conn) endWrite(errno syscall.Errno) error {
	c.release()
	switch errno {
	case 0, syscall.EINTR:
		return nil
	case syscall.EAGAIN:
		return c.wait(&c.out)
	}
	return c.opError("write", errno)
}

// notify is called by the poller with the flags that became true for each direction.
func (c *Conn) notify(in, out uint32) {
	if out != 0 {
		c.out.signal(out)
	}
	if in == 0 {
		return
	}
	before := c.in.signal(in)
	if in&^before&hungUp != 0 {
		c.reportHangup()
	}
	if before&parked != 0 {
		c.unparkNow(Readable)
	}
}

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: Addr{IP: c.remote}.Network(), Err: err}
}
