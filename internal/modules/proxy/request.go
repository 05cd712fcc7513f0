package proxy

import (
	"strconv"
	"strings"
	"sync"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/uri"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/errlog"
)

// headPlan is which of the default headers a block sends, and which of the client's it does not.
type headPlan struct {
	host, closing, length, encoding bool
	replaced                        upstream.Names
}

func planHead(s *settings) headPlan {
	return headPlan{
		host: !s.Sets("Host"), closing: !s.Sets("Connection"),
		length: !s.Sets("Content-Length"), encoding: !s.Sets("Transfer-Encoding"),
		replaced: s.Replaced("Host", "Connection", "Content-Length", "Transfer-Encoding", "TE", "Keep-Alive", "Expect", "Upgrade"),
	}
}

// exchange is the HTTP/1 side of a call. It implements upstream.Protocol.
type exchange struct {
	call     *upstream.Call
	settings *settings

	head           []byte
	chunked        bool // the request's body is
	isHead         bool
	owesBody       bool // the head announces a body that is not sent
	sentAll        bool
	chunkSizeSpace [20]byte

	reading
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// keptHead is the largest request head whose storage is used again.
const keptHead = 16 << 10

func handle(r *httpcore.Request) httpcore.Result {
	if r.Replaced() && r.Upstream == nil {
		return r.RefusePage()
	}
	s := key.Of(r.Block())
	c := upstream.Begin(r, &s.Options)
	if c == nil {
		return httpcore.Status(500)
	}
	targets.Set(r, c.Target)
	if s.Pass.Fixed != nil && c.Target.URI != "" && !r.LocationStale && len(r.URI) < len(s.location) {
		r.Logf(errlog.Error, `the URI is shorter than the location "%s" that proxy_pass replaces`, s.location)
		return httpcore.Status(500)
	}
	if err := c.TakeBody(s.body == nil && s.PassBody, !r.Chunked || s.version == 1); err != nil {
		return httpcore.Outcome(err)
	}
	x, _ := exchanges.Get().(*exchange)
	x.call, x.settings = c, s
	result := c.Run(x)
	x.warnOfSurplus(r)
	if cap(x.head) <= keptHead {
		*x = exchange{head: x.head}
		exchanges.Put(x)
	}
	return result
}

// Build implements upstream.Protocol.
func (x *exchange) Build() error {
	c, s := x.call, x.settings
	r := c.Request
	method := r.Method
	if c.HeadAsGet {
		method = "GET"
	} else if s.method != nil {
		method = upstream.GuardWord(s.method.Eval(r))
	}
	c.URI, x.isHead = uriOf(c, s), method == "HEAD"
	head := append(append(append(x.head[:0], method...), ' '), c.URI...)
	head = append(append(head, " HTTP/1."...), byte('0'+s.version), '\r', '\n')
	for _, header := range s.Headers {
		start := len(head)
		head = append(append(head, header.Name...), ": "...)
		value := len(head)
		head = header.Value.Append(head, r)
		if len(head) == value {
			head = head[:start]
			continue
		}
		if _, constant := header.Value.Constant(); !constant {
			head = upstream.GuardValue(head, value)
		}
		head = append(head, http1.CRLF...)
	}
	if s.plan.host {
		head = http1.AppendField(head, "Host", c.Target.Authority)
	}
	if s.plan.closing {
		head = http1.AppendField(head, "Connection", "close")
	}
	head = x.appendFraming(head)
	for _, field := range c.Validators() {
		if !s.plan.replaced.Has(field.Name) {
			head = http1.AppendField(head, field.Name, field.Value)
		}
	}
	if s.PassHeaders {
		for _, field := range r.Headers {
			if !s.plan.replaced.Has(field.Name) && !c.Withholds(field.Name) {
				head = http1.AppendField(head, field.Name, field.Value)
			}
		}
	}
	x.head = append(head, http1.CRLF...)
	return nil
}

// appendKey gives the default of proxy_cache_key, which is the URL that is fetched.
func appendKey(text []byte, c *upstream.Call) []byte {
	t := c.Target
	text = append(text, t.Scheme...)
	if path := t.Dial.Addr.Path; path != "" {
		text = append(append(append(text, "unix:"...), path...), ':')
	} else {
		text = append(text, t.Address...)
	}
	return append(text, uriOf(c, key.Of(c.Request.Block()))...)
}

// uriOf is the client's own unless it was changed, or proxy_pass has one to put in.
func uriOf(c *upstream.Call, s *settings) string {
	r, given := c.Request, c.Target.URI
	switch {
	case given != "" && s.Pass.Fixed == nil:
		return upstream.GuardWord(given)
	case given == "" || r.LocationStale:
		return upstream.RequestURI(r)
	}
	rest := r.URI[min(len(s.location), len(r.URI)):]
	if path, _, _ := strings.Cut(r.RequestURI, "?"); r.Internal || strings.Contains(path, "%") {
		rest = uri.Escape(rest, uri.Path)
	}
	if r.Args == "" {
		return given + rest
	}
	return given + rest + "?" + upstream.GuardWord(r.Args)
}

// appendFraming chooses the body, and announces it.
func (x *exchange) appendFraming(head []byte) []byte {
	c, s := x.call, x.settings
	r := c.Request
	length := r.ContentLength
	switch {
	case s.body != nil:
		c.Body = httpcore.NewBody(s.body.Append(nil, r))
		length = c.Body.Size
	case c.Streaming:
		x.chunked = r.Chunked
	case r.Body == nil && !r.BodyWithheld():
		length = min(length, 0) // it was discarded, or is not wanted
	case r.Body != nil && s.PassBody:
		c.Body, length = r.Body, r.Body.Size
	default:
		x.owesBody = s.plan.length && length > 0
	}
	switch {
	case x.chunked && s.plan.encoding:
		head = http1.AppendField(head, "Transfer-Encoding", "chunked")
	case !x.chunked && length >= 0 && s.plan.length:
		head = append(strconv.AppendInt(append(head, "Content-Length: "...), length, 10), http1.CRLF...)
	}
	return head
}

// Send implements upstream.Protocol.
func (x *exchange) Send() (bodyFollows bool, err error) {
	x.reading = reading{}
	body, whole := x.call.InlineBody()
	if len(body) > 0 {
		err = x.call.Write(x.head, body)
	} else {
		err = x.call.Write(x.head)
	}
	x.sentAll = err == nil && whole
	return !whole, err
}

var (
	chunkEnd     = []byte(http1.CRLF)
	lastChunk    = http1.AppendLastChunk(nil, nil)
	lastChunkEnd = http1.AppendLastChunk([]byte(http1.CRLF), nil)
)

// SendBody implements upstream.Protocol.
func (x *exchange) SendBody(p []byte, last bool) error {
	var before, after []byte
	switch {
	case !x.chunked:
	case len(p) > 0:
		before, after = http1.AppendChunkSize(x.chunkSizeSpace[:0], len(p)), chunkEnd
		if last {
			after = lastChunkEnd
		}
	case last:
		after = lastChunk
	}
	err := x.call.Write(before, p, after)
	x.sentAll = last && err == nil
	return err
}

// StopSending implements upstream.Protocol. SendBody waits only for the socket.
func (*exchange) StopSending() {}
