package tests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

// heldLocation is where prepareHold's request goes.
const heldLocation = `location /held { proxy_pass {{holder}}; } `

// prepareHold starts a backend for heldLocation. Once the gateway runs, hold
// leaves a request waiting there; its finish lets it go and returns the outcome.
func prepareHold(t *testing.T, g *harness.Gateway) (hold func() (finish func() (string, error))) {
	arrived, released := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-released
		_, _ = io.WriteString(w, "held")
	}))
	t.Cleanup(backend.Close)
	t.Cleanup(release)
	g.Vars["holder"] = backend.URL
	return func() func() (string, error) {
		var r harness.Response
		var err error
		ended := make(chan struct{})
		go func() {
			r, err = g.Try("POST", "/held", "x", "Connection: close")
			close(ended)
		}()
		select {
		case <-arrived:
		case <-ended:
			t.Fatalf("the request was not held: %d %v", r.Status, err)
		}
		return func() (string, error) {
			release()
			<-ended
			return r.Body, err
		}
	}
}

func expectHeld(t *testing.T, finish func() (string, error)) {
	t.Helper()
	if body, err := finish(); body != "held" || err != nil {
		t.Errorf("the request in flight got %q, %v", body, err)
	}
}

func TestReloadDropsNoRequest(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	config := func(n int) string {
		return harness.Server(heldLocation+`location / { return 200 "`+strconv.Itoa(n)+`"; }`, "access_log logs/access.log;")
	}
	g.Start(config(0))
	finish := hold()

	var clients sync.WaitGroup
	var stop atomic.Bool
	var sent atomic.Int64
	for _, connection := range []string{"close", "keep-alive", "keep-alive"} {
		clients.Go(func() {
			for !stop.Load() {
				// Go's client does not retry a POST, so a dropped one shows.
				if r, err := g.Try("POST", "/", "x", "Connection: "+connection); err != nil || r.Status != 200 {
					t.Errorf("during a reload: %d, %v", r.Status, err)
					return
				}
				sent.Add(1)
			}
		})
	}
	for n := 1; n <= 10; n++ {
		g.Write(harness.ConfFile, config(n))
		g.Reload()
		g.Get("/").Expect(200, strconv.Itoa(n))
	}
	stop.Store(true)
	clients.Wait()
	expectHeld(t, finish)
	g.Stop()
	if lines := int64(strings.Count(g.Read("logs/access.log"), `"POST / `)); lines != sent.Load() {
		t.Errorf("%d access log lines for %d requests", lines, sent.Load())
	}
}

func TestReloadMovesListenersAndPidFile(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`server { listen 127.0.0.1:{{port}} reuseport; listen unix:{{prefix}}/old.sock; }`))
	g.Write(harness.ConfFile, "pid logs/moved.pid; "+harness.HTTP(`server { listen 127.0.0.1:{{port2}}; return 200 moved; }`))
	g.Reload()
	g.Get("http://127.0.0.1:{{port2}}/").Expect(200, "moved")
	if _, err := os.Stat(g.Path("old.sock")); err == nil || harness.Listening(g.Addr()) {
		t.Error("the old listeners remain")
	}
	if g.Read(harness.PidFile) != "" || g.Read("logs/moved.pid") != strconv.Itoa(g.Pid())+"\n" {
		t.Error("the pid file did not move")
	}
}

func TestBadReloadKeepsTheOldConfiguration(t *testing.T) {
	t.Parallel()
	other := harness.Start(t, harness.Server(""))
	g := harness.Start(t, harness.Server("return 200 old;"))
	for config, want := range map[string]string{
		"events {":             `unexpected end of file`,
		harness.Server("zzz;"): `unknown directive "zzz"`,
		harness.Server("listen 127.0.0.1:{{port2}}; listen " + other.Addr() + ";"): `bind\(\) to`,
		harness.Server("", `init_by_lua_block { error("no start") }`):              `no start`,
		"pid /nowhere/pid; " + harness.Server("listen 127.0.0.1:{{port2}};"):       `/nowhere/pid`,
	} {
		g.Write(harness.ConfFile, config)
		if g.TryReload() {
			t.Fatalf("%s: the reload was taken", want)
		}
		g.WaitLog(want)
		g.Get("/").Expect(200, "old")
		if harness.Listening(harness.Addr(g.Port("port2"))) {
			t.Errorf("%s: a listener was left open", want)
		}
	}
}

func TestReloadKeepsDictionariesAndEndsOldTimers(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block { ngx.print(ngx.shared.d:get("starts")) } }`, `
		lua_shared_dict d 1m;
		init_worker_by_lua_block {
			local n = ngx.shared.d:incr("starts", 1, 0)
			ngx.timer.at(3600, function(premature) ngx.log(ngx.WARN, "timer ", n, " premature: ", premature) end)
		}`))
	g.Reload()
	g.Get("/").Expect(200, "2")
	g.WaitLog("timer 1 premature: true")
	g.Stop()
	mustContain(t, g.Log(), "timer 2 premature: true")
}

func TestUSR1ReopensLogs(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
		ngx.log(ngx.ERR, "log of ", ngx.var.uri)
		io.stderr:write("stderr of ", ngx.var.uri, "\n")
	} }`, "access_log logs/access.log;"))
	g.Get("/before")
	g.WaitFile("logs/access.log", "/before")
	for _, name := range []string{"logs/access.log", harness.ErrorLog} {
		if err := os.Rename(g.Path(name), g.Path(name+".1")); err != nil {
			t.Fatal(err)
		}
	}
	g.Signal(syscall.SIGUSR1)
	g.WaitLog("logs reopened")
	g.Get("/after")
	g.Stop()
	mustContain(t, g.Read("logs/access.log"), "/after")
	mustContain(t, g.Log(), "log of /after", "stderr of /after")
	if strings.Contains(g.Read("logs/access.log.1")+g.Read(harness.ErrorLog+".1"), "/after") {
		t.Error("a rotated log was written to")
	}
}

func TestQUITDrains(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	g.Start(harness.Server(heldLocation))
	idle := g.Dial()
	_, _ = io.WriteString(idle, "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n")
	_, _ = idle.Read(make([]byte, 1))
	finish := hold()
	g.Signal(syscall.SIGQUIT)
	harness.Eventually(t, "the port to close", func() bool { return !harness.Listening(g.Addr()) })
	if _, err := io.ReadAll(idle); err != nil {
		t.Errorf("the idle connection was not closed: %v", err)
	}
	expectHeld(t, finish)
	if code := g.Wait().Code; code != 0 || g.Read(harness.PidFile) != "" {
		t.Errorf("exit status %d, pid file %q", code, g.Read(harness.PidFile))
	}
}

func TestStopsThatDoNotWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		main    string
		signals []syscall.Signal
	}{
		"TERM":                    {"", []syscall.Signal{syscall.SIGTERM}},
		"INT":                     {"", []syscall.Signal{syscall.SIGINT}},
		"TERM while draining":     {"", []syscall.Signal{syscall.SIGQUIT, syscall.SIGTERM}},
		"worker_shutdown_timeout": {"worker_shutdown_timeout 50ms;", []syscall.Signal{syscall.SIGQUIT}},
		"INT with a delay":        {"shutdown_delay 1h;", []syscall.Signal{syscall.SIGINT}},
		"second TERM":             {"shutdown_delay 1h;", []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t)
			hold := prepareHold(t, g)
			g.Start(c.main + harness.Server(heldLocation))
			finish := hold()
			for _, sig := range c.signals {
				g.Signal(sig)
				g.WaitLog(`signal \d+ .* received`)
			}
			if code := g.Wait().Code; code != 0 || g.Read(harness.PidFile) != "" {
				t.Errorf("exit status %d, pid file %q", code, g.Read(harness.PidFile))
			}
			if body, err := finish(); err == nil {
				t.Errorf("the request in flight was answered: %q", body)
			}
		})
	}
}

func TestTERMEndsAReloadThatNeverReturns(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server("return 200 old;"))
	g.Write(harness.ConfFile, harness.Server("", `init_by_lua_block { ngx.log(ngx.ERR, "stuck") while true do end }`))
	g.Signal(syscall.SIGHUP)
	g.WaitLog("stuck")
	g.Get("/").Expect(200, "old")
	g.Signal(syscall.SIGTERM)
	if code := g.Wait().Code; code != 0 {
		t.Errorf("exit status %d", code)
	}
}
