package h2server

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/httphead"
)

// Reading and sending fail with these, or with os.ErrDeadlineExceeded.
var (
	ErrGone        = errors.New("the stream or its connection has closed")
	ErrInterrupted = errors.New("interrupted")
	ErrBodyLength  = errors.New("the body differs from its content-length")
)

// Watcher hears that a client has left a stream before the end of its response.
type Watcher interface{ ClientLeft() }

// tell must be called without c.mu, since a watcher may use the stream.
func tell(w Watcher) {
	if w != nil {
		w.ClientLeft()
	}
}

// Stream is one request. One goroutine may Read while another Sends.
type Stream struct {
	// Fields is the head, with the pseudo-headers first.
	Fields []hpack.HeaderField
	// Truncated is set if the head was over MaxHeadSize.
	Truncated bool
	HasBody   bool

	conn     *Conn
	id       uint32
	headSize int64

	// conn.mu guards the rest. The channels are made by the first wait.
	watcher             Watcher
	abandoned, answered bool

	body            *bytes.Buffer // nil if empty
	bodyEnded       bool
	expected        int64 // what is left of content-length, or -1
	receiveWindow   int
	readErr         error // follows the body
	readInterrupted bool
	readable        chan struct{}

	sendWindow int64
	sendErr    error
	blocked    bool // among conn.blocked
	writable   chan struct{}
}

// Output is a part of a response. Names must be in lower case.
type Output struct {
	// Head starts with ":status", or is empty.
	Head httphead.Fields
	Body [2][]byte
	End  bool
	// Trailers are sent only with End.
	Trailers httphead.Fields
}

// Send queues out, and keeps none of it. It waits for at most timeout each time that the
// client's window is shut.
func (s *Stream) Send(out *Output, timeout time.Duration) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	left := len(out.Body[0]) + len(out.Body[1])
	// END_STREAM goes on the last frame there is: gRPC needs a reply without a body to be one frame.
	flags := func() http2.Flags {
		if out.End && left == 0 && len(out.Trailers) == 0 {
			return http2.FlagDataEndStream
		}
		return 0
	}
	if err := s.awaitRoom(false, timeout); err != nil {
		return err
	}
	if len(out.Head) > 0 {
		c.useful += s.headSize
		c.queueFields(s.id, out.Head, flags())
	} else if flags() != 0 {
		c.queueFrame(http2.FrameData, flags(), s.id, nil)
	}
	for _, part := range out.Body {
		for len(part) > 0 {
			if err := s.awaitRoom(true, timeout); err != nil {
				return err
			}
			n := min(int64(len(part)), frameSize, c.sendWindow, s.sendWindow)
			c.sendWindow, s.sendWindow, c.useful, left = c.sendWindow-n, s.sendWindow-n, c.useful+n, left-int(n)
			c.queueFrame(http2.FrameData, flags(), s.id, part[:n])
			part = part[n:]
		}
	}
	if !out.End {
		return nil
	}
	if len(out.Trailers) > 0 {
		c.queueFields(s.id, out.Trailers, http2.FlagHeadersEndStream)
	}
	if !s.bodyEnded {
		c.queueNumbers(http2.FrameRSTStream, s.id, uint32(http2.ErrCodeNo)) // the rest is not wanted
	}
	s.close()
	s.answered = true
	c.answered++
	c.startWaiting()
	return nil
}

func (s *Stream) awaitRoom(needWindow bool, timeout time.Duration) error {
	var since time.Time
	var granted int64
	for c := s.conn; s.sendErr == nil; {
		ownShut, allShut := needWindow && s.sendWindow <= 0, needWindow && c.sendWindow <= 0
		if !ownShut && !allShut && !c.full() {
			return nil
		}
		if !ownShut && !s.blocked {
			s.blocked, c.blocked = true, append(c.blocked, s)
		}
		// Any write wakes a blocked stream, but only a wider window wins the client more time.
		var limit time.Duration // with open windows the socket has its own, which knows whether the client is reading
		if !ownShut && !allShut {
			since = time.Time{}
		} else if timeout > 0 {
			if since.IsZero() || !ownShut && granted != c.granted {
				since, granted = time.Now(), c.granted
			}
			limit = max(timeout-time.Since(since), 1)
		}
		if !s.wait(&s.writable, limit) {
			return os.ErrDeadlineExceeded
		}
	}
	return s.sendErr
}

// wait drops conn.mu meanwhile, and reports whether the signal came in time. A timeout of 0 is none.
func (s *Stream) wait(signal *chan struct{}, timeout time.Duration) bool {
	if *signal == nil {
		*signal = make(chan struct{}, 1)
	}
	woken := *signal
	s.conn.mu.Unlock()
	defer s.conn.mu.Lock()
	var expired <-chan time.Time
	if timeout > 0 {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-woken:
		return true
	case <-expired:
		return false
	}
}

// widen reports whether the window is still a legal one.
func (s *Stream) widen(by int64) bool {
	if s.sendWindow += by; s.sendWindow > 0 && s.sendWindow <= by {
		wake(s.writable)
	}
	return s.sendWindow <= maxWindow
}

// Interrupt makes every Read and Send fail from now on.
func (s *Stream) Interrupt() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.dropBody()
	s.readErr = ErrInterrupted
	s.fail(ErrInterrupted)
}

// fail leaves a body that has arrived whole to be read.
func (s *Stream) fail(err error) {
	if s.readErr == nil && !s.bodyEnded {
		s.readErr = err
	}
	if s.sendErr == nil {
		s.sendErr = err
	}
	wake(s.readable)
	wake(s.writable)
}

func (s *Stream) close() {
	s.fail(ErrGone)
	s.conn.forget(s)
}

// abandon closes the stream for the client, and returns who is to be told.
func (s *Stream) abandon() Watcher {
	s.abandoned = true
	s.close()
	return s.watcher
}

// Watch has w told if the client leaves, or has left. It may be told even after Release.
func (s *Stream) Watch(w Watcher) {
	s.conn.mu.Lock()
	s.watcher = w
	abandoned := s.abandoned
	if s.conn.mu.Unlock(); abandoned {
		tell(w)
	}
}

// Release ends the use of the stream, and resets it if its response is unfinished.
func (s *Stream) Release() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[s.id] == s {
		c.queueNumbers(http2.FrameRSTStream, s.id, uint32(http2.ErrCodeInternal))
		s.close()
	}
	if s.blocked {
		c.blocked = slices.DeleteFunc(c.blocked, func(other *Stream) bool { return other == s })
	}
	s.dropBody()
	if c.running--; s.answered {
		c.answered--
	}
	c.startWaiting()
}
