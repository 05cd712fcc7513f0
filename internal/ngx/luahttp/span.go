package luahttp

import (
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/sys/tracing"
)

// runInSpan is run for a request whose trace is being recorded.
func (x *Exchange) runInSpan(call *luart.Call) luart.Result {
	if call.Phase != BodyFilter {
		call.Span = x.beginSpan(call.Phase)
		defer call.Span.End()
	} else {
		if x.filtering == nil {
			x.filtering = &filterSpan{span: x.beginSpan(BodyFilter)}
			x.Request.OnEnd(x.filtering)
		}
		call.Span = x.filtering.span
		defer x.filtering.ran(time.Now())
	}
	end := x.runInWorker(call)
	if end.Err != nil {
		call.Span.Fail(end.Err.Summary())
	}
	return end
}

func (x *Exchange) beginSpan(phase *luart.Phase) *tracing.Span {
	span := x.Request.Span().Child(phase.Name + "_by_lua")
	if x.Request.IsSubrequest() {
		span.Text("gateway.subrequest", tracing.Path(x.Request.URI))
	}
	return span
}

// filterSpan is one span for all runs of a body filter, of which a long response has thousands.
type filterSpan struct {
	span *tracing.Span
	runs int64
	busy time.Duration
	last time.Time
}

func (f *filterSpan) ran(start time.Time) {
	f.last = time.Now()
	f.runs, f.busy = f.runs+1, f.busy+f.last.Sub(start)
}

// Clean implements httpcore.Cleaner.
func (f *filterSpan) Clean(*httpcore.Request) {
	f.span.Number("gateway.runs", f.runs)
	f.span.Number("gateway.busy_us", f.busy.Microseconds())
	f.span.EndAt(f.last)
}
