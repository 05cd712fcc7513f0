package transport

import (
	"errors"
	"slices"
	"time"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
)

// exchange is an HTTP/1 connection while it is busy, and the Stream of its
// current request. It belongs to a pooled goroutine.
type exchange struct {
	conn    *conn
	request *httpcore.Request

	// in holds what was read, of which in[:taken] has been used.
	in    []byte
	taken int

	body requestBody
	out  outbox
	// chunked is set when the response's body is.
	chunked  bool
	framing  [32]byte
	hijacked bool
}

// requestBody is how far the request's body has been read.
type requestBody struct {
	// received counts the chunks' framing too, and decoded does not.
	remaining, received, decoded int64
	chunked                      bool
	decoder                      http1.ChunkDecoder
	expectsContinue              bool
	// broken is set when the end of the body cannot be found any more.
	broken bool
}

func (b *requestBody) done() bool { return b.remaining == 0 && (!b.chunked || b.decoder.Done()) }

// Buffers start at the first size, and are given up when a connection rests if they have passed the second.
const usualBuffer, keptBuffer = 4 << 10, 32 << 10

func (x *exchange) unread() []byte { return x.in[x.taken:] }

func (x *exchange) takeUnread() []byte {
	rest := slices.Clone(x.unread())
	x.taken = len(x.in)
	return rest
}

// room returns space to read into, after the unread bytes.
func (x *exchange) room(atLeast int) []byte {
	if x.taken == len(x.in) || x.taken > 0 && cap(x.in)-len(x.in) < atLeast {
		x.in, x.taken = x.in[:copy(x.in, x.unread())], 0
	}
	if cap(x.in)-len(x.in) < atLeast {
		x.in = slices.Grow(x.in, max(atLeast, usualBuffer, len(x.in)))
	}
	return x.in[len(x.in):cap(x.in)]
}

// fill reads more.
func (x *exchange) fill() error { return x.fillBy(1) }

func (x *exchange) fillBy(atLeast int) error {
	n, err := x.conn.stream().Read(x.room(atLeast))
	x.in = x.in[:len(x.in)+n]
	if n > 0 {
		return nil
	}
	return err
}

// poll reads what has arrived, without waiting.
func (x *exchange) poll() error {
	c := x.conn
	if c.secure == nil {
		n, err := c.socket.TryRead(x.room(1))
		x.in = x.in[:len(x.in)+n]
		return err
	}
	c.secure.Under.Polling = true
	err := x.fill()
	c.secure.Under.Polling = false
	if errors.Is(err, netio.ErrInterrupted) {
		return nil
	}
	return err
}

// run implements job: it serves the connection until it rests or ends.
func (c *conn) run(x *exchange) {
	x.conn = c
	if !x.serveConn() {
		c.close()
	}
	x.conn, x.in, x.taken = nil, x.in[:0], 0
	if cap(x.in) > keptBuffer {
		x.in = nil
	}
}

// serveConn reports whether the connection lives on: parked, or with the HTTP/2 server.
func (x *exchange) serveConn() bool {
	c := x.conn
	for pipelined := false; ; {
		b := c.listener.enter()
		if b == nil {
			return false
		}
		c.rebind(b)
		if !c.used.Load() {
			c.used.Store(true)
			switch x.greet(b) {
			case speaksNothing:
				return false
			case speaksHTTP2:
				b.gen.serveHTTP2(c, c.address(b), x.takeUnread())
				return true
			case speaksHTTP1:
			}
		}
		if !x.awaitsRequest() && x.poll() != nil {
			return false
		}
		var age time.Duration // of the connection
		if x.awaitsRequest() {
			idleLimit, keep := x.serveRequest(b, pipelined)
			if !keep {
				return false
			}
			age = time.Since(c.info.Start)
			c.idleUntil = age + max(idleLimit, time.Millisecond)
			// TLS may hold bytes that the socket no longer shows.
			if c.secure != nil && !x.awaitsRequest() && x.poll() != nil {
				return false
			}
		} else {
			age = time.Since(c.info.Start)
		}
		pipelined = x.awaitsRequest()
		if pipelined {
			continue
		}
		// Bytes that begin no request, such as empty lines, win no more time.
		idleLimit, kept := c.idleUntil-age, time.Duration(c.keptUntil.Load())-age
		closing := c.listener.closed.Load()
		if c.requests.Load() > 0 && (!closing || kept <= 0) {
			c.rebind(nil)
		}
		if closing && kept > 0 {
			idleLimit = min(idleLimit, kept)
		} else if closing {
			idleLimit = min(idleLimit, firstRequestGrace)
		}
		if idleLimit <= 0 {
			return false
		}
		// Park would spend a system call to confirm what the next read finds anyway.
		if !c.socket.Readable() && c.socket.Park(idleLimit, c) {
			return true
		}
		if !c.socket.Readable() {
			return false // interrupted or closed
		}
	}
}

// awaitsRequest skips the empty lines that may come before a request, and reports whether one has begun.
func (x *exchange) awaitsRequest() bool {
	for x.taken < len(x.in) && (x.in[x.taken] == '\r' || x.in[x.taken] == '\n') {
		x.taken++
	}
	return x.taken < len(x.in)
}

// serveRequest serves one request. It reports whether the connection stays open, and for how long.
func (x *exchange) serveRequest(b *binding, pipelined bool) (idleLimit time.Duration, keep bool) {
	c, address := x.conn, x.conn.address(b)
	// A TLS client is sent back for the new configuration's certificate, and lets go of the old one.
	closing := c.adopt(b.gen, address) || c.listener.closed.Load()
	var stream httpcore.Stream = x
	var call *engineCall
	if b.gen.engine != nil {
		call = newEngineCall(x, closing)
		stream = call
	}
	r := httpcore.NewRequest(c.info, address, stream, time.Now())
	r.Sequence, r.Pipelined = int(c.requests.Add(1)), pipelined
	x.request, x.body, x.chunked, x.hijacked = r, requestBody{}, false, false
	x.out.begin(x)
	c.setRequest(r)
	c.stats.Requests.Add(1)

	var whole bool
	if call != nil {
		whole = call.serve(b.gen.engine)
	} else {
		status := x.readHead(r)
		r.KeepAlive = r.KeepAlive && status == 0 && !closing
		whole = x.respond(r, status)
	}

	c.setRequest(nil)
	core, timedOut := &r.Scope.Core, r.Out.Status == 408 || x.out.timedOut() || r.Out.Status == httpcore.StatusClose
	keep = whole && r.KeepAlive && !x.hijacked && !x.body.broken && !r.Interrupted()
	if core.KeepAliveMinTimeout > 0 && keep {
		c.keptUntil.Store(int64(time.Since(c.info.Start) + core.KeepAliveMinTimeout))
	} else {
		c.keptUntil.Store(0)
		keep = keep && !c.listener.closed.Load()
	}
	x.request = nil
	x.out.end()
	r.Release()
	switch {
	case keep:
		c.socket.ClearReadInterrupt()
		keep = x.body.done() || x.skipBody(core)
	case timedOut && core.ResetTimedOut:
		_ = c.socket.Reset() // it is closed again by the caller
	case whole:
		x.linger(core)
	}
	return core.KeepAliveTimeout, keep
}

// respond runs a request whose head was judged with that status, and reports whether its response is whole.
func (x *exchange) respond(r *httpcore.Request, status int) bool {
	x.conn.stats.Writing.Add(1)
	defer x.conn.stats.Writing.Add(-1)
	if status != 0 {
		return r.Refuse(status)
	}
	return r.Serve()
}

// linger applies lingering_close after a response.
func (x *exchange) linger(core *httpcore.Core) {
	sending := x.hijacked || !x.body.done() || len(x.unread()) > 0 || x.conn.socket.Readable()
	if core.Lingering == httpcore.LingerOff || core.Lingering == httpcore.LingerOn && !sending {
		return
	}
	x.taken = len(x.in)
	x.conn.linger(core, x.room(keptBuffer/2))
}

// WatchClient implements httpcore.Stream.
func (x *exchange) WatchClient() {
	if c := x.conn; c.socket.HungUp() {
		c.hungUp()
	} else if !c.watched.Swap(true) {
		c.socket.OnHangup(c.hungUp)
	}
}

// InterruptRead implements httpcore.Stream.
func (x *exchange) InterruptRead() { x.conn.socket.InterruptRead() }

// Interrupt implements httpcore.Stream.
func (x *exchange) Interrupt() { x.conn.socket.Interrupt() }

// Hijack implements httpcore.Stream.
func (x *exchange) Hijack() (*httpcore.Hijacked, error) {
	if err := x.Drain(); err != nil {
		return nil, err
	}
	x.hijacked, x.body = true, requestBody{}
	x.conn.socket.SetReadTimeout(0)
	return &httpcore.Hijacked{Conn: x.conn.stream(), Socket: x.conn.socket, Buffered: x.takeUnread()}, nil
}
