package otel

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
	"gateway/internal/sys/version"
)

const (
	// lastExport is how long a stop waits for the collector to take what is queued.
	lastExport = time.Second
	// complaintInterval is the least time between two log lines about the collector.
	complaintInterval = time.Minute
)

// tracers share one queue. They are set before any Lua or request runs. The SDK's global
// provider and error handler are left alone, for a program that embeds the gateway.
type tracers struct {
	// always records every span, and sampled those that OTEL_TRACES_SAMPLER chooses.
	always, sampled trace.Tracer
	queue           sdk.SpanProcessor
}

func (s *service) open(log *errlog.Logger) error {
	to, batching := s.collector, []sdk.BatchSpanProcessorOption(nil)
	if s.exporter != nil {
		to, batching = s.exporter.client, s.exporter.batching()
	}
	exporter, err := otlptrace.New(context.Background(), to)
	if err != nil {
		return err
	}
	// A full queue drops spans, so a request never waits for the collector.
	s.queue = countingQueue{sdk.NewBatchSpanProcessor(&reportingExporter{SpanExporter: exporter, log: log}, batching...)}
	common := []sdk.TracerProviderOption{sdk.WithSpanProcessor(s.queue), sdk.WithResource(s.describeService()), sdk.WithIDGenerator(ids{})}
	s.sampled = sdk.NewTracerProvider(common...).Tracer("gateway")
	s.always = sdk.NewTracerProvider(append(common, sdk.WithSampler(sdk.AlwaysSample()))...).Tracer("gateway")
	return nil
}

func (s *service) close() {
	if s.queue != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastExport)
		defer cancel()
		_ = s.queue.Shutdown(ctx) // what the collector has not taken by now is lost
	}
}

// describeService lets the variables override the defaults, and directives the variables.
func (s *service) describeService() *resource.Resource {
	host, _ := os.Hostname()
	all := []attribute.KeyValue{
		attribute.String("service.name", "unknown_service:nginx"), attribute.String("host.name", host),
		attribute.String("gateway.version", version.String()),
	}
	all = append(append(all, resource.Environment().Attributes()...), s.resource...)
	if s.serviceName != "" {
		all = append(all, attribute.String("service.name", s.serviceName))
	}
	for i, pair := range all {
		all[i] = attribute.String(tracing.Clean(string(pair.Key)), tracing.Clean(pair.Value.AsString()))
	}
	return resource.NewSchemaless(all...)
}

var ended, exported atomic.Uint64

// Counts returns how many spans the process has recorded, and how many of them a collector has taken.
func Counts() (recorded, taken uint64) { return ended.Load(), exported.Load() }

type countingQueue struct{ sdk.SpanProcessor }

func (q countingQueue) OnEnd(span sdk.ReadOnlySpan) {
	ended.Add(1)
	q.SpanProcessor.OnEnd(span)
}

// reportingExporter writes failures to the error log. The SDK exports one batch at a time.
type reportingExporter struct {
	sdk.SpanExporter
	log        *errlog.Logger
	complained time.Time
}

func (e *reportingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err == nil {
		exported.Add(uint64(len(spans)))
	} else if time.Since(e.complained) >= complaintInterval {
		e.complained = time.Now()
		e.log.Logf(errlog.Error, "OTel export failure: %q", err.Error())
	}
	return nil
}

// ids makes random IDs, unless the context has a request's. Those come first, since
// $otel_trace_id may be what decides whether there is a span.
type ids struct{}

type presetKey struct{}

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	if preset, ok := ctx.Value(presetKey{}).(*requestTrace); ok {
		return preset.own.TraceID(), preset.own.SpanID()
	}
	return newTraceID(), newSpanID()
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	if preset, ok := ctx.Value(presetKey{}).(*requestTrace); ok {
		return preset.own.SpanID()
	}
	return newSpanID()
}

func newSpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(rand.Uint64(), 1))
	return id
}

func newTraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], max(rand.Uint64(), 1))
	return id
}

func (s *service) beginTimer(tracer trace.Tracer, propagation int) *tracing.Span {
	_, span := tracer.Start(context.Background(), "timer")
	return tracing.Root(span, tracing.Options{Tracer: s.always, Inject: propagation&inject != 0})
}
