package upstream

import (
	"io"
	"strings"

	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
)

// This file has the steps that several wire formats share.

// ErrHeadTooBig is a head that does not fit *_buffer_size.
const ErrHeadTooBig = ReplyError("upstream sent too big header")

// SurplusWarning is what to log of a body that outruns its length.
const SurplusWarning = `upstream sent more data than specified in "Content-Length" header`

// TakeBody reads the client's body, unless it is to be streamed. wanted says whether the
// upstream is sent it, and mayStream whether the protocol could send it as it arrives.
func (c *Call) TakeBody(wanted, mayStream bool) error {
	r := c.Request
	c.Streaming = !c.Options.bufferBody && wanted && mayStream && CanStream(r) && !r.BodyAtHand()
	if c.Streaming || !wanted && r.BodyStreamed() {
		return nil
	}
	return r.ReadBody()
}

// inlineBody is the largest body that is sent with the head. A socket takes that much at
// once, so there is no need to watch for an early reply meanwhile.
const inlineBody = 32 << 10

// InlineBody returns the whole body, which may be empty, if it is to be sent with the head.
func (c *Call) InlineBody() (data []byte, whole bool) {
	switch body := c.Body; {
	case body == nil:
		return nil, !c.Streaming
	case body.File == nil && body.Size <= inlineBody:
		return body.Data, true
	}
	return nil, false
}

// Write sends part of the request, and counts it.
func (c *Call) Write(parts ...[]byte) (err error) {
	var n int
	if len(parts) == 1 {
		n, err = c.Conn.Write(parts[0])
	} else {
		n, err = c.Conn.WriteBuffers(parts...)
	}
	c.Sent += int64(n)
	return err
}

// TryRead reads what has arrived of the reply, and counts it. It returns 0, nil if nothing has.
func (c *Call) TryRead(p []byte) (int, error) {
	n, err := c.Conn.TryRead(p)
	if n > 0 {
		c.Received, err = c.Received+int64(n), nil // the next read fails again
	}
	return n, err
}

// Room returns head, which starts as nil, with room behind it for the next read.
func (c *Call) Room(head []byte) []byte {
	switch {
	case head == nil:
		return c.Buffer()[:0]
	case len(head) == cap(head):
		return append(head, 0)[:len(head)]
	}
	return head
}

// CutShort turns the end of a connection into the failure of a body that it has not completed.
func CutShort(err error) error {
	if err == io.EOF { //nolint:errorlint // a reader returns it bare
		return io.ErrUnexpectedEOF
	}
	return err
}

// ParseFields adds the header lines of a head, which must end with its empty line.
func (reply *Reply) ParseFields(lines string) error {
	if rest, kind := http1.ParseFields(&reply.Headers, lines); kind != http1.End {
		return ReplyError(`upstream sent invalid header: "` + http1.QuoteInvalid(rest) + `"`)
	}
	return nil
}

// TakeLength sets ContentLength from its field, of which there may be only one.
func (reply *Reply) TakeLength(field httphead.Field) error {
	if reply.ContentLength >= 0 {
		return BadField("duplicate header line", field)
	}
	length, ok := httphead.ParseLength(strings.Trim(field.Value, "\t "))
	if !ok {
		return BadField(`invalid "Content-Length" header`, field)
	}
	reply.ContentLength = length
	return nil
}

// BadField is the error for a header of a reply.
func BadField(problem string, field httphead.Field) error {
	return ReplyError("upstream sent " + problem + `: "` + field.Name + ": " + field.Value + `"`)
}

// Upgrade accepts a 101, if the client asked for one.
func (c *Call) Upgrade() error {
	if r := c.Request; r.IsSubrequest() || !r.Headers.Has("Upgrade") {
		return ReplyError("upstream switched protocols, which the client did not ask for")
	}
	c.Reply.Upgrade = true
	return nil
}
