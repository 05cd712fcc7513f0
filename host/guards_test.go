package host_test

import (
	"bufio"
	"crypto/tls"
	"strings"
	"testing"

	"gateway/host"
	"gateway/tests/harness"
)

func TestServerIsChosenByAddress(t *testing.T) {
	t.Parallel()
	s := start(t, `
		server { listen 127.0.0.2:{{port}}; return 200 private; }
		server { listen {{port_tls}} ssl; return 200 "secure $scheme"; }
		server { listen {{port_plain}} ssl; return 200 exposed; }
		server { listen {{port_proxy}} proxy_protocol; return 200 exposed; }
		server { listen {{port2}}; return 200 default; }
		server { listen {{port2}}; server_name b.test; return 200 b; }`, host.Options{})
	for _, port := range []string{"port", "port2", "port_plain", "port_proxy"} {
		listener := s.listen("127.0.0.1", port)
		go func() { _ = s.host.Server().Serve(listener) }()
	}
	pair, err := tls.LoadX509KeyPair(s.Path("conf/site.crt"), s.Path("conf/site.key"))
	if err != nil {
		t.Fatal(err)
	}
	secure := tls.NewListener(s.listen("127.0.0.1", "port_tls"), &tls.Config{Certificates: []tls.Certificate{pair}})
	go func() { _ = s.host.Server().Serve(secure) }()

	for port, want := range map[string]int{"port": 421, "port_plain": 400, "port_proxy": 421} {
		if got := s.Get("http://127.0.0.1:{{"+port+"}}/", "Host: 127.0.0.2").Status; got != want {
			t.Errorf("%s: got %d, want %d", port, got, want)
		}
	}
	s.Get("https://127.0.0.1:{{port_tls}}/").Expect(200, "secure https")
	s.Get("http://127.0.0.1:{{port2}}/").Expect(200, "default")
	s.Get("http://127.0.0.1:{{port2}}/", "Host: b.test").Expect(200, "b")

	s.configure(`server { listen {{port2}}; return 200 default; } server { server_name any.test; return 200 any; }`)
	if err := s.host.Reload(); err != nil {
		t.Fatal(err)
	}
	s.Get("/").Expect(200, "any")
	s.Get("http://127.0.0.1:{{port2}}/").Expect(200, "default")
	s.Get("http://127.0.0.1:{{port2}}/", "Host: any.test").Expect(200, "any")
}

func TestTLSGuardsHoldThoughTheProgramMakesTheHandshake(t *testing.T) {
	t.Parallel()
	s := start(t, `
		server { listen {{port}} ssl; return 200 open; }
		server { listen {{port}} ssl; server_name known; ssl_verify_client on; ssl_client_certificate site.crt; return 200 known; }
		server { listen {{port}} ssl; server_name noroots; ssl_verify_client on; return 200 exposed; }
		server { listen {{port}} ssl; server_name reject; ssl_reject_handshake on; return 200 exposed; }`, host.Options{})
	s.WriteCert("stranger", harness.NewCert(t, "stranger"))
	pairs := map[string][]tls.Certificate{}
	for _, name := range []string{"site", "stranger"} {
		pair, err := tls.LoadX509KeyPair(s.Path("conf/"+name+".crt"), s.Path("conf/"+name+".key"))
		if err != nil {
			t.Fatal(err)
		}
		pairs[name] = []tls.Certificate{pair}
	}
	listener := tls.NewListener(s.listen("127.0.0.1", "port"), &tls.Config{Certificates: pairs["site"], ClientAuth: tls.RequestClientCert})
	go func() { _ = s.host.Server().Serve(listener) }()
	for _, c := range []struct{ sni, host, client, want string }{
		{"known", "known", "site", "200"},
		{"known", "known", "stranger", "400"},
		{"known", "known", "", "400"},
		{"noroots", "known", "site", "421"},
		{"noroots", "noroots", "site", "400"},
		{"reject", "reject", "", "421"},
	} {
		conn := tls.Client(s.Dial(), &tls.Config{ServerName: c.sni, Certificates: pairs[c.client], InsecureSkipVerify: true})
		send(t, conn, "GET / HTTP/1.1\r\nHost: "+c.host+"\r\n\r\n")
		if line, _ := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(line, "HTTP/1.1 "+c.want) {
			t.Errorf("%+v: got %q", c, line)
		}
	}
}

func TestWhatNginxRefusesIsRefused(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server { return 200 through; }`, host.Options{}, func(t *testing.T, s *site) {
		for _, request := range []string{
			"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
			"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: identity\r\n\r\n",
			"GET / HTTP/1.1\r\nHost: a\r\nX: 1\r\n 2\r\n\r\n",
			"GET / HTTP/1.1\r\nHost: a\r\nAuthorization: 1\r\nAuthorization: 2\r\n\r\n",
			"GET /%00 HTTP/1.1\r\nHost: a\r\n\r\n",
			"GET /../x HTTP/1.1\r\nHost: a\r\n\r\n",
			"get / HTTP/1.1\r\nHost: a\r\n\r\n",
			"TRACE / HTTP/1.1\r\nHost: a\r\n\r\n",
			"GET / HTTP/2.0\r\nHost: a\r\n\r\n",
		} {
			if reply := s.Raw(request); !strings.HasPrefix(reply, "HTTP/1.1 4") && !strings.HasPrefix(reply, "HTTP/1.1 5") {
				t.Errorf("%q got %q", request, reply)
			}
		}
	})
}
