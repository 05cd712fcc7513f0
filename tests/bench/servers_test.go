package bench

import (
	"flag"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gateway/tests/harness"
)

var (
	nginxProgram = flag.String("nginx", "nginx", "the nginx or OpenResty binary to compare with")
	restyHTTP    = flag.String("resty-http", "", "a folder that holds resty/ of lua-resty-http and lua-resty-string, for the client's row")
	workers      = flag.Int("workers", 2, "worker_processes of both servers")
)

const installHint = "On Debian or Ubuntu: apt-get install nginx libnginx-mod-http-lua libnginx-mod-stream lua-cjson lua-nginx-redis redis-server\n" +
	"Or name an OpenResty: make bench FLAGS='-nginx /usr/local/openresty/bin/openresty'"

// need is harness.Need for a measurement, which must not pass by skipping.
func need(b *testing.B, program string) string {
	for _, name := range []string{program, filepath.Join("/usr/sbin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	b.Fatalf("%s is not installed.\n%s", program, installHint)
	return ""
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepare writes the benchmark's files into a new prefix, all but the configuration.
func prepare(t testing.TB, backends *backends) *harness.Gateway {
	g := harness.New(t)
	g.Vars = map[string]string{
		"modules": "", "temp_paths": "", "resty_http": "", "workers": strconv.Itoa(*workers),
		"redis_port":      strconv.Itoa(backends.redis.Port),
		"fastcgi_backend": backends.fastcgi,
		"http_backend":    backends.http, "grpc_backend": backends.grpc, "websocket_backend": backends.websocket,
	}
	scripts, err := fs.Glob(os.DirFS("testdata"), "lua/*.lua")
	must(t, err)
	for _, name := range scripts {
		g.Write(name, testdata(t, name))
	}
	g.WriteCert("bench", backends.cert)
	return g
}

func testdata(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(data)
}

func startGateway(t testing.TB, backends *backends, env ...string) *harness.Gateway {
	g := prepare(t, backends)
	g.Env = env
	return g.Start(testdata(t, "nginx.conf"))
}

// startNginx also returns the server's name and version.
func startNginx(b *testing.B, backends *backends) (*harness.Gateway, string) {
	program := need(b, *nginxProgram)
	about, err := exec.Command(program, "-V").CombinedOutput()
	must(b, err)
	g := prepare(b, backends)
	// nginx makes these folders at start, by default where only root may.
	g.Vars["temp_paths"] = "fastcgi_temp_path temp_fastcgi; uwsgi_temp_path temp_uwsgi; scgi_temp_path temp_scgi;"
	if folder := regexp.MustCompile(`--modules-path=(\S+)`).FindSubmatch(about); folder != nil && !strings.Contains(string(about), "ngx_lua") {
		for _, module := range []string{"ndk_http_module.so", "ngx_http_lua_module.so", "ngx_stream_module.so"} {
			g.Vars["modules"] += "load_module " + filepath.Join(string(folder[1]), module) + "; "
		}
		g.Write("lua/resty/redis.lua", `return require "nginx.redis"`) // Debian's name for it
	}
	if *restyHTTP != "" {
		g.Vars["resty_http"] = filepath.Join(*restyHTTP, "?.lua;")
	}
	g.Write(harness.ConfFile, testdata(b, "nginx.conf"))
	cmd := exec.Command(program, g.Command().Args[1:]...)
	b.Cleanup(func() {
		if g.Process != nil && g.Exited() && b.Failed() {
			b.Log(installHint)
		}
	})
	g.Launch(cmd)
	version, _, _ := strings.Cut(strings.TrimPrefix(string(about), "nginx version: "), "\n")
	return g, version
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
