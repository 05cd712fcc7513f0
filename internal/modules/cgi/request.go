package cgi

import (
	"strings"
	"sync"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/errlog"
)

// exchange is the CGI side of a call. It implements upstream.Protocol.
type exchange struct {
	call     *upstream.Call
	dialect  *dialect
	settings *settings

	head, params, scratch []byte
	sentAll               bool
	recordSpace           [recordHeader]byte
	// stderr is what the application said while the request could not be logged to.
	stderr []byte

	reading
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// keptHead is the largest request head whose storage is used again.
const keptHead = 16 << 10

func (d *dialect) handle(r *httpcore.Request) httpcore.Result {
	s := d.key.Of(r.Block())
	c := upstream.Begin(r, &s.Options)
	if c == nil {
		return httpcore.Status(500)
	}
	if err := c.TakeBody(s.PassBody, d.records || !r.Chunked); err != nil {
		return httpcore.Outcome(err)
	}
	x, _ := exchanges.Get().(*exchange)
	x.call, x.dialect, x.settings = c, d, s
	result := c.Run(x)
	x.logStderr(x.stderr)
	if x.surplus {
		r.Logf(errlog.Warn, upstream.SurplusWarning)
	}
	if max(cap(x.head), cap(x.params)) <= keptHead {
		*x = exchange{head: x.head, params: x.params, scratch: x.scratch}
		exchanges.Put(x)
	}
	return result
}

// Build implements upstream.Protocol.
func (x *exchange) Build() (err error) {
	if c := x.call; x.settings.PassBody && !c.Streaming {
		c.Body = c.Request.Body
	}
	x.params = x.appendParams(x.params[:0])
	x.head, err = x.dialect.appendHead(x.head[:0], x.params, x)
	return err
}

// Send implements upstream.Protocol.
func (x *exchange) Send() (bodyFollows bool, err error) {
	x.reading = reading{isHead: x.call.Request.Method == "HEAD"}
	body, whole := x.call.InlineBody()
	switch {
	case whole && x.dialect.records:
		err = x.sendStdin(x.head, body, true)
	case len(body) > 0:
		err = x.call.Write(x.head, body)
	default:
		err = x.call.Write(x.head)
	}
	x.sentAll = whole && err == nil
	return !whole, err
}

// SendBody implements upstream.Protocol.
func (x *exchange) SendBody(p []byte, last bool) (err error) {
	if x.dialect.records {
		err = x.sendStdin(nil, p, last)
	} else {
		err = x.call.Write(p)
	}
	x.sentAll = last && err == nil
	return err
}

// StopSending implements upstream.Protocol. SendBody waits only for the socket.
func (*exchange) StopSending() {}

// Pass implements upstream.Protocol.
func (x *exchange) Pass(field httphead.Field) error {
	out := &x.call.Request.Out
	if httphead.EqualFold(field.Name, "Location") {
		out.ExpectLocation(!strings.HasPrefix(field.Value, "/"))
	}
	out.Headers.Add(field.Name, field.Value)
	return nil
}
