package h2server

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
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
	// HeadSize is the head's size as it was sent.
	HeadSize int64

	conn *Conn
	id   uint32

	// conn.mu guards the rest. The channels are made by the first wait.
	watcher             Watcher
	abandoned, answered bool

	body            *bytes.Buffer // nil if empty
	bodyEnded       bool
	expected        int64 // what is left of content-length, or -1
	receiveWindow   int
	readErr         error // follows the body
	readInterrupted bool
	readTimedOut    bool
	readable        chan struct{}

	sendWindow int64
	sendErr    error
	blocked    bool  // among conn.blocked
	wanted     int64 // the body bytes that it is blocked with
	writable   chan struct{}
}

// Output is a part of a response. Names must be in lower case.
type Output struct {
	// Head starts with ":status", or is empty.
	Head httphead.Fields
	Body [2][]byte
	End  bool
	// Chunk is the most for one DATA frame, or 0 for 16k.
	Chunk int64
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
	if err := s.awaitRoom(0, timeout); err != nil {
		return err
	}
	if len(out.Head) > 0 {
		c.useful += s.HeadSize
		c.queueFields(s.id, out.Head, flags())
	} else if flags() != 0 {
		c.queueFrame(http2.FrameData, flags(), s.id, nil)
	}
	for _, part := range out.Body {
		for len(part) > 0 {
			if err := s.awaitRoom(int64(left), timeout); err != nil {
				return err
			}
			n := min(int64(len(part)), cmp.Or(out.Chunk, frameSize), int64(c.peerFrameSize), c.sendWindow, s.sendWindow)
			c.sendWindow, s.sendWindow, c.useful, left = c.sendWindow-n, s.sendWindow-n, c.useful+n, left-int(n)
			c.queueFrame(http2.FrameData, flags(), s.id, part[:n])
			part = part[n:]
			if c.sendWindow == 0 {
				c.shutSince = time.Now()
			}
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

// awaitRoom waits until a frame may be queued, with some of wanted bytes of body if there are any.
func (s *Stream) awaitRoom(wanted int64, timeout time.Duration) error {
	c := s.conn
	var since time.Time // of the wait for a window
	for s.sendErr == nil {
		ownShut, allShut := wanted > 0 && s.sendWindow <= 0, wanted > 0 && c.sendWindow <= 0
		if !ownShut && !allShut && !c.full() {
			return nil
		}
		// With open windows the socket has its own limit, which knows whether the client is reading.
		if since.IsZero() || !ownShut && !allShut {
			since = time.Now()
		} else if !ownShut && c.shutSince.After(since) {
			since = c.shutSince // the client has let other streams go on
		}
		var limit time.Duration
		if timeout > 0 {
			limit = max(timeout-time.Since(since), 0)
			if limit == 0 && (ownShut || allShut) {
				return os.ErrDeadlineExceeded
			}
			limit++ // since 0 is none
		}
		if ownShut {
			c.unblock() // it may have been woken for room that it cannot use
			s.wait(&s.writable, limit)
		} else {
			s.waitInLine(min(wanted, s.sendWindow), limit)
		}
	}
	c.unblock()
	return s.sendErr
}

// waitInLine waits for the connection's window or queue.
func (s *Stream) waitInLine(wanted int64, limit time.Duration) {
	c := s.conn
	s.blocked, s.wanted, c.blocked = true, max(wanted, 0), append(c.blocked, s)
	s.wait(&s.writable, limit)
	if s.blocked {
		s.blocked, c.blocked = false, slices.DeleteFunc(c.blocked, func(other *Stream) bool { return other == s })
	}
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
	s.sendWindow += by
	if s.sendWindow > 0 && s.sendWindow <= by {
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
	s.conn.mu.Unlock()
	if abandoned {
		tell(w)
	}
}

// Release ends the use of the stream, and resets it if its response is unfinished.
func (s *Stream) Release() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[s.id] == s {
		code := http2.ErrCodeInternal
		if s.readTimedOut {
			code = http2.ErrCodeProtocol
		}
		c.queueNumbers(http2.FrameRSTStream, s.id, uint32(code))
		s.close()
	}
	s.dropBody()
	c.running--
	if s.answered {
		c.answered--
	}
	c.startWaiting()
}
