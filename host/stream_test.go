package host_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/valyala/fasthttp"

	"gateway/host"
	"gateway/tests/harness"
)

const streaming = `lua_shared_dict gate 1m; server {
	location /open { content_by_lua_block { ngx.shared.gate:set("open", true) } }
	location /stream { content_by_lua_block {
		ngx.header.content_length = ngx.var.arg_length
		ngx.print("first") ngx.flush(true)
		while not ngx.shared.gate:get("open") do ngx.sleep(0.005) end
		ngx.shared.gate:delete("open")
		ngx.print("second")
	} }
	location /early { content_by_lua_block { ngx.print("early") ngx.eof() ngx.sleep(1000) } }
	location /cut { content_by_lua_block { ngx.print("part") ngx.flush(true) error("on purpose") } }
	location /none { return 444; }
	location /abort { lua_check_client_abort on; content_by_lua_block {
		ngx.on_abort(function() ngx.log(ngx.WARN, "client left") ngx.exit(499) end)
		ngx.log(ngx.WARN, "waiting") ngx.sleep(1000)
	} }
	location /socket { content_by_lua_block {
		ngx.status, ngx.header.upgrade = 101, "lines"
		ngx.send_headers() ngx.flush(true)
		local socket = assert(ngx.req.socket(true))
		socket:send(socket:receive():upper() .. "\n")
	} }
}`

func TestStreamedReplies(t *testing.T) {
	t.Parallel()
	onEachServer(t, streaming, host.Options{}, func(t *testing.T, s *site) {
		conn := s.Dial()
		reader := bufio.NewReader(conn)
		for _, target := range []string{"/stream", "/stream?length=11", "/stream"} {
			send(t, conn, "GET "+target+" HTTP/1.1\r\nHost: a\r\n\r\n")
			readUntil(t, reader, "first")
			s.Get("/open")
			readUntil(t, reader, "second")
		}
		s.Get("/early", "Connection: close").Expect(200, "early")
		for _, target := range []string{"/cut", "/none"} {
			if r, err := s.Try("GET", target, ""); err == nil {
				t.Errorf("%s looked whole: %v", target, r)
			}
		}
		s.Get("/open")
		if reply := s.Raw("GET /stream HTTP/1.0\r\n\r\n"); !strings.HasSuffix(reply, "\r\n\r\nfirstsecond") {
			t.Errorf("HTTP/1.0 got %q", reply)
		}
	})
}

func TestClientAbortAndRawSocket(t *testing.T) {
	t.Parallel()
	onEachServer(t, streaming, host.Options{}, func(t *testing.T, s *site) {
		conn := s.Dial()
		send(t, conn, "GET /abort HTTP/1.1\r\nHost: a\r\n\r\n")
		s.WaitLog("waiting")
		_ = conn.Close()
		s.WaitLog("client left")

		reply := s.Raw("GET /socket HTTP/1.1\r\nHost: a\r\nUpgrade: lines\r\nConnection: upgrade\r\n\r\nsent early\n")
		if !strings.HasPrefix(reply, "HTTP/1.1 101 ") || !strings.HasSuffix(reply, "\r\n\r\nSENT EARLY\n") {
			t.Errorf("got %q", reply)
		}
	})
}

func TestGoHandlerStreamsAndHijacks(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server { location / { add_header X-Filter yes always; fasthttp_pass app; } }`, handlers(func(ctx *fasthttp.RequestCtx) {
		switch string(ctx.Path()) {
		case "/stream":
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) { _, _ = w.WriteString(strings.Repeat("x", 200_000)) })
		case "/short":
			ctx.SetBodyStream(strings.NewReader("abc"), 5)
		case "/upgrade":
			ctx.SetStatusCode(101)
			ctx.Response.Header.Set("Upgrade", "lines")
			ctx.Hijack(func(conn net.Conn) {
				line, _ := bufio.NewReader(conn).ReadString('\n')
				_, _ = io.WriteString(conn, strings.ToUpper(line))
			})
		}
	}), func(t *testing.T, s *site) {
		s.Get("/stream", "Upgrade: declined").Expect(200, strings.Repeat("x", 200_000))
		if _, err := s.Try("GET", "/short", ""); err == nil {
			t.Error("a short stream looked whole")
		}
		reply := s.Raw("GET /upgrade HTTP/1.1\r\nHost: a\r\nUpgrade: lines\r\nConnection: upgrade\r\n\r\nhello\n")
		if !strings.Contains(reply, "X-Filter: yes") || !strings.HasSuffix(reply, "\r\n\r\nHELLO\n") {
			t.Errorf("got %q", reply)
		}
	})
}

func TestUploadsFollowTheConfiguration(t *testing.T) {
	t.Parallel()
	s := start(t, `server {
		location / { client_max_body_size 8m; fasthttp_pass app; }
		location /small { client_max_body_size 10; fasthttp_pass app; }
		location /slow { client_body_timeout 50ms; fasthttp_pass app; log_by_lua_block { ngx.log(ngx.WARN, "ended ", ngx.status) } }
	}`, handlers(func(ctx *fasthttp.RequestCtx) { _, _ = fmt.Fprint(ctx, len(ctx.PostBody())) }))
	s.serve(s.host.Server())
	s.Do("POST", "/", strings.Repeat("x", 6<<20)).Expect(200, "6291456")
	const chunked = " HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
	for request, want := range map[string]string{
		"POST /" + chunked + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n":     "200",
		"POST /" + chunked + "2\r\nabXX":                          "400",
		"POST /small" + chunked + "b\r\nhello world\r\n0\r\n\r\n": "413",
	} {
		if reply := s.Raw(request); !strings.HasPrefix(reply, "HTTP/1.1 "+want) {
			t.Errorf("%q got %q", request, reply)
		}
	}
	s.Raw("POST /slow" + chunked + "5\r\nab")
	s.WaitLog("ended 408")
}

func TestManyClientsAtOnce(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	onEachServer(t, `server {
		location /go { fasthttp_pass app; }
		location /proxy { proxy_request_buffering off; proxy_buffering off; proxy_http_version 1.1; proxy_pass `+backend.URL+`; }
	}`, handlers(func(ctx *fasthttp.RequestCtx) { ctx.SetBody(ctx.PostBody()) }), func(t *testing.T, s *site) {
		var clients sync.WaitGroup
		for client := range 8 {
			clients.Go(func() {
				for i, size := range []int{0, 1, 3000, 9000, 70_000, 300_000} {
					target, body := []string{"/go", "/proxy"}[(client+i)%2], strings.Repeat(fmt.Sprint(client), size)
					if r, err := s.Try("POST", target, body); err != nil || r.Body != body {
						t.Errorf("%s with %d bytes: got %d, %v", target, size, len(r.Body), err)
					}
				}
			})
		}
		clients.Wait()
	})
}

func TestSendTimeout(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server { send_timeout 100ms; location / {
		content_by_lua_block { while ngx.print(("x"):rep(1e6)) and ngx.flush(true) do end }
		log_by_lua_block { ngx.log(ngx.WARN, "gave up") }
	} }`, host.Options{}, func(t *testing.T, s *site) {
		send(t, s.Dial(), "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		s.WaitLog("client timed out")
		s.WaitLog("gave up")
	})
}
