package tests

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

// The example is built as docs/embedding.md says, in a module of its own.
func TestAnotherModuleEmbedsTheHost(t *testing.T) {
	t.Parallel()
	if harness.Race {
		t.Skip("the program is built without the race detector, and the tests of host have it")
	}
	g, root := harness.New(t), harness.Root(t)
	read := func(name string) string {
		text, err := os.ReadFile(root + "/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	g.Write("main.go", read("host/example/main.go"))
	g.Write("nginx.conf", read("host/example/nginx.conf"))
	// With the project's own requirements, the build needs no network.
	g.Write("go.sum", read("go.sum"))
	g.Write("go.mod", strings.Replace(read("go.mod"), "module gateway", "module shop", 1)+
		"\nrequire gateway v0.0.0\nreplace gateway => \""+root+"\"\n")
	// Once the replace line is known to resolve, a workspace lets the build reuse what is compiled already.
	for _, args := range [][]string{{"list", "-deps", "."}, {"work", "init", ".", root}, {"build", "-buildvcs=false", "-o", "shop", "."}} {
		tool := exec.Command("go", args...)
		tool.Dir = g.Prefix
		if out, err := tool.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	cmd := exec.Command(g.Path("shop"), "-listen", g.Addr())
	cmd.Dir = g.Prefix
	g.Process = harness.Spawn(t, cmd)
	g.WaitOutput("serving http://")
	g.Get("/orders", "Authorization: Bearer ada").Expect(200, "No orders yet for Ada.\n")
	if status := g.Get("/orders").Status; status != 401 {
		t.Errorf("no token gave %d", status)
	}
	g.Signal(syscall.SIGINT)
	if r := g.Wait(); r.Code != 0 {
		t.Errorf("exit status %d: %s", r.Code, r.Stderr)
	}
}

func TestTheBinaryRefusesFasthttpPass(t *testing.T) {
	t.Parallel()
	harness.Refused(t, harness.Server("location / { fasthttp_pass orders; }"), `"fasthttp_pass" needs a Go program`)
}

func TestEngineIsChosenByDirectiveOrEnvironment(t *testing.T) {
	t.Parallel()
	harness.Refused(t, harness.HTTP("http1_engine other;"), `it must be "native" or "fasthttp"`)
	for _, c := range []struct{ variable, directive, want string }{
		{"fasthttp", "", "400 Bad Request"},
		{"native", "http1_engine fasthttp;", "400 Bad Request"},
		{"fasthttp", "http1_engine native;", "served"},
	} {
		g := harness.New(t)
		g.Env = []string{"GATEWAY_HTTP1_ENGINE=" + c.variable}
		g.Start(harness.Server("return 200 served;", c.directive))
		g.Get("/").Expect(200, "served")
		if reply := g.Raw("GET /\r\n"); !strings.Contains(reply, c.want) {
			t.Errorf("%+v: HTTP/0.9 got %q", c, reply)
		}
	}
}
