package tests

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestDroppedDescriptorsDoNotRunOut(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_rlimit_nofile 256;"+harness.Server(`location / { content_by_lua_block {
		local uses = {
			read = function() assert(io.open("/dev/null")):read("*a") end,
			lines = function() io.lines("/dev/null") end,
			append = function() assert(io.open("/dev/null", "a")):write("x") end,
			tmpfile = function() assert(io.tmpfile()) end,
			popen = function() assert(io.popen("true")):read("*a") end,
			spawn = function() assert(require("ngx.pipe").spawn({"true"})):stdout_read_all() end,
		}
		for _ = 1, 300 do uses[ngx.var.args]() end
		ngx.print("ok")
	} }`))
	for _, use := range []string{"read", "lines", "append", "tmpfile", "popen", "spawn"} {
		g.Get("/?"+use).Expect(200, "ok")
	}
}

func TestPipeOutputOutlastsWait(t *testing.T) {
	t.Parallel()
	harness.Start(t, harness.Server(`location / { content_by_lua_block {
		local p = assert(require("ngx.pipe").spawn("echo one; echo two; echo three >&2"))
		assert(p:wait())
		ngx.print(p:stdout_read_line(), "|", p:stdout_read_all(), p:stderr_read_all(), select(2, p:write("x")))
	} }`)).Get("/").Expect(200, "one|two\nthree\nclosed")
}

func TestEachWorkerClosesItsOwnCopyOfAFile(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("audit", "")
	g.Start("worker_processes 3;" + harness.Server("", `
		init_by_lua_block { audit = assert(io.open("`+g.Path("audit")+`", "a")) audit:write("start:") }
		init_worker_by_lua_block { audit:write("worker") audit:write(";") assert(audit:close()) }`))
	g.WaitFile("audit", `^start:(worker;){3}$`)
}

func TestUnflushedLinesAreWritten(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("audit", "")
	g.Start(harness.Server(`location / { content_by_lua_block { audit:write(ngx.var.args) ngx.print("ok") } }`,
		`init_by_lua_block { audit = assert(io.open("`+g.Path("audit")+`", "a")) }`))
	g.Get("/?pause").Expect(200, "ok")
	g.WaitFile("audit", "^pause$")
	g.Get("/?exit").Expect(200, "ok")
	g.Stop()
	if got := g.Read("audit"); got != "pauseexit" {
		t.Errorf("got %q", got)
	}
}

func TestUploadsHaveNoNameUntilAskedFor(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Start(harness.Server(`client_body_temp_path uploads; location / { content_by_lua_block {
		local function count() return tonumber(io.popen("ls ` + g.Path("uploads") + ` | wc -l"):read("*a")) end
		ngx.req.read_body()
		ngx.print(count(), " ", #io.open(ngx.req.get_body_file()):read("*a"), " ", count())
	} }`))
	g.Do("POST", "/", strings.Repeat("x", 100_000)).Expect(200, "0 100000 1")
	harness.Eventually(t, "the file to go", func() bool {
		entries, err := os.ReadDir(g.Path("uploads"))
		return err == nil && len(entries) == 0
	})
}

func TestABlockedLogStopsNoSignal(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	pipe := g.Path("pipe")
	if err := syscall.Mkfifo(pipe, 0o666); err != nil {
		t.Fatal(err)
	}
	unread, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unread.Close() }()
	g.Start(fmt.Sprintf("error_log %s notice; error_log %s notice;", pipe, harness.ErrorLog) + harness.Server(
		`
		location /fill { access_log `+pipe+` large; return 200 ok; } location / { access_log logs/held.log combined buffer=64k; return 200 ok; }`,
		`log_format large "`+strings.Repeat("$args", 400)+`";`))
	g.Get("/fill?"+strings.Repeat("x", 4000), "Connection: close").Expect(200, "ok")
	for seen := make([]byte, 64); !strings.Contains(string(seen), "xxxx"); {
		if _, err := io.ReadFull(unread, seen); err != nil {
			t.Fatal(err)
		}
	}
	g.Signal(syscall.SIGUSR1)
	g.WaitLog("logs reopened")
	g.Reload()
	g.Get("/last", "Connection: close").Expect(200, "ok")
	g.Signal(syscall.SIGTERM)
	g.Wait()
	if !strings.Contains(g.Read("logs/held.log"), "/last") {
		t.Error("the other log's buffer was lost")
	}
}
