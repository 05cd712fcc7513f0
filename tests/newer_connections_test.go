package tests

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestKeepaliveMinTimeoutOutlastsAShutdown(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`keepalive_timeout 1h;
		location / { return 204; }
		location /long { keepalive_min_timeout 1h; return 204; }
		location /short { keepalive_min_timeout 1500ms; return 204; }`))
	ask := func(conn net.Conn, path string) (closes bool) {
		converse(t, conn, "GET "+path+" HTTP/1.1\r\nHost: a\r\n\r\n", "")
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
		return reply.Close
	}
	plain, long, leaving, short := g.Dial(), g.Dial(), g.Dial(), g.Dial()
	if ask(plain, "/") || ask(long, "/long") || ask(leaving, "/long") || ask(short, "/short") {
		t.Fatal("a connection was not kept")
	}
	g.Signal(syscall.SIGQUIT)
	expectRest(t, plain, "")
	expectRest(t, short, "")
	if !ask(long, "/long") {
		t.Error("a reply during the shutdown did not announce the close")
	}
	_ = leaving.Close()
	if code := g.Wait().Code; code != 0 {
		t.Errorf("exit status %d", code)
	}
}

func TestNewerSocketMethodsFailWithAReason(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
		local sock = ngx.socket.tcp()
		ngx.print(select(2, sock:getfd()), "; ", select(2, sock:settrustedstore({})))
	} }`))
	g.Get("/").Expect(200, "getfd is not supported: a socket's descriptor is not given out; "+
		"settrustedstore is not supported: use lua_ssl_trusted_certificate")
}

func TestStreamCountsAgainstTheDefaultAndTheChosenServer(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "site"))
	g.Vars["echo"] = streamPeer(t, "127.0.0.1:0", echoStream).Addr().String()
	g.Start(streamConfig(`ssl_certificate site.crt; ssl_certificate_key site.key;
		limit_conn_zone $server_port zone=all:1m; limit_conn_zone $server_name zone=each:1m;
		server { listen 127.0.0.1:{{port_tls}} ssl; limit_conn all 3; return default; }
		server { listen 127.0.0.1:{{port_tls}}; server_name one; limit_conn all 1; proxy_pass {{echo}}; }
		server { listen 127.0.0.1:{{port_tls}}; server_name many; limit_conn each 9; proxy_pass {{echo}}; }
		server { listen 127.0.0.1:{{port}}; return ready; }`))
	dial := func(name string) net.Conn {
		return tls.Client(dialStream(t, "tcp", harness.Addr(g.Port("port_tls"))), &tls.Config{ServerName: name, InsecureSkipVerify: true})
	}
	for _, name := range []string{"one", "many", "many"} {
		converse(t, dial(name), "hi", "hi")
	}
	expectRest(t, dial("many"), "")
	g.WaitLog(`limiting connections by zone "all"`)
}
