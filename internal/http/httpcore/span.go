package httpcore

import "gateway/internal/sys/tracing"

// Span returns the OpenTelemetry span of the client's request, or nil if none is being recorded.
func (r *Request) Span() *tracing.Span { return r.Main.span }

// SetSpan is for the module that begins the span of a client's request.
func (r *Request) SetSpan(span *tracing.Span) { r.span = span }

// CutShort reports whether a request that has ended left its response unfinished.
func (r *Request) CutShort() bool { return r.aborted }
