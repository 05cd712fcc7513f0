package otel

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/tracing"
)

// requestTrace is a request's place in a trace, whether or not that is recorded.
type requestTrace struct {
	parent, own trace.SpanContext
	decided     bool
}

var traces = httpcore.NewLastingLocal[requestTrace]()

// traceOf gives the request its IDs at the first call.
func traceOf(r *httpcore.Request) *requestTrace {
	if r.IsSubrequest() && r.Span() != nil {
		r = r.Main
	}
	if t := traces.Get(r); t != nil {
		return t
	}
	t := new(requestTrace)
	if services.Of(r.Scope.Config).propagation(key.Of(r.Block()))&extract != 0 {
		parent, _ := r.Headers.Join("traceparent", ",") // so that two are not valid
		state, _ := r.Headers.Join("tracestate", ",")
		carrier := propagation.MapCarrier{"traceparent": withKnownFlags(parent), "tracestate": strings.Clone(state)}
		t.parent = trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	}
	t.own = t.parent.WithSpanID(newSpanID()).WithTraceFlags(t.parent.TraceFlags().WithSampled(false))
	if !t.parent.IsValid() {
		t.own = t.own.WithTraceID(newTraceID())
	}
	traces.Set(r, t)
	return t
}

// withKnownFlags clears the flags that W3C has yet to define, for which the SDK would begin a new trace.
func withKnownFlags(traceparent string) string {
	const flagsAt, known = 53, 0b11 // sampled and random
	if len(traceparent) == flagsAt+2 {
		if flags, err := strconv.ParseUint(traceparent[flagsAt:], 16, 8); err == nil {
			return traceparent[:flagsAt] + trace.TraceFlags(flags&known).String()
		}
	}
	return traceparent
}

func variables() config.Variables[*httpcore.Request] {
	return config.Variables[*httpcore.Request]{
		{Name: "otel_trace_id", Get: func(r *httpcore.Request) (string, bool) { return traceOf(r).own.TraceID().String(), true }},
		{Name: "otel_span_id", Get: func(r *httpcore.Request) (string, bool) { return traceOf(r).own.SpanID().String(), true }},
		{Name: "otel_parent_id", Get: func(r *httpcore.Request) (string, bool) {
			if parent := traceOf(r).parent; parent.IsValid() {
				return parent.SpanID().String(), true
			}
			return "", false
		}},
		{Name: "otel_parent_sampled", Get: func(r *httpcore.Request) (string, bool) {
			if traceOf(r).parent.IsSampled() {
				return "1", true
			}
			return "0", true
		}},
	}
}

// begin decides whether to record a client's request, and passes its trace on. An internal redirect changes neither.
func (s *service) begin(r *httpcore.Request) httpcore.Result {
	if r.IsSubrequest() || r.Background || traceOf(r).decided {
		return httpcore.Next
	}
	r.SetSpan(s.decide(r))
	if t := traceOf(r); s.propagation(key.Of(r.Block()))&inject != 0 {
		r.Headers.Set("traceparent", tracing.Traceparent(t.own))
		if !t.parent.IsValid() {
			r.Headers.Del("tracestate")
		}
	}
	return httpcore.Next
}

// decide returns the request's span, or nil.
func (s *service) decide(r *httpcore.Request) *tracing.Span {
	t, c, tracer := traceOf(r), key.Of(r.Block()), s.sampled
	t.decided = true
	if c.trace == nil {
		if !s.automatic {
			return nil
		}
	} else if value := c.trace.Eval(r); s.exports() && (value == "on" || value == "1") {
		tracer = s.always
	} else {
		return nil
	}
	ctx := trace.ContextWithRemoteSpanContext(context.WithValue(context.Background(), presetKey{}, t), t.parent)
	_, span := tracer.Start(ctx, "request", trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(r.Start))
	t.own = t.own.WithTraceFlags(t.own.TraceFlags().WithSampled(span.IsRecording()))
	// Where otel_trace_context is written, an upstream's parent is $otel_span_id, as in nginx.
	return tracing.Root(span, tracing.Options{Tracer: s.always, Inject: s.propagation(c)&inject != 0, TriesAreParents: !c.contextSet})
}

// end is for every client request, after its logs.
func (s *service) end(r *httpcore.Request) {
	span, c := r.Span(), key.Of(r.Block())
	// One that was refused, or answered by its server block, has had no decision.
	if t := traces.Get(r); (t == nil || !t.decided) && (s.automatic || c.trace != nil) {
		span = s.decide(r)
	}
	if span == nil {
		return
	}
	describeRequest(span, r)
	describeResponse(span, r)
	if c.name != nil {
		span.Rename(c.name.Eval(r))
	}
	for _, a := range c.attributes {
		if strings.HasPrefix(a.name, "http.request.header.") || strings.HasPrefix(a.name, "http.response.header.") {
			span.List(a.name, a.value.Eval(r))
		} else {
			span.Text(a.name, a.value.Eval(r))
		}
	}
	span.End()
}

// describeRequest gives nginx's attributes, less the query, the User-Agent and the Host.
func describeRequest(span *tracing.Span, r *httpcore.Request) {
	if location := r.Scope.Location; location != nil {
		span.Rename(location.Name)
		span.Text("http.route", location.Name)
	}
	method := r.Method
	if sent, _, found := strings.Cut(r.Line, " "); found && method != "" { // an error page may have changed r.Method
		method = sent
	}
	span.Text("http.method", method)
	span.Text("http.target", tracing.Path(r.RequestURI))
	span.Text("http.scheme", r.Scheme())
	if flavor, ok := strings.CutPrefix(r.ProtocolText, "HTTP/"); ok {
		span.Text("http.flavor", flavor)
	}
	span.Number("http.request_content_length", max(r.ContentLength, 0))
	span.Text("net.host.name", cmp.Or(r.Scope.Server.Name, "_"))
	if port := r.Conn.Local.Port(); port != 0 && (port != 80 || r.Conn.TLS != nil) && (port != 443 || r.Conn.TLS == nil) {
		span.Number("net.host.port", int64(port))
	}
	span.Text("net.sock.peer.addr", r.RemoteText)
	span.Number("net.sock.peer.port", int64(r.Remote.Port()))
}

func describeResponse(span *tracing.Span, r *httpcore.Request) {
	_, body := r.BytesSent()
	span.Number("http.response_content_length", max(body, 0))
	status := r.FinalStatus()
	if status != 0 {
		span.Number("http.status_code", int64(status))
	}
	if status >= 500 {
		span.Fail("")
	} else if r.CutShort() && status < 400 && status != 101 {
		span.Fail("the response was cut short")
	}
	if code := r.GRPCStatus(); code >= 0 {
		span.Number("rpc.grpc.status_code", int64(code))
		switch code {
		case 2, 4, 12, 13, 14, 15: // those that OpenTelemetry counts as a server's own failures
			span.Fail("gRPC status " + strconv.Itoa(code))
		}
	}
}
