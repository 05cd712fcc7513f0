package cosocket

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"
	"syscall"

	"gateway/internal/sys/gcpace"
)

const (
	// chunkSize is the size of pooled buffers, and nginx's default lua_socket_buffer_size.
	chunkSize = 4096
	// maxRead bounds the room made for one read, so that memory follows the
	// bytes that arrive and not a length that the peer claims.
	maxRead = 256 << 10
	// maxBuffered bounds what one call may gather. Go cannot survive a failed
	// allocation, and Redis's largest value is half of this.
	maxBuffered = 1 << 30
)

var (
	chunks      = sync.Pool{New: func() any { return new([chunkSize]byte) }}
	errNoMemory = errors.New("no memory")
)

// A reader is the reading half of a socket, and its blocking call.
type reader struct {
	buf   []byte // buf[start:] has not been consumed
	start int

	busy, closed, eof bool

	from Stream
	room []byte
	n    int
	err  error
	// unreported is the failure of a read that Ask made ahead.
	unreported error
}

func (r *reader) Run()       { r.n, r.err = r.from.Read(r.room) }
func (r *reader) Interrupt() { r.from.InterruptRead() }

func (r *reader) free() {
	if cap(r.buf) == chunkSize {
		chunks.Put((*[chunkSize]byte)(r.buf[:chunkSize]))
	}
	r.buf, r.start, r.room, r.unreported = nil, 0, nil, nil
}

// makeRoom returns space for up to want bytes after the buffered ones, or nil if memory is short.
func (r *reader) makeRoom(want int) []byte {
	kept := r.buf[r.start:]
	switch {
	case len(kept) == 0 && want <= chunkSize && cap(r.buf) != chunkSize:
		r.buf, r.start = chunks.Get().(*[chunkSize]byte)[:0], 0
	case len(kept) > 0 && cap(r.buf)-len(r.buf) >= (want+1)/2:
	case cap(r.buf)-len(kept) >= (want+1)/2:
		r.buf, r.start = r.buf[:copy(r.buf, kept)], 0
	default:
		size := max(2*len(kept), len(kept)+want)
		if !gcpace.Admit(size) {
			return nil
		}
		larger := append(make([]byte, 0, size), kept...)
		r.free()
		r.buf = larger
	}
	return r.buf[len(r.buf):min(cap(r.buf), len(r.buf)+want)]
}

// Buffered returns the bytes that have arrived and are not yet consumed. Like
// the results of the Read methods, they are valid until the socket is next used.
func (s *Socket) Buffered() []byte { return s.in.buf[s.in.start:] }

// Consume takes the first n buffered bytes.
func (s *Socket) Consume(n int) []byte {
	s.in.start += n
	return s.in.buf[s.in.start-n : s.in.start]
}

// Fill adds at least one byte to the buffer. Want is how many more the caller
// knows that it needs. Any error but a timeout ends reading.
func (s *Socket) Fill(c Caller, want int) error {
	if err := s.fill(c, want); err != nil {
		return s.readFailure(c, err)
	}
	return nil
}

func (s *Socket) readFailure(c Caller, err error) error {
	if errors.Is(err, errNoMemory) {
		s.in.closed = true
		return err
	}
	err = s.failure(c, err, "read", "recv()")
	s.in.closed = !errors.Is(err, ErrTimeout)
	return err
}

func (s *Socket) fill(c Caller, want int) error {
	r := &s.in
	if err := r.unreported; err != nil {
		r.unreported = nil
		return err
	}
	if r.eof || s.stream == nil {
		return io.EOF
	}
	if len(s.Buffered()) >= maxBuffered {
		return errNoMemory
	}
	r.room = r.makeRoom(int(min(max(int64(want), s.settings.BufferSize, 1), maxRead)))
	if r.room == nil {
		return errNoMemory
	}
	r.n, r.err = 0, nil
	if s.conn != nil && !s.conn.Encrypted() {
		// As in nginx, bytes that are there already are taken without yielding.
		r.n, r.err = s.conn.TryRead(r.room)
	}
	if r.n == 0 && r.err == nil {
		r.from = s.stream
		r.from.SetReadTimeout(cmp.Or(s.Timeouts.Read, s.settings.Read))
		s.wait(c, &r.busy, Wait{Call: r, Op: "receive from", Peer: r.from, Long: s.Patient})
	}
	s.received(c)
	r.eof = errors.Is(r.err, io.EOF)
	if r.n > 0 {
		return nil
	}
	return cmp.Or(r.err, error(syscall.EIO))
}

// The Read methods return what had arrived along with an error, as scripts expect.

// ReadLine returns the next line, without its line feed or any carriage return.
func (s *Socket) ReadLine(c Caller) ([]byte, error) {
	for scanned := 0; ; {
		buf := s.Buffered()
		if i := bytes.IndexByte(buf[scanned:], '\n'); i >= 0 {
			return dropReturns(s.Consume(scanned + i + 1)[:scanned+i]), nil
		}
		scanned = len(buf)
		if err := s.Fill(c, 0); err != nil {
			return dropReturns(s.Consume(scanned)), err
		}
	}
}

func dropReturns(line []byte) []byte {
	n := bytes.IndexByte(line, '\r')
	if n < 0 {
		return line
	}
	for _, b := range line[n:] {
		if b != '\r' {
			line[n] = b
			n++
		}
	}
	return line[:n]
}

// ReadN returns exactly n bytes.
func (s *Socket) ReadN(c Caller, n int) ([]byte, error) {
	for have := len(s.Buffered()); have < n; have = len(s.Buffered()) {
		if err := s.Fill(c, n-have); err != nil {
			return s.Consume(have), err
		}
	}
	return s.Consume(n), nil
}

// ReadAny returns what has arrived, at least one byte and at most limit.
func (s *Socket) ReadAny(c Caller, limit int) ([]byte, error) {
	if len(s.Buffered()) == 0 {
		if err := s.Fill(c, 0); err != nil {
			return nil, err
		}
	}
	return s.Consume(min(limit, len(s.Buffered()))), nil
}

// ReadAll returns everything up to the end of the stream.
func (s *Socket) ReadAll(c Caller) ([]byte, error) {
	for {
		have := len(s.Buffered())
		if err := s.fill(c, have); errors.Is(err, io.EOF) {
			return s.Consume(have), nil
		} else if err != nil {
			return s.Consume(have), s.readFailure(c, err)
		}
	}
}

// WhileReading keeps the socket busy while fn reads its stream in some other way.
func (s *Socket) WhileReading(fn func()) {
	s.in.busy = true
	defer func() { s.in.busy = false }()
	fn()
}
