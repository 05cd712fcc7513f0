package grpc

import (
	"errors"
	"io"
	"strconv"

	"gateway/internal/http/h2client"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/ascii"
)

// stream is the HTTP/2 side of a call. It implements upstream.Protocol.
type stream struct {
	call     *upstream.Call
	settings *settings
	head     httphead.Fields
	client   *h2client.Client

	// left is what remains of a body of known length, or -1.
	left  int64
	ended bool
}

// Build implements upstream.Protocol.
func (s *stream) Build() error {
	c, set := s.call, s.settings
	r := c.Request
	c.URI, c.Body = upstream.RequestURI(r), nil
	if r.Body != nil && r.Body.Size > 0 {
		c.Body = r.Body
	}
	scheme := "http"
	if c.Target.TLS {
		scheme = "https"
	}
	s.head = make(httphead.Fields, 0, 6+len(set.Headers)+len(r.Headers))
	s.head.Add(":method", r.Method)
	s.head.Add(":scheme", scheme)
	s.head.Add(":path", c.URI)
	if !set.setsHost {
		s.head.Add(":authority", c.Target.Address)
	}
	var space [128]byte
	for _, header := range set.Headers {
		if value := upstream.GuardValue(header.Value.Append(space[:0], r), 0); len(value) > 0 {
			s.head.Add(ascii.Lower(header.Name), string(value))
		}
	}
	if !set.setsLength && r.ContentLength >= 0 && (c.Streaming || r.Body != nil || r.ContentLength == 0) {
		s.head.Add("content-length", strconv.FormatInt(r.ContentLength, 10))
	}
	if !set.setsTE && httphead.ContainsFold(r.Headers.Get("TE"), "trailers") {
		s.head.Add("te", "trailers")
	}
	for _, field := range r.Headers {
		if !set.replaced.Has(field.Name) {
			s.head.Add(ascii.Lower(field.Name), field.Value)
		}
	}
	return nil
}

// fieldOverhead is room for the 32 bytes that HTTP/2 counts for each field, and grpc_buffer_size does not.
const fieldOverhead = 128 * 32

// Send implements upstream.Protocol.
func (s *stream) Send() (bodyFollows bool, err error) {
	c := s.call
	if c.Conn.State == nil {
		c.Conn.State = h2client.New(c.Conn)
	}
	s.client, s.ended, bodyFollows = c.Conn.State.(*h2client.Client), false, c.Streaming || c.Body != nil
	s.client.Begin(s.head, !bodyFollows, int(min(s.settings.HeadLimit, 1<<30))+fieldOverhead)
	// A unary call has usually arrived whole, and then goes out with its head in one write.
	size, whole := c.Request.BodyArrived()
	c.BodyFits = c.Streaming && whole && s.client.Fits(size)
	if c.BodyFits {
		return true, nil
	}
	return bodyFollows, s.client.Flush()
}

// SendBody implements upstream.Protocol.
func (s *stream) SendBody(p []byte, last bool) error {
	s.call.Sent += int64(len(p))
	return s.client.WriteData(p, last, s.call.Choice.Timeouts.Send)
}

// StopSending implements upstream.Protocol.
func (s *stream) StopSending() { s.client.StopWriting() }

// Wait implements upstream.Protocol.
func (s *stream) Wait() error { return cutShort(s.client.WaitBytes()) }

// Buffered implements upstream.Protocol.
func (s *stream) Buffered() bool { return s.client.Buffered() }

// cutShort keeps the end of the connection from being taken for the end of the stream.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *stream) next(fields *httphead.Fields) (h2client.Part, error) {
	part, err := s.client.Next(fields)
	s.call.Received += int64(part.Size)
	if problem, ok := errors.AsType[h2client.ProtocolError](err); ok && !problem.Refusal {
		return part, upstream.ReplyError(problem.Text)
	}
	return part, cutShort(err)
}

// ReadHead implements upstream.Protocol.
func (s *stream) ReadHead() (whole bool, err error) {
	reply := &s.call.Reply
	part, err := s.next(&reply.Headers)
	switch {
	case err != nil:
		return false, err
	case !part.IsFields && (part.End || len(part.Data) > 0):
		return false, upstream.ReplyError("upstream sent unexpected http2 frame: 0")
	case !part.IsFields:
		return false, nil
	}
	status, ok := httphead.ParseLength(part.Status)
	if !ok || len(part.Status) != 3 || status < 100 || status < 200 && part.End {
		return false, upstream.ReplyError(`upstream sent invalid :status "` + part.Status + `"`)
	}
	if status < 200 {
		return false, s.call.Interim(int(status))
	}
	if length, given := reply.Headers.Join("Content-Length", ", "); given {
		reply.ContentLength, ok = httphead.ParseLength(length)
		if !ok {
			return false, upstream.ReplyError(`upstream sent invalid "Content-Length" header: "` + length + `"`)
		}
	}
	s.left = reply.ContentLength
	if status == 204 || status == 304 || s.call.Request.Method == "HEAD" {
		s.left = 0
	}
	s.ended = part.End
	if s.ended && reply.ContentLength < 0 {
		reply.ContentLength = 0
	}
	reply.Status, reply.HasTrailers = int(status), !s.ended
	return true, nil
}

// ReadBody implements upstream.Protocol.
func (s *stream) ReadBody([]byte) ([]byte, error) {
	var part h2client.Part
	if !s.ended && s.Buffered() {
		var err error
		part, err = s.next(&s.call.Reply.Trailers)
		if err != nil {
			return nil, err
		}
		if part.IsFields && (!part.End || part.Status != "") {
			return nil, upstream.ReplyError("upstream sent trailer without end stream flag")
		}
		if s.left >= 0 {
			s.left -= int64(len(part.Data))
			if s.left < 0 {
				return nil, upstream.ReplyError("upstream sent response body larger than indicated content length")
			}
		}
		s.ended = part.End
	}
	switch {
	case !s.ended:
		return part.Data, nil
	case s.left > 0:
		return part.Data, upstream.ReplyError("upstream prematurely closed stream")
	}
	// The client's buffer goes to the pool with the connection, before this is written.
	return s.call.Buffer()[:copy(s.call.Buffer(), part.Data)], io.EOF
}

// Reusable implements upstream.Protocol.
func (s *stream) Reusable() bool {
	if !s.ended {
		return false
	}
	s.client.Settle()
	return s.client.Reusable()
}

// Pass implements upstream.Protocol.
func (s *stream) Pass(field httphead.Field) error {
	s.call.Request.Out.Headers.Add(field.Name, field.Value)
	return nil
}
