package tests

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// headMirror answers with the head that it received, one line after another with "|" between.
func headMirror(t *testing.T) string {
	return harness.StartRawBackend(t, func(head string, _ *bufio.Reader, conn net.Conn) bool {
		text := strings.ReplaceAll(strings.TrimSpace(head), "\r\n", "|")
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
		return false
	})
}

// replyPlayer sends, as its whole reply, the request's "reply" argument with CRLF for each "|".
func replyPlayer(t *testing.T) string {
	return harness.StartRawBackend(t, func(head string, _ *bufio.Reader, conn net.Conn) bool {
		_, argument, _ := strings.Cut(strings.Fields(head)[1], "reply=")
		reply, _ := url.QueryUnescape(argument)
		_, _ = io.WriteString(conn, strings.ReplaceAll(reply, "|", "\r\n"))
		return false
	})
}

func playing(path, reply string) string { return path + "?reply=" + url.QueryEscape(reply) }

func proxyingTo(t *testing.T, backend, config string) *harness.Gateway {
	g := harness.New(t)
	g.Vars["backend"] = backend
	return g.Start(config)
}

func TestProxyRequestHead(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, headMirror(t), harness.Server(`
		proxy_set_header Host fixed;
		location /same/ { proxy_pass http://{{backend}}; }
		location /strip/ { proxy_pass http://{{backend}}/new/; }
		location /rewritten/ { rewrite ^/rewritten(.*) $1?r=1 break; proxy_pass http://{{backend}}/unused/; }
		location /variable/ { set $to {{backend}}; proxy_pass http://$to?from=$uri; }
		location /if/ { if ($arg_x) { set $unused 1; } proxy_pass http://{{backend}}; }
		location /named/ { set $to pool; proxy_set_header X-Host $proxy_host:$proxy_port; proxy_pass http://$to; }
		location /own/ {
			proxy_http_version 1.1;
			proxy_method PUT;
			proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
			proxy_set_header Connection "";
			proxy_set_header x-drop "";
			proxy_pass http://pool;
		}
		location /bare/ { proxy_pass_request_headers off; proxy_set_body ""; proxy_pass http://pool; }`,
		`upstream pool { server {{backend}}; }`))
	const usual = " HTTP/1.0|Host: fixed|Connection: close|X-Drop: 1|X-Forwarded-For: 10.0.0.1"
	for target, want := range map[string]string{
		"/same/a%2Fb//c?d=%20":  "GET /same/a%2Fb//c?d=%20" + usual,
		"/strip/a%2Fb%3F?d=%20": "GET /new/a/b%3F?d=%20" + usual,
		"/rewritten/a%20b?d":    "GET /a%20b?r=1&d" + usual,
		"/variable/a":           "GET /?from=/variable/a" + usual,
		"/if/?x=1":              "GET /if/?x=1" + usual,
		"/named/":               "GET /named/ HTTP/1.0|X-Host: pool:80|Host: pool|Connection: close|X-Drop: 1|X-Forwarded-For: 10.0.0.1",
		"/own/":                 "PUT /own/ HTTP/1.1|X-Forwarded-For: 10.0.0.1, 127.0.0.1|Host: pool",
		"/bare/":                "GET /bare/ HTTP/1.0|Host: fixed|Connection: close|Content-Length: 0",
	} {
		reply := g.Raw("GET " + target + " HTTP/1.0\r\nX-Drop: 1\r\nTE: trailers\r\nX-Forwarded-For: 10.0.0.1\r\n\r\n")
		if _, got, _ := strings.Cut(reply, "\r\n\r\n"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", target, got, want)
		}
	}
	if got := g.Get("/same").Status; got != 301 {
		t.Errorf("the location without its slash gave %d", got)
	}
}

func TestProxyKeepsLineBreaksOutOfTheRequest(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, headMirror(t), harness.Server(`location / {
		proxy_pass_request_headers off;
		proxy_set_header Host $uri;
		proxy_pass http://{{backend}}$uri;
	}`))
	g.Get("/a%20b%0d%0aX:1").Expect(200, "GET /a%20b%0D%0AX:1 HTTP/1.0|Host: /a b%0D%0AX:1|Connection: close")
}

func TestProxyRewritesReplyHeaders(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, replyPlayer(t), harness.Server(`
		location /default/ { proxy_pass http://pool/app/; }
		location /off/ { proxy_redirect off; proxy_pass http://pool; }
		location /rules/ {
			proxy_pass http://pool;
			proxy_redirect ~*^http://old/(.*)$ https://new/$1;
			proxy_redirect /a/ /b/$request_method/;
			proxy_cookie_domain old.test new.test;
			proxy_cookie_path /app/ /;
			proxy_cookie_flags ~^s secure nohttponly samesite=lax;
			proxy_hide_header X-Secret;
			proxy_pass_header Server;
		}`, `upstream pool { server {{backend}}; }`))
	for _, test := range []struct{ path, sent, want string }{
		{"/default/", "Location: http://pool/app/x", g.URL("/default/x")},
		{"/default/", "Location: /app/x", "/app/x"},
		{"/default/", "Refresh: 1; URL=http://pool/app/x", "1; URL=/default/x"},
		{"/default/", "Server: mine", "nginx/1.22.1"},
		{"/off/", "Location: http://pool/x", "http://pool/x"},
		{"/rules/", "Location: http://OLD/x?y", "https://new/x?y"},
		{"/rules/", "Location: /a/x", g.URL("/b/GET/x")},
		{"/rules/", "Location: http://pool/x", "http://pool/x"},
		{"/rules/", "Set-Cookie: a=1;Domain=.OLD.test;path=/app/x", "a=1; Domain=.new.test; path=/x"},
		{"/rules/", "Set-Cookie: a=1;Path=/other", "a=1;Path=/other"},
		{"/rules/", "Set-Cookie: sid=1; HttpOnly; SameSite=None", "sid=1; SameSite=Lax; Secure"},
		{"/rules/", "X-Secret: 1", ""},
		{"/rules/", "Server: mine", "mine"},
	} {
		name, _, _ := strings.Cut(test.sent, ":")
		if got := g.Get(playing(test.path, "HTTP/1.1 200 OK|"+test.sent+"||")).Header.Get(name); got != test.want {
			t.Errorf("%s %s became %q, want %q", test.path, test.sent, got, test.want)
		}
	}
}

func TestProxyInterceptsAndRedirects(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, replyPlayer(t), harness.Server(`
		location / { proxy_intercept_errors on; error_page 401 = @again; proxy_pass http://{{backend}}; }
		location /ignoring { proxy_ignore_headers X-Accel-Redirect; proxy_pass http://{{backend}}; }
		location /private { internal; return 200 "$request_method $args $upstream_http_x_note $upstream_cookie_a"; }
		location @again { add_header X-Tries $upstream_status always; proxy_pass http://{{backend}}; }`))
	g.Get(playing("/", "HTTP/1.1 404 Gone||own page")).Expect(404, "own page")
	if got := g.Get(playing("/", "HTTP/1.1 401 No||")).Header.Get("X-Tries"); got != "401 : 401" {
		t.Errorf("tries around an error page: %q", got)
	}
	const accel = "HTTP/1.1 200 OK|X-Accel-Redirect: /private?k=v|X-Note: n|Set-Cookie: a=1||unused"
	reply := g.Do("POST", playing("/", accel), "")
	reply.Expect(200, "GET k=v n 1")
	if reply.Header.Get("Set-Cookie") != "a=1" || reply.Header.Get("X-Note") != "" {
		t.Errorf("headers after X-Accel-Redirect: %v", reply.Header)
	}
	g.Get(playing("/ignoring", accel)).Expect(200, "unused")
	if got := g.Get(playing("/", "HTTP/1.1 200 OK|X-Accel-Redirect: /../x||")).Status; got != 404 {
		t.Errorf("an unsafe X-Accel-Redirect gave %d", got)
	}
}

func TestProxyRefusesAmbiguousReplies(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, replyPlayer(t), harness.Server(`location / { proxy_pass_trailers on; proxy_pass http://{{backend}}; }`))
	for reply, logged := range map[string]string{
		"HTTP/1.1 200 OK|Content-Length: 1|Content-Length: 1||x":                  `duplicate header line: "Content-Length: 1"`,
		"HTTP/1.1 200 OK|Content-Length: +1||x":                                   `invalid "Content-Length"`,
		"HTTP/1.1 200 OK|Content-Length: 5|Transfer-Encoding: chunked||0||":       `at the same time`,
		"HTTP/1.1 200 OK|Transfer-Encoding: gzip, chunked||0||":                   `unknown "Transfer-Encoding"`,
		"HTTP/1.1 200 OK|Transfer-Encoding: chunked|Transfer-Encoding: chunked||": `duplicate header line: "Transfer`,
		"HTTP/1.1 101 Switching Protocols||":                                      `did not ask for`,
		"SSH-2.0-x|":                                                              `no valid HTTP/1.0 header`,
		"HTTP/1.1 200 OK|X: " + strings.Repeat("x", 4096) + "||":                  `too big header`,
	} {
		if got := g.Get(playing("/", reply)).Status; got != 502 {
			t.Errorf("%.80s gave %d", reply, got)
		}
		g.WaitLog(`\[error\].* upstream .*` + logged)
	}
	reply := g.Get(playing("/", "HTTP/1.1 103 Early Hints|Link: a||HTTP/1.1 200|Transfer-Encoding: chunked||2|ok|0|X-Sum: 1||"))
	reply.Expect(200, "ok")
	if reply.Header.Get("Link") != "" || reply.Trailer.Get("X-Sum") != "1" {
		t.Errorf("after an interim reply: %v, trailers %v", reply.Header, reply.Trailer)
	}
}

func TestProxyOverUnixSocketAndFromAChosenAddress(t *testing.T) {
	t.Parallel()
	harness.NeedLoopback(t, "127.0.0.9")
	describe := func(w http.ResponseWriter, r *http.Request) {
		ip, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, r.RequestURI+" "+ip)
	}
	g := harness.New(t)
	listener, err := net.Listen("unix", g.Path("b.sock"))
	if err != nil {
		t.Fatal(err)
	}
	harness.NewBackend(t, describe).StartOn(listener)
	g.Vars["backend"] = harness.StartBackend(t, describe).Addr
	g.Start(harness.Server(`
		location /unix/ { proxy_pass http://unix:{{prefix}}/b.sock:/in/; }
		location /bind { proxy_bind 127.0.0.9; proxy_socket_keepalive on; proxy_pass http://{{backend}}; }`))
	g.Get("/unix/a").Expect(200, "/in/a ")
	g.Get("/bind").Expect(200, "/bind 127.0.0.9")
}

func TestProxyConfigurationMistakes(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		harness.Server(`location / { proxy_pass ftp://127.0.0.1; }`):                                 "invalid URL prefix in",
		harness.Server(`location / { proxy_pass http://127.0.0.1:0; }`):                              `invalid port in upstream "127.0.0.1:0"`,
		harness.Server(`location ~ a { proxy_pass http://127.0.0.1/b; }`):                            `"proxy_pass" cannot have URI part`,
		harness.Server(`location / { proxy_pass http://u:81; }`, `upstream u { server 127.0.0.1; }`): `upstream "u" may not have port 81`,
		harness.Server(`location / { proxy_redirect default; }`):                                     "should be placed after",
		harness.Server(`location / { proxy_cache zone; }`):                                           `"proxy_cache" zone "zone" is unknown`,
		harness.Server(`location / { proxy_next_upstream sometimes; }`):                              `invalid value "sometimes"`,
		harness.Server(`location / { proxy_ssl_verify on; proxy_pass https://127.0.0.1; }`):          "no proxy_ssl_trusted_certificate",
		harness.Server(`location / { grpc_pass grpc://127.0.0.1:1/a; }`):                             "invalid host in upstream",
		harness.HTTP(`upstream u { }`):                                                               "no servers are inside upstream",
		harness.HTTP(`upstream u { server 127.0.0.1 backup; }`):                                      `no servers in upstream "u"`,
		harness.HTTP(`upstream u { server 127.0.0.1 weight=0; }`):                                    `invalid parameter "weight=0"`,
		harness.HTTP(`upstream u { ip_hash; server 127.0.0.1 backup; }`):                             `does not support parameter "backup"`,
		harness.HTTP(`upstream u { server 127.0.0.1; } upstream U { server 127.0.0.1; }`):            `duplicate upstream "U"`,
	} {
		harness.Refused(t, config, want)
	}
}
