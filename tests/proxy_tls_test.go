package tests

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"gateway/tests/harness"
)

// withTLSBackend prepares a gateway whose {{backend}} has a certificate for app.test, and
// describes each request's handshake. ca.crt, other.crt and client.crt are written.
func withTLSBackend(t *testing.T) (*harness.Gateway, *harness.Backend) {
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	backend := harness.NewBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bulk" {
			sum := checksum(r.Body)
			_, _ = io.Copy(w, io.MultiReader(strings.NewReader(sum), bulk()))
			return
		}
		client := ""
		if chain := r.TLS.PeerCertificates; len(chain) > 0 {
			client = chain[0].Subject.CommonName
		}
		w.Header().Set("X-Resumed", fmt.Sprint(r.TLS.DidResume))
		_, _ = fmt.Fprintf(w, "%s|%s|%s", r.TLS.ServerName, client, tls.VersionName(r.TLS.Version))
	})
	backend.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "app.test").TLS}, ClientAuth: tls.RequestClientCert}
	backend.Config.ErrorLog = log.New(io.Discard, "", 0)
	backend.StartTLS()
	g.Vars["backend"] = backend.Addr
	g.WriteCert("ca", ca)
	g.WriteCert("other", harness.NewCert(t, "other"))
	g.WriteCert("client", ca.Issue(t, "client"))
	return g, backend
}

func TestProxyTLS(t *testing.T) {
	t.Parallel()
	g, backend := withTLSBackend(t)
	g.Start(harness.Server(`
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		proxy_ssl_trusted_certificate ca.crt;
		location /plain { proxy_pass https://app.test; }
		location /named { proxy_ssl_server_name on; proxy_ssl_name $arg_name; proxy_pass https://app.test; }
		location /old { proxy_ssl_protocols TLSv1.2; proxy_ssl_ciphers HIGH; proxy_pass https://app.test; }
		location /verified { proxy_ssl_verify on; proxy_pass https://app.test; }
		location /misnamed { proxy_ssl_verify on; proxy_ssl_name else.test; proxy_pass https://app.test; }
		location /untrusted { proxy_ssl_verify on; proxy_ssl_trusted_certificate other.crt; proxy_pass https://app.test; }
		location /mutual { proxy_ssl_certificate client.crt; proxy_ssl_certificate_key client.key; proxy_pass https://app.test; }
		location /chosen { proxy_ssl_certificate $arg_as.crt; proxy_ssl_certificate_key $arg_as.key; proxy_pass https://app.test; }`,
		`upstream app.test { server {{backend}}; keepalive 16; }`))
	// The second round finds pooled connections, which must never serve other settings.
	for range 2 {
		for target, want := range map[string]string{
			"/plain": "||TLS 1.3", "/old": "||TLS 1.2", "/verified": "||TLS 1.3", "/mutual": "|client|TLS 1.3",
			"/named?name=a.test:1": "a.test||TLS 1.3", "/named?name=b.test": "b.test||TLS 1.3",
			"/chosen?as=client": "|client|TLS 1.3", "/chosen?as=other": "|other|TLS 1.3",
		} {
			g.Get(target).Expect(200, want)
		}
	}
	if got := backend.Connections.Load(); got != 8 {
		t.Errorf("8 kinds of connection took %d", got)
	}
	for target, logged := range map[string]string{
		"/misnamed":          `upstream SSL certificate does not match "else.test" while SSL handshaking to upstream`,
		"/untrusted":         `upstream SSL certificate verify error: \(2\d:unable to`,
		"/chosen?as=missing": `cannot load certificate ".*missing.crt"`,
	} {
		if got := g.Get(target).Status; got < 500 {
			t.Errorf("%s gave %d", target, got)
		}
		g.WaitLog(logged)
	}
}

func TestProxyTLSSessionsAndBulk(t *testing.T) {
	t.Parallel()
	g, _ := withTLSBackend(t)
	g.Start(harness.Server(`
		client_max_body_size 0;
		location / { proxy_pass https://{{backend}}; }
		location /fresh { proxy_ssl_session_reuse off; proxy_pass https://{{backend}}; }`))
	got := ""
	for _, target := range []string{"/", "/", "/fresh", "/fresh"} {
		got += g.Get(target).Header.Get("X-Resumed") + " "
	}
	if got != "false true false false " {
		t.Errorf("sessions resumed: %s", got)
	}
	reply, err := g.Client.Post(g.URL("/bulk"), "", bulk())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	want := checksum(bulk())
	expectNext(t, reply.Body, want)
	if checksum(reply.Body) != want {
		t.Error("the download differs")
	}
}

func TestGRPCOverTLS(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	g.Vars["backend"], _ = startGRPCEcho(t, grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "app.test").TLS}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool,
	})))
	g.WriteCert("ca", ca)
	g.WriteCert("client", ca.Issue(t, "client"))
	ctx, client := grpcClientOf(t, g.Start(harness.Server(`
		http2 on;
		grpc_ssl_verify on;
		grpc_ssl_trusted_certificate ca.crt;
		grpc_ssl_name app.test;
		location /t/ { grpc_ssl_certificate client.crt; grpc_ssl_certificate_key client.key; grpc_pass grpcs://u; }
		location /anonymous/ { grpc_pass grpcs://u; }`, `upstream u { server {{backend}}; keepalive 2; }`)))
	for _, message := range []string{"ping", strings.Repeat("m", 500_000), "pong"} {
		var reply string
		if err := client.Invoke(ctx, "/t/Echo", &message, &reply); err != nil || reply != message {
			t.Fatalf("echo of %d bytes: %d, %v", len(message), len(reply), err)
		}
	}
	if err := client.Invoke(ctx, "/anonymous/Echo", new(string), new(string)); err == nil || !strings.Contains(err.Error(), "502") {
		t.Errorf("without a certificate: %v", err)
	}
}

func TestBalancerChoosesTheConnection(t *testing.T) {
	t.Parallel()
	harness.NeedLoopback(t, "127.0.0.9")
	g, secure := withTLSBackend(t)
	g.Vars["b"] = harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) }).Addr
	g.Start(scripted(`
		if ngx.var.arg_name then
			assert(b.set_current_peer("{{backend}}", nil, ngx.var.arg_name))
			assert(b.set_upstream_tls(true))
			assert(b.enable_keepalive(60, 2))
		else
			note(b.enable_keepalive())
			note(b.bind_to_local_addr("nowhere"))
			assert(b.bind_to_local_addr("127.0.0.9"))
		end`, `proxy_ssl_server_name on;`))
	for _, name := range []string{"a.test", "b.test", "a.test", "a.test"} {
		g.Get("/?name="+name).Expect(200, name+"||TLS 1.3")
	}
	if got := secure.Connections.Load(); got != 3 {
		t.Errorf("%d connections, want 3", got)
	}
	first, second := g.Get("/"), g.Get("/")
	if !strings.HasPrefix(first.Body, "127.0.0.9:") || first.Body == second.Body {
		t.Errorf("came from %s, then %s; want two connections from 127.0.0.9", first.Body, second.Body)
	}
	if got := first.Header.Get("X-Notes"); got != "nil no current peer set nil invalid addr nowhere" {
		t.Errorf("refusals: %s", got)
	}
}
