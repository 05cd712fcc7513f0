package transport

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// ReadBody implements httpcore.Stream.
func (x *exchange) ReadBody(p []byte, timeout time.Duration) (int, error) {
	if x.body.done() {
		return 0, io.EOF
	}
	if err := x.sendContinue(); err != nil {
		return 0, err
	}
	x.conn.socket.SetReadTimeout(timeout)
	before := x.body.received
	n, err := x.readBody(p)
	x.request.Received += x.body.received - before
	x.body.decoded += int64(n)
	if err == nil {
		err = x.checkChunk()
	}
	if err != nil {
		return n, x.bodyFailed(err)
	}
	if x.body.done() {
		return n, io.EOF
	}
	return n, nil
}

// BodyArrived implements httpcore.Prereader.
func (x *exchange) BodyArrived() (size int, whole bool) {
	if !x.body.chunked {
		return int(x.body.remaining), x.body.remaining <= int64(len(x.unread()))
	}
	decoder := x.body.decoder
	size, _, err := decoder.Decode(bytes.Clone(x.unread()))
	return size, err == nil && decoder.Done()
}

func (x *exchange) sendContinue() error {
	if !x.body.expectsContinue {
		return nil
	}
	x.body.expectsContinue = false
	return x.out.interim(func() error { return x.send([]byte("HTTP/1.1 100 Continue\r\n\r\n"), nil, nil, false) })
}

// checkChunk refuses a chunk that is too large before it arrives.
func (x *exchange) checkChunk() error {
	r := x.request
	if limit, pending := r.Scope.Core.MaxBodySize, x.body.decoder.Pending(); limit > 0 && pending > 0 && pending > limit-x.body.decoded {
		r.Logf(errlog.Error, "client intended to send too large chunked body: %d+%d bytes", x.body.decoded, pending)
		return httpcore.ErrBodyTooLarge
	}
	return nil
}

func (x *exchange) bodyFailed(err error) error {
	r, failure := x.request, httpcore.ErrBodyTruncated
	switch {
	case errors.Is(err, netio.ErrInterrupted):
		x.conn.socket.ClearReadInterrupt()
		return httpcore.ErrInterrupted
	case errors.Is(err, os.ErrDeadlineExceeded):
		return httpcore.ErrClientTimeout
	case errors.Is(err, httpcore.ErrBodyMalformed):
		r.Logf(errlog.Error, "client sent invalid chunked body")
		failure = httpcore.ErrBodyMalformed
	case errors.Is(err, httpcore.ErrBodyTooLarge):
		failure = httpcore.ErrBodyTooLarge
	default:
		r.Logf(errlog.Info, "client prematurely closed connection")
	}
	x.body.broken = true
	return failure
}

// readBody returns at least one byte, unless the body ends or p is empty.
func (x *exchange) readBody(p []byte) (n int, err error) {
	b := &x.body
	if !b.chunked {
		p = p[:min(int64(len(p)), b.remaining)]
		n = copy(p, x.unread())
		if n > 0 {
			x.taken += n
		} else {
			n, err = x.conn.stream().Read(p)
			if n > 0 {
				err = nil
			}
		}
		b.remaining, b.received = b.remaining-int64(n), b.received+int64(n)
		return n, err
	}
	for n == 0 && len(p) > 0 && !b.done() && err == nil {
		if len(x.unread()) == 0 {
			if err := x.fillBy(keptBuffer / 2); err != nil {
				return 0, err
			}
		}
		var data []byte
		data, err = x.decode(len(p))
		n = copy(p, data)
	}
	return n, err
}

// decode decodes up to limit of the unread bytes of a chunked body.
func (x *exchange) decode(limit int) ([]byte, error) {
	raw := x.unread()[:min(len(x.unread()), limit)]
	n, rest, err := x.body.decoder.Decode(raw)
	x.taken += len(raw) - len(rest)
	x.body.received += int64(len(raw) - len(rest))
	if err != nil {
		err = httpcore.ErrBodyMalformed
	}
	return raw[:n], err
}

// skipBuffered throws away as much of the body as has arrived.
func (x *exchange) skipBuffered() error {
	if x.body.chunked {
		_, err := x.decode(len(x.in))
		return err
	}
	n := min(int64(len(x.unread())), x.body.remaining)
	x.taken, x.body.remaining = x.taken+int(n), x.body.remaining-n
	return nil
}

// DiscardBody implements httpcore.Stream. What has not arrived is skipped after the response.
func (x *exchange) DiscardBody(expect bool) error {
	x.body.expectsContinue = x.body.expectsContinue && expect
	if x.body.done() {
		return nil
	}
	if err := x.sendContinue(); err != nil {
		return err
	}
	if err := x.skipBuffered(); err != nil {
		return x.bodyFailed(err)
	}
	return nil
}

// skipBody reads to the end of a body that nobody wanted, and reports whether it got there.
func (x *exchange) skipBody(core *httpcore.Core) bool {
	x.conn.socket.SetReadTimeout(core.LingeringTimeout)
	for end := time.Now().Add(core.LingeringTime); x.skipBuffered() == nil; {
		if x.body.done() {
			return true
		}
		if time.Now().After(end) || x.fillBy(keptBuffer/2) != nil {
			break
		}
	}
	return false
}
