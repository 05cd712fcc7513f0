package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/httpcore"
)

// readAhead is how much of a streamed body fasthttp reads before it calls the handler.
const readAhead = 8 << 10

// longAgo is a deadline that ends a read or write in progress.
var longAgo = time.Unix(1, 0)

// upload is the body of a mounted request. fasthttp's reader loses its place when a read
// fails, so reads run on a goroutine of their own, and a timeout only stops the wait for one.
type upload struct {
	// length is -1 for a chunked body that is still arriving.
	length    int64
	client    net.Conn
	tuned     bool
	interrupt httpcore.Signal
	cut       <-chan struct{}

	// These are the reading goroutine's.
	taken  int64
	buffer []byte
	unread []byte
	err    error

	mu sync.Mutex
	// source is fasthttp's until detach, and nil after it.
	source   io.Reader
	inMemory bool
	// reading is closed when the read in progress has set result.
	reading chan struct{}
	result  struct {
		n   int
		err error
	}
	begun, ended, detached bool
}

func (u *upload) begin(ctx *fasthttp.RequestCtx, tuned bool, cut <-chan struct{}) {
	u.client, u.tuned, u.cut, u.interrupt = ctx.Conn(), tuned, cut, httpcore.NewSignal()
	if ctx.Request.IsBodyStream() {
		u.source, u.length = ctx.RequestBodyStream(), int64(max(ctx.Request.Header.ContentLength(), -1))
		return
	}
	body := ctx.Request.Body()
	u.source, u.length, u.inMemory = bytes.NewReader(body), int64(len(body)), true
}

func (u *upload) arrived() (size int, whole bool) { return int(u.length - u.taken), u.inMemory }

func (u *upload) read(p []byte, timeout time.Duration) (n int, err error) {
	for len(u.unread) == 0 && u.err == nil && len(p) > 0 {
		if err := u.await(timeout); err != nil {
			return 0, err
		}
	}
	n = copy(p, u.unread)
	u.unread, u.taken = u.unread[n:], u.taken+int64(n)
	if len(u.unread) > 0 {
		return n, nil
	}
	switch {
	case u.err == nil, errors.Is(u.err, httpcore.ErrBodyGone):
		return n, u.err
	case errors.Is(u.err, io.EOF) && u.taken >= u.length:
		return n, io.EOF
	case errors.Is(u.err, os.ErrDeadlineExceeded):
		return n, httpcore.ErrClientTimeout
	case u.length < 0 && !errors.Is(u.err, io.ErrUnexpectedEOF):
		return n, httpcore.ErrBodyMalformed
	}
	return n, httpcore.ErrBodyTruncated // which fasthttp reports as a plain end
}

// await sets unread and err from the next read, unless the wait for it fails.
func (u *upload) await(timeout time.Duration) error {
	reading := u.startRead()
	if reading == nil {
		return nil
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	if timeout <= 0 {
		timer.Stop()
	}
	select {
	case <-reading:
	case <-timer.C:
		return httpcore.ErrClientTimeout
	case <-u.interrupt:
		return httpcore.ErrInterrupted
	case <-u.cut:
		return httpcore.ErrInterrupted
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reading, u.unread, u.err = nil, u.buffer[:u.result.n], u.result.err
	u.ended = errors.Is(u.err, io.EOF)
	return nil
}

// startRead returns the read to wait for, or nil if it needed no wait.
func (u *upload) startRead() <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.reading != nil {
		return u.reading
	}
	if u.detached {
		u.err = httpcore.ErrBodyGone
		return nil
	}
	if u.buffer == nil {
		size := int64(keptBuffer)
		if u.length >= 0 {
			size = min(size, u.length+1)
		}
		u.buffer = make([]byte, size)
	}
	if u.inMemory {
		n, err := u.source.Read(u.buffer)
		u.unread, u.err = u.buffer[:n], err
		return nil
	}
	if u.tuned && !u.begun {
		_ = u.client.SetReadDeadline(time.Time{}) // that was for the head; it fails only once closed
	}
	done, source := make(chan struct{}), u.source
	u.reading, u.begun = done, true
	go func() {
		u.result.n, u.result.err = source.Read(u.buffer)
		close(done)
	}()
	return done
}

// detach lets go of fasthttp's body, and reports whether the connection can be used again.
func (u *upload) detach() (reusable bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	reusable = !u.begun || u.ended
	if !reusable && !u.detached {
		// This ends the read in progress, and fasthttp's own wait for the rest.
		_ = u.client.SetReadDeadline(longAgo)
		if u.reading != nil {
			<-u.reading
		}
	}
	u.source, u.detached = nil, true
	return reusable
}

// whileAttached calls use unless the connection may have passed to another request.
func (u *upload) whileAttached(use func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.detached {
		use()
	}
}
