package gopass

import (
	"cmp"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/errlog"
)

// call is one run of a Go handler. It has a RequestCtx of its own, since the client's
// may be gone, and a subrequest or a request by HTTP/2 never had one.
type call struct {
	handler fasthttp.RequestHandler
	request *httpcore.Request

	// mu keeps Var from a request that has moved on. A handler's goroutines may outlive it.
	mu      sync.Mutex
	running bool
}

type callKey struct{}

// Var reads a variable of the request that ctx's handler is serving.
func Var(ctx *fasthttp.RequestCtx, name string) (string, bool) {
	c, ok := ctx.UserValue(callKey{}).(*call)
	if !ok {
		return "", false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.running {
		return "", false
	}
	variable, known := c.request.Scope.Var(name)
	if !known {
		return "", false
	}
	return variable.Get(c.request)
}

func (c *call) setRunning(running bool) {
	c.mu.Lock()
	c.running = running
	c.mu.Unlock()
}

func serve(r *httpcore.Request, handler fasthttp.RequestHandler) httpcore.Result {
	if err := r.ReadBody(); err != nil {
		return httpcore.Outcome(err)
	}
	c := &call{handler: handler, request: r}
	if r.Headers.Has("Upgrade") && r.Version == httpcore.HTTP11 && !r.IsSubrequest() {
		return c.serveUpgrade()
	}
	ctx := new(fasthttp.RequestCtx)
	ctx.Init2(newClientConn(r).withTLS(), requestLog{r.Scope.Log}, true)
	return c.run(ctx, func() httpcore.Result {
		r.Logf(errlog.Error, `the Go handler hijacked a request that has no "Upgrade" header`)
		return httpcore.Status(500)
	})
}

// run calls the handler, and sends its reply unless it hijacked the connection.
func (c *call) run(ctx *fasthttp.RequestCtx, hijacked func() httpcore.Result) httpcore.Result {
	inherited := c.fill(ctx)
	ok := c.invoke(ctx)
	if late := ctx.LastTimeoutErrorResponse(); late != nil {
		c.request.Retain() // the handler is still at work on ctx
		return c.reply(late)
	}
	defer func() {
		for _, v := range inherited {
			ctx.RemoveUserValue(v.key) // whoever set it closes it
		}
		if !ctx.Hijacked() {
			ctx.ResetUserValues()
		}
		_ = ctx.Response.CloseBodyStream() // its reads have had their say
		ctx.Request.RemoveMultipartFormFiles()
	}()
	switch {
	case !ok:
		return httpcore.Status(500)
	case ctx.Hijacked():
		return hijacked()
	}
	return c.reply(&ctx.Response)
}

// fill gives ctx the request as the phases have left it.
func (c *call) fill(ctx *fasthttp.RequestCtx) (inherited []userValue) {
	r, h := c.request, &ctx.Request.Header
	ctx.Request.Reset()
	h.SetNoDefaultContentType(true)
	h.SetMethod(r.Method)
	ctx.Request.SetRequestURI(upstream.RequestURI(r))
	if r.Version < httpcore.HTTP11 {
		h.SetProtocol("HTTP/1.0")
	}
	for _, field := range r.Headers {
		switch name := field.Name; {
		// The body has been read. Under Trailer, fasthttp would move the headers that it names out of the head.
		case httphead.EqualFold(name, "Content-Length"), httphead.EqualFold(name, "Expect"), httphead.EqualFold(name, "Trailer"):
		case httphead.EqualFold(name, "Cookie"):
			h.DisableSpecialHeader() // or fasthttp rewrites it, without its quotes
			h.Add(name, field.Value)
			h.EnableSpecialHeader()
		default:
			h.Add(name, field.Value)
		}
	}
	// The handler must see the host and path that chose the location, which fasthttp could read otherwise.
	if host, _ := inbound.NormalizeHost(string(h.Host())); host != r.Host || host == "" {
		h.SetHost(cmp.Or(r.Host, r.Scope.Server.Name, "localhost"))
	}
	if string(ctx.Path()) != r.URI {
		ctx.URI().SetPath(uri.Escape(r.URI, uri.Path))
	}
	if r.Conn.TLS != nil {
		ctx.URI().SetScheme("https")
	}
	switch body := r.Body; {
	case body == nil:
	case body.File != nil:
		ctx.Request.SetBodyStream(body.Reader(), int(body.Size))
	default:
		ctx.Request.SetBody(body.Data)
		h.SetContentLength(len(body.Data))
	}
	if from := callers.Get(r.Main); from != nil {
		inherited = from.values
	}
	for _, v := range inherited {
		ctx.SetUserValue(v.key, v.value)
	}
	ctx.SetUserValue(callKey{}, c)
	return inherited
}

func (c *call) invoke(ctx *fasthttp.RequestCtx) (ok bool) {
	c.setRunning(true)
	defer func() {
		c.setRunning(false)
		if fault := recover(); fault != nil {
			c.request.Logf(errlog.Error, "the Go handler panicked: %v\n%s", fault, debug.Stack())
		}
	}()
	c.handler(ctx)
	return true
}

func (c *call) setHead(h *fasthttp.ResponseHeader) {
	out := &c.request.Out
	out.Status, out.NoConditionals = h.StatusCode(), true
	for key, value := range h.All() {
		switch name := string(key); strings.ToLower(name) {
		case "content-length", "transfer-encoding", "trailer":
		case "connection":
			c.request.KeepAlive = c.request.KeepAlive && !h.ConnectionClose()
		case "content-type":
			out.SetTypeAndCharset(string(value))
		case "last-modified":
			if seconds, ok := httpdate.Parse(string(value)); ok {
				out.LastModified = time.Unix(seconds, 0)
			}
			fallthrough
		default:
			out.Headers.Add(name, string(value))
		}
	}
}

// reply sends the handler's response through the filters.
func (c *call) reply(response *fasthttp.Response) httpcore.Result {
	r, stream := c.request, response.BodyStream()
	c.setHead(&response.Header)
	r.Out.ContentLength = int64(max(response.Header.ContentLength(), -1))
	if stream == nil && (r.Method != "HEAD" || len(response.Body()) > 0) {
		r.Out.ContentLength = int64(len(response.Body()))
	}
	if r.Out.Status == 304 {
		r.Out.SetType("")
		r.Out.ContentLength = -1
	}
	length := r.Out.ContentLength
	if err := r.SendHeader(); err != nil || r.HeaderOnly() {
		return httpcore.Outcome(err)
	}
	if stream == nil {
		return httpcore.Outcome(r.Write(response.Body(), httpcore.Last))
	}
	if response.ImmediateHeaderFlush {
		if err := r.Write(nil, httpcore.Flush); err != nil {
			return httpcore.Abort
		}
	}
	result := c.relay(stream, length)
	if result == httpcore.Done {
		for _, name := range response.Header.PeekTrailerKeys() {
			for _, value := range response.Header.PeekAllTrailer(string(name)) {
				r.Out.Trailers.Add(string(name), string(value))
			}
		}
	}
	return result
}

// streamCloser ends a read that waits for the handler's next piece.
type streamCloser struct{ io.Closer }

// Interrupt implements httpcore.Interrupter.
func (s *streamCloser) Interrupt() { go func() { _ = s.Close() }() } // the read reports it

// closerOf returns nil unless stream is of a kind that may be closed during a read.
// SetBodyStreamWriter's is a net.Conn.
func closerOf(stream io.Reader) *streamCloser {
	switch stream := stream.(type) {
	case *io.PipeReader:
		return &streamCloser{stream}
	case net.Conn:
		return &streamCloser{stream}
	}
	return nil
}

// relay sends a body stream as it comes. One that fails, or has another length than it said, is cut short.
func (c *call) relay(stream io.Reader, length int64) httpcore.Result {
	r, buffer, sent := c.request, make([]byte, 16<<10), int64(0)
	closer := closerOf(stream)
	if closer != nil {
		r.Watch(closer, true)
		defer r.Unwatch(closer)
	}
	for {
		n, err := stream.Read(buffer)
		if err != nil && closer != nil && r.Err() != nil { // closing it may look like its end
			return httpcore.Abort
		}
		sent += int64(n)
		ended := errors.Is(err, io.EOF)
		if length >= 0 && (sent > length || ended && sent < length) {
			r.Logf(errlog.Error, "the Go handler's body stream does not have the %d bytes that it announced", length)
			return httpcore.Abort
		}
		if n > 0 && r.Write(buffer[:n], httpcore.Flush) != nil {
			return httpcore.Abort
		}
		if ended {
			return httpcore.Done
		}
		if err != nil {
			r.Logf(errlog.Error, "the Go handler's body stream failed: %v", err)
			return httpcore.Abort
		}
	}
}

// requestLog takes what a handler writes to ctx.Logger.
type requestLog struct{ log *errlog.Logger }

func (l requestLog) Printf(format string, args ...any) { l.log.Logf(errlog.Error, format, args...) }
