package tests

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"

	"gateway/tests/harness"
)

// scripted is a configuration whose upstream is chosen by script, which sees ngx.balancer as b
// and can note(...) values for the X-Notes header.
func scripted(script, inLocation string) string {
	return harness.Server(`location / {
		set $late early;
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		proxy_set_header X-Late $late;
		proxy_pass http://u;
		header_filter_by_lua_block {
			ngx.header["X-Notes"] = table.concat(ngx.ctx, " ")
			ngx.header["X-Tries"] = ngx.var.upstream_status
		}
		`+inLocation+`
	}`, `upstream u {
		server {{b}};
		balancer_by_lua_block {
			local b = require "ngx.balancer"
			local function note(...)
				for i = 1, select("#", ...) do table.insert(ngx.ctx, tostring((select(i, ...)))) end
			end
			local function go(address) assert(b.set_current_peer(address:match("(.*):(%d+)"))) end
			`+script+`
		}
	}`)
}

// The expectations are what nginx 1.22.1 gives with lua-resty-core 0.1.25.
func TestBalancerAsInNginx(t *testing.T) {
	t.Parallel()
	silent := harness.StartRawBackend(t, func(_ string, rest *bufio.Reader, _ net.Conn) bool {
		_, _ = io.Copy(io.Discard, rest)
		return false
	})
	late := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) { w.Header()["X-Late"] = r.Header["X-Late"] })
	missing := harness.StartBackend(t, harness.Says(404, ""))
	for name, test := range map[string]struct{ script, location, tries, notes, late string }{
		"no peer set":  {script: `note(ngx.get_phase(), b.get_last_failure())`, tries: "200", notes: "balancer nil"},
		"one try":      {script: `go("{{dead}}")`, tries: "502"},
		"port in host": {script: `note(b.set_current_peer("{{busy}}"))`, tries: "503", notes: "true"},
		"exit with OK": {script: `go("{{busy}}") ngx.exit(ngx.OK)`, tries: "503"},
		"script fails": {script: `note("ran") error("no")`, tries: "-", notes: "ran"},
		"bad addresses": {
			script: `note(b.set_current_peer("localhost", 80)) note(b.set_current_peer("127.0.0.1:x")) note(b.set_current_peer(""))`,
			tries:  "200", notes: "nil no host allowed nil invalid port nil no host",
		},
		"failures": {
			script:   `note(b.get_last_failure()) b.set_more_tries(1) go(({"{{dead}}", "{{busy}}", "{{missing}}", "{{a}}"})[(#ngx.ctx + 1) / 2])`,
			location: `proxy_next_upstream error http_503 http_404;`,
			tries:    "502, 503, 404, 200", notes: "nil failed 502 failed 503 next 404",
		},
		"limit on tries": {
			script: `note(b.set_more_tries(5)) go("{{dead}}")`, location: `proxy_next_upstream_tries 2;`,
			tries: "502, 502", notes: "true reduced tries due to limit true reduced tries due to limit",
		},
		"timeouts": {
			script: `note(pcall(b.set_timeouts, 0)) note(pcall(b.set_timeouts, nil, "1")) note(b.set_timeouts(nil, nil, 0.05)) go("{{silent}}")`,
			tries:  "504", notes: "false bad connect timeout false bad send timeout true",
		},
		"request as built": {script: `ngx.var.late = "late" go("{{late}}")`, tries: "200", late: "early"},
		"request built again": {
			script: `ngx.var.late = "late" note(b.recreate_request()) go("{{late}}")`, tries: "200", notes: "true", late: "late",
		},
		"too early": {
			location: `access_by_lua_block { ngx.ctx[1] = select(2, require("ngx.balancer").set_more_tries(1)) }`,
			tries:    "200", notes: "no upstream found",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := withBackends(t)
			g.Vars["silent"], g.Vars["late"], g.Vars["missing"] = silent, late.Addr, missing.Addr
			got := g.Start(scripted(test.script, test.location)).Get("/").Header
			if got.Get("X-Tries") != test.tries || got.Get("X-Notes") != test.notes || got.Get("X-Late") != test.late {
				t.Errorf("got %v\nwant %+v", got, test)
			}
		})
	}
}

// Stock nginx answers 500 to any status. OpenResty's, which scripts are written for, sends it.
func TestBalancerExit(t *testing.T) {
	t.Parallel()
	g := withBackends(t).Start(scripted(`ngx.exit(tonumber(ngx.var.arg_code))`, ""))
	for code, want := range map[string]int{"0": 200, "-1": 500, "-5": 502, "200": 500, "403": 403, "503": 503} {
		if got := g.Get("/?code=" + code).Status; got != want {
			t.Errorf("ngx.exit(%s) gave %d, want %d", code, got, want)
		}
	}
}
