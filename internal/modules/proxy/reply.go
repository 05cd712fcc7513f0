package proxy

import (
	"errors"
	"io"
	"strings"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/errlog"
)

// reading is how far a reply has been read.
type reading struct {
	// pending is what has been read and not yet parsed.
	pending []byte
	// left is what remains of a body of known length, or -1.
	left      int64
	isChunked bool
	decoder   http1.ChunkDecoder
	ended     bool
	keepAlive bool
}

// Wait implements upstream.Protocol.
func (x *exchange) Wait() error { return x.call.Conn.WaitReadable() }

// Buffered implements upstream.Protocol. Each read takes in all that it can.
func (*exchange) Buffered() bool { return false }

// ReadHead implements upstream.Protocol.
func (x *exchange) ReadHead() (whole bool, err error) {
	c, limit := x.call, int(x.settings.HeadLimit)
	for {
		x.pending = c.Room(x.pending)
		searched := len(x.pending)
		n, err := c.TryRead(x.pending[searched:cap(x.pending)])
		if n == 0 {
			return false, err
		}
		x.pending = x.pending[:searched+n]
		for length := 0; length >= 0; searched = 0 {
			length = http1.HeadLength(x.pending, searched)
			switch {
			case length > limit || length < 0 && len(x.pending) >= limit:
				return false, upstream.ErrHeadTooBig
			case length < 0:
				// Something that is not HTTP is refused without waiting for a head's end.
				if _, _, kind := http1.ParseStatusLine(string(x.pending[:min(len(x.pending), 64)])); kind == http1.Invalid {
					return false, errNotHTTP
				}
			default:
				if err := x.parseHead(string(x.pending[:length])); err != nil {
					return false, err
				}
				if status := c.Reply.Status; status >= 200 || status == 101 {
					x.pending = x.pending[length:]
					return true, nil
				}
				x.pending, limit = x.pending[:copy(x.pending, x.pending[length:])], limit-length
				if err := c.Interim(c.Reply.Status); err != nil {
					return false, err
				}
			}
		}
	}
}

const errNotHTTP = upstream.ReplyError("upstream sent no valid HTTP/1.0 header")

func (x *exchange) parseHead(head string) error {
	reply := &x.call.Reply
	status, rest, kind := http1.ParseStatusLine(head)
	if kind != http1.Plain || status.Code < 100 {
		return errNotHTTP
	}
	if err := reply.ParseFields(rest); err != nil {
		return err
	}
	reply.Status, reply.StatusLine, reply.ContentLength = status.Code, status.Text, -1
	x.keepAlive, x.isChunked = status.Version >= 1001, false
	if err := x.readFraming(reply); err != nil {
		return err
	}
	x.left = reply.ContentLength
	switch {
	case status.Code == 101:
		x.left, x.isChunked, x.keepAlive = -1, false, false
		return x.call.Upgrade()
	case status.Code == 204 || status.Code == 304 || x.isHead:
		x.left, x.isChunked = 0, false
	case x.isChunked && x.settings.passTrailers:
		reply.HasTrailers, x.decoder.TrailerLimit = true, int(x.settings.HeadLimit)
	}
	x.ended = x.left == 0
	return nil
}

// readFraming finds how the body ends. A reply that leaves room for doubt is refused, or the
// rest of it could be taken for the next client's.
func (x *exchange) readFraming(reply *upstream.Reply) error {
	for _, field := range reply.Headers {
		switch {
		case httphead.EqualFold(field.Name, "Content-Length"):
			if err := reply.TakeLength(field); err != nil {
				return err
			}
		case httphead.EqualFold(field.Name, "Transfer-Encoding"):
			if x.isChunked {
				return upstream.BadField("duplicate header line", field)
			}
			x.isChunked = httphead.EqualFold(strings.Trim(field.Value, "\t "), "chunked")
			if !x.isChunked {
				return upstream.ReplyError(`upstream sent unknown "Transfer-Encoding": "` + field.Value + `"`)
			}
		case httphead.EqualFold(field.Name, "Connection") && httphead.ContainsFold(field.Value, "close"):
			x.keepAlive = false
		}
	}
	if x.isChunked && reply.ContentLength >= 0 {
		return upstream.ReplyError(`upstream sent "Content-Length" and "Transfer-Encoding" headers at the same time`)
	}
	return nil
}

// ReadBody implements upstream.Protocol.
func (x *exchange) ReadBody(buf []byte) ([]byte, error) {
	for !x.ended {
		data := x.pending
		x.pending = nil
		if len(data) == 0 {
			n, err := x.call.TryRead(buf)
			if n == 0 {
				return nil, x.readError(err)
			}
			data = buf[:n]
		}
		if data, err := x.decode(data); len(data) > 0 || err != nil {
			return data, err
		}
	}
	return nil, io.EOF
}

func (x *exchange) readError(err error) error {
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if x.isChunked || x.left > 0 {
		return io.ErrUnexpectedEOF
	}
	return io.EOF
}

// decode takes the framing off, and leaves in x.pending whatever follows the body.
func (x *exchange) decode(data []byte) (_ []byte, err error) {
	switch {
	case x.isChunked:
		var n int
		n, x.pending, err = x.decoder.Decode(data)
		data, x.ended = data[:n], x.decoder.Done()
		if err == nil && x.ended {
			err = x.decoder.Trailers(&x.call.Reply.Trailers)
		}
		if err != nil {
			x.keepAlive = false
			return data, upstream.ReplyError("upstream sent invalid chunked response")
		}
	case x.left > 0:
		n := min(int64(len(data)), x.left)
		data, x.pending, x.left = data[:n], data[n:], x.left-n
		x.ended = x.left == 0
	}
	if x.ended {
		return data, io.EOF
	}
	return data, nil
}

// Reusable implements upstream.Protocol.
func (x *exchange) Reusable() bool {
	return x.ended && x.keepAlive && len(x.pending) == 0 && x.sentAll && !x.owesBody && !x.settings.plan.closing
}

// warnOfSurplus logs bytes that came behind a whole reply.
func (x *exchange) warnOfSurplus(r *httpcore.Request) {
	switch {
	case !x.ended || len(x.pending) == 0:
	case x.isChunked:
		r.Logf(errlog.Warn, "upstream sent data after final chunk")
	default:
		r.Logf(errlog.Warn, upstream.SurplusWarning)
	}
}
