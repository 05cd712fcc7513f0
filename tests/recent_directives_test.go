package tests

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestMaxHeadersAndRequestPort(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`max_headers 3; return 200 "<$is_request_port$request_port>";`))
	for head, want := range map[string]string{
		"GET / HTTP/1.0\r\nHost: a:81\r\nA: 1\r\nB: 2":         "<:81>",
		"GET / HTTP/1.0\r\nHost: [::1]":                        "<>",
		"GET http://a:82/x:1 HTTP/1.0\r\nHost: a:81":           "<:82>",
		"GET http://a?:1 HTTP/1.0\r\nHost: a:81":               "<>",
		"GET / HTTP/1.0\r\nHost: a:81\r\nA: 1\r\nB: 2\r\nC: 3": "400 Request Header Or Cookie Too Large",
	} {
		if got := g.Raw(head + "\r\n\r\n"); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", head, got, want)
		}
	}
}

func TestEarlyReadLetsRewritesSeeTheBody(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`client_body_early_read $arg_early; client_max_body_size 5; return 200 "<$request_body>";`))
	g.Do("POST", "/?early=1", "body").Expect(200, "<body>")
	g.Do("POST", "/?early=0", "body").Expect(200, "<>")
	if got := g.Do("POST", "/?early=1", "too long").Status; got != 413 {
		t.Errorf("a long body got %d", got)
	}
}

func TestRemediesForOldBrowsers(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location /safari { keepalive_disable safari; return 204; }
		location /refresh { msie_refresh on; return 302 '/a"b'; } location / { return 204; }`))
	for _, c := range [][3]string{
		{"POST /", "x MSIE 6.0 y", "Connection: close"}, {"GET /", "x MSIE 6.0 y", "Connection: keep-alive"},
		{"GET /safari", "Mac OS X Safari/1", "Connection: close"}, {"GET /safari", "Mac OS X Chrome/1 Safari/1", "Connection: keep-alive"},
		{"GET /refresh", "x MSIE 9.0 y", `URL=/a%22b"`}, {"GET /refresh", "curl", " 302 "},
	} {
		got, _, _ := strings.Cut(g.Raw(c[0] + " HTTP/1.1\r\nHost: a\r\nUser-Agent: " + c[1] + "\r\n\r\nGET / HTTP/1.0\r\n\r\n")[5:], "HTTP/1.1")
		if !strings.Contains(got, c[2]) {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestRefererHostsHaveALimitAndGeoMayBeVolatile(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`valid_referers example.*; set $ip 10.0.0.1; set $first $net; set $ip 127.0.0.1;
		return 200 "$first $net <$invalid_referer>";`, `geo $ip $net { volatile; default out; 10.0.0.0/8 in; }`))
	g.Get("/", "Referer: http://example.org").Expect(200, "in out <>")
	g.Get("/", "Referer: http://example."+strings.Repeat("a", 249)).Expect(200, "in out <1>")
}

func TestALocationCanLogToStandardError(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { error_log stderr; }`))
	g.Get("/absent")
	g.WaitOutput(`absent" failed`)
}

func TestTLVsOfAVersion2Header(t *testing.T) {
	t.Parallel()
	g, cert := harness.New(t), harness.NewCert(t, "a")
	g.WriteCert("a", cert)
	g.Start(`events {} stream {
		server { listen 127.0.0.1:{{port}} ssl; ssl_certificate a.crt; ssl_certificate_key a.key; proxy_pass 127.0.0.1:{{port2}}; proxy_protocol v2; }
		server { listen 127.0.0.1:{{port2}} proxy_protocol; return "$proxy_protocol_tlv_authority $proxy_protocol_tlv_ssl_version"; }
	}`)
	if got, _ := io.ReadAll(tls.Client(g.Dial(), &tls.Config{ServerName: "a", RootCAs: cert.Pool})); string(got) != "a TLSv1.3" {
		t.Errorf("got %q", got)
	}
}

func TestEarlyHintsArePassedOnWhereAsked(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</a.css>")
		w.Header().Set("Secret", "1")
		w.WriteHeader(103)
		w.Header().Del("Link")
	})
	g := harness.Start(t, harness.Server(`early_hints $arg_on; location / {
		proxy_pass http://`+backend.Addr+`; proxy_http_version 1.1; proxy_hide_header Secret; }`))
	for line, want := range map[string]string{
		"/?on=1 HTTP/1.1": harness.ByEngine("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n", ""), "/?on=0 HTTP/1.1": "", "/?on=1 HTTP/1.0": "",
	} {
		got, rest, found := strings.Cut(g.Raw("GET "+line+"\r\nHost: a\r\nConnection: close\r\n\r\n"), "HTTP/1.1 200")
		if got != want || !found || strings.Contains(rest, "Link") {
			t.Errorf("%s: got %q, and then %q", line, got, rest)
		}
	}
}

func TestNewerDirectivesAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	for directive, reason := range map[string]string{
		"tunnel_pass;": "CONNECT is not served", "proxy_ssl_verify_by_lua_block { }": "use proxy_ssl_verify", "proxy_http_version 2;": "grpc_pass",
	} {
		harness.Refused(t, harness.Server("location / { "+directive+" }"), reason)
	}
}
