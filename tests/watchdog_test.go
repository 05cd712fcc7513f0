package tests

import (
	"net"
	"strconv"
	"testing"

	"gateway/tests/harness"
)

func TestWatchdogNamesAStuckHeartbeatAtTheDefaultLogLevel(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	silent, err := net.Listen("tcp", harness.Addr(g.Port("port2")))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	g.Write("beat.lua", `return function()
		local red = require("resty.redis"):new()
		assert(red:connect("127.0.0.1", {{port2}}))
		red:ping()
		ngx.log(ngx.ERR, "returned")
		ngx.timer.at(0.5, function() ngx.log(ngx.ERR, "some intervals later") end)
	end`)
	g.Start("error_log logs/error.log;" + harness.HTTP(`lua_wait_warn 100ms; lua_stall_warn 0; lua_package_path "$prefix?.lua";
		init_worker_by_lua_block { ngx.timer.at(0, require "beat") }`))

	report := g.Expand(`\[warn\].* lua handler has not returned: phase: timer, handler: \S*beat.lua:1, at: \S*beat.lua:4, ` +
		`waiting on: receive from 127.0.0.1:{{port2}}, elapsed: ([\d.]+)s\n`)
	elapsed := g.WaitLog(report + ".*" + report + ".*" + report)
	first, _ := strconv.ParseFloat(elapsed[1], 64)
	if third, _ := strconv.ParseFloat(elapsed[3], 64); first < 0.1 || third <= first {
		t.Errorf("elapsed times %v", elapsed[1:])
	}

	conn, err := silent.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	g.WaitLog("returned, context")
	reports := g.CountLog("has not returned")
	g.WaitLog("some intervals later")
	// One report may have been on its way to the log as the call returned.
	if n := g.CountLog("has not returned"); n > reports+1 {
		t.Errorf("%d reports after the call returned", n-reports)
	}
}

func TestBusyHandlersAreAbortedAndTheWorkerCarriesOn(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /loop { content_by_lua_block { while true do pcall(function() while true do end end) end } }
		location /tail { content_by_lua_block { local function f() return f() end coroutine.wrap(f)() } }
		location /blocking { content_by_lua_block { pcall(os.execute, "sleep 1") ngx.say("late") } }
		location /exit { content_by_lua_block { pcall(os.exit, 0) ngx.say("late") } }
		location /patient { content_by_lua_block { ngx.sleep(0.5) ngx.print("fine") } }`,
		"lua_stall_warn 50ms; lua_busy_limit 400ms;", `init_by_lua_block { os.execute("sleep 0.5") for _ = 1, 2 do end }`))
	for _, path := range []string{"/loop", "/tail", "/blocking", "/exit"} {
		if r := g.Get(path); r.Status != 500 {
			t.Errorf("%s: %d %q", path, r.Status, r.Body)
		}
	}
	g.Get("/patient").Expect(200, "fine")
	g.WaitLog(`has not returned: phase: content, handler: content_by_lua\(nginx.conf:2\):1, at: \S+:1, elapsed`)
	g.WaitLog(`\[error\].* os.exit\(0\) called at content_by_lua\(nginx.conf:5\):1`)
	if n := g.CountLog(`\[error\].* longer than lua_busy_limit`); n != 3 {
		t.Errorf("%d aborts in the log:\n%s", n, g.Log())
	}
}
