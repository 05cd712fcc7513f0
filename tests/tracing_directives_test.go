package tests

import (
	"regexp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestOtelDirectives(t *testing.T) {
	t.Parallel()
	files, ca := harness.New(t), harness.NewCert(t, "ca")
	files.WriteCert("collector", ca.Issue(t, "127.0.0.1"))
	c := harness.StartCollector(t, files.Path("conf/collector.crt"), files.Path("conf/collector.key"))
	g := tracedBy(t, c, "OTEL_SERVICE_NAME=overridden")
	g.WriteCert("ca", ca)
	g.Start("load_module modules/ngx_otel_module.so; " + harness.Server(`
		add_header X-IDs "$otel_trace_id,$otel_span_id,$otel_parent_id,$otel_parent_sampled";
		otel_span_attr outer yes;
		location /off { proxy_pass http://{{backend}}; }
		location /context/ { otel_trace $always;
			location /context/ignore { proxy_pass http://{{backend}}; }
			location /context/extract { otel_trace_context extract; proxy_pass http://{{backend}}; }
			location /context/inject { otel_trace_context inject; proxy_pass http://{{backend}}; }
			location /context/propagate { otel_trace_context propagate; proxy_pass http://{{backend}}; }
		}
		location /parent { otel_trace $otel_parent_sampled; otel_trace_context propagate; proxy_pass http://{{backend}}; }
		location /named {
			otel_trace on; otel_span_name "$request_method named";
			otel_span_attr app.status $status; otel_span_attr http.request.header.x_a $http_x_a;
			return 503;
		}
		location /redirected { otel_trace on; try_files /missing /off; }`, `
		otel_exporter { endpoint https://`+c.GRPC+`; trusted_certificate ca.crt; header X-Tenant green; interval 20ms; batch_size 64; batch_count 2; }
		otel_service_name edge; otel_resource_attr zone b;
		split_clients $otel_trace_id $always { * on; }`))
	sent := strings.TrimPrefix(fromCaller, "traceparent: ") + " a=1"
	g.Get("/off", fromCaller, "tracestate: a=1").Expect(200, sent)
	if got := g.Get("/parent").Body; !regexp.MustCompile(`^00-\w{32}-\w{16}-00$`).MatchString(got) {
		t.Errorf("an unsampled request passed on %q", got)
	}
	for _, path := range []string{"/context/ignore", "/context/extract", "/context/inject", "/context/propagate", "/parent"} {
		reply := g.Get(path, fromCaller, "tracestate: a=1")
		span := c.Request(path)
		parent, sampled, passed := callerSpan, "1", "00-"+span.Trace+"-"+span.ID+"-01 a=1"
		switch path {
		case "/context/ignore":
			parent, sampled, passed = "", "0", sent
		case "/context/extract":
			passed = sent
		case "/context/inject":
			parent, sampled, passed = "", "0", strings.TrimSuffix(passed, " a=1")
		}
		reply.Expect(200, passed)
		ids := reply.Header.Get("X-IDs")
		if ids != strings.Join([]string{span.Trace, span.ID, parent, sampled}, ",") || span.Parent != parent || (span.Trace == callerTrace) != (parent != "") {
			t.Errorf("%s has the variables %q and the span %+v", path, ids, span)
		}
		expectAttributes(t, span.Attributes, map[string]string{"outer": "yes", "http.route": path})
	}
	g.Get("/named", "X-A: 1")
	g.Get("/redirected")
	named := c.Request("/named")
	expectOutline(t, c, named, "GET named!")
	expectAttributes(t, named.Attributes, map[string]string{"outer": "", "app.status": "503", "http.request.header.x_a": `["1"]`})
	expectAttributes(t, named.Resource, map[string]string{"service.name": "edge", "zone": "b"})
	expectOutline(t, c, c.Request("/redirected"), "/off(upstream)")
	g.Stop()
	if spans := c.Spans(); len(spans) != 13 || named.Tenant != "green" {
		t.Errorf("got %d spans: %+v", len(spans), spans)
	}
}

func TestOtelTraceOffExemptsALocationFromTheVariables(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	g := tracedBy(t, c).Start(harness.Server(`location /healthz { otel_trace off; return 200; } location / { return 200; }`))
	g.Get("/healthz")
	g.Get("/work")
	g.Stop()
	c.Request("/work")
	if len(c.Spans()) != 1 {
		t.Errorf("got %+v", c.Spans())
	}
}

func TestGRPCStatusInSpansAndMetrics(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	g := tracedBy(t, c)
	g.Vars["backend"], _ = startGRPCEcho(t)
	g.Start(withStatus + harness.Server(`http2 on;
		location / { grpc_set_header X-Set $http_traceparent; grpc_pass {{backend}}; }
		location /dead/ { grpc_pass 127.0.0.1:{{port_dead}}; }
		location /mapped/ { grpc_pass 127.0.0.1:{{port_dead}}; error_page 502 = @unavailable; }
		location @unavailable { default_type application/grpc; add_header grpc-status 14 always; return 200; }
		location /odd/ { add_header grpc-status 999; return 204; }`))
	ctx, client := grpcClientOf(t, g)
	for method, labels := range map[string]string{
		"/t/Echo": `code="200",grpc_status="0"`, "/t/Fail": `code="200",grpc_status="6"`, "/dead/A": `code="502",grpc_status="none"`,
		"/mapped/A": `code="200",grpc_status="14"`, "/odd/A": `code="204",grpc_status="2"`,
	} {
		message := ""
		_ = client.Invoke(ctx, method, &message, new(string)) // Most of these fail.
		series := "gateway_http_requests_total{" + labels + `,listener="` + g.Addr() + `"}`
		harness.Eventually(t, series, func() bool { return metricValue(g, series) == 1 })
	}
	expectOutline(t, c, c.Request("/t/Fail"), "/(upstream)")
	expectAttributes(t, c.Request("/t/Fail").Attributes, map[string]string{"rpc.grpc.status_code": "6"})
	expectOutline(t, c, c.Request("/mapped/A"), "@unavailable!gRPC status 14(upstream!connection refused)")
}

func TestOtelMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for inside, want := range map[string]string{
		`otel_trace on;`:                                              `"otel_exporter" block is missing`,
		`otel_trace_context both;`:                                    `invalid value "both"`,
		`otel_exporter {}`:                                            `"otel_exporter" requires "endpoint"`,
		`otel_exporter { endpoint a:1; endpoint b:1; }`:               `"endpoint" directive of "otel_exporter" is duplicate`,
		`otel_exporter { endpoint a:1; retries 2; }`:                  `unknown directive "retries" in "otel_exporter"`,
		`otel_exporter { endpoint; }`:                                 `invalid number of arguments in "endpoint" directive of "otel_exporter"`,
		`otel_exporter { endpoint a:1; header "a b" c; }`:             `has invalid header name`,
		`otel_exporter { endpoint a:1; batch_size 0; }`:               `batches that hold 1 to`,
		`otel_exporter { endpoint a:1; trusted_certificate no.pem; }`: `failed to open`,
	} {
		harness.Refused(t, harness.HTTP(inside), want)
	}
}
