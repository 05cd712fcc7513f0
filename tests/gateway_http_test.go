package tests

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

// startHTTPClient returns a function that runs Lua, in which call(...) gives a request's outcome as text.
func startHTTPClient(g *harness.Gateway, inHTTP string) func(code string) harness.Response {
	g.Start(harness.Server(`location / { content_by_lua_block {
		ngx.req.read_body()
		ngx.print(assert(loadstring(ngx.req.get_body_data()))())
	} }`, inHTTP, `init_by_lua_block {
		http = require "gateway.http"
		function call(...)
			local reply, err = http.request(...)
			return reply and reply.status .. " " .. reply.body or err
		end
	}`))
	return func(code string) harness.Response { return g.Do("POST", "/", g.Expand(code)) }
}

func TestGatewayHTTPRequests(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["url"] = "http://" + harness.StartRawBackend(t, func(head string, rest *bufio.Reader, conn net.Conn) bool {
		r, _ := http.ReadRequest(bufio.NewReader(strings.NewReader(head)))
		body := make([]byte, r.ContentLength)
		_, _ = io.ReadFull(rest, body)
		text := fmt.Sprintf("%s %s %s %q %s", r.Method, r.RequestURI, r.Host[:3], r.Header["X-A"], body)
		if r.Method == "HEAD" {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
			return true
		}
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Made\r\nX-B: 1\r\nx-b: 2\r\nX-C: 3\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(text), text)
		return true
	})
	run := startHTTPClient(g, "")
	for code, want := range map[string]string{
		`call("{{url}}/a/../%2f//b?q=%20+")`: `201 GET /a/../%2f//b?q=%20+ 127 [] `,
		`call("{{url}}")`:                    `201 GET / 127 [] `,
		`call("{{url}}/", { method = "PUT", body = "hi", headers = { Host = "abc", ["X-A"] = { 1, "b" }, ["Content-Length"] = 1 } })`: `201 PUT / abc ["1" "b"] hi`,
		`call("{{url}}/", { method = "HEAD" })`:                            "200 ",
		`table.concat(http.request("{{url}}/").headers["x-b"])`:            "12",
		`http.request("{{url}}/").headers["X-C"]`:                          "3",
		`tostring(http.request("{{url}}/").headers["Content-Type"])`:       "nil",
		`call("{{url}}/", { max_body_size = 3 })`:                          "response too large",
		`call("http://127.0.0.1:{{port2}}/")`:                              "connection refused",
		`call("{{url}}/a\r\nX: 1")`:                                        "invalid URL: it has a space or a control character",
		`call("ftp://127.0.0.1/")`:                                         "invalid URL: it must start with http:// or https://",
		`call("{{url}}/", { headers = { A = "1\nB: 2" } })`:                `invalid value of header "A": it has a control character`,
		`call("{{url}}/", { headers = { ["A\n"] = "1" } })`:                `invalid header name "A\n"`,
		`call("{{url}}/", { method = "GET / HTTP/1.1" })`:                  `invalid method "GET / HTTP/1.1"`,
		`(select(2, pcall(http.request, "{{url}}/", { verify = false })))`: `unknown option "verify"`,
	} {
		if got := run("return " + code).Body; got != want {
			t.Errorf("%s\n got %q\nwant %q", code, got, want)
		}
	}
	run(`ngx.timer.at(0, function() ngx.log(ngx.WARN, "timer got ", call("{{url}}/")) end) return ""`)
	g.WaitLog("timer got 201")
}

func TestGatewayHTTPOnBadServers(t *testing.T) {
	t.Parallel()
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	var dropped atomic.Int32
	abandoned := make(chan struct{}, 2)
	g := harness.New(t)
	g.Vars["url"] = "http://" + harness.StartRawBackend(t, func(head string, rest *bufio.Reader, conn net.Conn) bool {
		switch strings.Fields(head)[1] {
		case "/drop":
			dropped.Add(1)
			return false
		case "/stray":
			_, _ = io.WriteString(conn, ok+"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
		case "/short":
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok")
			return false
		case "/malformed":
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nSet-Cookie: secret\r\nContent-Length: x\r\n\r\n")
		case "/reset":
			_ = conn.(*net.TCPConn).SetLinger(0)
			return false
		case "/head":
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(head), head)
		case "/silent":
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nbegun")
			_, _ = rest.ReadByte()
			abandoned <- struct{}{}
			return false
		default:
			_, _ = io.WriteString(conn, ok)
		}
		return true
	})
	run := startHTTPClient(g, "")
	run(`return call("{{url}}/"), ", ", call("{{url}}/drop")`).Expect(200, "200 ok, closed")
	if dropped.Load() != 1 {
		t.Errorf("the request was sent %d times", dropped.Load())
	}
	run(`return call("{{url}}/stray"), ", ", call("{{url}}/")`).Expect(200, "200 ok, 200 ok")
	run(`return call("{{url}}/short")`).Expect(200, "closed")
	run(`return call("{{url}}/malformed"), ", ", call("{{url}}/reset")`).Expect(200, "invalid response, closed")
	for range 20 { // in whichever order the table gives the headers
		run(`local head = call("{{url}}/head", { headers = { Cookie = 'a="b c";d', Trailer = "X-A", ["X-A"] = "1" } })
			return head:match("Cookie: %C*"), ", ", head:match("X%-A: %C*")`).Expect(200, `Cookie: a="b c";d, X-A: 1`)
	}
	// A killed thread's call ends with it, and the worker is free meanwhile.
	run(`local thread = ngx.thread.spawn(call, "{{url}}/silent", { timeout = 1e6 })
		local outcome = call("{{url}}/silent", { timeout = 300 })
		ngx.thread.kill(thread)
		return outcome`).Expect(200, "timeout")
	harness.Eventually(t, "both connections to close", func() bool { return len(abandoned) == 2 })
}

func TestGatewayHTTPFollowsDNS(t *testing.T) {
	t.Parallel()
	g, dns := harness.New(t), dnstest.Start(t)
	for _, ip := range []string{"127.0.0.1", "127.0.0.2"} {
		listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", ip, g.Port("port2")))
		if err != nil {
			t.Skip(err)
		}
		harness.NewBackend(t, harness.Says(200, ip)).StartOn(listener)
	}
	dns.Set("api.test", "127.0.0.1")
	run := startHTTPClient(g, fmt.Sprintf("resolver %s valid=1s ipv6=off;", dns.Addr))
	const code = `return call("http://api.test:{{port2}}/")`
	run(code).Expect(200, "200 127.0.0.1")
	dns.Set("api.test", "127.0.0.2")
	harness.Eventually(t, "the pool to move", func() bool { return run(code).Body == "200 127.0.0.2" })
}

func TestGatewayHTTPVerifiesTLS(t *testing.T) {
	t.Parallel()
	server := harness.New(t)
	server.WriteCert("api", harness.NewCert(t, "api.test"))
	server.Start(harness.HTTP(`server { listen 127.0.0.1:{{port}} ssl; ssl_certificate api.crt; ssl_certificate_key api.key; return 200 $connection_requests; }`))
	target := "https://" + server.Addr()
	call := func(options string) string { return fmt.Sprintf("return call(%q, { %s })", target, options) }

	run := startHTTPClient(harness.New(t), "")
	run(call("tls_verify = false")).Expect(200, "200 1")
	if got := run(call(`server_name = "api.test"`)).Body; !strings.Contains(got, "certificate") {
		t.Errorf("an unknown issuer gave %q", got)
	}
	run = startHTTPClient(harness.New(t), "lua_ssl_trusted_certificate "+server.Path("conf/api.crt")+";")
	run(call(`server_name = "api.test"`)).Expect(200, "200 1")
	run(call(`server_name = "api.test"`)).Expect(200, "200 2")
	run(call("")).Expect(200, `certificate does not match host "127.0.0.1"`)
}
