package pipe

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"gateway/internal/sys/gcpace"
)

// Stream is our end of one of a process's pipes. One call may read or write at a
// time; Interrupt and Close may come from another goroutine.
type Stream struct {
	file   *os.File
	buffer []byte
	closed atomic.Bool
	// ended is set once the descriptor is closed. What buffer holds can still be read.
	ended   atomic.Bool
	counted gcpace.Descriptors
}

const chunk = 4096

var errNoMemory = errors.New("no memory")

// Pattern says how much a read wants. Given what has arrived, of which the first
// seen bytes were not enough, it returns how many bytes to take, or -1 for more.
type Pattern func(buffer []byte, seen int) int

// All reads to the end. Its reader takes ErrClosed for success.
func All([]byte, int) int { return -1 }

// Line reads through the next line feed.
func Line(buffer []byte, seen int) int {
	if i := bytes.IndexByte(buffer[seen:], '\n'); i >= 0 {
		return seen + i + 1
	}
	return -1
}

// Between reads at least low bytes, and at most high.
func Between(low, high int) Pattern {
	return func(buffer []byte, _ int) int {
		if len(buffer) < low {
			return -1
		}
		return min(len(buffer), high)
	}
}

// Begin readies the stream for a call that may last timeout, or for ever if that is 0.
func (s *Stream) Begin(timeout time.Duration) error {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	if s.closed.Load() || !s.ended.Load() && s.file.SetDeadline(deadline) != nil {
		return ErrClosed
	}
	return nil
}

// Interrupt makes the call that follows Begin time out.
func (s *Stream) Interrupt() { _ = s.file.SetDeadline(time.Unix(1, 0)) }

// Read returns what the pattern wants, or an error and all that had arrived.
func (s *Stream) Read(want Pattern) ([]byte, error) {
	for seen := 0; ; {
		if n := want(s.buffer, seen); n >= 0 {
			return s.take(n), nil
		}
		if s.ended.Load() && !s.closed.Load() {
			return s.take(len(s.buffer)), ErrClosed
		}
		seen = len(s.buffer)
		if seen+chunk > cap(s.buffer) && !gcpace.Admit(seen+chunk) {
			s.buffer = nil
			return nil, errNoMemory
		}
		s.buffer = slices.Grow(s.buffer, chunk)
		n, err := s.file.Read(s.buffer[seen:cap(s.buffer)])
		s.buffer = s.buffer[:seen+n]
		if err == io.EOF {
			_ = s.release() // it was only read
		}
		if err != nil {
			return s.take(len(s.buffer)), translate(err)
		}
	}
}

func (s *Stream) take(n int) []byte {
	taken := s.buffer[:n:n]
	s.buffer = s.buffer[n:]
	return taken
}

// Write sends all of data.
func (s *Stream) Write(data string) error {
	_, err := s.file.WriteString(data)
	return translate(err)
}

// Close aborts any call in progress. Closing again does nothing.
func (s *Stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.release()
}

func (s *Stream) release() error {
	if s.ended.Swap(true) {
		return nil
	}
	s.counted.Closed()
	return s.file.Close()
}

// Settle is for an output of a process that has exited. It takes what the pipe holds, for
// later reads, and closes the descriptor, unless a child of the process still has the other end.
func (s *Stream) Settle() {
	const largestPipe = 1 << 20
	raw, err := s.file.SyscallConn()
	for limit := len(s.buffer) + largestPipe; err == nil && len(s.buffer) <= limit; {
		s.buffer = slices.Grow(s.buffer, chunk)
		n := -1
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), s.buffer[len(s.buffer):cap(s.buffer)]) })
		if n == 0 {
			_ = s.release() // it was only read
		}
		if n <= 0 {
			return
		}
		s.buffer = s.buffer[:len(s.buffer)+n]
	}
}

func translate(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EPIPE):
		return ErrClosed
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, os.ErrClosed):
		return ErrAborted
	}
	return err
}
