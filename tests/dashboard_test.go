package tests

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

func TestMetricsOfListenersPhasesUpstreamsLogsAndCertificates(t *testing.T) {
	t.Parallel()
	g, cert := harness.New(t), harness.NewCert(t, "127.0.0.1")
	g.WriteCert("site", cert)
	g.Vars["backend"] = harness.StartBackend(t, harness.Says(200, "ok")).Addr
	g.Start(withStatus + harness.Server(`location / {
			access_by_lua_block { ngx.sleep(0.06) ngx.log(ngx.CRIT, "a") ngx.log(ngx.DEBUG, "not written") }
			proxy_pass http://app;
		}`, `upstream app { server {{backend}}; }
		server { listen 127.0.0.1:{{port_probe}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key; return 204; }`))
	g.Get("/")
	g.Get("/")
	g.Get("https://127.0.0.1:{{port_probe}}/")
	for series, want := range map[string]float64{
		`http_requests_total{code="200",listener="127.0.0.1:{{port}}"}`:             2,
		`http_requests_total{code="204",listener="127.0.0.1:{{port_probe}}"}`:       1,
		`http_request_duration_seconds_count{listener="127.0.0.1:{{port}}"}`:        2,
		`lua_phase_duration_seconds_count{phase="access"}`:                          2,
		`lua_phase_duration_seconds_bucket{phase="access",le="0.05"}`:               0,
		`upstream_header_duration_seconds_count{upstream="app"}`:                    2,
		`error_log_lines_total{level="crit"}`:                                       2,
		`error_log_lines_total{level="debug"}`:                                      0,
		`ssl_certificate_expiry_timestamp_seconds{file="{{prefix}}/conf/site.crt"}`: float64(cert.TLS.Leaf.NotAfter.Unix()),
	} {
		harness.Eventually(t, series, func() bool { return metricValue(g, "gateway_"+g.Expand(series)) == want })
	}
}

// startBusyGateway has something to show in every panel, once the function that it returns has been called a few times.
func startBusyGateway(t *testing.T) (*harness.Gateway, func()) {
	g, dns := tracedBy(t, harness.StartCollector(t)), dnstest.Start(t)
	dns.Set("backend.test", "127.0.0.1")
	g.WriteCert("site", harness.NewCert(t, "127.0.0.1"))
	g.Vars["grpc"], _ = startGRPCEcho(t)
	g.Start(withStatus + harness.Server(`http2 on;
		listen 127.0.0.1:{{port_tls}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key;
		location /t/ { grpc_pass {{grpc}}; }
		location /fail { return 500; }
		location / {
			access_by_lua_block {
				ngx.timer.at(0, function() end)
				local socket = ngx.socket.tcp()
				if socket:connect("backend.test", {{port}}) then socket:setkeepalive() end
			}
			proxy_cache pages; proxy_pass http://{{backend}};
		}`, `lua_shared_dict d 1m; proxy_cache_path {{prefix}}/cache keys_zone=pages:1m; resolver `+dns.Addr.String()+` ipv6=off;`))
	ctx, client := grpcClientOf(t, g)
	return g, func() {
		g.Get("/")
		g.Get("/fail")
		_ = client.Invoke(ctx, "/t/Fail", new(string), new(string)) // It is meant to fail.
	}
}

func TestDashboardQueriesHaveDataInPrometheus(t *testing.T) {
	t.Parallel()
	program := harness.Need(t, "prometheus")
	var dashboard struct {
		Panels []struct {
			Title, Type string
			Targets     []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	text, err := os.ReadFile(harness.Root(t) + "/deploy/dashboard.json")
	if err == nil {
		err = json.Unmarshal(text, &dashboard)
	}
	if err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("no panels:", err)
	}
	g, work := startBusyGateway(t)
	g.Write("prometheus.yml", `
global: {scrape_interval: 500ms}
rule_files: ["`+harness.Root(t)+`/deploy/alerts.yml"]
scrape_configs: [{job_name: gateway, static_configs: [{targets: ["127.0.0.1:{{port_status}}"]}]}]`)
	harness.Spawn(t, exec.Command(program, "--config.file="+g.Path("prometheus.yml"), "--storage.tsdb.path="+g.Path("tsdb"),
		g.Expand("--web.listen-address=127.0.0.1:{{port_prometheus}}"))).WaitOutput("Server is ready")

	variables := strings.NewReplacer("$job", "gateway", "$instance", ".*", "$listener", ".*", "$__rate_interval", "5m", "$__range", "1h")
	expectData := func(title, query string) {
		harness.Eventually(t, "data for "+title+": "+query, func() bool {
			work()
			reply := g.Get("http://127.0.0.1:{{port_prometheus}}/api/v1/query?query=" + url.QueryEscape(variables.Replace(query)))
			var answer struct {
				Data struct {
					Result []struct{ Value [2]json.Number }
				}
			}
			if reply.Status != 200 {
				t.Fatalf("%s: %s", title, reply.Body)
			}
			// NaN is no JSON number, so a quantile of nothing is not taken for data.
			return json.Unmarshal([]byte(reply.Body), &answer) == nil && len(answer.Data.Result) > 0
		})
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			selector := strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ", "+variable.Name+")")
			expectData(variable.Name, selector+" unless on ("+variable.Name+") vector(0)")
		}
	}
	for _, panel := range dashboard.Panels {
		if (panel.Type == "row") != (len(panel.Targets) == 0) {
			t.Errorf("%s has %d queries", panel.Title, len(panel.Targets))
		}
		for _, target := range panel.Targets {
			expectData(panel.Title, target.Expr)
		}
	}
}
