package httpcore

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"gateway/internal/sys/errlog"
)

// Body is a whole request body: Data, or the first Size bytes of File.
type Body struct {
	Data []byte
	File *os.File
	Size int64

	unnamed bool // File is not in its folder yet
}

// NewBody returns a body in memory.
func NewBody(data []byte) *Body { return &Body{Data: data, Size: int64(len(data))} }

// Reader reads the body from its start, apart from any other reader.
func (b *Body) Reader() io.Reader {
	if b.File != nil {
		return io.NewSectionReader(b.File, 0, b.Size)
	}
	return bytes.NewReader(b.Data)
}

// BodyReader streams the client's body, within client_max_body_size. It may be
// read on another goroutine, which must have stopped before the request ends.
type BodyReader struct {
	// Timeout is the longest wait for a byte; it starts as client_body_timeout.
	Timeout time.Duration

	r           *Request
	limit, read int64
	// length is the request's, which a script may have changed from the client's; -1 if unknown.
	length             int64
	started, discarded bool
	// skipped is set if all of a discarded body had arrived.
	skipped bool
	// foundEmpty is set if ReadBody found no body to read.
	foundEmpty bool
	// claimed is the length of a skipped body, in a subrequest that was given its Content-Length.
	claimed int64
	ended   atomic.Bool
	resend
}

// HasBody reports whether the client sent a body that has not been discarded.
func (r *Request) HasBody() bool { return (r.ContentLength > 0 || r.Chunked) && !r.body.discarded }

// BodyRead reports whether the whole body has been read, even if there proved to be none.
func (r *Request) BodyRead() bool { return r.Body != nil || r.body.foundEmpty }

// BodyDiscarded reports whether DiscardBody threw a body away.
func (r *Request) BodyDiscarded() bool { return r.body.discarded }

// ChunksWithheld reports whether the client's body is chunked, and r has an empty one in its place.
func (r *Request) ChunksWithheld() bool {
	return r.Chunked && r.body.discarded || r.forAuth && r.Parent.Chunked
}

// ClaimSkippedBody holds the length of a body that the parent discarded against this subrequest's
// client_max_body_size. nginx forgets that it discarded a body once all of it has gone.
func (r *Request) ClaimSkippedBody() {
	if r.Parent.body.skipped {
		r.body.claimed = r.Parent.ContentLength
	}
}

// limitedLength is the length that client_max_body_size is compared with when a location is found.
func (r *Request) limitedLength() int64 {
	if r.body.discarded {
		return r.body.claimed
	}
	return r.ContentLength
}

// BodyStreamed reports whether a BodyReader has taken the body, so that it cannot be read again.
func (r *Request) BodyStreamed() bool { return r.body.started && !r.body.rewound && r.Body == nil }

// BodyPending reports whether a BodyReader has begun on the body and not reached its end.
func (r *Request) BodyPending() bool { return r.body.started && r.HasBody() && !r.body.ended.Load() }

// BodyReader returns the stream of the client's body. Use r.Body instead if it is not nil.
func (r *Request) BodyReader() *BodyReader {
	if b := &r.body; !b.started {
		b.r, b.started, b.Timeout, b.limit = r, true, r.Scope.Core.BodyTimeout, r.Scope.Core.MaxBodySize
		b.length = r.ContentLength
	}
	r.body.resume()
	return &r.body
}

func (b *BodyReader) readClient(p []byte) (int, error) {
	if b.discarded {
		return 0, io.EOF
	}
	if b.read == b.length {
		return 0, b.awaitEnd()
	}
	if b.length > 0 {
		p = p[:min(int64(len(p)), b.length-b.read)]
	}
	n, err := b.r.stream.ReadBody(p, b.Timeout)
	switch whole := b.read+int64(n) == b.length; {
	case whole && err == nil && b.r.Version != HTTP2:
		err = io.EOF
	case !whole && b.length > 0 && errors.Is(err, io.EOF):
		b.r.Logf(errlog.Error, "request body is shorter than the Content-Length that was set")
		err = ErrBodyTruncated
	}
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	b.read += int64(n)
	if b.limit > 0 && b.read > b.limit {
		b.r.Logf(errlog.Error, "client intended to send too large chunked body: %d bytes", b.read)
		return 0, ErrBodyTooLarge
	}
	return n, err
}

// awaitEnd returns io.EOF after a body of known length. An HTTP/2 client must end its stream too,
// and might instead send more than it declared.
func (b *BodyReader) awaitEnd() error {
	if b.r.Version == HTTP2 && b.length > 0 && !b.ended.Load() {
		// A byte comes only if a script has lowered the length.
		if _, err := b.r.stream.ReadBody(make([]byte, 1), b.Timeout); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		b.ended.Store(true)
	}
	return io.EOF
}

// Interrupt makes a Read in progress, or else the next, fail with ErrInterrupted. Any goroutine may call it.
func (b *BodyReader) Interrupt() {
	b.interrupted.Store(true)
	b.r.stream.InterruptRead()
}

// DiscardBody has the client's body thrown away, unless it is being read.
func (r *Request) DiscardBody() error { return r.discardBody(true) }

func (r *Request) discardBody(expect bool) error {
	if r.Parent != nil || r.Body != nil || r.body.started || !r.HasBody() {
		return nil
	}
	_, r.body.skipped = r.BodyArrived()
	r.body.discarded = true
	if r.Chunked {
		r.ContentLength = 0
	}
	r.forgetChunkedLength()
	return r.stream.DiscardBody(expect)
}

// forgetChunkedLength has $content_length read afresh, since it may have been cached while it was unknown.
func (r *Request) forgetChunkedLength() {
	if !r.Chunked {
		return
	}
	if length, known := r.Block().Var("content_length"); known {
		length.Forget(r)
	}
}

// SetBody replaces the body and its length. It leaves the headers alone.
func (r *Request) SetBody(body *Body) {
	r.Body, r.ContentLength, r.Chunked = body, body.Size, false
	if r.Parent != nil {
		r.body.discarded = false // this one is the subrequest's own, and client_max_body_size applies
	}
}

// ReadBody reads the whole body into r.Body, in a temporary file if it exceeds
// client_body_buffer_size. It leaves r.Body nil if there is no body to read.
func (r *Request) ReadBody() error { return r.ReadBodyWith((*BodyReader).Read) }

// ReadBodyWith is ReadBody for a caller that has something to do around each wait.
func (r *Request) ReadBodyWith(read func(*BodyReader, []byte) (int, error)) error {
	if r.Body != nil || r.Parent != nil {
		return nil
	}
	if r.BodyStreamed() {
		return r.bodyGone()
	}
	c := &r.Scope.Core
	if !r.HasBody() && (c.BodyInFile == BodyFileOff || r.ContentLength < 0 || r.body.discarded) {
		r.body.foundEmpty = !r.body.discarded
		return nil
	}
	r.forgetChunkedLength()
	// nginx lets an HTTP/1 body of known length run a quarter over.
	room := max(c.BodyBufferSize, 1)
	if r.ContentLength >= 0 && (r.ContentLength <= room || r.Version != HTTP2 && r.ContentLength < room+room/4) {
		room = r.ContentLength + 1
	}
	body, reader := new(Body), r.BodyReader()
	reader.stored = true
	var buffer []byte
	for done := false; !done; {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, int(min(max(int64(len(buffer)), 16<<10), room-int64(len(buffer)))))
		}
		n, err := read(reader, buffer[len(buffer):min(int64(cap(buffer)), room)])
		done = errors.Is(err, io.EOF)
		if err != nil && !done {
			if r.Chunked {
				r.ContentLength = 0 // which is what a proxied error page announces
			}
			return err
		}
		buffer, body.Size = buffer[:len(buffer)+n], body.Size+int64(n)
		if full := int64(len(buffer)) == room; full && !done || done && (body.File != nil || c.BodyInFile != BodyFileOff) {
			if err := r.SpillBody(body, buffer); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
	}
	if body.File == nil {
		body.Data = buffer
	}
	r.Body, r.ContentLength = body, body.Size
	return nil
}

// refuseLength reports whether the body is declared to be over client_max_body_size, and logs that.
func (r *Request) refuseLength() bool {
	if limit := r.Scope.Core.MaxBodySize; limit <= 0 || r.limitedLength() <= limit {
		return false
	}
	r.Logf(errlog.Error, "client intended to send too large body: %d bytes", r.limitedLength())
	_ = r.discardBody(false) // the 413 stands whatever the body holds
	return true
}
