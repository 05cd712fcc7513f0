package upstream

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// sender writes a large or streamed body while the request's goroutine reads the reply,
// which may come first: a refusal, or the other half of a stream.
type sender struct {
	client *httpcore.BodyReader // nil for a stored body
	// readAll is set once the client has no more to give.
	readAll atomic.Bool

	done chan struct{}
	// These may be read after done.
	ended time.Time
	err   error
}

func (f *fetch) startSender() {
	s := &sender{done: make(chan struct{})}
	var source io.Reader
	size := f.Request.ContentLength
	if f.Streaming {
		s.client = f.Request.StreamBody()
		source = s.client
	} else {
		source, size = f.Body.Reader(), f.Body.Size
	}
	f.sender = s
	socket := f.Conn
	run := func(space []byte) {
		s.err, s.ended = s.send(f.protocol, source, size, space), time.Now()
		// A peer that stopped reading may have replied, and the reader finds out either way.
		if _, peerClosed := errors.AsType[sendError](s.err); s.err != nil && (!peerClosed || errors.Is(s.err, os.ErrDeadlineExceeded)) {
			socket.InterruptRead()
		}
		close(s.done)
	}
	switch {
	case f.BodyFits:
		run(f.Buffer())
		f.dropBuffer()
	case f.Streaming:
		go run(make([]byte, quietRead))
	default:
		go run(nil)
	}
}

// quietRead is how much a read of a stream takes until one has filled it. A stream of small
// messages, which may wait for hours, then holds little.
const quietRead = 2 << 10

func (s *sender) send(p Protocol, source io.Reader, left int64, space []byte) error {
	var large *buffer
	for n := 0; ; {
		if large == nil && n == len(space) {
			large = newBuffer()
			space = large[:]
			defer buffers.Put(large)
		}
		var err error
		n, err = source.Read(space)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		left -= int64(n)
		last := err != nil || left == 0 && s.client == nil // a client says itself when it has ended
		s.readAll.Store(last)
		if err := p.SendBody(space[:n], last); err != nil {
			return sendError{err}
		}
		if last {
			return nil
		}
	}
}

// stopSender ends the sender, if there is one, and returns its own failure.
func (f *fetch) stopSender() error {
	s := f.sender
	if s == nil {
		return nil
	}
	f.sender = nil
	if s.client != nil {
		defer s.client.Rewind()
	}
	select {
	case <-s.done:
		if _, unreadable := errors.AsType[*os.PathError](s.err); unreadable {
			f.Request.Logf(errlog.Crit, "%v", s.err)
			return httpcore.ErrBodyStorage
		}
		return s.err
	default:
	}
	if s.client != nil && !s.readAll.Load() {
		s.client.Interrupt()
	}
	f.Conn.InterruptWrite()
	f.protocol.StopSending()
	<-s.done
	f.Conn.ClearWriteInterrupt()
	if errors.Is(s.err, netio.ErrInterrupted) || errors.Is(s.err, httpcore.ErrInterrupted) {
		return nil
	}
	return s.err
}

// awaitHead waits for the reply. As in nginx, the read timeout counts from the end of the request.
func (f *fetch) awaitHead() error {
	s, timeout := f.sender, f.Choice.Timeouts.Read
	if s == nil {
		return f.protocol.Wait()
	}
	defer f.Conn.SetReadTimeout(timeout)
	for {
		err := f.protocol.Wait()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		select {
		case <-s.done:
			left := timeout - time.Since(s.ended)
			if left <= 0 {
				return err
			}
			f.Conn.SetReadTimeout(left)
		default:
		}
	}
}
