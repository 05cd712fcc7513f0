package tests

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gateway/tests/harness"
)

func TestTransparentBindOutlivesRoot(t *testing.T) {
	t.Parallel()
	needRoot(t)
	harness.NeedLoopback(t, "127.0.0.9")
	if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_NET_RAW, 0, 0, 0); held != 1 || harness.Race {
		t.Skip("this needs CAP_NET_RAW, and a binary without cgo")
	}
	peer := streamPeer(t, "127.0.0.1:0", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", conn.RemoteAddr().(*net.TCPAddr).IP)
	})
	config := func(bind string) string {
		return "user daemon; " + harness.Server(`location / { proxy_bind `+bind+`; proxy_pass http://`+peer.Addr().String()+`; }`)
	}
	expectCapabilities := func(g *harness.Gateway, want string) {
		t.Helper()
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", g.ChildPid()))
		for _, thread := range threads {
			if status, err := os.ReadFile(thread); err == nil && !strings.Contains(string(status), "CapPrm:\t"+want+"\nCapEff:\t"+want) {
				t.Fatalf("want the capabilities %s:\n%s", want, status)
			}
		}
	}
	g := harness.Start(t, config("127.0.0.9 transparent"))
	g.Get("/").Expect(http.StatusOK, "127.0.0.9")
	g.Reload()
	g.KillChild()
	g.Get("/").Expect(http.StatusOK, "127.0.0.9")
	expectCapabilities(g, "0000000000002000")

	g = harness.Start(t, config("off"))
	g.Get("/").Expect(http.StatusOK, "127.0.0.1")
	expectCapabilities(g, "0000000000000000")
	g.Write(harness.ConfFile, config("127.0.0.9 transparent"))
	if g.TryReload() {
		t.Error("a reload that cannot have the capability was accepted")
	}
	g.WaitLog(`adding "transparent" .* needs a restart`)
}

func TestUDPReplyOutlivesTheListener(t *testing.T) {
	t.Parallel()
	peer := harness.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = peer.Close() })
	g := harness.Start(t, streamConfig(`server { listen 127.0.0.1:{{port}}; return tcp; }
		server { listen 127.0.0.1:{{port}} udp; proxy_responses 1; proxy_pass `+peer.LocalAddr().String()+`; }`))
	client := dialStream(t, "udp", g.Addr())
	converse(t, client, "question", "")
	_ = peer.SetDeadline(time.Now().Add(time.Minute))
	_, from, err := peer.ReadFrom(make([]byte, 100))
	if err != nil {
		t.Fatal(err)
	}
	g.Signal(syscall.SIGQUIT)
	harness.Eventually(t, "the listeners to close", func() bool { return !harness.Listening(g.Addr()) })
	harness.Must(peer.WriteTo([]byte("answer"), from))
	converse(t, client, "", "answer")
}

func TestReloadThatACrashCutsShortIsReported(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`return 200 old;`))
	g.Write(harness.ConfFile, harness.Server(`return 200 new;`, `init_by_lua_block {
		local file = io.open("{{prefix}}/begun", "w")
		file:write("yes")
		file:close()
		io.open("{{prefix}}/fifo")
	}`))
	if err := unix.Mkfifo(g.Path("fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	g.Signal(syscall.SIGHUP)
	g.WaitFile("begun", "yes")
	g.KillChild()
	g.WaitLog(`\[alert\].*the reload was cut short`)
	g.Get("/").Expect(http.StatusOK, "old")
}
