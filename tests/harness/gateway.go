package harness

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Paths below a gateway's prefix.
const (
	ConfFile = "conf/nginx.conf"
	ErrorLog = "logs/error.log"
	PidFile  = "logs/nginx.pid"
)

// HTTP wraps the inside of an http block into a configuration, keeping its line numbers.
func HTTP(inside string) string { return "events {} http { " + inside + "\n}\n" }

// Server wraps the inside of a server block, listening on {{port}}, into a
// configuration. More directives for the http block may follow.
func Server(inside string, inHTTP ...string) string {
	return HTTP(strings.Join(inHTTP, " ") + " server { listen 127.0.0.1:{{port}}; " + inside + "\n}")
}

// Gateway is a prefix folder and, once started, the gateway that runs in it.
//
// In files written through it, {{prefix}} is the folder, without a final slash;
// {{port}}, {{port2}}, {{port_tls}} and so on are free ports; and {{NAME}} is
// Vars[NAME]. Other double braces are left for Lua.
type Gateway struct {
	*Process // nil until Start

	Prefix string
	Vars   map[string]string
	Env    []string     // NAME=value pairs, added to the test's own
	Client *http.Client // follows no redirects, asks for no compression, trusts any certificate

	t     testing.TB
	mu    sync.Mutex
	ports map[string]int
}

// Start runs a gateway on config and returns once it listens.
func Start(t testing.TB, config string) *Gateway {
	t.Helper()
	return New(t).Start(config)
}

// New prepares a prefix, for a test that sets Vars or Env or writes files first.
func New(t testing.TB) *Gateway {
	t.Helper()
	g := &Gateway{Prefix: TempDir(t), Vars: map[string]string{}, Client: NewClient(t), t: t, ports: map[string]int{}}
	must(t, os.Mkdir(g.Path("logs"), 0o755))
	t.Cleanup(func() {
		if crash.MatchString(g.Log()) {
			t.Error("the gateway crashed or raced")
		}
		if t.Failed() {
			t.Logf("%s:\n%s", ErrorLog, tail(g.Log()))
		}
	})
	return g
}

// Start writes config, runs the gateway and returns once it listens.
func (g *Gateway) Start(config string) *Gateway {
	g.t.Helper()
	g.Write(ConfFile, config)
	return g.Launch(g.Command())
}

// Launch starts cmd as the gateway, and returns once it has written its pid file.
func (g *Gateway) Launch(cmd *exec.Cmd) *Gateway {
	g.t.Helper()
	_ = os.Remove(g.Path(PidFile)) // A killed gateway leaves one.
	g.Process = Spawn(g.t, cmd)
	Eventually(g.t, "the pid file", func() bool { return g.Read(PidFile) != "" || g.Exited() })
	if g.Exited() {
		g.t.Fatal("the gateway did not start")
	}
	return g
}

// Command prepares a run of the binary on this prefix. Unless the configuration
// says otherwise, it stays in the foreground as the test's user and logs at info.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.t.Helper()
	defaults := []string{"daemon off;", "error_log " + ErrorLog + " info;"}
	if os.Geteuid() == 0 {
		defaults = append(defaults, "user root;")
	}
	main, _, _ := strings.Cut(g.Read(ConfFile), "http {")
	var globals []string
	for _, directive := range defaults {
		if !regexp.MustCompile(`(^|[\s;}])` + strings.Fields(directive)[0] + `\s`).MatchString(main) {
			globals = append(globals, directive)
		}
	}
	base := []string{"-p", g.Prefix + "/", "-c", ConfFile}
	if len(globals) > 0 {
		base = append(base, "-g", strings.Join(globals, " "))
	}
	cmd := Command(g.t, append(base, args...)...)
	cmd.Env = append(cmd.Env, g.Env...)
	return cmd
}

// Run runs the binary on this prefix with more arguments, such as -t, until it exits.
func (g *Gateway) Run(args ...string) Result {
	g.t.Helper()
	return Spawn(g.t, g.Command(args...)).Wait()
}

// Check writes config and runs -t on it.
func (g *Gateway) Check(config string) Result {
	g.t.Helper()
	g.Write(ConfFile, config)
	return g.Run("-t")
}

// Refused asserts that -t fails on config with a message that contains want.
func Refused(t testing.TB, config, want string) {
	t.Helper()
	if r := New(t).Check(config); r.Code != 1 || !strings.Contains(r.Stderr, want) {
		t.Errorf("-t exited with %d and said:\n%swant 1 and: %s", r.Code, r.Stderr, want)
	}
}

// Reload sends HUP and waits until the new configuration serves. It needs the
// error log at notice or below.
func (g *Gateway) Reload() {
	g.t.Helper()
	if !g.TryReload() {
		g.t.Fatal("the reload was refused")
	}
}

// TryReload is Reload for a configuration that may be refused, and reports whether it was taken.
func (g *Gateway) TryReload() bool {
	g.t.Helper()
	const taken, refused = "configuration reloaded", "the old configuration stays in force"
	takenBefore, before := g.CountLog(taken), g.CountLog(taken+"|"+refused)
	g.Signal(syscall.SIGHUP)
	Eventually(g.t, "the reload", func() bool { return g.CountLog(taken+"|"+refused) > before })
	return g.CountLog(taken) > takenBefore
}

// Stop sends QUIT and asserts a clean exit, after which the logs are complete.
func (g *Gateway) Stop() {
	g.t.Helper()
	g.Signal(syscall.SIGQUIT)
	if code := g.Wait().Code; code != 0 {
		g.t.Errorf("the gateway exited with %d", code)
	}
}

// Port returns the port that {{name}} stands for.
func (g *Gateway) Port(name string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ports[name] == 0 {
		g.ports[name] = Port(g.t)
	}
	return g.ports[name]
}

// Addr returns 127.0.0.1:{{port}}.
func (g *Gateway) Addr() string { return Addr(g.Port("port")) }

// Path returns the absolute path of a file below the prefix.
func (g *Gateway) Path(name string) string { return filepath.Join(g.Prefix, name) }

var placeholder = regexp.MustCompile(`\{\{\w+\}\}`)

// Expand fills the placeholders in text.
func (g *Gateway) Expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(whole string) string {
		name := strings.Trim(whole, "{}")
		switch value, ok := g.Vars[name]; {
		case ok:
			return value
		case name == "prefix":
			return g.Prefix
		case strings.HasPrefix(name, "port"):
			return strconv.Itoa(g.Port(name))
		}
		return whole
	})
}

// Write fills the placeholders in content and writes it below the prefix.
func (g *Gateway) Write(name, content string) {
	g.t.Helper()
	must(g.t, os.MkdirAll(filepath.Dir(g.Path(name)), 0o755))
	must(g.t, os.WriteFile(g.Path(name), []byte(g.Expand(content)), 0o644))
}

// Read returns a file below the prefix, or "" if there is none.
func (g *Gateway) Read(name string) string { return read(g.Path(name)) }

// WaitFile waits for pattern in a file below the prefix, and returns the match
// and its groups.
func (g *Gateway) WaitFile(name, pattern string) []string {
	g.t.Helper()
	return waitMatch(g.t, name, pattern, func() string { return g.Read(name) })
}

// Log returns the error log so far.
func (g *Gateway) Log() string { return g.Read(ErrorLog) }

// WaitLog is WaitFile on the error log.
func (g *Gateway) WaitLog(pattern string) []string {
	g.t.Helper()
	return g.WaitFile(ErrorLog, pattern)
}

// CountLog counts the matches of pattern in the error log.
func (g *Gateway) CountLog(pattern string) int {
	return len(regexp.MustCompile(pattern).FindAllStringIndex(g.Log(), -1))
}
