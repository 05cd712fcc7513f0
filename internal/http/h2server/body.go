package h2server

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

// readWindow is the window of a stream whose body is being read. The others have the default.
const readWindow = 256 << 10

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Stream) receive(data []byte, end bool) {
	s.bodyEnded = end
	if s.expected >= 0 {
		s.expected -= int64(len(data))
		if s.readErr == nil && (s.expected < 0 || end && s.expected > 0) {
			s.dropBody()
			s.readErr = ErrBodyLength
		}
	}
	if len(data) > 0 && s.readErr == nil {
		if s.body == nil {
			s.body, _ = bodies.Get().(*bytes.Buffer)
		}
		s.body.Write(data)
	}
	// A frame of nothing wins the client no more time, unless its padding has used up the window.
	if len(data) > 0 || end || s.receiveWindow < defaultWindow/2 {
		wake(s.readable)
	}
}

func (s *Stream) dropBody() {
	if s.body != nil {
		s.body.Reset()
		bodies.Put(s.body)
		s.body = nil
	}
}

func (s *Stream) buffered() int {
	if s.body == nil {
		return 0
	}
	return s.body.Len()
}

// Arrived returns how much is left to read, if the client has sent all of the body.
func (s *Stream) Arrived() (size int, whole bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.buffered(), s.bodyEnded
}

// Read waits for at most timeout. It gives io.EOF together with the last bytes, if it can.
func (s *Stream) Read(p []byte, timeout time.Duration) (n int, err error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for {
		if s.readInterrupted {
			s.readInterrupted = false
			return 0, ErrInterrupted
		}
		if s.body != nil {
			n = copy(p, s.body.Next(len(p)))
			if s.body.Len() == 0 {
				s.dropBody()
			}
		}
		switch {
		case s.body == nil && s.readErr != nil:
			return n, s.readErr
		case s.body == nil && s.bodyEnded:
			return n, io.EOF
		}
		s.reopen()
		if n > 0 || len(p) == 0 {
			return n, nil
		}
		if !s.wait(&s.readable, timeout) {
			s.readTimedOut = true
			return 0, os.ErrDeadlineExceeded
		}
	}
}

// reopen lets the client send more, once there is room for a good deal.
func (s *Stream) reopen() {
	if room := readWindow - s.buffered() - s.receiveWindow; room >= readWindow/2 && !s.bodyEnded && s.readErr == nil {
		s.receiveWindow += room
		s.conn.queueNumbers(http2.FrameWindowUpdate, s.id, uint32(room))
	}
}

// InterruptRead makes a Read in progress, or else the next, fail. No bytes are lost.
func (s *Stream) InterruptRead() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.readInterrupted = true
	wake(s.readable)
}
