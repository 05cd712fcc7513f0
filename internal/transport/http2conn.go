package transport

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/httpcore"
)

// http2Conn is a connection as net/http sees it: always plain, since TLS is already done.
// As in nginx, it counts against worker_connections until its last request has ended, so
// that a client cannot pile up work by starting requests and leaving.
type http2Conn struct {
	net.Conn
	owner *conn
	core  *httpcore.Core

	// These are held through each call, so that finish can take the socket over.
	reading, writing sync.Mutex
	// closed is set under mu. failed is set if the socket is of no more use.
	closed, failed atomic.Bool

	mu       sync.Mutex
	streams  map[*http2Stream]*httpcore.Request // nil until the stream has its request
	lastEnd  time.Time
	running  sync.WaitGroup
	unopened *time.Timer // client_header_timeout, for the first request
}

func newHTTP2Conn(c *conn, core *httpcore.Core, ahead []byte) *http2Conn {
	h := &http2Conn{Conn: c.stream(), owner: c, core: core, streams: map[*http2Stream]*httpcore.Request{}}
	if c.secure == nil {
		h.Conn = &replayConn{Conn: c.socket, ahead: ahead}
	}
	c.socket.SetReadTimeout(0)
	c.socket.SetWriteTimeout(core.SendTimeout)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unopened = time.AfterFunc(core.HeaderTimeout, func() { _ = h.Close() })
	c.http2.Store(h)
	return h
}

func (h *http2Conn) Read(p []byte) (int, error) { return h.transfer(&h.reading, h.Conn.Read, p) }

func (h *http2Conn) Write(p []byte) (int, error) { return h.transfer(&h.writing, h.Conn.Write, p) }

func (h *http2Conn) transfer(turn *sync.Mutex, call func([]byte) (int, error), p []byte) (int, error) {
	turn.Lock()
	defer turn.Unlock()
	if h.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := call(p)
	if err != nil && !h.closed.Load() {
		if h.failed.Store(true); errors.Is(err, os.ErrDeadlineExceeded) {
			h.owner.logTimeout() // only writes have one
		}
	}
	return n, err
}

// Close returns at once, since net/http cancels the requests only afterwards.
func (h *http2Conn) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unopened.Stop(); !h.closed.Swap(true) {
		go h.finish()
	}
	return nil
}

// finish lingers, because a client goes on acknowledging what it reads: a closed
// socket would answer with a reset, which destroys the rest of the response.
func (h *http2Conn) finish() {
	c := h.owner
	if !h.failed.Load() && h.core.Lingering != httpcore.LingerOff && h.writing.TryLock() {
		h.writing.Unlock()
		c.socket.InterruptRead()
		h.reading.Lock()
		c.linger(h.core, make([]byte, usualBuffer))
		h.reading.Unlock()
	}
	_ = c.socket.Close() // the client is being left anyway
	h.running.Wait()
	c.close()
}

// admit counts a stream until leave, unless the connection has closed.
func (h *http2Conn) admit(s *http2Stream) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed.Load() {
		return false
	}
	h.unopened.Stop()
	h.streams[s] = nil
	h.running.Add(1)
	return true
}

func (h *http2Conn) setRequest(s *http2Stream, r *httpcore.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streams[s] = r
}

func (h *http2Conn) leave(s *http2Stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.streams, s)
	h.lastEnd = time.Now()
	h.running.Done()
}

func (h *http2Conn) interrupt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.streams {
		if r != nil {
			r.Interrupt()
		}
	}
}

// lastFrameGrace is left for net/http to send a stream's last frame, which it does after the handler.
const lastFrameGrace = 250 * time.Millisecond

// giveUp reports whether the connection is idle. If so it takes no more requests, and the caller must close it.
func (h *http2Conn) giveUp() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.streams) > 0 || time.Since(h.lastEnd) < lastFrameGrace {
		return false
	}
	h.unopened.Stop()
	h.closed.Store(true)
	return true
}
