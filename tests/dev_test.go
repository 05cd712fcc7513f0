package tests

import (
	"encoding/json"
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

const devPage = "http://127.0.0.1:{{port_status}}"

// devCommand prepares `gateway dev` in g's prefix, on ports of the test's own.
func devCommand(t *testing.T, g *harness.Gateway, args ...string) *exec.Cmd {
	t.Helper()
	args = append([]string{"dev", "--status", "{{port_status}}"}, args...)
	if !strings.Contains(strings.Join(args, " "), "--redis ") {
		args = append([]string{"dev", "--redis-port", "{{port_redis}}"}, args[1:]...)
	}
	for i := range args {
		args[i] = g.Expand(args[i])
	}
	cmd := harness.Command(t, args...)
	// A killed gateway leaves its temporary folder.
	cmd.Dir, cmd.Env = g.Prefix, append(cmd.Env, "TMPDIR="+harness.TempDir(t))
	return cmd
}

func launchDev(t *testing.T, g *harness.Gateway, cmd *exec.Cmd) *harness.Gateway {
	t.Helper()
	g.Process = harness.Spawn(t, cmd)
	g.WaitOutput("Ctrl-C stops")
	return g
}

func startDev(t *testing.T, g *harness.Gateway, config string, args ...string) *harness.Gateway {
	t.Helper()
	g.Write(harness.ConfFile, config)
	return launchDev(t, g, devCommand(t, g, args...))
}

// withoutRoot makes a test that runs as root start cmd as nobody, from a copy
// of the binary that nobody can reach.
func withoutRoot(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	if os.Geteuid() != 0 {
		return cmd
	}
	const nobody = 65534
	folder := harness.TempDir(t)
	if out, err := exec.Command("cp", cmd.Path, folder+"/gateway").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	if err := os.Chown(folder, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	cmd.Path, cmd.Env = folder+"/gateway", append(cmd.Env, "TMPDIR="+folder)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// expectText asserts that text has each of wanted.
func expectText(t *testing.T, what, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, text)
		}
	}
}

// expectNoText asserts that text has none of unwanted.
func expectNoText(t *testing.T, what, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%s has %q:\n%s", what, bad, text)
		}
	}
}

func awaitBody(t *testing.T, g *harness.Gateway, target, want string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%q from %s", want, target), func() bool {
		r, err := g.Try("GET", target, "")
		return err == nil && r.Body == want
	})
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func TestDevRunsAProductionConfiguration(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	backend := harness.StartBackend(t, harness.Says(200, "from the backend"))
	g.Vars["backend_port"] = backend.Addr[strings.LastIndex(backend.Addr, ":")+1:]
	g.Write("site [2]/conf.d/a.conf", `location /opt/shop/uri { return 200 "a URI is no path"; }`)
	g.Write("site [2]/lua/greeting.lua", `return "hello"`)
	g.Write("site [2]/handler.lua", `ngx.say(require "greeting", " ", os.getenv("COLOUR"), " ", os.getenv("EXTRA"))`)
	g.Write("site [2]/www/style.css", "p {}")
	g.Write("one.conf", `location /one { return 200 "one file"; }`)
	g.Write("dev.env", "\ufeff# comment\r\nexport COLOUR=\"deep $blue\" # why\r\nEXTRA = a=b\r\n")
	g.Write("nginx.conf", `
		user no-such-user;
		daemon on;
		pid /no/such/run/nginx.pid;
		env COLOUR;
		error_log /no/such/log/error.log crit;
		error_log syslog:server=logs.dev.test;
		events {}
		http {
			include mime.types;
			resolver dns.dev.test valid=5s;
			access_log /no/such/log/access.log combined buffer=32k gzip;
			proxy_temp_path /no/such/temp;
			lua_package_path "/opt/shop/lua/?.lua;;";
			upstream api { server api.dev.test:{{backend_port}}; }
			server {
				listen {{port}} reuseport;
				listen {{port_tls}} ssl;
				ssl_certificate /no/such/site.crt;
				ssl_certificate_key /no/such/site.key;
				root /opt/shop/www;
				include /opt/shop/conf.d/*.conf;
				include /opt/shop/secret.conf;
				location /lua { content_by_lua_file /opt/shop/handler.lua; }
				location /api { proxy_pass http://api; }
			}
			server { listen 192.0.2.7:{{port_private}}; return 200 "private"; }
		}`)
	files := func() string {
		out, _ := exec.Command("find", g.Prefix).Output()
		return string(out)
	}
	before := files()
	launchDev(t, g, withoutRoot(t, devCommand(t, g, "--map", "/opt/shop=site [2]", "--map", "/opt/shop/secret.conf=one.conf",
		"--host", "API.dev.test=127.0.0.1", "--env-file", "dev.env", "--access-log")))

	g.Get("/lua").Expect(200, "hello deep $blue a=b\n")
	g.Get("/opt/shop/uri").Expect(200, "a URI is no path")
	g.Get("https://127.0.0.1:{{port_tls}}/one").Expect(200, "one file")
	g.Get("/api?q=1").Expect(200, "from the backend")
	g.Get("http://127.0.0.1:{{port_private}}/").Expect(200, "private")
	if kind := g.Get("/style.css").Header.Get("Content-Type"); kind != "text/css" {
		t.Errorf("style.css is %s", kind)
	}
	g.WaitOutput(`\d\d:\d\d:\d\d 200 GET /api\?q=1  [\d.]+ m?s  → ` + backend.Addr + "\n")
	g.WaitOutput(`"GET /one HTTP/1.1" 200 8`)
	expectText(t, "the terminal", g.Stderr(), "/opt/shop is read from site [2]", "/opt/shop/secret.conf is read from one.conf",
		"mime.types is missing", "logs go to this terminal", "/no/such/site.crt cannot be read", "ignoring user, pid", "`env EXTRA;`",
		g.Expand("listen 0.0.0.0:{{port}} is on 127.0.0.1:{{port}}"), g.Expand("serving https://127.0.0.1:{{port_tls}}/"), g.Expand(devPage))
	expectNoText(t, "the terminal", g.Stderr(), "`env COLOUR;`", "\x1b", " error ")
	if after := files(); after != before {
		t.Errorf("the project's folder changed to:\n%s", after)
	}
}

func TestDevBindsLoopbackUnlessTold(t *testing.T) {
	t.Parallel()
	harness.NeedLoopback(t, "127.0.0.2")
	config := harness.HTTP(`server { listen {{port}}; return 200 "hi"; }`)
	g := startDev(t, harness.New(t), config)
	if harness.Listening(g.Expand("127.0.0.2:{{port}}")) {
		t.Error("it listens on every address")
	}
	g = startDev(t, harness.New(t), config, "--bind", "127.0.0.2")
	g.Get("http://127.0.0.2:{{port}}/").Expect(200, "hi")
	g.Get(devPage+"/readyz").Expect(200, "ready\n")
}

func TestDevSeparatesAddressesThatShareAPort(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	// Below the harness's range, so that the neighbouring port is no other test's.
	g.Vars["port"] = strconv.Itoa(10000 + g.Port("port_base")%1900)
	startDev(t, g, harness.HTTP(`
		server { listen {{port}}; listen [::]:{{port}}; return 200 "any"; }
		server { listen 192.0.2.7:{{port}}; return 200 "private"; }`))
	g.Get("http://127.0.0.1:{{port}}/").Expect(200, "any")
	g.Get("http://"+g.WaitOutput(`listen 192.0.2.7:\d+ is on (\S+)`)[1]).Expect(200, "private")
	if !strings.Contains(g.Stderr(), "is left out") {
		g.Get("http://[::1]:{{port}}/").Expect(200, "any")
	}
}

func TestDevMovesAPrivilegedPort(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	low := 100 + g.Port("port")%300
	g.Vars["low"] = strconv.Itoa(low)
	// The port that it would move to is the configuration's own, so it takes the next.
	g.Write("nginx.conf", harness.HTTP(fmt.Sprintf(
		`server { listen %d; return 200 "low"; } server { listen %d; return 200 "high"; } server { listen %d; return 200 "plain"; }`,
		low, low+8000, low+5)))
	launchDev(t, g, withoutRoot(t, devCommand(t, g)))
	if strings.Contains(g.Stderr(), g.Expand("serving http://127.0.0.1:{{low}}/")) {
		t.Skip("ordinary users may bind low ports here")
	}
	expectText(t, "the terminal", g.Stderr(), fmt.Sprintf("is on 127.0.0.1:%d, since port %d needs privileges", low+8001, low))
	g.Signal(syscall.SIGHUP)
	g.WaitOutput("configuration reloaded")
	g.Get("http://"+harness.Addr(low+8001)).Expect(200, "low")
	g.Get("http://"+harness.Addr(low+8005)).Expect(200, "plain")
	g.Get("http://"+harness.Addr(low+8000)).Expect(200, "high")
}

func TestDevSaysWhatToDoAboutAPortInUse(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), harness.HTTP(`server { listen {{port}} reuseport; }`))
	for advice, args := range map[string][]string{
		`--port {{port}}=\d+`: {"--status", "off", "--redis-port", "{{port_redis2}}"},
		`--status \d+`:        {"--port", "{{port}}={{port2}}", "--redis-port", "{{port_redis2}}"},
		`--redis-port \d+`:    nil,
	} {
		r := harness.Spawn(t, devCommand(t, g, args...)).Wait()
		if found := regexp.MustCompile("is already in use.* or add "+g.Expand(advice)).FindAllString(r.Stderr, -1); r.Code != 1 || len(found) != 1 {
			t.Errorf("want status 1 and %s once, got %d:\n%s", advice, r.Code, r.Stderr)
		}
	}
}

func TestDevRefusesBadInput(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("bad.env", "A=1\n\nnonsense\n")
	g.Write("quote.redis", "SET a 1\nSET b \"open\n")
	g.Write("wrong.redis", "# one\nSET a 1\nHSET a b c\n")
	g.Write("typo.conf", "events {}\nhttp {\n  gzipp on;\n}\n")
	for args, want := range map[string]string{
		"--map etc=.":                      "expected an absolute path",
		"--map /etc=nowhere":               "nowhere: no such file",
		"--host api":                       "expected an IP address",
		"--redis-name redis:6379":          "without a port",
		"--redis-name 127.0.0.1":           "--redis-port 6379",
		"--port 80":                        "two ports",
		"--bind everywhere":                "expected an IP address",
		"--status 70000":                   `invalid port in "70000"`,
		"--redis 127.0.0.1:{{port_empty}}": "no Redis answers at",
		"--env-file bad.env":               "bad.env:3: expected NAME=VALUE",
		"--seed missing.redis":             "cannot read missing.redis (2: No such file",
		"--seed quote.redis":               "quote.redis:2: a quote is not closed",
		"--seed wrong.redis":               "wrong.redis:3: WRONGTYPE",
		"-c typo.conf":                     ">    3 |   gzipp on;",
		"nginx.conf":                       "name a configuration with -c",
	} {
		if r := harness.Spawn(t, devCommand(t, g, strings.Fields(args)...)).Wait(); r.Code != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: want status 1 and %q, got %d:\n%s", args, want, r.Code, r.Stderr)
		}
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("new/conf/nginx.conf", "mine")
	r := harness.Run(t, "init", g.Path("new"))
	expectText(t, "the output", r.Stdout, "kept  "+g.Path("new/conf/nginx.conf"), "wrote "+g.Path("new/lua/example/heartbeat.lua"))
	if r.Code != 0 || g.Read("new/conf/nginx.conf") != "mine" || g.Read("new/lua/example/heartbeat.lua") == "" {
		t.Errorf("status %d, or the wrong files", r.Code)
	}
	for _, args := range [][]string{{"init"}, {"init", g.Path("new/conf/nginx.conf")}} {
		if r := harness.Run(t, args...); r.Code != 1 || r.Stderr == "" {
			t.Errorf("%v: status %d and %q", args, r.Code, r.Stderr)
		}
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	t.Parallel()
	_, list, _ := strings.Cut(harness.Run(t, "help").Stdout, "Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	expectText(t, "the commands", list, "dev ", "init ", "run ", "registry ")
	for line := range strings.Lines(list) {
		name := strings.Fields(line)[0]
		for _, args := range [][]string{{name, "--help"}, {"help", name}} {
			if r := harness.Run(t, args...); r.Code != 0 || !strings.Contains(r.Stdout, "Examples:\n  gateway ") {
				t.Errorf("%v: status %d and:\n%s", args, r.Code, r.Stdout)
			}
		}
	}
}
