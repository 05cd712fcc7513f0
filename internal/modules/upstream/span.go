package upstream

import (
	"gateway/internal/net/netio"
	"gateway/internal/sys/tracing"
	"gateway/internal/upstream/peers"
)

// A Reparenter is a Protocol that can change the traceparent in the request that it has built.
// Building it again for each try would evaluate its variables again.
type Reparenter interface {
	// Reparent replaces one value with another of the same length, if it is there.
	Reparent(old, next string)
}

// beginSpan begins the span of the next try, and makes it the parent of the upstream's.
func (f *fetch) beginSpan() {
	request := f.Request.Span()
	f.Span = request.Call("upstream")
	if !request.TriesAreParents() {
		return
	}
	if f.traceparent == "" {
		f.traceparent = tracing.Traceparent(request.Identity())
	}
	f.reparent()
}

func (f *fetch) reparent() {
	if protocol, ok := f.protocol.(Reparenter); ok && f.Span.TriesAreParents() {
		next := tracing.Traceparent(f.Span.Identity())
		protocol.Reparent(f.traceparent, next)
		f.traceparent = next
	}
}

// reparentRebuilt is for a request that a balancer has had built again.
func (f *fetch) reparentRebuilt() {
	if f.Span != nil {
		f.traceparent = tracing.Traceparent(f.Request.Span().Identity())
		f.reparent()
	}
}

// failSpan says why a try failed, in fewer words than the log, whose own may quote the reply.
func (f *fetch) failSpan(result peers.Result, err error) {
	switch {
	case f.Span == nil:
	case netio.Errno(err) != 0:
		f.Span.Fail(netio.Errno(err).Error())
	case result != peers.Answered:
		f.Span.Fail(result.String())
	case f.Current() == nil:
		f.Span.Fail(peers.Unresolved.String())
	default:
		f.Span.Fail("abandoned")
	}
}

func (f *fetch) endSpan() {
	span := f.Span
	f.Span = nil
	if group := f.Target.Group; group != nil {
		span.Text("gateway.upstream", group.Name)
	}
	if try := f.Current(); try != nil {
		span.Text("gateway.upstream.addr", try.Peer)
		if try.Connect >= 0 {
			span.Number("gateway.upstream.connect_us", try.Connect.Microseconds())
		}
		if try.Header >= 0 {
			span.Number("gateway.upstream.header_us", try.Header.Microseconds())
			span.Number("http.status_code", int64(try.Status))
			if try.Status >= 500 {
				span.Fail("")
			}
		}
	}
	span.End()
}
