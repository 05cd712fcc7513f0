package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestWorkersInheritInitAndKeepTheirOwnState(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 3;"+harness.Server(`location / { content_by_lua_block {
			state.hits = state.hits + 1
			assert(ngx.var.pid == tostring(ngx.worker.pid()))
			ngx.print(table.concat({ngx.worker.id(), ngx.worker.pid(), state.hits, ngx.shared.d:get("inits")}, " "))
		} }`, `lua_shared_dict d 64k; init_by_lua_block { state = { hits = 0 } ngx.shared.d:incr("inits", 1, 0) }`))
	pids := map[int]bool{}
	for generation := 1; generation <= 2; generation++ {
		ids := map[int]bool{}
		for range 3 {
			g.Client = harness.NewClient(t)
			var id, pid, hits, inits int
			g.Get("/")
			if _, err := fmt.Sscan(g.Get("/").Body, &id, &pid, &hits, &inits); err != nil || hits != 2 || inits != generation {
				t.Errorf("worker %d: %d hits, %d runs of init, %v", id, hits, inits, err)
			}
			ids[id], pids[pid] = true, true
		}
		if len(ids) != 3 || len(pids) != 3*generation {
			t.Errorf("ids %v, pids %v", ids, pids)
		}
		g.Reload()
	}
}

func TestQuitTellsTimersAndThenRunsExitWorker(t *testing.T) {
	t.Parallel()
	config := harness.HTTP(`
		init_worker_by_lua_block {
			ngx.timer.every(600, function(premature)
				ngx.sleep(0.01)
				print("timer: ", premature, " ", ngx.worker.exiting(), " ", select(2, ngx.timer.at(1, function() end)))
			end)
			print("started")
		}
		exit_worker_by_lua_block { print("exit_worker ran") }`)
	g := harness.Start(t, config)
	g.WaitLog(`started, context: init_worker_by_lua\*`)
	g.Stop()
	g.WaitLog(`(?s)timer: true true process exiting, context: ngx.timer.*exit_worker ran`)

	g = harness.Start(t, config)
	g.WaitLog("started")
	g.Signal(syscall.SIGTERM)
	g.Wait()
	if g.CountLog("timer:") != 0 || g.CountLog("exit_worker ran") != 1 {
		t.Errorf("after TERM:\n%s", g.Log())
	}
}

func TestCheckCompilesLuaButStartDoesNot(t *testing.T) {
	t.Parallel()
	broken := harness.Server(`location /bad { content_by_lua_block { x = = 1 } } location / { return 200 "up"; }`)
	harness.Refused(t, broken, "content_by_lua(nginx.conf:1):1: unexpected symbol near '='")
	g := harness.Start(t, broken)
	if r := g.Get("/bad"); r.Status != 500 {
		t.Errorf("got %d", r.Status)
	}
	g.Get("/").Expect(200, "up")
	g.WaitLog("failed to load inlined Lua code")

	r := harness.New(t).Check(harness.HTTP(`init_by_lua_block { error("ran") } init_worker_by_lua_file absent.lua;`))
	if r.Code != 0 || !strings.Contains(r.Stderr, "[warn] cannot open") {
		t.Errorf("%+v", r)
	}
}

func TestFailedInitKeepsTheOldConfiguration(t *testing.T) {
	t.Parallel()
	const location = `location / { content_by_lua_block { ngx.print(release) } }`
	g := harness.Start(t, harness.Server(location, `init_by_lua_block { release = 1 }`))
	g.Write(harness.ConfFile, harness.Server(location, `init_by_lua_block { release = 2 error("bad release") }`))
	g.Signal(syscall.SIGHUP)
	g.WaitLog(`init_by_lua error: init_by_lua\(nginx.conf:\d+\):1: bad release`)
	g.Get("/").Expect(200, "1")
}

func TestCodeCacheOffReloadsFilesAndModules(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	write := func(n string) {
		g.Write("handler.lua", `ngx.print("`+n+`", require "part", tostring(seen)) seen = true`)
		g.Write("part.lua", "return "+n)
	}
	write("1")
	g.Start(harness.Server(`
		location /cached { content_by_lua_file handler.lua; }
		location /fresh { lua_code_cache off; content_by_lua_file handler.lua; }`, `lua_package_path "$prefix?.lua";`))
	g.Get("/cached").Expect(200, "11nil")
	g.Get("/fresh").Expect(200, "11nil")
	write("2")
	g.Get("/cached").Expect(200, "11true")
	g.Get("/fresh").Expect(200, "22nil")
	g.WaitLog(`writing a global Lua variable \('seen'\)`)
}

func TestEnvFiltersAllButInit(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Env = []string{"LISTED=yes", "SECRET=hidden"}
	g.Start("env LISTED; env SET=given;" + harness.Server(`location / { content_by_lua_block {
			ngx.print(early, os.getenv("LISTED"), os.getenv("SECRET"), io.popen("echo $LISTED$SECRET"):read("*l"),
				(require("ngx.pipe").spawn("echo $LISTED$SECRET"):stdout_read_line()))
		} }`, `init_by_lua_block { early = os.getenv("SECRET") .. os.getenv("SET") }`))
	g.Get("/").Expect(200, "hiddengivenyesnilyesyes")
}

func TestWorkerThreadsLeaveTheWorkerFree(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("job.lua", `return {
		spin = function(t) repeat until ngx.shared.d:get("go") return { sum = t[1] + t.n }, nil, ngx.md5("") end,
		fail = function() error("no good", 0) end,
	}`)
	g.Start("thread_pool pool threads=2;" + harness.Server(`location / { content_by_lua_block {
			ngx.timer.at(0, function() ngx.shared.d:set("go", true) end)
			local ok, result, _, digest = ngx.run_worker_thread("pool", "job", "spin", { 1, n = 2 })
			ngx.say(ok, result.sum, #digest)
			ngx.say(ngx.run_worker_thread("pool", "job", "fail"))
			ngx.say(ngx.run_worker_thread("pool", "job", "spin", print))
		} }`, `lua_shared_dict d 64k; lua_package_path "$prefix?.lua";`))
	g.Get("/").Expect(200, "true332\nfalseno good\nfalseunsupported Lua type: LUA_TFUNCTION in the argument\n")
}

func TestCapturedLogAndPrivilegedAgent(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
			local errlog = require "ngx.errlog"
			errlog.set_filter_level(ngx.WARN)
			errlog.get_logs(1000)
			ngx.log(ngx.NOTICE, "filtered")
			for i = 1, 100 do errlog.raw_log(ngx.ERR, "line " .. i .. ";") end
			local logs = errlog.get_logs(1000)
			ngx.print(#logs < 300, logs[#logs - 2], logs[#logs]:match("line %d+"), #errlog.get_logs(), require("ngx.process").type())
		} }`, `lua_capture_error_log 4k;
		init_by_lua_block { assert(require("ngx.process").enable_privileged_agent()) }
		init_worker_by_lua_block { print("I am ", require("ngx.process").type(), " ", ngx.worker.id()) }`))
	g.WaitLog("I am privileged agent nil")
	g.WaitLog("I am worker 0")
	for range 2 {
		g.Client = harness.NewClient(t)
		g.Get("/").Expect(200, "true4line 1000worker")
	}
}
