package otel

import (
	"os"
	"strings"
	"testing"
)

func TestEnvironment(t *testing.T) {
	const endpoint, traces, grpc = "_ENDPOINT=http://c:4318 ", "http://c:4318/v1/traces", "_PROTOCOL=grpc "
	for _, c := range []struct {
		variables, url, warning string
		isolated                bool
	}{
		{variables: "OTEL_SERVICE_NAME=a"},
		{variables: endpoint, url: traces},
		{variables: "_ENDPOINT=https://c/otlp/", url: "https://c/otlp/v1/traces"},
		{variables: endpoint + "_TRACES_ENDPOINT=http://d/in", url: "http://d/in"},
		{variables: "OTEL_TRACES_EXPORTER=console,OTLP", url: "http://localhost:4318/v1/traces"},
		{variables: grpc + "OTEL_TRACES_EXPORTER=otlp", url: "http://localhost:4317" + grpcMethod},
		{variables: grpc + "_ENDPOINT=10.0.0.1:4317", url: "https://10.0.0.1:4317" + grpcMethod},
		{variables: grpc + "_ENDPOINT=c:4317 _INSECURE=true", url: "http://c:4317" + grpcMethod},
		{variables: grpc + "_ENDPOINT=https://c:4317/ _INSECURE=true", url: "https://c:4317" + grpcMethod},
		{variables: endpoint + "OTEL_SDK_DISABLED=TRUE"},
		{variables: endpoint + "OTEL_TRACES_EXPORTER=none"},
		{variables: endpoint + "OTEL_PROPAGATORS=none", url: traces, isolated: true},
		{variables: endpoint + "OTEL_PROPAGATORS=b3", url: traces, isolated: true, warning: "OTEL_PROPAGATORS"},
		{variables: endpoint + "OTEL_TRACES_EXPORTER=zipkin", warning: "OTEL_TRACES_EXPORTER must"},
		{variables: endpoint + "_PROTOCOL=thrift", warning: "OTLP_PROTOCOL must"},
		{variables: endpoint + "_TIMEOUT=5s", warning: "OTLP_TIMEOUT must"},
		{variables: endpoint + "_HEADERS=a=secret%0Ab", warning: "OTLP_HEADERS must"},
		{variables: endpoint + "_CERTIFICATE=missing.pem", warning: `OTLP_CERTIFICATE: failed to open "missing.pem"`},
		{variables: "_ENDPOINT=http://me:secret@c", warning: "no user"},
		{variables: "_TRACES_ENDPOINT=c:4318", warning: "OTLP_TRACES_ENDPOINT must"},
	} {
		t.Run(c.variables, func(t *testing.T) {
			for _, pair := range os.Environ() {
				if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for pair := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(pair, "=")
				if name[0] == '_' {
					name = "OTEL_EXPORTER_OTLP" + name
				}
				t.Setenv(name, value)
			}
			e := readEnvironment(false, os.ReadFile)
			if e.automatic != (c.url != "") || e.automatic && (e.collector.url != c.url || (e.context == 0) != c.isolated) {
				t.Errorf("got %+v, to %+v", e, e.collector)
			}
			if !strings.Contains(e.warning, c.warning) || (e.warning == "") != (c.warning == "") || strings.Contains(e.warning, "secret") {
				t.Errorf("the warning is %q", e.warning)
			}
			if readEnvironment(true, os.ReadFile).automatic {
				t.Error("the variables overrode an otel_exporter block")
			}
		})
	}
}
