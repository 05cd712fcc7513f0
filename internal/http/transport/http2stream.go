package transport

import (
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"gateway/internal/http/h2server"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// http2Stream is the Stream of one HTTP/2 request.
type http2Stream struct {
	conn     *http2Conn
	stream   *h2server.Stream
	sequence int
	request  *httpcore.Request
	out      *outbox
	// head waits for the first send. It starts in room.
	head  httphead.Fields
	room  [8]httphead.Field
	chunk int64

	expectsContinue, ended bool
}

// run implements job.
func (s *http2Stream) run(x *exchange) {
	h, c := s.conn, s.conn.owner
	defer h.running.Done()
	r := httpcore.NewRequest(c.info, h.address, s, time.Now())
	r.Sequence, s.request, s.out = s.sequence, r, &x.out
	s.out.begin(s)
	h.enter(s, r)
	c.stats.Requests.Add(1)
	c.stats.Writing.Add(1)
	var whole bool
	if status := takeHTTP2Head(r, s.stream); status != 0 {
		whole = r.Refuse(status)
	} else {
		s.expectsContinue = s.stream.HasBody && httphead.EqualFold(r.Headers.Get("Expect"), "100-continue")
		whole = r.Serve()
	}
	if total, _ := s.out.sent(); whole && total > 0 && s.out.err == nil && !s.ended {
		_ = s.out.write(nil, nil, nil, httpcore.Last) // if it fails, the stream is reset
	}
	c.stats.Writing.Add(-1)
	s.stream.Release()
	s.out.end()
	h.leave(s)
	r.Release()
}

// ReadBody implements httpcore.Stream.
func (s *http2Stream) ReadBody(p []byte, timeout time.Duration) (int, error) {
	if s.expectsContinue {
		s.expectsContinue = false
		err := s.out.interim(func() error {
			return s.stream.Send(&h2server.Output{Head: httphead.Fields{{Name: ":status", Value: "100"}}}, timeout)
		})
		if err != nil {
			return 0, streamFailure(err)
		}
	}
	n, err := s.stream.Read(p, timeout)
	if errors.Is(err, h2server.ErrBodyLength) {
		s.request.Logf(errlog.Info, "client sent body data of another length than declared")
	}
	return n, streamFailure(err)
}

func streamFailure(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return httpcore.ErrClientTimeout
	case errors.Is(err, h2server.ErrInterrupted):
		return httpcore.ErrInterrupted
	case errors.Is(err, h2server.ErrBodyLength):
		return httpcore.ErrBodyTruncated
	}
	return httpcore.ErrClientGone
}

// BodyArrived implements httpcore.Prereader.
func (s *http2Stream) BodyArrived() (size int, whole bool) { return s.stream.Arrived() }

// InterruptRead implements httpcore.Stream.
func (s *http2Stream) InterruptRead() { s.stream.InterruptRead() }

// Interrupt implements httpcore.Stream.
func (s *http2Stream) Interrupt() { s.stream.Interrupt() }

// DiscardBody implements httpcore.Stream. The client is told to stop when the response ends.
func (*http2Stream) DiscardBody(bool) error { return nil }

// Hijack implements httpcore.Stream.
func (*http2Stream) Hijack() (*httpcore.Hijacked, error) { return nil, httpcore.ErrNoHijack }

// WatchClient implements httpcore.Stream.
func (s *http2Stream) WatchClient() { s.stream.Watch(s) }

// ClientLeft implements h2server.Watcher.
func (s *http2Stream) ClientLeft() { s.conn.clientLeft(s) }

// WriteHead implements httpcore.Stream.
func (s *http2Stream) WriteHead(r *httpcore.Request) {
	head, core := append(s.room[:0], httphead.Field{Name: ":status", Value: "200"}), &r.Scope.Core
	if r.Out.Status > 200 {
		head[0].Value = strconv.Itoa(min(r.Out.Status, 999))
	}
	length := 0
	eachField(r, false, func(name, value string) {
		head, length = appendHTTP2Field(head, name, value), length+len(name)+len(value)
	}, func() {})
	if r.Sequence >= core.KeepAliveRequests || core.KeepAliveTimeout == 0 || r.Start.Sub(r.Conn.Start) > core.KeepAliveTime {
		s.conn.GoAway()
	}
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.head, s.chunk = head, core.HTTP2Chunk
	s.out.headWritten(core, length)
}

// WriteBody implements httpcore.Stream.
func (s *http2Stream) WriteBody(p []byte, flags httpcore.WriteFlags) error {
	return s.out.write(nil, p, nil, flags)
}

// send is serialised by the outbox.
func (s *http2Stream) send(queued, direct, _ []byte, last bool) error {
	if s.ended {
		return nil
	}
	out := h2server.Output{Head: s.head, Body: [2][]byte{queued, direct}, End: last, Chunk: s.chunk}
	s.head, s.ended = nil, last
	if last {
		var room [4]httphead.Field
		out.Trailers = room[:0]
		for _, trailer := range s.request.Out.Trailers {
			out.Trailers = appendHTTP2Field(out.Trailers, trailer.Name, oneLine(trailer.Value))
		}
	}
	err := s.stream.Send(&out, s.out.timeout)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.conn.owner.logTimeout()
	}
	return streamFailure(err)
}

// TryDrain implements httpcore.Stream. Any write may wait for flow control.
func (*http2Stream) TryDrain() (bool, error) { return false, nil }

// Drain implements httpcore.Stream.
func (s *http2Stream) Drain() error { return s.out.drain() }

// Pending implements httpcore.Stream.
func (s *http2Stream) Pending() int { return s.out.pending() }

// Sent implements httpcore.Stream.
func (s *http2Stream) Sent() (total, head int64) { return s.out.sent() }
