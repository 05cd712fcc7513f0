package tests

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"testing"

	"gateway/tests/harness"
)

func runAgainst(t *testing.T, backend *harness.Backend, conf, code, want string) {
	t.Helper()
	host, port, _ := net.SplitHostPort(backend.Addr)
	r := harness.Run(t, "run", "--http-conf", conf, "-e", code, host, port)
	if r.Code != 0 || r.Stdout != want {
		t.Errorf("got %+v, want %q", r, want)
	}
}

func TestRunPoolsSocketsWithTheDefaults(t *testing.T) {
	t.Parallel()
	runAgainst(t, harness.StartBackend(t, harness.Says(http.StatusOK, "")), "", `
		for _ = 1, 2 do
			local sock = assert(ngx.socket.connect(arg[1], arg[2]))
			print(sock:getreusedtimes(), sock:setkeepalive())
		end`, "0\t1\n1\t1\n")
}

func TestRunTakesSocketDirectives(t *testing.T) {
	t.Parallel()
	runAgainst(t, harness.StartBackend(t, harness.Says(http.StatusOK, "")), "lua_socket_read_timeout 10ms;",
		`print(assert(ngx.socket.connect(arg[1], arg[2])):receive())`, "nil\ttimeout\t\n")
}

func TestRunVerifiesAndReadsTLS(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	g.WriteCert("ca", ca)
	backend := harness.NewBackend(t, harness.Says(http.StatusOK, "secret"))
	backend.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "app.test").TLS}}
	backend.StartTLS()
	runAgainst(t, backend, fmt.Sprintf("lua_ssl_trusted_certificate %q;", g.Path("conf/ca.crt")), `
		local sock = assert(ngx.socket.connect(arg[1], arg[2]))
		assert(sock:sslhandshake(nil, "app.test", true))
		assert(sock:send("GET / HTTP/1.0\r\n\r\n"))
		print(assert(sock:receive("*a")):match("%a+$"))`, "secret\n")
}
