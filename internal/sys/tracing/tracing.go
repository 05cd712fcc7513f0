// Package tracing is what the rest of the gateway sees of OpenTelemetry: a span, which is nil
// when nothing is being recorded. modules/otel owns the SDK, and begins each trace.
package tracing

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

const (
	// MaxSpans bounds the spans under one request or timer run, which may loop for ever.
	MaxSpans = 500
	// maxText bounds a name or a value, in bytes.
	maxText = 1024
)

// Options are what all spans under one request or timer run share.
type Options struct {
	// Tracer makes the child spans, and must record every one.
	Tracer trace.Tracer
	// Inject has outbound calls carry the trace.
	Inject bool
	// TriesAreParents makes an upstream's parent the span of its try, not that of the request.
	TriesAreParents bool
}

type tree struct {
	Options
	root  trace.Span
	spans atomic.Int64
}

// Span is a span that is being recorded. Any goroutine may use it. On a nil one, the methods
// that begin, annotate and end spans do nothing.
type Span struct {
	span trace.Span
	tree *tree
}

// Root wraps the span of a request or timer run. It returns nil if that is not sampled.
func Root(span trace.Span, options Options) *Span {
	if !span.IsRecording() {
		return nil
	}
	return &Span{span, &tree{Options: options, root: span}}
}

// Child begins a span for work in this process. It returns nil past MaxSpans.
func (s *Span) Child(name string) *Span { return s.begin(name, trace.SpanKindInternal, time.Time{}) }

// Call begins a span for a call to another server.
func (s *Span) Call(name string) *Span { return s.begin(name, trace.SpanKindClient, time.Time{}) }

// CallSince is Call for one that began earlier.
func (s *Span) CallSince(name string, start time.Time) *Span {
	return s.begin(name, trace.SpanKindClient, start)
}

func (s *Span) begin(name string, kind trace.SpanKind, start time.Time) *Span {
	if s == nil || s.tree.spans.Add(1) > MaxSpans {
		return nil
	}
	parent := trace.ContextWithSpan(context.Background(), s.span)
	_, span := s.tree.Tracer.Start(parent, Clean(name), trace.WithSpanKind(kind), trace.WithTimestamp(start))
	return &Span{span, s.tree}
}

// Clean makes a copy of text that is fit for a span. One byte that is not UTF-8 would fail its whole
// batch, and a part of a request's head would keep all of that in memory.
func Clean(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxText)], "\uFFFD"))
}

// Path cuts a request target before its query, or the parameters that some servers take after a semicolon.
func Path(target string) string {
	if end := strings.IndexAny(target, "?;#"); end >= 0 {
		return target[:end]
	}
	return target
}

// Rename replaces the span's name.
func (s *Span) Rename(name string) {
	if s != nil {
		s.span.SetName(Clean(name))
	}
}

// Text sets an attribute.
func (s *Span) Text(key, value string) {
	if s != nil {
		s.span.SetAttributes(attribute.String(key, Clean(value)))
	}
}

// List sets an attribute whose type is a list to one value.
func (s *Span) List(key, value string) {
	if s != nil {
		s.span.SetAttributes(attribute.StringSlice(key, []string{Clean(value)}))
	}
}

// Number sets an attribute.
func (s *Span) Number(key string, value int64) {
	if s != nil {
		s.span.SetAttributes(attribute.Int64(key, value))
	}
}

// Fail marks the span as an error. The reason must quote nothing that a client, script or server wrote.
func (s *Span) Fail(reason string) {
	if s != nil {
		s.span.SetStatus(codes.Error, Clean(reason))
	}
}

// End ends the span now. It never waits for the collector.
func (s *Span) End() { s.EndAt(time.Time{}) }

// EndAt is End for work that ended earlier.
func (s *Span) EndAt(end time.Time) {
	if s == nil {
		return
	}
	if dropped := s.tree.spans.Load() - MaxSpans; dropped > 0 && s.span == s.tree.root {
		s.Number("gateway.dropped_spans", dropped)
	}
	s.span.End(trace.WithTimestamp(end))
}

// Injects reports whether outbound calls are to carry the trace.
func (s *Span) Injects() bool { return s != nil && s.tree.Inject }

// TriesAreParents reports that option.
func (s *Span) TriesAreParents() bool { return s.Injects() && s.tree.TriesAreParents }

// Identity returns the IDs and state of a span that is not nil.
func (s *Span) Identity() trace.SpanContext { return s.span.SpanContext() }

// Traceparent returns the W3C header that names a span as the parent.
func Traceparent(c trace.SpanContext) string {
	return "00-" + c.TraceID().String() + "-" + c.SpanID().String() + "-" + c.TraceFlags().String()
}

type spanKey struct{}

// In returns ctx with the span in it, for code that is reached only through a context.
func (s *Span) In(ctx context.Context) context.Context {
	if s == nil {
		return ctx
	}
	return context.WithValue(ctx, spanKey{}, s)
}

// From returns the span that In put in ctx, or nil.
func From(ctx context.Context) *Span {
	s, _ := ctx.Value(spanKey{}).(*Span)
	return s
}
