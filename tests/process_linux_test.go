package tests

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can change users")
	}
}

func TestLimitsPriorityAndWorkingDirectory(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_rlimit_nofile 345; worker_priority 19; working_directory logs; "+harness.Server(`
		location / { content_by_lua_block { ngx.print(io.popen("ulimit -n; nice; pwd"):read("*a")) } }`))
	g.Get("/").Expect(200, "345\n19\n"+g.Path("logs")+"\n")
}

func TestReuseportSharesAPort(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.HTTP(`server { listen 127.0.0.1:{{port}} reuseport; }`))
	harness.Start(t, harness.HTTP(`server { listen `+first.Addr()+` reuseport; return 200 second; }`))
	first.Stop()
	first.Get("/").Expect(200, "second")
}

func TestOrphansAreReapedAsPID1(t *testing.T) {
	t.Parallel()
	namespace := func() *syscall.SysProcAttr { return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID} }
	probe := exec.Command("true")
	probe.SysProcAttr = namespace()
	if probe.Run() != nil {
		t.Skip("cannot make a PID namespace")
	}
	g := harness.New(t)
	g.Write(harness.ConfFile, harness.Server(`
		location /orphan { content_by_lua_block { ngx.print(io.popen("sleep 0.1 & echo $!"):read("*l")) } }
		location /exists { content_by_lua_block { ngx.print(io.popen("kill -0 " .. ngx.var.args .. " || echo no"):read("*a")) } }`))
	cmd := g.Command()
	cmd.SysProcAttr = namespace()
	if pid := g.Launch(cmd).Read(harness.PidFile); pid != "1\n" {
		t.Fatalf("pid %q", pid)
	}
	orphan := g.Get("/orphan").Body
	if _, err := strconv.Atoi(orphan); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the orphan to be reaped", func() bool { return g.Get("/exists?"+orphan).Body == "no\n" })
	g.Stop()
}

// asOrdinaryUser makes cmd run without root, from a copy of the binary that the user can reach.
func asOrdinaryUser(t *testing.T, g *harness.Gateway, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	if os.Geteuid() != 0 {
		return cmd
	}
	binary, err := os.ReadFile(cmd.Path)
	cmd.Path = g.Path("gateway")
	// A fork while the copy is open would make it "text file busy".
	syscall.ForkLock.RLock()
	err = errors.Join(err, os.WriteFile(cmd.Path, binary, 0o755))
	syscall.ForkLock.RUnlock()
	err = errors.Join(err, os.Chmod(g.Prefix, 0o777), os.Chmod(g.Path("logs"), 0o777))
	if err != nil {
		t.Fatal(err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	return cmd
}

func TestUserIsIgnoredWithoutRoot(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write(harness.ConfFile, "user no-such-user; "+harness.Server("return 200 ok;"))
	g.Launch(asOrdinaryUser(t, g, g.Command())).Get("/").Expect(200, "ok")
	g.WaitOutput(`nginx: \[warn\] the "user" directive makes sense only if the master process runs with super-user privileges, ignored in .*nginx.conf:1\n`)
}

func TestRootBecomesNobodyUnlessTold(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for main, want := range map[string]string{"": "nobody", "user daemon;": "daemon", "user root;": "root", "master_process off;": "root"} {
		g := harness.New(t)
		g.Write(harness.ConfFile, "daemon off; "+main+harness.Server(`location / { content_by_lua_block {
			ngx.print(io.popen("id -un"):read("*l"))
		} }`))
		g.Launch(harness.Command(t, "-p", g.Prefix)).Get("/").Expect(200, want)
		if want == "root" {
			continue
		}
		if groups := regexp.MustCompile(`Groups:.*`).FindString(procFile(g.ChildPid(), "status")); strings.Contains(groups, "\t0 ") {
			t.Errorf("%s kept root's group: %s", want, groups)
		}
	}
	harness.Refused(t, "user no-such-user; events {}", `getpwnam("no-such-user") failed in `)
	harness.Refused(t, "user daemon no-such-group; events {}", `getgrnam("no-such-group") failed in `)
}

func TestRootOnlyThingsWorkAfterTheUserChanges(t *testing.T) {
	t.Parallel()
	needRoot(t)
	g := harness.New(t)
	install := func(user, name, more string) {
		g.WriteCert("site", harness.NewCert(t, name))
		g.Write("conf/sites/a", `server { listen 127.0.0.1:{{port}}; listen 127.0.0.1:{{port_tls}} ssl; `+more+`
			ssl_certificate site.crt; ssl_certificate_key site.key;
			location /key { content_by_lua_block { ngx.print(select(3, io.open("{{prefix}}/conf/site.key"))) } }
			location /body { content_by_lua_block { ngx.req.read_body() ngx.print(ngx.req.get_body_file() ~= nil) } } }`)
		g.Write(harness.ConfFile, "user "+user+"; "+harness.HTTP("access_log logs/access.log; include sites/*;"))
		if err := os.Chmod(g.Path("conf"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	large := strings.Repeat("x", 100_000)
	install("daemon", "one.test", "")
	g.Launch(g.Command())
	g.Get("/key").Expect(200, strconv.Itoa(int(syscall.EACCES)))
	g.Do("POST", "/body", large).Expect(200, "true")
	if g.Read(harness.PidFile) != strconv.Itoa(g.Pid())+"\n" {
		t.Error("the pid file names another process")
	}

	install("daemon", "two.test", "listen unix:{{prefix}}/conf/new.sock; client_body_temp_path new_temp;")
	g.Reload()
	g.Do("POST", "/body", large).Expect(200, "true")
	c, err := tls.Dial("tcp", harness.Addr(g.Port("port_tls")), &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		t.Fatal(err)
	}
	_ = c.Close()
	if name := c.ConnectionState().PeerCertificates[0].Subject.CommonName; name != "two.test" {
		t.Errorf("the certificate is for %s", name)
	}

	if err := os.Remove(g.Path("logs/access.log")); err != nil {
		t.Fatal(err)
	}
	g.Signal(syscall.SIGUSR1)
	g.WaitLog("logs reopened")
	g.Get("/key?rotated")
	g.WaitFile("logs/access.log", "rotated")

	install("root", "three.test", "")
	g.Signal(syscall.SIGHUP)
	g.WaitLog(`\[emerg\].*changing the user from "daemon" to "root" needs a restart`)
	g.Stop()
	for _, name := range []string{harness.PidFile, "conf/new.sock"} {
		if _, err := os.Stat(g.Path(name)); err == nil {
			t.Errorf("%s was left behind", name)
		}
	}
	if err := syscall.Kill(-g.Pid(), 0); err == nil {
		t.Error("the child outlived the gateway")
	}
}
