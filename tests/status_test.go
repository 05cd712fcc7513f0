package tests

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

const (
	withStatus = "status_listen 127.0.0.1:{{port_status}}; "
	statusURL  = "http://127.0.0.1:{{port_status}}"
)

func awaitReadiness(t *testing.T, g *harness.Gateway, status int, body string) {
	t.Helper()
	harness.Eventually(t, "/readyz to say "+body, func() bool {
		r := g.Get(statusURL + "/readyz")
		return r.Status == status && r.Body == body
	})
}

// metricValue returns the value of a series, named as /metrics prints it, or -1.
func metricValue(g *harness.Gateway, series string) float64 {
	_, rest, _ := strings.Cut(g.Get(statusURL+"/metrics").Body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return value
	}
	return -1
}

// holdUntil is Lua that keeps its worker until a file exists.
func holdUntil(name string) string {
	return `while not io.open("{{prefix}}/` + name + `") do os.execute("sleep 0.02") end`
}

func TestStatusListenerIsReadOnlyAndFollowsReloads(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, withStatus+harness.Server(""))
	awaitReadiness(t, g, 200, "ready\n")
	g.Get(statusURL+"/healthz").Expect(200, "ok\n")
	g.Get(statusURL+"/other").Expect(404, "not found\n")
	g.Do("POST", statusURL+"/readyz", "").Expect(405, "the status listener is read-only\n")
	g.Reload()
	g.Get(statusURL+"/readyz").Expect(200, "ready\n")

	g.Write(harness.ConfFile, "status_listen 127.0.0.1:{{port_moved}}; "+harness.Server(""))
	g.Reload()
	g.Get("http://127.0.0.1:{{port_moved}}/readyz").Expect(200, "ready\n")
	g.Write(harness.ConfFile, harness.Server(""))
	g.Reload()
	if harness.Listening(harness.Addr(g.Port("port_status"))) || harness.Listening(harness.Addr(g.Port("port_moved"))) {
		t.Error("a status listener remains")
	}
}

func TestNotReadyUntilInitWorkerHasRun(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, withStatus+harness.Server("", `init_worker_by_lua_block { `+holdUntil("go")+` }`))
	g.Get(statusURL+"/readyz").Expect(503, "starting\n")
	g.Get(statusURL+"/healthz").Expect(200, "ok\n")
	g.Write("go", "")
	awaitReadiness(t, g, 200, "ready\n")
}

func TestNotReadyWhileEveryWorkerIsStalled(t *testing.T) {
	t.Parallel()
	config := func(stuck int) string {
		return "worker_processes 2; " + withStatus + harness.Server("", `lua_stall_warn 50ms; init_worker_by_lua_block {
			if ngx.worker.id() < `+strconv.Itoa(stuck)+` then ngx.timer.at(0, function() `+holdUntil("go")+` end) end
		}`)
	}
	one, both := harness.Start(t, config(1)), harness.Start(t, config(2))
	harness.Eventually(t, "one stall", func() bool { return metricValue(one, "gateway_lua_workers_stalled") == 1 })
	awaitReadiness(t, one, 200, "ready\n")
	awaitReadiness(t, both, 503, "every worker is stalled\n")
	both.Get(statusURL+"/healthz").Expect(200, "ok\n")
	if stalls := metricValue(both, "gateway_lua_workers_stalled"); stalls != 2 {
		t.Errorf("%v workers are stalled", stalls)
	}
	both.Write("go", "")
	awaitReadiness(t, both, 200, "ready\n")
}

func TestScriptsAddConditionsToReadiness(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, withStatus+harness.Server(`
		location /set { content_by_lua_block {
			ngx.print(require("gateway.health").set(ngx.var.arg_name, ngx.var.arg_ok, "cold\n<b>"))
		} }
		location /flood { content_by_lua_block {
			local ok, err
			for i = 1, 65 do ok, err = require("gateway.health").set("c" .. i, false) end
			ngx.print(ok, " ", err)
		} }`))
	g.Get("/set?name=routes").Expect(200, "true")
	g.Get("/set?name=cache")
	awaitReadiness(t, g, 503, "cache: cold <b>\nroutes: cold <b>\n")
	g.Get("/set?name=routes&ok=1")
	g.Get("/set?name=cache&ok=1")
	g.Get(statusURL+"/readyz").Expect(200, "ready\n")
	g.Get("/flood").Expect(200, "nil too many failing conditions")
	g.Reload()
	g.Get(statusURL+"/readyz").Expect(200, "ready\n")
}

func TestShutdownDelayServesWhileUnready(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT} {
		g := harness.New(t)
		g.Env = []string{"GATEWAY_SHUTDOWN_DELAY=1h", g.Expand("GATEWAY_STATUS_LISTEN=127.0.0.1:{{port_status}}")}
		g.Start(harness.Server("return 200 ok;", `init_worker_by_lua_block {
			ngx.timer.every(0.01, function(premature) ngx.log(ngx.INFO, "beat ", premature) end)
		}`))
		awaitReadiness(t, g, 200, "ready\n")
		g.Signal(sig)
		awaitReadiness(t, g, 503, "shutting down\n")
		beats := g.CountLog("beat false")
		harness.Eventually(t, "more beats", func() bool { return g.CountLog("beat false") > beats+2 })
		g.Get("/", "Connection: close").Expect(200, "ok")
	}
}

func TestDrainFollowsTheShutdownDelay(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	g.Env = []string{"GATEWAY_SHUTDOWN_DELAY=1h"} // The directive wins.
	g.Start("shutdown_delay 100ms; " + withStatus + harness.Server(heldLocation))
	finish := hold()
	g.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the port to close", func() bool { return !harness.Listening(g.Addr()) })
	g.Get(statusURL+"/healthz").Expect(200, "ok\n")
	g.Get(statusURL+"/readyz").Expect(503, "shutting down\n")
	expectHeld(t, finish)
	if code := g.Wait().Code; code != 0 {
		t.Errorf("exit status %d", code)
	}
}

func TestMetricsShowAHeartbeatThatSwallowsItsErrors(t *testing.T) {
	t.Parallel()
	dns, redis, g := dnstest.Start(t), harness.StartRedis(t), harness.New(t)
	harness.NeedLoopback(t, "127.0.0.2")
	dns.Set("redis.test", redis.IP)
	g.Write("heartbeat.lua", `ngx.timer.every(0.02, function()
		local red = require("resty.redis"):new()
		if red:connect("redis.test", `+strconv.Itoa(redis.Port)+`) and red:ping() then red:set_keepalive() end
	end)`)
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Start(withStatus + harness.Server(`ssl_certificate site.crt; ssl_certificate_key site.key;
		location /ok { return 200; } location /up { proxy_pass http://self/ok; }`, `
		upstream self { server 127.0.0.1:{{port}}; }
		resolver `+dns.Addr.String()+` valid=1s ipv6=off; lua_shared_dict d 1m; init_worker_by_lua_file heartbeat.lua;`))
	g.Get("/missing")
	g.Reload()
	g.Get("/up")
	site := `{file="` + g.Path("heartbeat.lua") + `",line="1"}`
	const lastClean = "gateway_timer_last_clean_run_timestamp_seconds"
	for series, want := range map[string]float64{
		`gateway_http_requests_total{code="200",listener="127.0.0.1:{{port}}"}`:               2,
		`gateway_http_requests_total{code="404",listener="127.0.0.1:{{port}}"}`:               1,
		`gateway_http_request_duration_seconds_bucket{listener="127.0.0.1:{{port}}",le="60"}`: 3,
		`gateway_upstream_tries_total{result="answered",upstream="self"}`:                     1,
		`gateway_reloads_total{result="ok"}`:                                                  1,
		`gateway_shared_dict_capacity_bytes{dict="d"}`:                                        1 << 20,
		`gateway_ready`: 1,
	} {
		harness.Eventually(t, series, func() bool { return metricValue(g, g.Expand(series)) == want })
	}
	harness.Eventually(t, "a clean run", func() bool { return metricValue(g, lastClean+site) > float64(time.Now().Unix()-60) })
	mustContain(t, g.Get(statusURL+"/metrics").Body, `gateway_cosocket_pool_connections{state="idle",target="redis.test:`)

	dns.Set("redis.test", "127.0.0.2")
	redis.Kill()
	failures := func() float64 { return metricValue(g, "gateway_timer_socket_failures_total"+site) }
	harness.Eventually(t, "a failed beat", func() bool { return failures() > 0 })
	clean, failed := metricValue(g, lastClean+site), failures()
	harness.Eventually(t, "the changed address", func() bool {
		return failures() > failed && metricValue(g, `gateway_dns_name_changed_timestamp_seconds{name="redis.test"}`) > 0
	})
	if metricValue(g, lastClean+site) != clean || metricValue(g, "gateway_timer_errors_total"+site) != 0 {
		t.Error("a failed beat counted as clean, or as an error")
	}
	g.Get(statusURL+"/readyz").Expect(200, "ready\n")

	rules, err := os.ReadFile(harness.Root(t) + "/deploy/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	metrics := g.Get(statusURL + "/metrics").Body
	for _, name := range regexp.MustCompile(`\bgateway_\w+`).FindAllString(string(rules), -1) {
		mustContain(t, metrics, "# TYPE "+name+" ")
	}
}
