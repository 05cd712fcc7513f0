package tests

import (
	"crypto"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"

	"gateway/tests/harness"
)

// startResponder answers every question with the status in hand, or with 500 if that is negative.
func startResponder(t *testing.T, ca *harness.Cert, status *atomic.Int32) string {
	return "http://" + harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		der, _ := base64.StdEncoding.DecodeString(r.URL.Path[1:])
		question, err := ocsp.ParseRequest(der)
		if err != nil || status.Load() < 0 {
			w.WriteHeader(500)
			return
		}
		_, _ = w.Write(harness.Must(ocsp.CreateResponse(ca.TLS.Leaf, ca.TLS.Leaf, ocsp.Response{
			Status: int(status.Load()), SerialNumber: question.SerialNumber, ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour),
		}, ca.TLS.PrivateKey.(crypto.Signer))))
	}).Addr
}

func TestClientsPassOCSPOnlyOnAGoodAnswer(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	g.WriteCert("ca", ca)
	g.WriteCert("site", ca.Issue(t, "127.0.0.1"))
	g.Start(harness.HTTP(`
		ssl_certificate site.crt; ssl_certificate_key site.key; ssl_verify_client on; ssl_trusted_certificate ca.crt;
		ssl_ocsp_responder ` + startResponder(t, ca, &status) + `; add_header Verdict $ssl_client_verify always;
		server { listen 127.0.0.1:{{port}} ssl; ssl_ocsp on; return 200; }
		server { listen 127.0.0.1:{{port2}} ssl; ssl_ocsp leaf; ssl_ocsp_cache shared:answers:64k; return 200; }
		server { listen 127.0.0.1:{{port3}} ssl; return 200; }
		server { listen 127.0.0.1:{{port3}}; server_name strict; ssl_ocsp on; return 200; }`))
	useTLS(t, g, &tls.Config{
		RootCAs: ca.Pool, Certificates: []tls.Certificate{ca.Issue(t, "client").TLS}, ClientSessionCache: tls.NewLRUClientSessionCache(4),
	})
	for _, c := range []struct {
		answer int32
		status int
		want   string
	}{
		{ocsp.Good, 200, "SUCCESS"}, {ocsp.Revoked, 400, "FAILED:certificate revoked"},
		{ocsp.Unknown, 400, "FAILED:certificate status unknown"}, {-1, 400, "FAILED:certificate status request failed"},
	} {
		status.Store(c.answer)
		for port, host := range map[string]string{"{{port}}": "a", "{{port3}}": "strict"} {
			if got := g.Get("https://127.0.0.1:"+port, "Connection: close", "Host: "+host); got.Status != c.status || got.Header.Get("Verdict") != c.want {
				t.Errorf("%+v for %s: got %d %q", c, host, got.Status, got.Header.Get("Verdict"))
			}
		}
		g.Get("https://127.0.0.1:{{port2}}/", "Connection: close").Expect(200, "")
	}
}

func TestStaplingFetchesInTheBackground(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	site := ca.Issue(t, "site")
	g.WriteCert("ca", ca)
	g.WriteCert("site", site)
	g.Start(harness.HTTP(`ssl_certificate site.crt; ssl_certificate_key site.key; ssl_stapling on; ssl_stapling_verify on;
		ssl_stapling_responder ` + startResponder(t, ca, new(atomic.Int32)) + `;
		server { listen 127.0.0.1:{{port}} ssl; ssl_trusted_certificate ca.crt; }
		server { listen 127.0.0.1:{{port2}} ssl; }`))
	g.WaitLog(`"ssl_stapling" ignored, issuer certificate not found for certificate "site.crt"`)
	harness.Eventually(t, "a stapled response", func() bool {
		conn := tls.Client(g.Dial(), &tls.Config{ServerName: "site", RootCAs: ca.Pool})
		defer func() { _ = conn.Close() }()
		_ = conn.Handshake()
		_, err := ocsp.ParseResponseForCert(conn.OCSPResponse(), site.TLS.Leaf, ca.TLS.Leaf)
		return err == nil
	})
}

func TestSessionCacheWithoutTickets(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	g.WriteCert("a", ca.Issue(t, "127.0.0.1"))
	g.WriteCert("b", ca.Issue(t, "127.0.0.1"))
	g.Start(harness.HTTP(`ssl_session_tickets off; ssl_session_cache shared:sessions:1m;
		map $server_port $name { {{port}} a; default b; } ssl_certificate $name.crt; ssl_certificate_key $name.key;
		server { listen 127.0.0.1:{{port}} ssl; listen 127.0.0.1:{{port2}} ssl; return 200 "$ssl_session_reused $ssl_session_id $ssl_curves $ssl_ciphers"; }`))
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		useTLS(t, g, &tls.Config{
			RootCAs: ca.Pool, MaxVersion: version, ClientSessionCache: tls.NewLRUClientSessionCache(1),
			CurvePreferences: []tls.CurveID{tls.CurveP256}, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
		})
		first := g.Get("https://127.0.0.1:{{port}}/", "Connection: close").Body
		if first[:2] != ". " || !strings.HasPrefix(first[min(66, len(first)):], " prime256v1 ECDHE-ECDSA-AES128-GCM-SHA256") {
			t.Errorf("the first connection: %q", first)
		}
		g.Reload()
		g.Get("https://127.0.0.1:{{port}}/", "Connection: close").Expect(200, "r"+first[1:])
		if other := g.Get("https://127.0.0.1:{{port2}}/", "Connection: close").Body; other[0] != '.' {
			t.Errorf("resumed with another certificate: %q", other)
		}
	}
}
