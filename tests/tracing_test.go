package tests

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
	fromCaller  = "traceparent: 00-" + callerTrace + "-" + callerSpan + "-01"
)

// tracedBy prepares a gateway that the variables alone send to a collector's HTTP port.
func tracedBy(t *testing.T, c *harness.Collector, variables ...string) *harness.Gateway {
	g := harness.New(t)
	g.Env = append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + c.HTTP, "OTEL_BSP_SCHEDULE_DELAY=20"}, variables...)
	g.Vars["backend"] = harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.TrimSpace(strings.Join(r.Header["Traceparent"], "+")+" "+r.Header.Get("Tracestate")))
	}).Addr
	return g
}

func expectOutline(t *testing.T, c *harness.Collector, span harness.Span, want string) {
	t.Helper()
	if got := c.Outline(span); got != want {
		t.Fatalf("the spans are\n%s\nwant\n%s", got, want)
	}
}

func expectAttributes(t *testing.T, got, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got[name] != value {
			t.Errorf("%s is %q, want %q", name, got[name], value)
		}
	}
}

func TestVariablesAloneTraceEveryStep(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"grpc none", "grpc gzip", "http/protobuf none", "http/protobuf gzip"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			protocol, compression, _ := strings.Cut(form, " ")
			c, dns, redis := harness.StartCollector(t), dnstest.Start(t), harness.StartRedis(t, "--requirepass", "secret-password")
			g := tracedBy(t, c, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_COMPRESSION="+compression,
				"OTEL_SERVICE_NAME=edge", "OTEL_RESOURCE_ATTRIBUTES=zone=a", "OTEL_EXPORTER_OTLP_HEADERS=x-tenant=bl%75e")
			if protocol == "grpc" {
				g.Env = append(g.Env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://"+c.GRPC)
			}
			dns.Set("redis.test", redis.IP)
			dns.Set("api.test", "127.0.0.1")
			g.Vars["redis"], g.Vars["api"] = strconv.Itoa(redis.Port), strings.Replace(g.Vars["backend"], "127.0.0.1", "api.test", 1)
			g.Start(harness.Server(`
				server_rewrite_by_lua_block { ngx.ctx.seen = true }
				location /app/ {
					rewrite_by_lua_block {
						local red = require("resty.redis"):new()
						assert(red:connect("redis.test", {{redis}}))
						assert(red:auth("secret-password"))
						red:nonsense("secret-argument")
						red:init_pipeline() red:set("secret-key", "secret-value") red:lpop("secret-key") red:commit_pipeline()
					}
					access_by_lua_block {
						ngx.ctx.api = assert(require("gateway.http").request("http://me:secret-user@{{api}}/v1?k=secret-query")).body
					}
					proxy_pass http://pair;
					header_filter_by_lua_block { ngx.header["X-API"] = ngx.ctx.api }
					body_filter_by_lua_block { ngx.ctx.seen = true }
					log_by_lua_block { error(ngx.var.args) }
				}`, `resolver `+dns.Addr.String()+` ipv6=off;
				init_by_lua_block { require("resty.redis").add_commands("nonsense") }
				upstream pair { server 127.0.0.1:{{port_dead}}; server {{backend}} backup; }`))
			reply := g.Get("/app/x?token=secret-token", fromCaller, "tracestate: a=1", "User-Agent: secret-agent", "Host: secret-host", "Cookie: secret-cookie")

			root := c.Request("/app/x")
			expectOutline(t, c, root, "/app/(server_rewrite_by_lua, rewrite_by_lua(redis CONNECT, dns, redis AUTH, redis NONSENSE!ERR, redis pipeline!error reply), "+
				"access_by_lua(gateway.http GET(dns)), upstream!connection refused, upstream, header_filter_by_lua, body_filter_by_lua, "+
				"log_by_lua!Lua error at log_by_lua(nginx.conf:19):1)")
			if root.Trace != callerTrace || root.Parent != callerSpan || root.State != "a=1" || root.Kind != "Server" || root.Tenant != "blue" {
				t.Errorf("the request's span is %+v", root)
			}
			steps := c.Children(root)
			call, try := c.Children(steps[2])[0], steps[4]
			reply.Expect(200, "00-"+callerTrace+"-"+try.ID+"-01 a=1")
			if got := reply.Header.Get("X-API"); got != "00-"+callerTrace+"-"+call.ID+"-01 a=1" {
				t.Errorf("gateway.http sent %q from the span %s", got, call.ID)
			}
			expectAttributes(t, root.Resource, map[string]string{"service.name": "edge", "zone": "a"})
			expectAttributes(t, root.Attributes, map[string]string{"http.method": "GET", "http.route": "/app/", "http.status_code": "200"})
			expectAttributes(t, call.Attributes, map[string]string{"http.url": "http://" + g.Vars["api"] + "/v1", "http.status_code": "200"})
			expectAttributes(t, try.Attributes, map[string]string{"gateway.upstream": "pair", "gateway.upstream.addr": g.Vars["backend"], "http.status_code": "200"})
			expectAttributes(t, c.Children(steps[1])[4].Attributes, map[string]string{"db.operation": "SET LPOP"})
			if all := c.Stdout(); strings.Contains(strings.ToLower(all), "secret") {
				t.Errorf("a value was exported:\n%s", all)
			}
		})
	}
}

func TestATimerRunHasItsOwnTrace(t *testing.T) {
	t.Parallel()
	c, dns, redis := harness.StartCollector(t), dnstest.Start(t), harness.StartRedis(t)
	g := tracedBy(t, c)
	g.Write("beat.lua", `ngx.timer.at(0, function()
		assert(require("gateway.redis").new({host = "127.0.0.1", port = `+strconv.Itoa(redis.Port)+`})):set("k", "v")
		ngx.socket.tcp():connect("gone.test", 1)
	end)`)
	g.Start(harness.Server(`location / { content_by_lua_file beat.lua; }`, `resolver `+dns.Addr.String()+` ipv6=off;`))
	g.Get("/", fromCaller)
	run := c.Await("the timer", func(s harness.Span) bool { return strings.HasPrefix(s.Name, "timer") })
	expectOutline(t, c, run, "timer beat.lua:1!failed socket calls: 1(redis SET, dns!gone.test could not be resolved (3: Host not found))")
	if run.Parent != "" || run.Trace == callerTrace {
		t.Errorf("the run joined a trace: %+v", run)
	}
}

func TestTheSamplerDecidesAndTheTraceIsPassedOnEitherWay(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	g := tracedBy(t, c, "OTEL_TRACES_SAMPLER=parentbased_always_off", "OTEL_BSP_SCHEDULE_DELAY=3600000")
	g.Start(harness.Server(`location / { proxy_pass http://{{backend}}; }`))
	for _, headers := range [][]string{{}, {"traceparent: nonsense", "tracestate: a=1"}, {strings.Replace(fromCaller, "-01", "-00", 1)}} {
		if got := g.Get("/unsampled", headers...).Body; len(got) != 55 || !strings.HasSuffix(got, "-00") || strings.Contains(got, callerSpan) {
			t.Errorf("with %q the upstream got %q", headers, got)
		}
	}
	g.Get("/before", fromCaller)
	g.Reload()
	g.Get("/after", fromCaller)
	g.Stop() // Nothing but a reload and a stop sends these.
	expectOutline(t, c, c.Request("/before"), "/(upstream)")
	expectOutline(t, c, c.Request("/after"), "/(upstream)")
	if spans := c.Spans(); len(spans) != 4 {
		t.Errorf("got %+v", spans)
	}
}

func TestOddRequestsHaveSpans(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	g := tracedBy(t, c)
	g.Start(harness.Server(`
		location /outer { content_by_lua_block { ngx.print(ngx.location.capture("/inner?a=1").body) } }
		location /inner { proxy_pass http://{{backend}}; }
		location /nameless { set $name gone.test; proxy_pass http://$name; }
		location /chunks {
			content_by_lua_block { for _ = 1, 700 do ngx.print("x") end }
			body_filter_by_lua_block { ngx.ctx.seen = true }
		}`, `resolver `+dnstest.Start(t).Addr.String()+` ipv6=off;`))
	g.Raw("GET /bytes\xff HTTP/1.0\r\n\r\n")
	g.Raw("GET /refused HTTP/1.1\r\n\r\n")
	inner := g.Get("/outer").Body
	g.Get("/nameless")
	g.Get("/chunks")
	expectAttributes(t, c.Request("/bytes\uFFFD").Attributes, map[string]string{"http.status_code": "404"})
	expectAttributes(t, c.Request("/refused").Attributes, map[string]string{"http.status_code": "400"})
	expectOutline(t, c, c.Request("/outer"), "/outer(content_by_lua, upstream)")
	mustContain(t, inner, c.Children(c.Request("/outer"))[1].ID)
	expectOutline(t, c, c.Request("/nameless"), "/nameless!(upstream!unresolved(dns!gone.test could not be resolved (3: Host not found)))")
	c.Await("the filter", func(s harness.Span) bool { return s.Name == "body_filter_by_lua" })
	expectOutline(t, c, c.Request("/chunks"), "/chunks(content_by_lua, body_filter_by_lua)")
}

func TestRequestsDoNotWaitForAFrozenCollector(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	// With these limits, a request that waited for an export would never end.
	g := tracedBy(t, c, "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000")
	g.Start(withStatus + harness.Server(`location / { content_by_lua_block { ngx.print("ok") } }`))
	c.Signal(syscall.SIGSTOP)
	for range 50 {
		g.Get("/").Expect(200, "ok")
	}
	harness.Eventually(t, "the spans", func() bool { return metricValue(g, "gateway_trace_spans_total") == 100 })
	if n := metricValue(g, "gateway_trace_spans_exported_total"); n != 0 {
		t.Errorf("%v spans count as exported", n)
	}
	g.Stop()
}

func TestAFailedExportIsLoggedOnce(t *testing.T) {
	t.Parallel()
	refuser := harness.StartBackend(t, harness.Says(400, ""))
	g := tracedBy(t, &harness.Collector{HTTP: refuser.Addr})
	g.Start(harness.Server(`return 204;`))
	harness.Eventually(t, "three exports", func() bool { return g.Get("/").Status == 204 && refuser.Requests.Load() >= 3 })
	if n := g.CountLog(`\[error\].*OTel export failure: .*400`); n != 1 {
		t.Errorf("%d lines", n)
	}
}

func TestWithTracingOffHeadersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT=", "OTEL_SDK_DISABLED=true", "OTEL_EXPORTER_OTLP_PROTOCOL=thrift"} {
		collector := harness.StartBackend(t, harness.Says(200, ""))
		g := tracedBy(t, &harness.Collector{HTTP: collector.Addr}, variable)
		g.Start(harness.Server(`location / { proxy_pass http://{{backend}}; }`))
		g.Get("/").Expect(200, "")
		g.Get("/", fromCaller).Expect(200, strings.TrimPrefix(fromCaller, "traceparent: "))
		g.Stop()
		if warned := strings.Contains(g.Log()+g.Output(), "tracing is off"); collector.Connections.Load() != 0 || warned != strings.HasSuffix(variable, "thrift") {
			t.Errorf("%s: %d connections, warned: %v", variable, collector.Connections.Load(), warned)
		}
	}
}
