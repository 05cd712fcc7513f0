package tests

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

const statusListener = "status_listen 127.0.0.1:{{port_status}}; "

func TestAKilledChildIsReplacedAndDictionariesSurvive(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, statusListener+harness.Server(`
		location /put { content_by_lua_block {
			local d = ngx.shared.d
			d:set("seeded", "changed") d:delete("gone") d:set("brief", true, 3600, 7) d:rpush("list", "a") d:rpush("list", 2)
		} }
		location / { content_by_lua_block {
			local d = ngx.shared.d
			ngx.print(d:get("seeded"), " ", (d:get("gone")), " ", select(2, d:get("brief")), " ", d:ttl("brief") > 3000, " ",
				d:llen("list"), " ", d:get("inits"), " ", inits, " ", d:get("starts"), " ", require("ngx.process").get_master_pid())
		} }`, `lua_shared_dict d 1m;
		init_by_lua_block {
			local d = ngx.shared.d
			d:flush_all() assert(d:add("seeded", "initial")) d:set("gone", 1) inits = d:incr("inits", 1, 0)
		}
		init_worker_by_lua_block { ngx.shared.d:incr("starts", 1, 0) }`))
	g.Get("/put")
	for n := 1; n <= 2; n++ {
		pid := g.ChildPid()
		g.KillChild()
		g.Get("/").Expect(200, fmt.Sprintf("changed nil 7 true 2 1 1 %d %d", n+1, g.Pid()))
		g.WaitLog(fmt.Sprintf(`\[alert\] %d#\d+: worker process %d exited on signal 9\n`, g.Pid(), pid))
		if got := g.Metrics()["gateway_restarts_total"]; got != float64(n) {
			t.Errorf("%v restarts, want %d", got, n)
		}
	}
	g.Stop()
}

func TestTheLogGetsTheTraceOfACrash(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server("return 200 ok;"))
	g.Get("/", "Connection: close")
	if err := syscall.Kill(g.ChildPid(), syscall.SIGABRT); err != nil {
		t.Fatal(err)
	}
	g.WaitLog(`(?s)SIGABRT.*goroutine \d+.*\[alert\].* worker process \d+ exited on signal`)
	g.Get("/").Expect(200, "ok")
}

func TestANewChildRunsWhatWasInForce(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	deploy := func(version string) {
		for _, name := range []string{"early", "late", "loaded"} {
			g.Write("lua/"+name+".lua", `return "`+version+`"`)
		}
		g.Write("lua/handler.lua", `ngx.print("`+version+`", early, loaded, (require "late"), seen)`)
		g.Write(harness.ConfFile, harness.Server(`location / { content_by_lua_file lua/handler.lua; }
			location /again { content_by_lua_block { package.loaded.late = nil ngx.print((require "late")) } }
			location /conf { return 200 `+version+`; }`, `lua_package_path "{{prefix}}/lua/?.lua"; lua_shared_dict d 1m;
			init_by_lua_block {
				early, loaded = require "early", dofile("{{prefix}}/lua/loaded.lua")
				seen = ngx.shared.d:get("seen") or "-"
				ngx.shared.d:set("seen", "+")
			}`))
	}
	deploy("1")
	g.Launch(g.Command()).Get("/").Expect(200, "1111-")
	deploy("2")
	if err := os.Remove(g.Path("lua/early.lua")); err != nil {
		t.Fatal(err)
	}
	g.KillChild()
	g.Get("/").Expect(200, "1111-")
	g.Get("/conf").Expect(200, "1")
	g.Get("/again").Expect(200, "2")

	deploy("3")
	g.Reload()
	g.Get("/").Expect(200, "3333+")
	deploy("4")
	g.Write(harness.ConfFile, "events {")
	if g.TryReload() {
		t.Fatal("a broken configuration was taken")
	}
	g.KillChild()
	g.Get("/").Expect(200, "3333+")
	g.Get("/conf").Expect(200, "3")
}

func TestInitRunsAgainAsItsFirstUserAndOnlyOnCodeThatItRead(t *testing.T) {
	t.Parallel()
	needRoot(t)
	g := harness.New(t)
	g.Write("lua/early.lua", `return "root's"`)
	g.Start("user daemon; " + harness.Server(`location / { content_by_lua_block {
			package.loaded.early = nil
			ngx.print(user, " ", early, " ", optional, " ", require "early", " ", (pcall(require, "optional")))
		} }`, `lua_package_path "{{prefix}}/lua/?.lua";
		init_by_lua_block {
			user, early, optional = io.popen("id -un"):read("*l"), require "early", pcall(require, "optional")
		}`))
	g.Write("lua/early.lua", `return "later"`)
	g.Write("lua/optional.lua", `return true`)
	g.Get("/").Expect(200, "root root's false later true")
	g.KillChild()
	g.Get("/").Expect(200, "root root's false later true")
	g.Reload()
	g.Get("/").Expect(200, "daemon later true later true")
	g.KillChild()
	g.Get("/").Expect(200, "daemon later true later true")
}

func TestAChildThatKeepsDyingIsUnreadyUntilAReloadMendsIt(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	config := func(init string) string {
		return statusListener + harness.Server("return 200 ok;", `init_by_lua_block { `+init+` }`)
	}
	g.Start(config(`assert(not io.open("{{prefix}}/broken"))`))
	g.Get("/").Expect(200, "ok")
	g.Write("broken", "")
	g.KillChild()
	g.WaitLog(`keeps dying, the next starts in 40ms`)
	harness.Eventually(t, "the supervisor's own answer", func() bool {
		r, err := g.Try("GET", "http://127.0.0.1:{{port_status}}/readyz", "")
		if r.Status == 200 {
			t.Error("ready with no child")
		}
		return err == nil && r.Status == 503 && r.Body == "no process is serving\n"
	})
	if !harness.Listening(g.Addr()) {
		t.Error("a connect was refused")
	}
	g.Write(harness.ConfFile, config("local mended"))
	g.Signal(syscall.SIGHUP)
	g.Get("/").Expect(200, "ok")
}

func TestKillsTearNoValueAndLoseNoLogLine(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2; "+harness.Server(`access_log logs/access.log ids;
		location / { content_by_lua_block {
			for _, key in ipairs(ngx.shared.d:get_keys(0)) do
				local value, n = ngx.shared.d:get(key)
				assert(not value or value == pattern(key, n), "a torn value")
			end
			ngx.print(#ngx.shared.d:get_keys(0) > 0)
		} }`, `lua_shared_dict d 1m; log_format ids $args;
		init_by_lua_block { function pattern(key, n) return (key .. ":" .. n .. ";"):rep(n) end }
		init_worker_by_lua_block {
			local function write()
				for _ = 1, 50 do
					local key, n = tostring(math.random(40)), math.random(3000)
					ngx.shared.d:set(key, pattern(key, n), 0, n)
				end
			end
			write()
			ngx.timer.every(0.001, write)
		}`))
	const kills = 12
	for n := range kills {
		// The second answer on the connection shows that the first request has ended.
		g.Get("/?"+strconv.Itoa(n)).Expect(200, "true")
		g.Get("/?last")
		g.KillChild()
	}
	g.Stop()
	var want strings.Builder
	for n := range kills {
		fmt.Fprintln(&want, n)
	}
	if got := strings.ReplaceAll(g.Read("logs/access.log"), "last\n", ""); got != want.String() {
		t.Errorf("the access log has %q", got)
	}
}

func TestTheChildEndsWithItsSupervisor(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server("return 200 ok;"))
	g.Get("/").Expect(200, "ok")
	child := g.ChildPid()
	g.Signal(syscall.SIGKILL)
	harness.Eventually(t, "the child's end", func() bool { return harness.Parent(child) == 0 && !harness.Listening(g.Addr()) })
}

func TestMasterProcessOffIsOneProcess(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "master_process off; "+harness.Server("return 200 $pid;"))
	g.Get("/").Expect(200, strconv.Itoa(g.Pid()))
	g.Reload()
	g.Stop()
}

func TestTERMToTheWholeGroupCountsOnce(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "shutdown_delay 1h; "+harness.Server("return 200 ok;"))
	g.Get("/").Expect(200, "ok")
	if err := syscall.Kill(-g.Pid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	g.WaitLog(`signal 15 .* shutting down`)
	g.WaitLog("no longer ready")
	g.Get("/").Expect(200, "ok")
}

func TestOSExitReplacesTheWorker(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	g.Start(harness.Server(heldLocation+`
		log_by_lua_block { ngx.ctx.seen = true }
		location /exit { content_by_lua_block { dirty = true os.exit(1) } }
		location /pid { content_by_lua_block { ngx.print(ngx.worker.pid(), " ", ngx.worker.pids()[1]) } }
		location / { content_by_lua_block { ngx.print(made, " ", dirty, " ", start, " ", ngx.shared.d:get("inits")) } }`, `
		lua_shared_dict d 1m;
		init_by_lua_block { made = ngx.shared.d:incr("inits", 1, 0) }
		exit_worker_by_lua_block { ngx.log(ngx.WARN, "exit_worker of ", start) }
		init_worker_by_lua_block {
			local n = ngx.shared.d:incr("starts", 1, 0)
			ngx.timer.at(3600, function() ngx.log(ngx.WARN, "timer of ", n) end)
			if n < 3 then os.exit(1) end
			start = n
		}`))
	g.Get("/").Expect(200, "1 nil 3 1")
	before, finish := g.Get("/pid").Body, hold()
	if r := g.Get("/exit"); r.Status != 500 {
		t.Errorf("status %d", r.Status)
	}
	g.Get("/").Expect(200, "1 nil 4 1")
	if pid, listed, _ := strings.Cut(g.Get("/pid").Body, " "); pid != listed || strings.HasPrefix(before, pid+" ") {
		t.Errorf("the pids were %s, and are %s %s", before, pid, listed)
	}
	expectHeld(t, finish)
	g.Stop()
	if g.CountLog(`(timer|exit_worker) of`) != 2 || g.CountLog(`(timer|exit_worker) of 4`) != 2 {
		t.Error("only the last worker's timer and exit handler should have run")
	}
}

func TestOSExitUnderLoadFailsOnlyItsOwnRequest(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2; "+harness.Server(`
		location /exit { content_by_lua_block { os.exit(0) } }
		location /inner { content_by_lua_block { ngx.ctx.n = ngx.ctx.n + 1 } }
		location / { content_by_lua_block {
			ngx.ctx.n = 1 ngx.sleep(0.002) ngx.location.capture("/inner", { ctx = ngx.ctx }) ngx.print(started, ngx.ctx.n)
		} }`, `init_worker_by_lua_block { started = "yes" }`))
	var clients sync.WaitGroup
	var stop atomic.Bool
	for range 4 {
		clients.Go(func() {
			for !stop.Load() {
				if r, err := g.Try("POST", "/", ""); err != nil || r.Body != "yes2" {
					t.Errorf("%d %q, %v", r.Status, r.Body, err)
					return
				}
			}
		})
	}
	for range 6 {
		g.Get("/exit", "Connection: close")
	}
	stop.Store(true)
	clients.Wait()
	g.Stop()
}

func TestQUITEndsAWorkerThatNeverStarts(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block { ngx.print("served") } }`, `init_worker_by_lua_block { os.exit(1) }`))
	conn := g.Dial()
	_, _ = fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	harness.Eventually(t, "some tries", func() bool { return g.CountLog("is replaced by") > 4 })
	g.Stop()
	answer := make([]byte, 12)
	_, _ = conn.Read(answer)
	if string(answer) != "HTTP/1.1 500" {
		t.Errorf("the waiting request got %q", answer)
	}
}

func TestDescriptorLimitIsForEachWorker(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_rlimit_nofile 200; worker_processes 3; "+harness.Server(`
		location / { content_by_lua_block { ngx.print(io.popen("ulimit -n"):read("*l")) } }`))
	g.Get("/").Expect(200, "600")
}
