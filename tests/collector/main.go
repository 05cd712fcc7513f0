// Command collector runs the OpenTelemetry Collector's OTLP receiver, and prints each span as a line of JSON.
// It is a module of its own, so that the gateway does not depend on the Collector.
//
//	collector GRPC_ADDRESS HTTP_ADDRESS [CERTIFICATE KEY]
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

type span struct {
	Name, Kind, Trace, ID, Parent, State, Status, Reason string
	// Tenant is the X-Tenant header of the export.
	Tenant               string
	Start, End           uint64
	Attributes, Resource map[string]string
}

func texts(attributes pcommon.Map) map[string]string {
	all := map[string]string{}
	for key, value := range attributes.All() {
		all[key] = value.AsString()
	}
	return all
}

func printSpans(ctx context.Context, traces ptrace.Traces) error {
	out, tenant := json.NewEncoder(os.Stdout), strings.Join(client.FromContext(ctx).Metadata.Get("x-tenant"), ",")
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				err := out.Encode(span{
					Name: s.Name(), Kind: s.Kind().String(), Trace: s.TraceID().String(), ID: s.SpanID().String(), Parent: s.ParentSpanID().String(),
					State: s.TraceState().AsRaw(), Status: s.Status().Code().String(), Reason: s.Status().Message(), Tenant: tenant,
					Start: uint64(s.StartTimestamp()), End: uint64(s.EndTimestamp()),
					Attributes: texts(s.Attributes()), Resource: texts(resource.Resource().Attributes()),
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	protocols := map[string]any{}
	for i, name := range []string{"grpc", "http"} {
		protocol := map[string]any{"endpoint": os.Args[1+i], "include_metadata": true}
		if len(os.Args) > 4 {
			protocol["tls"] = map[string]any{"cert_file": os.Args[3], "key_file": os.Args[4]}
		}
		protocols[name] = protocol
	}
	factory, ctx := otlpreceiver.NewFactory(), context.Background()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols": protocols}).Unmarshal(config))
	printer, err := consumer.NewTraces(printSpans)
	check(err)
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	traces, err := factory.CreateTraces(ctx, settings, config, printer)
	check(err)
	check(traces.Start(ctx, componenttest.NewNopHost()))
	log.Print("ready")
	select {}
}
