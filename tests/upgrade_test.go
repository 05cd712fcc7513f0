package tests

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gateway/tests/harness"
)

const oldPidFile = harness.PidFile + ".oldbin"

// installation is a daemon that was started by the link sbin/nginx, under a stream of requests.
type installation struct {
	*harness.Gateway
	t        *testing.T
	answered atomic.Int64
	// server is the pid in the latest answer.
	server atomic.Int64
}

func install(t *testing.T, g *harness.Gateway, program, locations string) *installation {
	harness.ServingChild(t, 0) // skips where processes cannot be listed
	in := &installation{Gateway: g, t: t}
	g.Write(harness.ConfFile, "worker_processes 3; pid logs/nginx.pid; error_log logs/error.log notice; "+harness.HTTP(`
		include own.conf; access_log logs/access.log; client_body_temp_path body; proxy_temp_path proxy;
		server {
			listen 127.0.0.1:{{port}} reuseport; listen 127.0.0.1:{{port2}}; listen unix:{{prefix}}/site.sock;
			location / { return 200 $pid; } `+locations+`
		}`))
	in.link(program)
	cmd := exec.Command(g.Path("sbin/nginx"), "-p", g.Prefix+"/", "-c", harness.ConfFile, "-e", harness.ErrorLog)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if r := harness.Spawn(t, cmd).Wait(); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	// A daemon and the binaries that follow it share its process group.
	group := in.pid(harness.PidFile)
	t.Cleanup(func() { _ = syscall.Kill(-group, syscall.SIGKILL) })

	var clients sync.WaitGroup
	var stop atomic.Bool
	for _, address := range [][2]string{{"tcp", g.Addr()}, {"tcp", g.Addr()}, {"tcp", harness.Addr(g.Port("port2"))}, {"unix", g.Path("site.sock")}} {
		clients.Go(func() {
			for ; !stop.Load(); time.Sleep(time.Millisecond) {
				if err := in.ask(address[0], address[1]); err != nil {
					t.Errorf("a request to %s failed: %v", address[1], err)
					return
				}
			}
		})
	}
	t.Cleanup(func() {
		stop.Store(true)
		clients.Wait()
	})
	return in
}

func (in *installation) ask(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, err := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	pid, notPid := strconv.Atoi(body)
	in.answered.Add(1)
	in.server.Store(int64(pid))
	return errors.Join(err, notPid)
}

// link puts a program in place, as a deployment would.
func (in *installation) link(program string) {
	own := ""
	if program != harness.Binary(in.t) {
		own = "fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;"
	}
	in.Write("conf/own.conf", own)
	in.Write("sbin/nginx.new", "")
	next := in.Path("sbin/nginx.new")
	if err := errors.Join(os.Remove(next), os.Symlink(program, next), os.Rename(next, in.Path("sbin/nginx"))); err != nil {
		in.t.Fatal(err)
	}
}

func (in *installation) pid(file string) int {
	pid, _ := strconv.Atoi(in.WaitFile(file, `^(\d+)\n`)[1])
	return pid
}

func (in *installation) send(pid int, sig syscall.Signal) {
	if err := syscall.Kill(pid, sig); err != nil {
		in.t.Fatal(err)
	}
}

// awaitOnly waits until the children of one master have given many answers in a row.
func (in *installation) awaitOnly(master int) {
	in.t.Helper()
	since := in.answered.Load()
	harness.Eventually(in.t, "answers from "+strconv.Itoa(master)+" alone", func() bool {
		if harness.Parent(int(in.server.Load())) != master {
			since = in.answered.Load()
		}
		return in.answered.Load() > since+100
	})
}

// begin starts program beside the running master, and leaves the connections to it.
func (in *installation) begin(program string) (old, next int) {
	in.t.Helper()
	old = in.pid(harness.PidFile)
	in.awaitOnly(old)
	in.link(program)
	in.send(old, syscall.SIGUSR2)
	if moved := in.pid(oldPidFile); moved != old {
		in.t.Fatalf("%s names %d", oldPidFile, moved)
	}
	next = in.pid(harness.PidFile)
	in.send(old, syscall.SIGWINCH)
	in.awaitOnly(next)
	return old, next
}

// end stops one of the two masters, and checks that the other has the pid file and the connections.
func (in *installation) end(leaving, staying int) {
	in.t.Helper()
	in.send(leaving, syscall.SIGQUIT)
	harness.Eventually(in.t, "the end of a master", func() bool { return harness.Parent(leaving) == 0 && in.Read(oldPidFile) == "" })
	if got := in.pid(harness.PidFile); got != staying {
		in.t.Fatalf("the pid file names %d, want %d", got, staying)
	}
	in.awaitOnly(staying)
}

func TestSwapWithNginxAndBackDropsNoRequest(t *testing.T) {
	t.Parallel()
	nginx, ours := harness.Need(t, "nginx"), harness.Binary(t)
	in := install(t, harness.New(t), nginx, "")
	old, next := in.begin(ours)
	in.send(old, syscall.SIGHUP)
	in.end(next, old)
	for _, program := range []string{ours, ours} {
		in.end(in.begin(program))
	}
	old, next = in.begin(nginx)
	in.send(old, syscall.SIGHUP)
	in.end(next, old)
	in.end(in.begin(nginx))
	if n := in.CountLog(`\[(crit|alert|emerg)\]`); n != 0 {
		t.Errorf("%d grave lines in the log", n)
	}
}

func TestNginxOpensNoSocketThatARollbackWouldClose(t *testing.T) {
	t.Parallel()
	nginx := harness.Need(t, "nginx")
	in := install(t, harness.New(t), harness.Binary(t), "")
	listening := func() int {
		table, _ := os.ReadFile("/proc/net/tcp")
		return strings.Count(string(table), fmt.Sprintf(":%04X 00000000:0000 0A", in.Port("port")))
	}
	harness.Eventually(t, "a socket for each worker", func() bool { return listening() == 3 })
	old, next := in.begin(nginx)
	harness.Eventually(t, "the same three sockets", func() bool { return listening() == 3 })
	in.end(next, old)
}

func TestRollingBackWhileTheOldChildStillHasARequest(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	in := install(t, g, harness.Binary(t), heldLocation)
	finish := hold()
	old, next := in.begin(harness.Binary(t))
	child := harness.ServingChild(t, old)
	in.send(old, syscall.SIGUSR2)
	in.send(next, syscall.SIGUSR2)
	harness.Eventually(t, "both to refuse", func() bool { return g.CountLog("the changing binary signal is ignored") == 2 })
	in.Write(harness.ConfFile, "a rollback reads no configuration")
	in.end(next, old)
	if now := harness.ServingChild(t, old); now != child {
		t.Errorf("child %d was replaced by %d", child, now)
	}
	expectHeld(t, finish)
}

func TestANewBinaryThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	in := install(t, harness.New(t), harness.Binary(t), "")
	old := in.pid(harness.PidFile)
	in.Write(harness.ConfFile, "events {")
	in.send(old, syscall.SIGUSR2)
	in.WaitLog(`new binary process \d+ exited with code 1`)
	in.link(in.Path("missing"))
	in.send(old, syscall.SIGUSR2)
	in.WaitLog(`execve\(\) failed while executing new binary process`)
	if in.pid(harness.PidFile) != old {
		t.Error("the pid file was not given back")
	}
	in.awaitOnly(old)
}

func TestResumeStartsWorkersWithoutInit(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	hold := prepareHold(t, g)
	g.Env = []string{"NGINX="} // as a new binary, it heeds WINCH
	g.Start(harness.Server(heldLocation+`location / { content_by_lua_block { ngx.print(ngx.worker.exiting()) } }`, `
		init_by_lua_block { ngx.log(ngx.WARN, "init ran") }
		init_worker_by_lua_block { ngx.timer.at(3600, function(premature) ngx.log(ngx.WARN, "premature ", premature) end) }`))
	finish := hold()
	g.Signal(syscall.SIGWINCH)
	g.WaitLog("premature true")
	g.Write(harness.ConfFile, "events {")
	if g.TryReload() {
		t.Fatal("a broken configuration was taken")
	}
	g.Get("/").Expect(200, "false")
	expectHeld(t, finish)
	g.Stop()
	if inits, timers := g.CountLog("init ran"), g.CountLog("premature true"); inits != 1 || timers != 2 {
		t.Errorf("init_by_lua ran %d times, and %d timers ended", inits, timers)
	}
}
