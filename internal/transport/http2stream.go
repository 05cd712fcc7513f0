package transport

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"gateway/internal/httpcore"
)

// http2Stream is the Stream of one HTTP/2 request.
type http2Stream struct {
	http2Handler
	conn   *http2Conn
	source *http.Request
	out    *outbox
	status int // until the head has been given to net/http

	// mu guards the use of writer, which must not be touched once ended is closed.
	mu                sync.Mutex
	writer            http.ResponseWriter
	request           *httpcore.Request
	ended             chan struct{}
	aborted           bool
	unwatch           func() bool
	readTimer         *time.Timer
	readErr, writeErr error
}

// run implements job.
func (s *http2Stream) run(x *exchange) {
	c := s.conn.owner
	r := httpcore.NewRequest(c.info, s.address, s, time.Now())
	r.Sequence = int(c.requests.Add(1))
	s.request, s.out = r, &x.out
	s.out.begin(s)
	s.conn.setRequest(s, r)
	c.stats.Requests.Add(1)
	c.stats.Writing.Add(1)
	var whole bool
	if status := takeHTTP2Head(r, s.source); status != 0 {
		whole = r.Refuse(status)
	} else {
		whole = r.Serve()
	}
	c.stats.Writing.Add(-1)
	s.end(!whole)
	s.out.end()
	s.conn.leave(s)
	r.Release()
}

// end lets the handler return.
func (s *http2Stream) end(aborted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		return
	}
	if s.unwatch != nil {
		s.unwatch()
	}
	s.writer, s.request, s.aborted = nil, nil, aborted
	close(s.ended)
}

// ReadBody implements httpcore.Stream. After a timeout or an interrupt the rest of the body is lost.
func (s *http2Stream) ReadBody(p []byte, timeout time.Duration) (int, error) {
	if s.readTimer == nil {
		s.readTimer = time.AfterFunc(timeout, func() { s.stopReading(httpcore.ErrClientTimeout) })
	} else {
		s.readTimer.Reset(timeout)
	}
	n, err := s.source.Body.Read(p)
	s.readTimer.Stop()
	if err == nil || err == io.EOF { //nolint:errorlint // io.Reader gives EOF unwrapped
		return n, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.readErr != nil:
		return n, s.readErr
	case s.source.Context().Err() != nil:
		return n, httpcore.ErrClientGone
	}
	return n, httpcore.ErrBodyTruncated
}

func (s *http2Stream) stopReading(why error) {
	s.mu.Lock()
	s.readErr = why
	s.mu.Unlock()
	_ = s.source.Body.Close() // never fails
}

func (s *http2Stream) stopWriting(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr = why; s.writer != nil {
		_ = http.NewResponseController(s.writer).SetWriteDeadline(time.Unix(1, 0)) // HTTP/2 supports it
	}
}

// InterruptRead implements httpcore.Stream.
func (s *http2Stream) InterruptRead() { s.stopReading(httpcore.ErrInterrupted) }

// Interrupt implements httpcore.Stream.
func (s *http2Stream) Interrupt() {
	s.stopReading(httpcore.ErrInterrupted)
	s.stopWriting(httpcore.ErrInterrupted)
}

// DiscardBody implements httpcore.Stream. net/http does it when the stream ends.
func (*http2Stream) DiscardBody(bool) error { return nil }

// Hijack implements httpcore.Stream.
func (*http2Stream) Hijack() (*httpcore.Hijacked, error) { return nil, httpcore.ErrNoHijack }

// WatchClient implements httpcore.Stream.
func (s *http2Stream) WatchClient() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		return
	}
	r := s.request
	r.Retain() // the callback below may be running still when the request ends
	s.unwatch = context.AfterFunc(s.source.Context(), r.ClientLeft)
}

// WriteHead implements httpcore.Stream.
func (s *http2Stream) WriteHead(r *httpcore.Request) {
	header := s.writer.Header()
	// A nil value keeps net/http from adding its own.
	header["Date"], header["Content-Type"], header["Content-Length"] = nil, nil, nil
	length := 0
	eachField(r, false, func(name, value string) {
		switch name = http.CanonicalHeaderKey(name); name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Upgrade":
		default:
			header[name] = append(header[name], value)
			length += len(name) + len(value)
		}
	}, func() {
		if core := &r.Scope.Core; s.gen.draining.Load() || r.Sequence >= core.KeepAliveRequests ||
			core.KeepAliveTimeout == 0 || r.Start.Sub(r.Conn.Start) > core.KeepAliveTime {
			header["Connection"] = []string{"close"} // which net/http turns into GOAWAY
		}
	})
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.status = min(max(r.Out.Status, 200), 999)
	s.out.headWritten(&r.Scope.Core, length)
}

// WriteBody implements httpcore.Stream.
func (s *http2Stream) WriteBody(p []byte, flags httpcore.WriteFlags) error {
	return s.out.write(nil, p, nil, flags)
}

// timedPiece is how much a client has to take within send_timeout.
const timedPiece = 32 << 10

// send is serialised by the outbox, and is the only place that ends a whole response.
func (s *http2Stream) send(queued, direct, _ []byte, last bool) (err error) {
	w := s.writer
	if w == nil {
		return nil
	}
	timer := time.AfterFunc(s.out.timeout, func() {
		s.conn.owner.logTimeout()
		s.stopWriting(httpcore.ErrClientTimeout)
	})
	defer timer.Stop()
	if s.status != 0 {
		w.WriteHeader(s.status)
		s.status = 0
	}
	for _, part := range [...][]byte{queued, direct} {
		// send_timeout is for a client that takes nothing, and not for one that takes long.
		for ; len(part) > 0 && err == nil; timer.Reset(s.out.timeout) {
			var n int
			n, err = w.Write(part[:min(len(part), timedPiece)])
			part = part[n:]
		}
	}
	// A response with no body must not be flushed: gRPC needs its one HEADERS frame to end the stream.
	if err == nil && (!last || len(queued)+len(direct) > 0) {
		err = http.NewResponseController(w).Flush()
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.writeErr != nil {
			return s.writeErr
		}
		return httpcore.ErrClientGone
	}
	if last {
		for _, trailer := range s.request.Out.Trailers {
			w.Header().Add(http.TrailerPrefix+trailer.Name, oneLine(trailer.Value))
		}
		s.end(false)
	}
	return nil
}

// TryDrain implements httpcore.Stream. Any write may wait for flow control.
func (*http2Stream) TryDrain() (bool, error) { return false, nil }

// Drain implements httpcore.Stream.
func (s *http2Stream) Drain() error { return s.out.drain() }

// Pending implements httpcore.Stream.
func (s *http2Stream) Pending() int { return s.out.pending() }

// Sent implements httpcore.Stream.
func (s *http2Stream) Sent() (total, head int64) { return s.out.sent() }
