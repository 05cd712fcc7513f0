package tests

import (
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, harness.Says(200, "proxied"))
	g := harness.New(t)
	g.Vars["backend"] = backend.Addr
	g.Write("html/file", "static")
	g.Start("worker_rlimit_nofile 64;" + watchedConfig(1024, `
		location /proxy { proxy_pass http://{{backend}}; }
		location /socket {
			content_by_lua_block { ngx.print(select(2, ngx.socket.tcp():connect("127.0.0.1", {{port_other}})) or "connected") }
		}`))
	// An unfinished request keeps a connection from being closed to make room.
	var flood []net.Conn
	for range 100 {
		conn := g.Dial()
		_, _ = io.WriteString(conn, "GET /")
		flood = append(flood, conn)
	}
	g.WaitLog(`\[crit\] .* accept4\(\) failed \(24: Too many open files\)`)
	// Each finds no descriptor free, unless the gateway has just closed a connection that it took for idle.
	served := flood
	for path, logged := range map[string]string{"proxy": `socket\(\) failed \(24`, "file": `open\(\) .* failed \(24`, "socket": `(?i)too many open files.*GET /socket`} {
		for g.CountLog(logged) == 0 {
			if len(served) == 0 {
				t.Fatalf("no %s in the log", logged)
			}
			_, _ = io.WriteString(served[0], path+" HTTP/1.1\r\nHost: a\r\n\r\nGET /")
			_, _ = served[0].Read(make([]byte, 1))
			served = served[1:]
		}
	}
	g.Signal(syscall.SIGUSR1)
	g.WaitLog("logs reopened")
	g.TryReload()

	for _, conn := range flood {
		_ = conn.Close()
	}
	harness.Eventually(t, "descriptors", func() bool { return g.Metrics()["gateway_connections_accepted_total"] == 100 })
	awaitNoConnections(t, g)
	g.Reload()
	g.Get("/proxy").Expect(200, "proxied")
	g.Get("/file").Expect(200, "static")
	g.Get("/socket").Expect(200, "connected")
}

// A limit on the size of files stands in for a full disk.
func TestRunningOutOfLogSpaceIsSurvived(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write(harness.ConfFile, harness.Server(`
		location / { return 200 served; }
		location /noisy { content_by_lua_block { ngx.log(ngx.ERR, ("x"):rep(3000)) ngx.print("served") } }
		location /upload { content_by_lua_block { ngx.req.read_body() } }`))
	cmd := g.Command()
	cmd.Path, cmd.Args = harness.Need(t, "sh"), append([]string{"sh", "-c", `ulimit -f 64 && exec "$@"`, "sh"}, cmd.Args...)
	g.Launch(cmd)
	overflow := func(path string) {
		for range 30 {
			g.Get(path+"?"+strings.Repeat("q", 3000)).Expect(200, "served")
		}
	}

	if r := g.Do("POST", "/upload", strings.Repeat("b", 100_000)); r.Status != 500 {
		t.Errorf("a body with no room got %d", r.Status)
	}
	g.WaitLog(`\[crit\] .* pwrite\(\) .* failed \(27: File too large\)`)
	overflow("/")
	g.WaitLog(`\[alert\] .* write\(\) to ".*access.log" failed \(27: File too large\)`)
	overflow("/noisy")

	// Lines that were still on their way may fill a log once more.
	harness.Eventually(t, "a new access log line", func() bool {
		if strings.Contains(g.Read("logs/access.log"), "GET /?again") {
			return true
		}
		if len(g.Read("logs/access.log")) > 30_000 {
			_ = os.Truncate(g.Path("logs/access.log"), 0)
		}
		g.Get("/?again").Expect(200, "served")
		return false
	})
	_ = os.Truncate(g.Path(harness.ErrorLog), 0)
	g.Get("/noisy").Expect(200, "served")
	g.WaitLog(`\[alert\] .* \d+ lines were lost`)
}
