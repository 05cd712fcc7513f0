package cgi

import (
	"bytes"
	"errors"
	"io"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/upstream/peers"
)

// reading is how far a reply has been read.
type reading struct {
	records recordReader
	// pending is output that has been read and not yet parsed.
	pending []byte
	// left is what remains of a body of known length, or -1.
	left int64
	// isHead excuses a body that is left out altogether. It is cleared by the body's first byte.
	isHead           bool
	hasHead, surplus bool
}

// Wait implements upstream.Protocol.
func (x *exchange) Wait() error { return x.call.Conn.WaitReadable() }

// Buffered implements upstream.Protocol. Each read takes in all that it can.
func (*exchange) Buffered() bool { return false }

// output reads what has arrived of the application's output. An error comes without any.
func (x *exchange) output(p []byte) (int, error) {
	if x.dialect.records {
		return x.readStdout(p)
	}
	return x.call.TryRead(p)
}

// ReadHead implements upstream.Protocol.
func (x *exchange) ReadHead() (whole bool, err error) {
	limit := int(x.settings.HeadLimit)
	for {
		x.pending = x.call.Room(x.pending)
		searched := len(x.pending)
		n, err := x.output(x.pending[searched:cap(x.pending)])
		if n == 0 {
			if errors.Is(err, io.EOF) && x.records.closed {
				err = errStdoutClosed
			}
			return false, err
		}
		x.pending = x.pending[:searched+n]
		switch length := headLength(x.pending, searched); {
		case length > limit || length < 0 && len(x.pending) >= limit:
			return false, upstream.ErrHeadTooBig
		case length >= 0:
			head := string(x.pending[:length])
			x.pending, x.hasHead = x.pending[length:], true
			return true, x.takeHead(head)
		}
	}
}

// headLength is http1.HeadLength for a head that may have no lines at all.
func headLength(data []byte, searched int) int {
	switch {
	case data[0] == '\n':
		return 1
	case bytes.HasPrefix(data, []byte(http1.CRLF)):
		return 2
	}
	return http1.HeadLength(data, searched)
}

func (x *exchange) takeHead(head string) error {
	reply := &x.call.Reply
	if err := parseHead(reply, head, !x.dialect.records); err != nil {
		return err
	}
	x.left = reply.ContentLength
	switch status := reply.Status; {
	case status == 101 && !x.dialect.records:
		x.left = -1
		return x.call.Upgrade()
	case status < 200:
		return invalidStatus(reply.StatusLine)
	case status == 204 || status == 304:
		x.left = 0
	}
	return nil
}

// parseHead fills reply from a CGI head, or with mayBeHTTP from an HTTP one.
func parseHead(reply *upstream.Reply, head string, mayBeHTTP bool) error {
	line, rest, kind := http1.ParseStatusLine(head)
	isHTTP := mayBeHTTP && kind == http1.Plain
	if isHTTP {
		head = rest
	}
	if err := reply.ParseFields(head); err != nil {
		return err
	}
	for _, field := range reply.Headers {
		if httphead.EqualFold(field.Name, "Content-Length") {
			if err := reply.TakeLength(field); err != nil {
				return err
			}
		}
	}
	switch text, given := reply.Headers.Lookup("Status"); {
	case isHTTP:
		reply.Status, reply.StatusLine = line.Code, line.Text
	case given:
		code, ok := nginxconf.ParseNumber(text[:min(len(text), 3)])
		if !ok {
			return invalidStatus(text)
		}
		reply.Status, reply.StatusLine = int(code), text
	case reply.Headers.Has("Location"):
		reply.Status, reply.StatusLine = 302, "302 Moved Temporarily"
	default:
		reply.Status, reply.StatusLine = 200, "200 OK"
	}
	return nil
}

func invalidStatus(text string) error {
	return upstream.ReplyError(`upstream sent invalid status "` + peers.OneLine(text) + `"`)
}

// ReadBody implements upstream.Protocol. FastCGI is read to the end of its records, even
// behind a whole body, since errors and the end of the request are still to come.
func (x *exchange) ReadBody(buf []byte) ([]byte, error) {
	data := x.pending
	x.pending = nil
	if len(data) == 0 && (x.left != 0 || x.dialect.records) {
		n, err := x.output(buf)
		if n == 0 {
			return nil, x.ending(err)
		}
		data = buf[:n]
	}
	x.isHead = x.isHead && len(data) == 0
	if x.left >= 0 {
		x.surplus = int64(len(data)) > x.left
		data = data[:min(int64(len(data)), x.left)]
		x.left -= int64(len(data))
	}
	if x.surplus || x.left == 0 && !x.dialect.records || x.left <= 0 && x.records.ended {
		return data, io.EOF
	}
	return data, nil
}

// ending decides whether the end of the output has left the body whole.
func (x *exchange) ending(err error) error {
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case x.left == 0, x.left > 0 && x.isHead, x.left < 0 && (x.records.closed || !x.dialect.records):
		return io.EOF
	case x.records.closed:
		return errStdoutClosed
	case x.left < 0 && x.records.have == 0 && !x.settings.keepConn:
		x.call.Reply.Unconfirmed = true // nginx takes it, though the application may have died
		return io.EOF
	}
	return io.ErrUnexpectedEOF
}

// Reusable implements upstream.Protocol. The other two protocols end a request by closing.
func (x *exchange) Reusable() bool {
	return x.settings.keepConn && x.sentAll && x.records.ended && x.records.err == nil && !x.records.trailing
}
