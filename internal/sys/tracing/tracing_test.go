package tracing

import (
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func TestNoSpanCostsNoAllocation(t *testing.T) {
	var off *Span
	ctx := context.Background()
	allocations := testing.AllocsPerRun(10, func() {
		call := From(off.In(ctx)).Child("a").Call("b")
		call.Text("k", "v")
		call.Number("n", 1000)
		call.Fail("why")
		call.End()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestSpansUnderOneRootAreBounded(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracer := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder), sdk.WithSampler(sdk.AlwaysSample())).Tracer("")
	_, span := tracer.Start(t.Context(), "root")
	root := Root(span, Options{Tracer: tracer})
	for range MaxSpans + 7 {
		root.Child("child").End()
	}
	root.End()
	ended := recorder.Ended()
	if len(ended) != MaxSpans+1 {
		t.Fatalf("%d spans", len(ended))
	}
	if got := ended[MaxSpans].Attributes(); len(got) != 1 || got[0].Value.AsInt64() != 7 {
		t.Errorf("the root has %v", got)
	}
}

func TestCleanGivesShortUTF8(t *testing.T) {
	for _, text := range []string{"a\xff", "a" + strings.Repeat("é", 5000)} {
		if got := Clean(text); !utf8.ValidString(got) || len(got) > maxText+utf8.UTFMax || got[0] != 'a' {
			t.Errorf("%.20q gave %d bytes: %.20q", text, len(got), got)
		}
	}
}
