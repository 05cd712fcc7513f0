package httpclient

import (
	"errors"

	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/tracing"
)

// beginSpan describes the call, and has it carry the trace unless the script sends a traceparent of its own.
func (c *Call) beginSpan(parent *tracing.Span) {
	header, uri := &c.request.Header, c.request.URI()
	c.span = parent.Call("gateway.http " + string(header.Method()))
	c.span.Text("http.method", string(header.Method()))
	c.span.Text("http.url", string(uri.Scheme())+"://"+c.Host()+tracing.Path(string(uri.PathOriginal())))
	if c.span.Injects() && header.Peek("traceparent") == nil {
		identity := c.span.Identity()
		header.Set("traceparent", tracing.Traceparent(identity))
		if state := identity.TraceState().String(); state != "" {
			header.Set("tracestate", state)
		}
	}
}

func (c *Call) endSpan(err error) {
	_, unresolved := errors.AsType[*resolver.Error](err)
	switch {
	case err == nil:
		c.span.Number("http.status_code", int64(c.Response.StatusCode()))
		if c.Response.StatusCode() >= 500 {
			c.span.Fail("")
		}
	case unresolved, netio.Errno(err) != 0, errors.Is(err, ErrTimeout), errors.Is(err, ErrClosed), errors.Is(err, ErrTooLarge):
		c.span.Fail(err.Error())
	default:
		c.span.Fail("no valid response") // fasthttp's own errors quote the head
	}
	c.span.End()
	c.span = nil
}
