package tests

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"gateway/tests/harness"
)

// copyExample puts the example in g's prefix, on a port of its own. Each file
// passes through edit.
func copyExample(t *testing.T, g *harness.Gateway, edit func(string) string) {
	t.Helper()
	for _, name := range []string{
		"conf/nginx.conf", "conf/mime.types", "lua/example/store.lua", "lua/example/heartbeat.lua", "lua/example/router.lua",
		"lua/example/services.lua",
	} {
		text, err := os.ReadFile(harness.Root(t) + "/" + name)
		if err != nil {
			t.Fatal(err)
		}
		g.Write(name, edit(strings.Replace(string(text), "listen 8080;", "listen {{port}};", 1)))
	}
}

// startExample runs `gateway dev` in g's prefix, as `make run` does in a clone.
func startExample(t *testing.T, g *harness.Gateway) {
	t.Helper()
	cmd := harness.Command(t, "dev")
	cmd.Dir = g.Prefix
	cmd.Env = append(cmd.Env, "REDIS_HOST=redis.dev.test", "GATEWAY_STATUS_LISTEN=off", "TMPDIR="+harness.TempDir(t))
	g.Process = harness.Spawn(t, cmd)
	g.WaitOutput("serving http://" + g.Addr() + "/")
}

func TestExampleRoutesAndBeats(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	copyExample(t, g, func(text string) string { return text })
	startExample(t, g)
	g.Get("/a?b").Expect(200, "Hello from the demo backend: GET /a?b\n")
	if status := g.Get("/", "Host: unknown.localhost").Status; status != 404 {
		t.Errorf("an unknown service got %d", status)
	}

	if body := g.Get("/services").Body; !strings.Contains(body, `"status":200`) {
		t.Errorf("/services gave %q", body)
	}

	registered := func() bool {
		var registry map[string]struct {
			LastBeat int64 `json:"last_beat"`
		}
		return json.Unmarshal([]byte(g.Get("/registry").Body), &registry) == nil && registry["example-1"].LastBeat > 0
	}
	harness.Eventually(t, "the first beat", registered)
	client := redis.NewClient(&redis.Options{Addr: g.WaitOutput(`and (\S+) to you`)[1]})
	defer func() { _ = client.Close() }()
	if err := client.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the row to be written again", registered)

	g.Signal(syscall.SIGINT)
	if r := g.Wait(); r.Code != 0 || strings.Contains(r.Stderr, "[error]") {
		t.Errorf("exit status %d, or an error was logged", r.Code)
	}
}

func TestUntidyCopiesOfTheExample(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(string) string{
		"Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"tabs":    func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "    ", "\t")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t)
			g.Prefix += "/My Dócuments [2]"
			copyExample(t, g, edit)
			startExample(t, g)
			g.Get("/").Expect(200, "Hello from the demo backend: GET /\n")
		})
	}
}
