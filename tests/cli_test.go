package tests

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in:\n%s", want, text)
		}
	}
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"-v", 0, "nginx version: nginx/1.22.1 (gateway "},
		{"-V -p/srv", 0, "configure arguments: --prefix=/srv/\n"},
		{"--help", 0, "Usage: gateway"},
		{"help", 0, "Examples:"},
		{"-x", 1, `nginx: invalid option: "x"`},
		{"-t extra", 1, `nginx: invalid option: "extra"`},
		{"-tc", 1, `nginx: option "-c" requires file name`},
		{"-s halt", 1, `nginx: invalid option: "-s halt"`},
		{"serve", 1, `unknown command "serve"`},
		{"serving-child", 1, "only the gateway itself"},
		{"-p /nowhere", 1, `nginx: [emerg] open() "/nowhere/conf/nginx.conf" failed (2: No such file or directory)` + "\n"},
	} {
		r := harness.Run(t, strings.Fields(c.args)...)
		if r.Code != c.code {
			t.Errorf("%s: exit status %d, want %d", c.args, r.Code, c.code)
		}
		mustContain(t, r.Stdout+r.Stderr, c.want)
	}
}

func TestCheckAndDump(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	const server = "server { listen 127.0.0.1:1; }\n"
	g.Write("conf/sites/a.conf", server)
	g.Write("conf/sites/.a.conf", "an editor's swap file")
	main, path := harness.HTTP("include sites/*;"), g.Path(harness.ConfFile)
	ok := "nginx: the configuration file " + path + " syntax is ok\nnginx: configuration file " + path + " test is successful\n"
	if r := g.Check(main); r != (harness.Result{Stderr: ok}) {
		t.Errorf("-t: %+v", r)
	}
	dump := "# configuration file " + path + ":\n" + main + "\n# configuration file " + g.Path("conf/sites/a.conf") + ":\n" + server + "\n"
	if r := g.Run("-qT"); r != (harness.Result{Stdout: dump}) {
		t.Errorf("-qT: %+v", r)
	}
	if g.Read(harness.PidFile) != "" {
		t.Error("-t wrote a pid file")
	}
}

func TestMistakesInTheMainContext(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"":                                      `[emerg] no "events" section in configuration` + "\n",
		"events {} events {}":                   `"events" directive is duplicate`,
		"events {} worker_processes many;":      `"worker_processes" directive invalid value`,
		"events {} worker_connections 1;":       `"worker_connections" directive is not allowed here`,
		"events {} daemon maybe;":               `invalid value "maybe" in "daemon" directive`,
		"events {} load_module modules/waf.so;": `module "modules/waf.so" is not supported`,
		"events {} status_listen localhost;":    `invalid port in "localhost" of the "status_listen" directive`,
		"events {} error_log /nowhere/log;":     `open() "/nowhere/log" failed (2: No such file or directory)`,
	} {
		harness.Refused(t, config, want)
	}
}

func TestStartupErrorGoesToTheLogOfDashE(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write(harness.ConfFile, "\nzzz;")
	r := g.Run("-e", "logs/early.log")
	want := `unknown directive "zzz" in ` + g.Path(harness.ConfFile) + ":2\n"
	if r.Code != 1 || r.Stderr != "nginx: [emerg] "+want {
		t.Errorf("got %+v", r)
	}
	mustContain(t, g.Read("logs/early.log"), "[emerg]", want)
}

func TestPortInUseFailsTheStart(t *testing.T) {
	t.Parallel()
	first, second := harness.Start(t, harness.Server("")), harness.New(t)
	second.Write(harness.ConfFile, first.Read(harness.ConfFile))
	r := second.Run()
	mustContain(t, r.Stderr, "nginx: [emerg] bind() to "+first.Addr()+" failed (", "Address already in use)")
	if r.Code != 1 || second.Read(harness.PidFile) != "" {
		t.Errorf("exit status %d, pid file %q", r.Code, second.Read(harness.PidFile))
	}
}

func TestInstalledAsNginxFindsItsPrefix(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write(harness.ConfFile, "daemon off; user root; "+harness.Server(`return 200 "installed";`))
	g.Write("sbin/.keep", "")
	if err := os.Symlink(harness.Binary(t), g.Path("sbin/nginx")); err != nil {
		t.Fatal(err)
	}
	cmd := harness.Command(t)
	cmd.Path, cmd.Args = g.Path("sbin/nginx"), []string{g.Path("sbin/nginx")}
	g.Launch(cmd).Get("/").Expect(200, "installed")
}

func TestDaemonIsControlledByDashS(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	config := func(answer string) string { return "daemon on; " + harness.Server(`return 200 "`+answer+`";`) }
	g.Write(harness.ConfFile, config("one"))
	if r := g.Run(); r != (harness.Result{}) {
		t.Fatalf("launcher: %+v", r)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(g.Read(harness.PidFile)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if g.Read(harness.PidFile) != "" {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	g.Get("/").Expect(200, "one")
	if r := g.Run(); r.Code != 1 || !strings.Contains(r.Stderr, "Address already in use") {
		t.Errorf("second launcher: %+v", r)
	}

	g.Write(harness.ConfFile, config("two"))
	g.Run("-s", "reload")
	g.WaitLog("configuration reloaded")
	g.Get("/").Expect(200, "two")

	// A mistake stops a reload from being asked for, but not a stop.
	g.Write(harness.ConfFile, "zzz; "+config("three"))
	if r := g.Run("-s", "reload"); r.Code != 1 || !strings.Contains(r.Stderr, `unknown directive "zzz"`) {
		t.Errorf("-s reload: %+v", r)
	}
	g.Run("-s", "quit")
	harness.Eventually(t, "the pid file to go", func() bool { return g.Read(harness.PidFile) == "" })
	mustContain(t, g.Run("-s", "stop").Stderr, `nginx: [error] open() "`+g.Path(harness.PidFile)+`" failed (2: `)
	g.Write(harness.PidFile, "nonsense\n")
	mustContain(t, g.Run("-s", "stop").Stderr, `invalid PID number "nonsense"`)
}

func TestEnvSetsTheTimeZoneOfLogs(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "env TZ=CST-8; "+harness.Server("return 200;", "access_log logs/access.log;"))
	g.Get("/")
	g.WaitFile("logs/access.log", ` \+0800\]`)
}
