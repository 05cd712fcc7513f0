package tests

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestErrorLogInJSON(t *testing.T) {
	t.Parallel()
	type entry struct{ Level, Message, Client, Request, Host, Upstream string }
	for _, c := range []struct{ parameter, variable string }{{"json", ""}, {"", "json"}} {
		g := harness.New(t)
		g.Env = []string{"GATEWAY_ERROR_LOG_FORMAT=" + c.variable}
		g.Start("error_log logs/error.log notice text; error_log logs/json.log notice " + c.parameter + "; " +
			harness.Server(`location / { content_by_lua_block { error("boom") } }`))
		g.Raw("GET /\",upstream:\"x HTTP/1.0\r\nHost: a\r\n\r\n")
		g.WaitFile("logs/json.log", "boom")
		g.Stop()
		var failure entry
		for line := range strings.Lines(g.Read("logs/json.log")) {
			if e := decodeJSON[entry](t, line); e.Level == "error" {
				failure = e
			}
		}
		expectText(t, "the message", failure.Message, "boom\nstack traceback:")
		failure.Message = ""
		if failure != (entry{Level: "error", Client: "127.0.0.1", Request: `GET /",upstream:"x HTTP/1.0`, Host: "a"}) {
			t.Errorf("got %+v", failure)
		}
		expectText(t, "the text log", g.Log(), "[error] ", "boom")
	}
}

func TestGoProfilesOnTheStatusListener(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "status_listen 127.0.0.1:{{port_status}}; "+harness.Server(""))
	const gzipped = "\x1f\x8b"
	for path, want := range map[string]string{
		"": "heap\n", "heap": gzipped, "goroutine?debug=1": "goroutine profile", "profile?seconds=1": gzipped,
		"profile?seconds=9999": "from 1 to 300", "cmdline": "no such profile",
	} {
		expectText(t, path, g.Get(devPage+"/debug/pprof/"+path).Body, want)
	}
	if r := g.Get(devPage+"/debug/pprof/heap", "Host: other.example"); r.Status != 403 {
		t.Errorf("another site's name got %d", r.Status)
	}
}

func TestVariablesStandInForDaemonAndShutdownTimeout(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write(harness.ConfFile, "user root; error_log logs/error.log notice; "+
		harness.Server(`location / { content_by_lua_block { ngx.log(ngx.ERR, "sleeping") ngx.sleep(1000) } }`))
	cmd := harness.Command(t, "-p", g.Prefix)
	cmd.Env = append(cmd.Env, "GATEWAY_DAEMON=off", "GATEWAY_SHUTDOWN_TIMEOUT=50ms")
	g.Launch(cmd)
	conn := g.Dial()
	if _, err := conn.Write([]byte("GET / HTTP/1.0\r\n\r\n")); err != nil {
		t.Fatal(err)
	}
	g.WaitLog("sleeping")
	if g.Exited() {
		t.Fatal("it went into the background")
	}
	g.Signal(syscall.SIGQUIT)
	g.WaitLog("worker_shutdown_timeout has passed")
	g.Wait()
}

func TestABareStatusPortTakesIPv6Too(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback:", err)
	}
	_ = probe.Close()
	g := harness.Start(t, "status_listen {{port_status}}; "+harness.Server(""))
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		expectText(t, host, g.Get("http://"+host+":{{port_status}}/status.json").Body, `"ready":`)
	}
}
