package tests

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// useTLS gives the gateway's client a TLS configuration, and both HTTP versions.
func useTLS(t *testing.T, g *harness.Gateway, config *tls.Config) {
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	g.Client.Transport = transport
}

func TestHTTP2InBothSpellings(t *testing.T) {
	t.Parallel()
	g, cert := harness.New(t), harness.NewCert(t, "127.0.0.1")
	g.WriteCert("a", cert)
	g.Start(harness.HTTP(`
		ssl_certificate a.crt; ssl_certificate_key a.key;
		server { listen 127.0.0.1:{{port}} http2; listen 127.0.0.1:{{port2}} ssl http2; return 200 "$server_protocol $http2 $http_x_a"; }
		server { listen 127.0.0.1:{{port3}}; listen 127.0.0.1:{{port4}} ssl; http2 on; return 200 "$server_protocol $http2 $http_x_a"; }
		server { listen 127.0.0.1:{{port5}} ssl; return 200 "$server_protocol $ssl_protocol"; }`))
	g.Get("/", "X-A: 1").Expect(200, "HTTP/1.1  1")
	useTLS(t, g, &tls.Config{RootCAs: cert.Pool})
	g.Get("https://127.0.0.1:{{port2}}/", "X-A: 1").Expect(200, "HTTP/2.0 h2 1")
	g.Get("https://127.0.0.1:{{port4}}/", "X-A: 1").Expect(200, "HTTP/2.0 h2 1")
	for range 3 {
		g.Get("https://127.0.0.1:{{port5}}/").Expect(200, "HTTP/1.1 TLSv1.3")
	}
	if reply := g.Get("http://127.0.0.1:{{port5}}/"); reply.Status != 400 || !strings.Contains(reply.Body, "sent to HTTPS port") {
		t.Errorf("plain HTTP on a TLS port got %d %q", reply.Status, reply.Body)
	}
	cleartext := &http.Transport{Protocols: new(http.Protocols)}
	cleartext.Protocols.SetUnencryptedHTTP2(true)
	g.Client.Transport = cleartext
	g.Get("/", "X-A: 1").Expect(200, "HTTP/2.0 h2c 1")
	g.Get("http://127.0.0.1:{{port3}}/", "X-A: 1").Expect(200, "HTTP/2.0 h2c 1")
	g.Stop() // idle HTTP/2 connections must not hold a graceful stop up
}

func TestSNIChoosesTheCertificate(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	certs := map[string]*harness.Cert{}
	for _, name := range []string{"a.test", "b.test", "c.test"} {
		certs[name] = harness.NewCert(t, name)
		g.WriteCert(name, certs[name])
	}
	g.Start(harness.HTTP(`
		server { listen 127.0.0.1:{{port}} ssl; ssl_reject_handshake on; }
		server { listen 127.0.0.1:{{port}}; server_name a.test; ssl_certificate a.test.crt; ssl_certificate_key a.test.key; }
		server { listen 127.0.0.1:{{port}}; server_name b.test c.test;
			ssl_certificate $ssl_server_name.crt; ssl_certificate_key $ssl_server_name.key; }`))
	for name, cert := range certs {
		if err := tls.Client(g.Dial(), &tls.Config{ServerName: name, RootCAs: cert.Pool}).Handshake(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if tls.Client(g.Dial(), &tls.Config{ServerName: "other.test", InsecureSkipVerify: true}).Handshake() == nil {
		t.Error("an unknown name was not rejected")
	}
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	g, server, authority := harness.New(t), harness.NewCert(t, "closed.test", "open.test"), harness.NewCert(t, "authority")
	g.WriteCert("a", server)
	g.WriteCert("ca", authority)
	g.Start(harness.HTTP(`
		ssl_certificate a.crt; ssl_certificate_key a.key;
		server { listen 127.0.0.1:{{port}} ssl; server_name open.test; return 200 open; }
		server { listen 127.0.0.1:{{port}}; server_name closed.test;
			ssl_client_certificate ca.crt; ssl_verify_client on; return 200 "$ssl_client_verify $ssl_client_s_dn"; }`))
	dial := func(name string, client *harness.Cert) *tls.Conn {
		config := &tls.Config{ServerName: name, RootCAs: server.Pool}
		if client != nil {
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.TLS, nil }
		}
		return tls.Client(g.Dial(), config)
	}
	const request = "GET / HTTP/1.1\r\nHost: closed.test\r\n\r\n"
	trusted := dial("closed.test", authority.Issue(t, "ann"))
	for want, conn := range map[string]*tls.Conn{
		"SUCCESS CN=ann":                       trusted,
		"No required SSL certificate was sent": dial("closed.test", nil),
		"The SSL certificate error":            dial("closed.test", harness.NewCert(t, "stranger")),
		"421 Misdirected Request":              dial("open.test", nil),
	} {
		if _, body := roundTrip(t, conn, request); !strings.Contains(body, want) {
			t.Errorf("got %q, want %q", body, want)
		}
	}
	g.WriteCert("ca", harness.NewCert(t, "another authority"))
	g.Reload()
	if _, body := roundTrip(t, trusted, request); !strings.Contains(body, "The SSL certificate error") {
		t.Errorf("an open connection kept its trust through a reload: %q", body)
	}
}
