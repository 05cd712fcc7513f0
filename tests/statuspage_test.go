package tests

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/tests/harness"
)

// statusReport is the part of /status.json that tests read.
type statusReport struct {
	Now     time.Time
	Ready   bool
	Workers []struct{ Stalled bool }
	Stuck   []struct{ Phase, At string }
	Timers  []struct {
		Recent []struct{ Failed bool }
	}
	Upstreams []struct {
		Name  string
		Peers []struct{ Address, State string }
	}
	Dictionaries []struct {
		Name    string
		Entries int
	}
	Errors []struct {
		Message string
		Count   int
	}
	Dev *struct {
		Events   []struct{ Text string }
		Requests []struct {
			Target string
			Steps  []struct{ Name, Failure string }
		}
	}
}

func TestStatusReportInProduction(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "status_listen 127.0.0.1:{{port_status}}; "+harness.Server(`
		location /fail { error_log logs/other.log; content_by_lua_block {
			ngx.shared.cache:set("key-s3cret", "value-s3cret")
			ngx.log(ngx.NOTICE, "only a notice")
			ngx.log(ngx.ERR, "redis://me:s3cret@cache failed, password=s3cret, at /x?sig=s3cret")
		} }
		location /spin { content_by_lua_block { while true do end } }`,
		`lua_shared_dict cache 1m; lua_stall_warn 100ms; upstream api { server 127.0.0.1:{{port_api}} down; }
		init_worker_by_lua_block { ngx.timer.at(0, function() error("boom") end) }`))
	g.WaitLog("boom")
	for range 2 {
		g.Get("/fail?s3cret", "Referer: http://localhost/s3cret")
	}
	go func() { _, _ = g.Try("GET", "/spin", "") }()
	var text string
	var report statusReport
	harness.Eventually(t, "the stuck handler", func() bool {
		text = g.Get(devPage+"/status.json", "Host: gateway.example").Body
		report = decodeJSON[statusReport](t, text)
		return len(report.Stuck) == 1 && strings.Contains(text, "has not returned")
	})
	if report.Ready || !report.Workers[0].Stalled || report.Stuck[0].Phase != "content" || !report.Timers[0].Recent[0].Failed ||
		report.Upstreams[0].Peers[0].State != "down" || report.Dictionaries[0].Entries != 1 || report.Dev != nil {
		t.Errorf("wrong report: %s", text)
	}
	expectText(t, "the report", text, `redis://***@cache failed, password=***, at /x?sig=***","count":2`, "boom")
	expectNoText(t, "the report", text, "s3cret", "only a notice", "null")
	if page := g.Get(devPage + "/"); page.Status != 200 || !strings.Contains(page.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page: %d %v", page.Status, page.Header)
	}
	if r := g.Do("POST", devPage+"/dev/move-redis", ""); r.Status != 405 {
		t.Errorf("an action outside dev got %d", r.Status)
	}
}

func TestDevTracesPhasesAndRedisCalls(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["backend"] = harness.StartBackend(t, harness.Says(200, "ok")).Addr
	startDev(t, g, harness.Server(`
		location /sub { content_by_lua_block { ngx.print("sub") } }
		location / {
			rewrite_by_lua_block { ngx.location.capture("/sub") }
			access_by_lua_block {
				local red = require("resty.redis"):new()
				red:connect("redis.dev.test", 6379)
				red:auth("s3cret")
				red:init_pipeline()
				red:set("name", "s3cret")
				red:get("name")
				red:commit_pipeline()
				red:hget("name", "s3cret")
				local sock = ngx.socket.tcp()
				sock:connect("redis.dev.test", 6379)
				sock:send("*2\r\n$3\r\nTTL\r\n$4\r\nname\r\n")
				require("gateway.redis").new({ host = "redis.dev.test" }):append("name", "s3cret")
			}
			proxy_pass http://{{backend}};
			log_by_lua_block { }
		}`))
	g.Get("/a?token=s3cret", "Cookie: s3cret").Expect(200, "ok")
	g.WaitOutput("200 GET /a.*5 Redis calls")
	text := g.Get(devPage + "/status.json").Body
	expectNoText(t, "the report", text, "s3cret")
	request := decodeJSON[statusReport](t, text).Dev.Requests[0]
	var steps []string
	for _, step := range request.Steps {
		failure, _, _ := strings.Cut(step.Failure, " ")
		steps = append(steps, strings.TrimSpace(step.Name+" "+failure))
	}
	want := []string{
		"rewrite_by_lua", "content_by_lua in subrequest /sub", "access_by_lua", "connect redis.dev.test", "AUTH", "SET name; GET name",
		"HGET name WRONGTYPE", "TTL name", "APPEND name", "content from " + g.Vars["backend"], "log_by_lua",
	}
	if request.Target != "/a?token=***" || !slices.Equal(steps, want) {
		t.Errorf("%s has the steps %q", request.Target, steps)
	}
}

func TestDevPageRefusesOtherSites(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), harness.Server(""))
	for _, c := range []struct {
		method, path, header string
		want                 int
	}{
		{"POST", "/dev/fail-dns", "Origin: http://other.example", 403},
		{"POST", "/dev/fail-dns", "Origin: http://127.0.0.1:{{port}}", 403},
		{"POST", "/dev/fail-dns", "Origin: null", 403},
		{"POST", "/dev/fail-dns", "Sec-Fetch-Site: cross-site", 403},
		{"POST", "/dev/fail-dns", "Host: other.example", 403},
		{"GET", "/dev/fail-dns", "Accept: */*", 405},
		{"GET", "/", "Host: localhost.other.example:{{port_status}}", 403},
		{"GET", "/status.json", "Host: other.example", 403},
		{"GET", "/", "Host: localhost:{{port_status}}", 200},
		{"POST", "/dev/nothing", "Accept: */*", 404},
		{"POST", "/dev/thaw-redis", "Origin: " + devPage, 200},
	} {
		if r := g.Do(c.method, devPage+c.path, "", g.Expand(c.header)); r.Status != c.want {
			t.Errorf("%s %s with %s: got %d, want %d", c.method, c.path, c.header, r.Status, c.want)
		}
	}
	if events := decodeJSON[statusReport](t, g.Get(devPage+"/status.json").Body).Dev.Events; len(events) != 1 {
		t.Errorf("carried out: %v", events)
	}
}
