package transport

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/http/h2server"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// http2Conn is a connection that speaks HTTP/2. As in nginx, it counts against
// worker_connections until its last request has ended, so that a client cannot pile up
// work by starting requests and leaving.
type http2Conn struct {
	*h2server.Conn
	owner   *conn
	address *httpcore.Address
	running sync.WaitGroup

	mu       sync.Mutex
	requests map[*http2Stream]*httpcore.Request
	cutOff   bool
}

// http2Socket is the connection's stream, plain or TLS, with the socket's interrupt.
type http2Socket struct {
	net.Conn
	socket *netio.Conn
}

func (s http2Socket) InterruptRead() { s.socket.InterruptRead() }

// serveHTTP2 takes over a connection, with the bytes already read from it.
func (g *Generation) serveHTTP2(c *conn, address *httpcore.Address, ahead []byte) {
	core, socket := &address.Default.Scope.Core, http2Socket{c.stream(), c.socket}
	if c.secure == nil {
		socket.Conn = &inbound.Replay{Conn: c.socket, Ahead: ahead}
	}
	c.socket.SetReadTimeout(0)
	c.socket.SetWriteTimeout(core.SendTimeout)
	h := &http2Conn{owner: c, address: address, requests: map[*http2Stream]*httpcore.Request{}}
	h.Conn = h2server.New(socket, h2server.Options{
		MaxStreams: core.HTTP2Streams, Preread: int(min(core.HTTP2Preread, 1<<30)),
		// The limit itself is applied later, to sizes without the 32 bytes that HTTP/2 adds to each field.
		MaxHeadSize: int(min(2*headLimit(core), 1<<30)),
		HeadTimeout: core.HeaderTimeout, IdleTimeout: max(core.KeepAliveTimeout, time.Second),
		Start: h.start,
	})
	// Drain sets its flag and then looks for connections, so one of the two sees the other.
	c.http2.Store(h)
	if g.draining.Load() {
		h.GoAway()
	}
	go h.serve()
}

func (h *http2Conn) serve() {
	c, core := h.owner, &h.address.Default.Scope.Core
	err := h.Serve()
	_, faulty := errors.AsType[h2server.Fault](err)
	if faulty {
		c.logf(h.address, errlog.Info, "processing HTTP/2 connection", "%v", err)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		c.logTimeout()
	}
	// A client goes on acknowledging what it reads. A closed socket would answer with a
	// reset, which destroys the rest of the response.
	if (err == nil || faulty) && core.Lingering != httpcore.LingerOff {
		c.linger(core, make([]byte, usualBuffer))
	}
	_ = c.socket.Close() // the client is being left anyway
	h.running.Wait()
	c.close()
}

func (h *http2Conn) start(stream *h2server.Stream) {
	h.running.Add(1)
	c := h.owner
	c.listener.server.workers.submit(&http2Stream{conn: h, stream: stream, sequence: int(c.requests.Add(1))})
}

func (h *http2Conn) enter(s *http2Stream, r *httpcore.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests[s] = r
	if h.cutOff {
		r.Interrupt()
	}
}

func (h *http2Conn) leave(s *http2Stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.requests, s)
}

// clientLeft passes the news on, unless the request has ended.
func (h *http2Conn) clientLeft(s *http2Stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.requests[s]; r != nil {
		r.ClientLeft()
	}
}

func (h *http2Conn) interrupt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cutOff = true
	for _, r := range h.requests {
		r.Interrupt()
	}
}

// sendAway tells the generation's HTTP/2 clients to go elsewhere.
func (g *Generation) sendAway() {
	g.server.each(func(c *conn) {
		if h := c.http2.Load(); h != nil && h.address.Default.Scope.Config == g.config {
			h.GoAway()
		}
	})
}
