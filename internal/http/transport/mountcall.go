package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// mountedCall is a request on a connection that another program's server owns.
type mountedCall struct {
	adapter
	upload upload
	client net.Conn
	mount  *Mount
	gen    *Generation
	status int
	tuned  bool
	// cut is closed by Interrupt.
	cut     chan struct{}
	cutOnce sync.Once

	// mu guards the rest, and the exchange's socket, against other goroutines.
	mu        sync.Mutex
	ended     bool
	watch     *time.Timer
	stopWatch func()
}

func newMountedCall(ctx *fasthttp.RequestCtx, c *conn, address *httpcore.Address, tuned bool) *mountedCall {
	m := &mountedCall{client: ctx.Conn(), tuned: tuned, cut: make(chan struct{})}
	m.adapter = adapter{exchange: &exchange{conn: c}, carrier: m, ctx: ctx, released: httpcore.NewSignal()}
	m.out.begin(m)
	m.upload.begin(ctx, tuned, m.cut)
	m.status = m.takeHead(address)
	m.request.Sequence = max(int(ctx.ConnRequestNum()), 1)
	m.request.KeepAlive = m.request.KeepAlive && m.status == 0
	return m
}

// run implements job.
func (m *mountedCall) run(*exchange) {
	m.answer(m.request, m.status)
	m.mount.mu.Lock()
	delete(m.mount.calls, m)
	m.mount.mu.Unlock()

	m.mu.Lock()
	m.ended = true
	if m.watch != nil {
		m.watch.Stop()
	}
	if m.stopWatch != nil {
		m.stopWatch()
	}
	if m.conn.socket != nil {
		_ = m.conn.socket.Close() // the relay sends what is left
	}
	m.mu.Unlock()
	m.request.Release()
	m.gen.leave()
}

// ReadBody implements httpcore.Stream.
func (m *mountedCall) ReadBody(p []byte, timeout time.Duration) (int, error) {
	n, err := m.upload.read(p, timeout)
	m.request.Received += int64(n)
	return n, err
}

// BodyArrived implements httpcore.Prereader.
func (m *mountedCall) BodyArrived() (size int, whole bool) { return m.upload.arrived() }

// DiscardBody implements httpcore.Stream. fasthttp skips what is left, or closes the connection.
func (m *mountedCall) DiscardBody(bool) error { return nil }

// InterruptRead implements httpcore.Stream.
func (m *mountedCall) InterruptRead() { m.upload.interrupt.Interrupt() }

func (m *mountedCall) leaveContext() bool {
	reusable := m.upload.detach()
	if m.tuned && m.stream.Load() != nil {
		_ = m.client.SetWriteDeadline(time.Now().Add(m.out.timeout)) // for the last chunk
	}
	return reusable
}

func (m *mountedCall) streaming() {
	if m.tuned {
		_ = m.client.SetWriteDeadline(time.Time{}) // fails only once closed, as the writes then do
	}
}

func (m *mountedCall) writeStream(p []byte) error {
	stalled := time.AfterFunc(m.out.timeout, m.stopWriting)
	_, err := m.stream.Load().Write(p)
	switch inTime := stalled.Stop(); {
	case !inTime:
		m.conn.logf(m.request.Address, errlog.Info, "sending response to client", "client timed out (110: Connection timed out)")
		return httpcore.ErrClientTimeout
	case err != nil:
		return httpcore.ErrClientGone
	}
	return nil
}

// stopWriting ends a write in progress, ours to fasthttp and fasthttp's to the client.
func (m *mountedCall) stopWriting() {
	m.upload.whileAttached(func() { _ = m.client.SetWriteDeadline(longAgo) })
	if stream := m.stream.Load(); stream != nil {
		_ = stream.CloseWithError(errCutShort) // it never fails
	}
}

// Interrupt implements httpcore.Stream.
func (m *mountedCall) Interrupt() {
	m.cutOnce.Do(func() { close(m.cut) })
	m.stopWriting()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn.socket != nil {
		m.conn.socket.Interrupt()
	}
}

// watchDelay spares quick requests the three system calls of a watch.
const watchDelay = 20 * time.Millisecond

// WatchClient implements httpcore.Stream. A connection that hides its socket cannot be watched.
func (m *mountedCall) WatchClient() {
	under := m.client
	if secure, ok := under.(*tls.Conn); ok {
		under = secure.NetConn()
	}
	socket, ok := under.(syscall.Conn)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watch = time.AfterFunc(watchDelay, func() {
		stop, err := netio.WatchHangup(socket, func() { go m.clientLeft() })
		if errors.Is(err, net.ErrClosed) {
			m.clientLeft()
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if err == nil && m.ended {
			stop()
		} else if err == nil {
			m.stopWatch = stop
		}
	})
}

// clientLeft holds the mount's lock, as cutOff does, so that the request cannot end meanwhile.
func (m *mountedCall) clientLeft() {
	m.mount.mu.Lock()
	defer m.mount.mu.Unlock()
	if _, running := m.mount.calls[m]; running {
		m.request.ClientLeft()
	}
}

// takeConnection relays between the client and a socket of ours, since tunnels and raw
// sockets need timeouts and interrupts that a net.Conn has not.
func (m *mountedCall) takeConnection() error {
	if m.state != replyPending {
		return httpcore.ErrNoHijack
	}
	near, far, err := netio.Pair()
	if err != nil {
		m.conn.logf(m.request.Address, errlog.Alert, "taking over the connection", "%v", err)
		return httpcore.ErrNoHijack
	}
	m.mu.Lock()
	m.conn.socket = near
	m.mu.Unlock()
	m.leaveContext()
	timeout := m.out.timeout
	// A handler around ours, such as fasthttp.TimeoutHandler, may drop the hijack.
	unclaimed := time.AfterFunc(timeout, func() { _ = far.Close() })
	m.withhold(func(client net.Conn) {
		unclaimed.Stop()
		relay(client, far, timeout)
	})
	return nil
}

// relay copies both ways until ours has ended or the client takes no more.
func relay(client net.Conn, ours *netio.Conn, sendTimeout time.Duration) {
	var reading sync.WaitGroup
	reading.Go(func() {
		_, _ = io.Copy(ours, client) // however it ends, the request sees the end of input
		_ = ours.CloseWrite()
	})
	buffer := make([]byte, keptBuffer)
	for {
		n, err := ours.Read(buffer)
		if err != nil {
			break
		}
		_ = client.SetWriteDeadline(time.Now().Add(sendTimeout)) // fails only once closed, as the write then does
		if _, err := client.Write(buffer[:n]); err != nil {
			break
		}
	}
	_ = ours.Close()
	_ = client.SetReadDeadline(longAgo)
	reading.Wait() // fasthttp reuses client once this returns
}
