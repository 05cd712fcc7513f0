package transport

import (
	"container/list"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// conn is a client's connection. There may be very many, so it is kept small.
type conn struct {
	listener *listener
	socket   *netio.Conn
	secure   *inbound.Secure
	info     *httpcore.Connection
	stats    *config.Stats
	element  *list.Element
	requests atomic.Int32
	used     atomic.Bool
	watched  atomic.Bool
	// lingering is set once nothing is left but to read what the client still sends.
	lingering atomic.Bool
	http2     atomic.Pointer[http2Conn]
	// idleUntil is when the wait for the next request ends, counted from the connection's start.
	idleUntil time.Duration
	// keptUntil is when keepalive_min_timeout ends, counted in the same way.
	keptUntil atomic.Int64

	// mu guards the rest against hang-ups and cut-offs from other goroutines.
	mu      sync.Mutex
	binding *binding // while the connection counts among a generation's users
	awaited *binding // while a generation that has lost the listener waits for keptUntil
	request *httpcore.Request
	closed  bool
}

func newConn(ln *listener, socket *netio.Conn, b *binding) *conn {
	stats := b.gen.config.Stats
	c := &conn{listener: ln, socket: socket, binding: b, stats: stats, info: inbound.Accepted(stats, ln.spec, socket)}
	ln.server.mu.Lock()
	c.element = ln.server.conns.PushBack(c)
	ln.server.mu.Unlock()
	return c
}

func (c *conn) address(b *binding) *httpcore.Address { return b.socket.For(c.info.Local.Addr()) }

// start waits for the client's first bytes.
func (c *conn) start() {
	c.idleUntil = c.address(c.binding).Default.Scope.Core.HeaderTimeout
	if !c.socket.Park(c.idleUntil, c) {
		c.listener.server.workers.submit(c)
	}
}

// Unparked implements netio.ParkHandler.
func (c *conn) Unparked(_ *netio.Conn, event netio.Event) {
	if event == netio.Readable {
		c.listener.server.workers.submit(c)
	} else {
		go c.close()
	}
}

// unpark takes an idle connection, which the caller must then close. One that
// has a request waiting after all is served instead.
func (c *conn) unpark() bool {
	if !c.socket.Unpark() {
		return false
	}
	if !c.socket.QuietNow() {
		c.listener.server.workers.submit(c)
		return false
	}
	return true
}

// giveUp takes a connection that can be spared, which the caller must then close.
func (c *conn) giveUp() bool {
	if h := c.http2.Load(); h != nil {
		return h.GiveUp()
	}
	return c.lingering.Load() || c.keptFor() <= 0 && c.unpark()
}

// keptFor is what is left of keepalive_min_timeout.
func (c *conn) keptFor() time.Duration {
	return time.Duration(c.keptUntil.Load()) - time.Since(c.info.Start)
}

// closeIdle closes a connection whose listener has gone, if it has no request. Under
// keepalive_min_timeout that comes later, and the generation waits.
func (c *conn) closeIdle() {
	left := c.keptFor()
	if left <= 0 {
		if c.unpark() {
			c.close()
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed && c.awaited == nil {
		c.awaited = c.listener.enter()
		time.AfterFunc(left, c.closeIdle)
	}
}

// rebind moves the connection to the current generation, or out of any.
func (c *conn) rebind(b *binding) {
	c.mu.Lock()
	old := c.binding
	c.binding = b
	c.mu.Unlock()
	if old != nil {
		old.gen.leave()
	}
}

func (c *conn) setRequest(r *httpcore.Request) {
	c.mu.Lock()
	c.request = r
	c.mu.Unlock()
}

func (c *conn) hungUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request != nil {
		c.request.ClientLeft()
	}
}

// cutOff ends the connection if it still serves g.
func (c *conn) cutOff(g *Generation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.binding == nil || c.binding.gen != g {
		return
	}
	if c.request != nil {
		c.request.Interrupt()
	}
	if h := c.http2.Load(); h != nil {
		h.interrupt()
	}
	_ = c.socket.Close() // its reader sees the failure, and cleans up
}

// stream is what to read and write.
func (c *conn) stream() net.Conn {
	if c.secure != nil {
		return c.secure.Conn
	}
	return c.socket
}

// closeNotifyLimit bounds the wait to tell a TLS client that the connection is closing.
const closeNotifyLimit = 100 * time.Millisecond

// linger ends the output and reads on, so that closing does not reset a client that is still sending.
func (c *conn) linger(core *httpcore.Core, space []byte) {
	c.socket.ClearInterrupt()
	if c.secure != nil {
		c.socket.SetWriteTimeout(closeNotifyLimit)
		_ = c.secure.CloseWrite() // the socket's own failure, next, is the one that matters
	}
	if c.socket.CloseWrite() != nil {
		return
	}
	c.lingering.Store(true)
	c.socket.SetReadTimeout(core.LingeringTimeout)
	for end := time.Now().Add(core.LingeringTime); time.Now().Before(end); {
		if _, err := c.socket.Read(space); err != nil {
			return
		}
	}
}

func (c *conn) close() {
	c.mu.Lock()
	again, awaited := c.closed, c.awaited
	c.closed = true
	c.mu.Unlock()
	if again {
		return
	}
	c.socket.SetWriteTimeout(closeNotifyLimit)
	_ = c.stream().Close() // the client is being left anyway
	s := c.listener.server
	s.mu.Lock()
	s.conns.Remove(c.element)
	s.mu.Unlock()
	c.info.Closed(c.stats)
	c.rebind(nil)
	if awaited != nil {
		awaited.gen.leave()
	}
}

// logf writes about a connection that has no request.
func (c *conn) logf(address *httpcore.Address, level errlog.Level, action, format string, args ...any) {
	if log := address.Default.Scope.Log; log.Enabled(level) {
		log.Log(level, c, fmt.Sprintf(format, args...)+" while "+action)
	}
}

// LogNumber implements errlog.Source.
func (c *conn) LogNumber() uint64 { return c.info.Number }

// AppendLogContext implements errlog.Source.
func (c *conn) AppendLogContext(line []byte) []byte {
	return fmt.Appendf(line, ", client: %s, server: %s", c.info.RemoteText, c.listener.spec)
}

// logTimeout reports a client that stopped reading. It may be called while the request's own goroutine runs.
func (c *conn) logTimeout() {
	if b := c.listener.binding.Load(); b.socket != nil { // a Mount has none
		c.logf(c.address(b), errlog.Info, "sending response to client", "client timed out (110: Connection timed out)")
	}
}
