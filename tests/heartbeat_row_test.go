package tests

import (
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

// registrar writes its row once, and again only after a failed beat, as CubeProxy does.
const registrar = `
local function registrar(call, row)
    local registered = false
    return function(premature)
        if premature then return end
        local ok, err = true, nil
        if not registered then
            ok, err = call("set", row, "here")
            registered = ok
        end
        if ok then ok, err = call("incr", "beats") end
        if not ok then
            registered = false
            ngx.log(ngx.ERR, "heartbeat failed: ", err)
        end
    end
end
local beat = registrar(call, "row")
`

const restyClient = `
local function call(name, ...)
    local red = require("resty.redis"):new()
    red:set_timeout(5000)
    local ok, err = red:connect("` + redisName + `", {{port_redis}})
    if ok then ok, err = red[name](red, ...) end
    if ok then red:set_keepalive() end
    return ok, err
end
`

// inlineClient sends inline commands, a word at a time, and tries each connect three times.
const inlineClient = `
local function call(...)
    local sock, ok, err = ngx.socket.tcp()
    for _ = 1, 3 do
        if not ok then ok, err = sock:connect("` + redisName + `", {{port_redis}}) end
    end
    if not ok then return nil, err end
    for _, word in ipairs { ... } do sock:send(word .. " ") end
    sock:send("\r\n")
    ok, err = sock:receive()
    sock:setkeepalive()
    return ok, err
end
`

const pooledClient = `
local function call(...)
    return require("gateway.redis").new { host = "` + redisName + `", port = {{port_redis}} }:call(...)
end
`

const everyTick = `ngx.timer.at(0, beat) ngx.timer.every(0.05, beat)`

// startMove returns once beats arrive at the old Redis. The new one is empty.
func startMove(t *testing.T, directives, script string) (*heartbeat, *harness.Redis) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.Start(harness.HTTP(directives + " init_worker_by_lua_block {" + script + "}"))
	h.awaitBeats(h.old, 3)
	return h, next
}

func (h *heartbeat) awaitKey(r *harness.Redis, key string) {
	h.t.Helper()
	harness.Eventually(h.t, key+" on "+r.Addr, func() bool { return r.Client.Exists(h.t.Context(), key).Val() == 1 })
}

func TestRowFollowsAMoveInEveryForm(t *testing.T) {
	t.Parallel()
	for name, form := range map[string]struct{ client, timers string }{
		"every":         {restyClient, everyTick},
		"Lua client":    {inlineClient, everyTick},
		"gateway.redis": {pooledClient, everyTick},
		"sets itself":   {restyClient, `local function tick(p) if not p then beat() ngx.timer.at(0.05, tick) end end ngx.timer.at(0, tick)`},
		"set by every":  {restyClient, `ngx.timer.every(0.2, function() ngx.timer.at(0, beat) end)`},
		"loop":          {restyClient, `ngx.timer.at(0, function() while not ngx.worker.exiting() do beat() ngx.sleep(0.05) end end)`},
	} {
		t.Run(name, func(t *testing.T) {
			h, next := startMove(t, "resolver {{dns}} valid=1s;", form.client+registrar+form.timers)
			h.dns.Set(redisName, newHome)
			h.awaitKey(next, "row")
			h.awaitBeats(next, 5)
			if h.CountLog("heartbeat failed: connection refused") != 1 || h.CountLog(`\[warn\].*has moved from 127.0.0.1`) != 1 {
				t.Errorf("want one failure, and its reason:\n%s", h.Log())
			}
		})
	}
}

func TestEachTimerGetsItsRowBackAfterEachMove(t *testing.T) {
	h, next := startMove(t, "resolver {{dns}} valid=1s;", restyClient+registrar+everyTick+` ngx.timer.every(0.07, registrar(call, "second"))`)
	h.awaitKey(h.old, "second")
	for _, home := range []struct {
		ip    string
		redis *harness.Redis
	}{{newHome, next}, {oldHome, h.old}} {
		home.redis.Client.FlushAll(t.Context())
		h.dns.Set(redisName, home.ip)
		h.awaitKey(home.redis, "row")
		h.awaitKey(home.redis, "second")
		h.awaitBeats(home.redis, 5)
	}
}

// Requests find the move first, and none of them fails. The timer's interval is
// an hour, so the row comes back only if its runs are brought forward.
func TestRowFollowsAMoveThatRequestsMadeFirst(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.Start(harness.HTTP(`resolver {{dns}} valid=1s; lua_shared_dict flags 1m;
		init_worker_by_lua_block {` + restyClient + registrar + `
			package.loaded.call = call
			if ngx.worker.id() ~= 0 then return end
			local function tick(premature)
				if premature then return end
				while not ngx.shared.flags:get("go") do ngx.sleep(0.01) end
				beat()
				ngx.timer.at(3600, tick)
			end
			ngx.timer.at(0, function() beat() ngx.timer.at(0, tick) end)
		}
		server {
			listen 127.0.0.1:{{port}};
			location /call { content_by_lua_block { ngx.print(package.loaded.call("ping")) } }
			location /go { content_by_lua_block { ngx.shared.flags:set("go", true) } }
		}`))
	h.awaitKey(h.old, "beats")
	h.dns.Set(redisName, newHome)
	harness.Eventually(t, "requests to follow", func() bool {
		if body := h.Get("/call").Body; !strings.HasPrefix(body, "PONG") {
			t.Fatal(body)
		}
		return strings.Contains(next.Client.ClientList(t.Context()).Val(), "cmd=ping") && h.CountLog("changed from") > 0
	})
	h.old.Signal(syscall.SIGSTOP)
	h.Get("/go")
	h.awaitKey(next, "row")
	h.WaitLog("heartbeat failed: timeout")
}

func TestMoveIsNotReportedWithTheSwitchOff(t *testing.T) {
	h, next := startMove(t, "resolver {{dns}} valid=1s; resolver_report_moves off;", restyClient+registrar+everyTick)
	h.dns.Set(redisName, newHome)
	h.awaitBeats(next, 10)
	h.expectNoFailure()
}

// The timer takes its batch before it connects, and drops it after a failure.
func TestDrainingTimerLosesNothingInAMove(t *testing.T) {
	h, next := startMove(t, "resolver {{dns}} valid=1s;", restyClient+registrar+everyTick+`
		local taken = 0
		ngx.timer.every(0.05, function()
			taken = taken + 1
			if not call("rpush", "items", taken) then ngx.log(ngx.ERR, "batch lost") end
		end)`)
	h.awaitKey(h.old, "items")
	h.dns.Set(redisName, newHome)
	h.awaitKey(next, "row")
	harness.Eventually(t, "batches", func() bool { return next.Client.LLen(t.Context(), "items").Val() > 10 })
	if h.CountLog("batch lost") > 0 {
		t.Error(h.Log())
	}
}
