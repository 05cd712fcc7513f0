package tests

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/tests/harness"
)

func TestScriptsListPeersAndMarkThemDown(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2;"+harness.Server(`
		location /pass { proxy_pass http://u; header_filter_by_lua_block { ngx.log(ngx.ERR, "via ", upstream.current_upstream_name()) } }
		location /flip { content_by_lua_block {
			assert(upstream.set_peer_down("u", false, 0, true) and upstream.set_peer_down("u", false, 1, false))
			ngx.print(select(2, upstream.set_peer_down("u", false, 2, true)), ", ", select(2, upstream.get_servers "none"))
		} }`, `
		upstream u { server 127.0.0.1:{{port2}} weight=3 fail_timeout=7s; server 127.0.0.1:{{port3}} down; }
		server { listen 127.0.0.1:{{port2}}; return 200 a; }
		server { listen 127.0.0.1:{{port3}}; return 200 b; }
		init_by_lua_block {
			upstream = require "ngx.upstream"
			local peers, servers = upstream.get_primary_peers "u", upstream.get_servers "u"
			ngx.log(ngx.ERR, upstream.get_upstreams()[1], " has ", peers[1].weight, " ", peers[1].fail_timeout, " ", peers[2].id,
				" ", peers[2].down, " ", servers[1].addr == peers[1].name, " ", #upstream.get_backup_peers "u")
		}`))
	g.WaitLog("u has 3 7 1 true true 0")
	g.Get("/pass").Expect(200, "a")
	g.WaitLog("via u")
	g.Get("/flip").Expect(200, "bad peer id, upstream not found")
	for range 4 {
		g.Get("/pass").Expect(200, "b")
	}
}

func TestBundledHealthCheckOutlastsAReload(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(503)
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, "primary")
	})
	g := harness.Start(t, "worker_processes 2;"+harness.Server(`
		location / { proxy_pass http://u; }
		location /status { content_by_lua_block { ngx.print(checker.status_page(), checker.prometheus_status_page()) } }`, `
		upstream u { server `+backend.Addr+`; server 127.0.0.1:{{port3}} backup; }
		server { listen 127.0.0.1:{{port3}}; return 200 backup; }
		lua_shared_dict checks 1m;
		init_by_lua_block { checker = require "resty.upstream.healthcheck" }
		init_worker_by_lua_block {
			assert(checker.spawn_checker { shm = "checks", upstream = "u", type = "http", http_req = "GET / HTTP/1.0\r\n\r\n",
				interval = 20, timeout = 60000, fall = 2, valid_statuses = { 200 }, concurrency = 2 })
		}`))
	shows := func(text string) {
		harness.Eventually(t, text, func() bool { return strings.Contains(g.Get("/status").Body, text) })
	}
	shows(backend.Addr + " DOWN\n    Backup Peers\n")
	g.Get("/").Expect(200, "backup")
	g.Reload()
	shows(`endpoint="` + backend.Addr + `",status="DOWN",role="PRIMARY"} 1`)
	status.Store(200)
	g.WaitLog(`is turned up after 2 success\(es\)`)
	shows(backend.Addr + " UP\n")
	g.Get("/").Expect(200, "primary")
}
