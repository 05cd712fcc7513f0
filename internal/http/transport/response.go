package transport

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/net/netio"
)

type dateText struct {
	second int64
	text   string
}

var lastDate atomic.Pointer[dateText]

func httpDate() string {
	now := time.Now()
	date := lastDate.Load()
	if date == nil || date.second != now.Unix() {
		date = &dateText{now.Unix(), string(fasthttp.AppendHTTPDate(nil, now))}
		lastDate.Store(date)
	}
	return date.text
}

var lineBreaks = strings.NewReplacer("\r", "%0D", "\n", "%0A")

// oneLine escapes line breaks, which a decoded variable could otherwise use to add headers.
func oneLine(value string) string {
	if strings.IndexByte(value, '\n') < 0 && strings.IndexByte(value, '\r') < 0 {
		return value
	}
	return lineBreaks.Replace(value)
}

// builtIn names the headers that a field of the response's list replaces.
type builtIn uint8

const (
	builtInServer builtIn = 1 << iota
	builtInDate
	builtInLength
	builtInModified
)

func replaces(name string) builtIn {
	switch {
	case httphead.EqualFold(name, "Server"):
		return builtInServer
	case httphead.EqualFold(name, "Date"):
		return builtInDate
	case httphead.EqualFold(name, "Content-Length"):
		return builtInLength
	case httphead.EqualFold(name, "Last-Modified"):
		return builtInModified
	}
	return 0
}

// eachField gives the response's headers in nginx's order. connection, which is
// called in the middle, adds those of the protocol.
func eachField(r *httpcore.Request, chunked bool, add func(name, value string), connection func()) {
	out := &r.Out
	var replaced builtIn
	for i := range out.Headers {
		replaced |= replaces(out.Headers[i].Name)
	}
	if replaced&builtInServer == 0 {
		add("Server", r.ServerHeader())
	}
	if replaced&builtInDate == 0 {
		add("Date", httpDate())
	}
	if out.ContentType != "" {
		add("Content-Type", oneLine(out.FullContentType()))
	}
	if replaced&builtInLength == 0 && out.ContentLength >= 0 && !chunked {
		add("Content-Length", strconv.FormatInt(out.ContentLength, 10))
	}
	if replaced&builtInModified == 0 && !out.LastModified.IsZero() {
		add("Last-Modified", string(fasthttp.AppendHTTPDate(nil, out.LastModified)))
	}
	if out.Location != "" {
		add("Location", oneLine(out.Location))
	}
	connection()
	if out.Vary {
		add("Vary", "Accept-Encoding")
	}
	for _, field := range out.Headers {
		if field.Value == "" && replaces(field.Name) != 0 || chunked && replaces(field.Name) == builtInLength {
			continue
		}
		add(oneLine(field.Name), oneLine(field.Value))
	}
}

// WriteHead implements httpcore.Stream.
func (x *exchange) WriteHead(r *httpcore.Request) {
	out, core := &r.Out, &r.Scope.Core
	x.chunked = r.ChunkedResponse()
	if out.ContentLength < 0 && !x.chunked && !r.HeaderOnly() || x.conn.listener.closed.Load() {
		r.KeepAlive = false
	}
	x.out.mu.Lock()
	defer x.out.mu.Unlock()
	x.out.proxied = r.Upstream != nil
	if r.Version == httpcore.HTTP09 {
		x.out.headWritten(core, 0)
		return
	}
	status := out.StatusLine
	if status == "" {
		status = httpcore.StatusLine(out.Status)
	}
	head := append(append(append(x.out.queued, "HTTP/1.1 "...), oneLine(status)...), http1.CRLF...)
	add := func(name, value string) { head = http1.AppendField(head, name, value) }
	eachField(r, x.chunked, add, func() {
		if x.chunked {
			add("Transfer-Encoding", "chunked")
		}
		switch {
		case out.Status == 101:
			add("Connection", "upgrade")
		case !r.KeepAlive:
			add("Connection", "close")
		default:
			add("Connection", "keep-alive")
			if core.KeepAliveHeader > 0 {
				add("Keep-Alive", "timeout="+strconv.Itoa(int(core.KeepAliveHeader.Seconds())))
			}
		}
	})
	head = append(head, http1.CRLF...)
	x.out.headWritten(core, len(head)-len(x.out.queued))
	x.out.queued = head
}

// WriteBody implements httpcore.Stream.
func (x *exchange) WriteBody(p []byte, flags httpcore.WriteFlags) error {
	if !x.chunked {
		return x.out.write(nil, p, nil, flags)
	}
	before, after := x.framing[:0:20], x.framing[20:20]
	if len(p) > 0 {
		before, after = http1.AppendChunkSize(before, len(p)), append(after, http1.CRLF...)
	}
	if flags&httpcore.Last != 0 {
		trailers := x.request.Out.Trailers
		for i := range trailers {
			trailers[i].Value = oneLine(trailers[i].Value)
		}
		after = http1.AppendLastChunk(after, trailers)
	}
	return x.out.write(before, p, after, flags)
}

func (x *exchange) send(queued, direct, tail []byte, _ bool) (err error) {
	c := x.conn
	c.socket.SetWriteTimeout(x.out.timeout)
	switch {
	case c.secure != nil:
		for _, part := range [...][]byte{queued, direct, tail} {
			if len(part) > 0 && err == nil {
				_, err = c.secure.Write(part)
			}
		}
	case len(direct) > 0:
		_, err = c.socket.WriteBuffers(queued, direct, tail)
	case len(queued) > 0 && x.out.proxied:
		_, err = c.socket.Write(queued)
	case len(queued) > 0:
		// Yielding would cost the next request this goroutine, whose data is in the cache.
		_, err = c.socket.WriteNow(queued)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.logTimeout()
		return httpcore.ErrClientTimeout
	case errors.Is(err, netio.ErrInterrupted):
		return httpcore.ErrInterrupted
	}
	return httpcore.ErrClientGone
}

// TryDrain implements httpcore.Stream. TLS cannot give up in the middle of a record.
func (x *exchange) TryDrain() (bool, error) {
	if x.conn.secure != nil {
		return false, nil
	}
	return x.out.tryDrain(x.conn.socket.TryWrite)
}

// Drain implements httpcore.Stream.
func (x *exchange) Drain() error { return x.out.drain() }

// Pending implements httpcore.Stream.
func (x *exchange) Pending() int { return x.out.pending() }

// Sent implements httpcore.Stream.
func (x *exchange) Sent() (total, head int64) { return x.out.sent() }
