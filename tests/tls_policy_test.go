package tests

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"gateway/tests/harness"
)

// askOverTLS makes one request for host on a new connection, and returns the body.
func askOverTLS(t *testing.T, g *harness.Gateway, port, host string, config *tls.Config) string {
	t.Helper()
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: time.Minute}, "tcp", harness.Addr(g.Port(port)), config)
	if err != nil {
		return "no handshake"
	}
	defer func() { _ = conn.Close() }()
	_, body := roundTrip(t, conn, "GET / HTTP/1.1\r\nHost: "+host+"\r\n\r\n")
	return body
}

func presenting(client *harness.Cert) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify:   true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.TLS, nil },
	}
}

// oneSession offers the last session to any server.
type oneSession struct{ state *tls.ClientSessionState }

func (s *oneSession) Get(string) (*tls.ClientSessionState, bool)  { return s.state, s.state != nil }
func (s *oneSession) Put(_ string, state *tls.ClientSessionState) { s.state = state }

func TestSessionsResumeOnlyWhereAndWhileTheyApply(t *testing.T) {
	t.Parallel()
	g, authority := harness.New(t), harness.NewCert(t, "authority")
	g.WriteCert("a", harness.NewCert(t, "a.test"))
	g.WriteCert("ca", authority)
	g.Start(harness.HTTP(`
		ssl_certificate a.crt; ssl_certificate_key a.key; ssl_client_certificate ca.crt;
		server { listen 127.0.0.1:{{port}} ssl; return 200 "$ssl_session_reused $ssl_client_verify"; }
		server { listen 127.0.0.1:{{port2}} ssl; ssl_verify_client on; return 200 "$ssl_session_reused $ssl_client_verify"; }
		server { listen 127.0.0.1:{{port3}} ssl; ssl_session_timeout 1s; return 200 $ssl_session_reused; }`))
	config := presenting(authority.Issue(t, "ann"))
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		config.MaxVersion, config.ClientSessionCache = version, new(oneSession)
		for _, step := range [][2]string{{"port", ". NONE"}, {"port", "r NONE"}, {"port2", ". SUCCESS"}, {"port2", "r SUCCESS"}} {
			if got := askOverTLS(t, g, step[0], "a.test", config); got != step[1] {
				t.Errorf("version %x, %s: got %q, want %q", version, step[0], got, step[1])
			}
		}
	}
	// Each resumption renews the ticket, which must not renew the session.
	askOverTLS(t, g, "port3", "a.test", config)
	harness.Eventually(t, "the session to expire", func() bool { return askOverTLS(t, g, "port3", "a.test", config) == "." })
}

func TestWithoutSNIBothServersJudgeTheClient(t *testing.T) {
	t.Parallel()
	g, authority := harness.New(t), harness.NewCert(t, "authority")
	g.WriteCert("a", harness.NewCert(t, "a.test"))
	g.WriteCert("ca", authority)
	g.WriteCert("other", harness.NewCert(t, "another authority"))
	g.Start(harness.HTTP(`
		ssl_certificate a.crt; ssl_certificate_key a.key; ssl_client_certificate ca.crt; ssl_verify_client on;
		server { listen 127.0.0.1:{{port}} ssl; }
		server { listen 127.0.0.1:{{port}}; server_name same.test; return 200 $ssl_client_verify; }
		server { listen 127.0.0.1:{{port}}; server_name other.test; ssl_client_certificate other.crt; return 200 in; }`))
	config := presenting(authority.Issue(t, "ann"))
	for _, config.ServerName = range []string{"", "unknown.test"} {
		for host, want := range map[string]string{"same.test": "SUCCESS", "other.test": "The SSL certificate error"} {
			if got := askOverTLS(t, g, "port", host, config); !strings.Contains(got, want) {
				t.Errorf("%s after SNI %q: got %q, want %q", host, config.ServerName, got, want)
			}
		}
	}
}

func TestProtocolsOfADefaultServerWithoutCertificate(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("a", harness.NewCert(t, "a.test"))
	g.Start(harness.HTTP(`
		server { listen 127.0.0.1:{{port}} ssl; ssl_reject_handshake on; ssl_protocols TLSv1.3; }
		server { listen 127.0.0.1:{{port}}; listen 127.0.0.1:{{port2}} ssl; server_name a.test;
			ssl_protocols TLSv1.2; ssl_protocols TLSv1.3;
			ssl_certificate a.crt; ssl_certificate_key a.key; return 200 $ssl_protocol; }`))
	old := &tls.Config{ServerName: "a.test", InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12}
	for port, want := range map[string]string{"port": "no handshake", "port2": "TLSv1.2"} {
		if got := askOverTLS(t, g, port, "a.test", old); got != want {
			t.Errorf("%s: got %q, want %q", port, got, want)
		}
	}
}

func TestAWeakKeyNeedsALowerSecurityLevel(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "weak.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	g := harness.New(t)
	g.WriteCert("weak", &harness.Cert{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	const weak = `server { listen 127.0.0.1:{{port2}} ssl http2; ssl_certificate weak.crt; ssl_certificate_key weak.key; return 200 in; }`
	if result := g.Check(harness.HTTP(weak)); !strings.Contains(result.Stderr, "ee key too small") {
		t.Errorf("got %+v", result)
	}
	g.Start(harness.HTTP(weak + `
		ssl_ciphers HIGH:@SECLEVEL=1;
		proxy_ssl_verify on; proxy_ssl_name weak.test; proxy_ssl_trusted_certificate weak.crt;
		grpc_ssl_verify on; grpc_ssl_name weak.test; grpc_ssl_trusted_certificate weak.crt;
		lua_ssl_trusted_certificate weak.crt;
		server { listen 127.0.0.1:{{port}};
			location /proxy { proxy_pass https://127.0.0.1:{{port2}}; }
			location /lower { proxy_pass https://127.0.0.1:{{port2}}; proxy_ssl_ciphers DEFAULT:@SECLEVEL=1; }
			location /grpc { grpc_pass grpcs://127.0.0.1:{{port2}}; }
			location /lua { content_by_lua_block {
				ngx.print(select(2, ngx.socket.connect("127.0.0.1", {{port2}}):sslhandshake(nil, "weak.test", true)))
			} } }`))
	g.Get("/lower").Expect(200, "in")
	g.Get("/lua").Expect(200, "66: EE certificate key too weak")
	for _, path := range []string{"/proxy", "/grpc"} {
		if reply := g.Get(path); reply.Status != 502 {
			t.Errorf("%s: got %d", path, reply.Status)
		}
		g.WaitLog(`66:EE certificate key too weak.*GET ` + path)
	}
}
