package tests

import (
	"testing"

	"gateway/tests/harness"
)

func TestAScriptPastTheMemoryLimitFailsAlone(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /run { content_by_lua_block {
			ngx.req.read_body()
			ngx.print(select(2, pcall(assert(loadstring(ngx.req.get_body_data())))))
		} }
		location /kept { content_by_lua_block { ngx.print(#kept) } }`,
		`lua_memory_limit 48m; lua_busy_limit 10m; init_by_lua_block { kept = ("x"):rep(1e6) }`))
	for _, greedy := range []string{
		`local s = "x" for _ = 1, 29 do s = s .. s end`,
		`return #("x"):rep(1e8)`,
		`return #("x"):rep(1e3):gsub("x", kept)`,
		`return require("ffi").new("char[?]", 1e8)`,
		`local t = {} for i = 1, 2e7 do t[i] = i end`,
		`local list for _ = 1, 5e6 do list = {list} end`,
		`local t = {} for i = 1, 5e3 do t[i] = ("x"):rep(1e5) .. i end`,
	} {
		g.Do("POST", "/run", greedy).Expect(200, "not enough memory")
		g.Get("/kept").Expect(200, "1000000")
	}
	// Garbage does not count.
	g.Do("POST", "/run", `local n = 0 for _ = 1, 40 do n = n + #("x"):rep(4e6) end return n`).Expect(200, "160000000")
}

func TestAMemoryLimitMustBeASize(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"much", "512"} {
		harness.Refused(t, harness.HTTP("lua_memory_limit "+size+";"), "a size of at least 16m")
	}
}

func TestADroppedObjectStopsItsTimerByItsFinalizer(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block { checker = nil } }`, `
		init_worker_by_lua_block {
			local state = {}
			checker = newproxy(true)
			getmetatable(checker).__gc = function()
				state.stopped = true
			end
			local function probe(premature)
				if state.stopped then return ngx.log(ngx.ERR, "probing stopped") end
				if not premature then ngx.timer.at(0.05, probe) end
			end
			probe()
		}`))
	if g.CountLog("probing stopped") > 0 {
		t.Error("the finalizer ran while its object was in use")
	}
	g.Get("/").Expect(200, "")
	g.WaitLog("probing stopped")
}

func TestWeakEntriesOfCtxAndTimersLastAsLongAsThey(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /collect { content_by_lua_block { collectgarbage("step") } }
		location /left { content_by_lua_block {
			collectgarbage("step")
			ngx.print(tostring(weak.ctx), " ", type(weak.argument), " ", type(weak.cached))
		} }
		location / {
			rewrite_by_lua_block {
				weak.ctx, weak.argument, weak.cached = ngx.ctx, {}, {}
				ngx.timer.at(1000, function() end, weak.argument)
				cache:set("key", weak.cached)
			}
			auth_request /collect;
			content_by_lua_block { ngx.print(weak.ctx == ngx.ctx) }
		}`, `init_by_lua_block { weak, cache = setmetatable({}, {__mode = "v"}), require("resty.lrucache").new(9) }`))
	g.Get("/").Expect(200, "true")
	harness.Eventually(t, "ngx.ctx to go", func() bool { return g.Get("/left").Body == "nil table table" })
}
