package host_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"gateway/host"
)

func TestTrailerCannotUndoWhatAnEarlierHandlerSet(t *testing.T) {
	t.Parallel()
	const (
		begin   = "POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nX-User: root\r\n"
		chunked = "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n"
	)
	for _, tuned := range []bool{true, false} {
		s := start(t, `server { return 200 "user $http_x_user"; }`, host.Options{})
		server := new(fasthttp.Server)
		if tuned {
			server = s.host.Server()
		}
		server.Handler = func(ctx *fasthttp.RequestCtx) {
			ctx.Request.Header.Set("X-User", "guest")
			s.host.Handler(ctx)
		}
		s.serve(server)
		for rest, served := range map[string]bool{
			"\r\n":                                   true,
			chunked + "\r\n":                         true,
			"Trailer: X-User\r\n\r\n":                false,
			"Trailer: X-User\r\n" + chunked + "\r\n": false,
			chunked + "X-User: root\r\n\r\n":         tuned,
			"Trailer: X-Sum\r\n" + chunked + "X-Sum: 1\r\n\r\n": tuned,
		} {
			reply := s.Raw(begin + rest)
			if served && !strings.HasSuffix(reply, "user guest") || !served && !strings.HasPrefix(reply, "HTTP/1.1 400 ") {
				t.Errorf("tuned %v, %q: got %q", tuned, rest, reply)
			}
		}
	}
}

func TestGoHandlerGetsTheHeadAsItWasLeft(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server { location / {
		rewrite_by_lua_block { ngx.req.set_header("X-User", "guest") }
		fasthttp_pass app;
	} }`, handlers(func(ctx *fasthttp.RequestCtx) {
		h := &ctx.Request.Header
		_, _ = fmt.Fprintf(ctx, "%v %s", strings.Contains(h.String(), "X-User: guest"), h.Peek("Cookie"))
		_, _ = fmt.Fprintf(ctx, " %s", h.Cookie("a"))
	}), func(t *testing.T, s *site) {
		reply := s.Raw("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTrailer: X-User\r\nCookie: a=\"b\";c\r\n\r\n")
		if !strings.HasSuffix(reply, `true a="b";c b`) {
			t.Errorf("got %q", reply)
		}
	})
}

func TestQuietBodyStreamEndsWithItsClient(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server { location / {
		fasthttp_pass app;
		log_by_lua_block { ngx.log(ngx.WARN, "ended ", ngx.var.uri) }
	} }`, handlers(func(ctx *fasthttp.RequestCtx) {
		switch string(ctx.Path()) {
		case "/pipe":
			reader, writer := io.Pipe()
			go func() { _, _ = io.WriteString(writer, "first") }()
			ctx.SetBodyStream(reader, -1)
		case "/writer":
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				_, _ = w.WriteString("first")
				_ = w.Flush()
				<-t.Context().Done()
			})
		case "/trailer":
			_ = ctx.Response.Header.SetTrailer("X-Sum")
			ctx.Response.Header.Set("X-Sum", "7")
			ctx.SetBodyStream(strings.NewReader("body"), -1)
		}
	}), func(t *testing.T, s *site) {
		for _, path := range []string{"/pipe", "/writer"} {
			conn := s.Dial()
			send(t, conn, "GET "+path+" HTTP/1.1\r\nHost: a\r\n\r\n")
			readUntil(t, bufio.NewReader(conn), "first")
			_ = conn.Close()
			s.WaitLog("ended " + path)
		}
		if reply := s.Raw("GET /trailer HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"); !strings.HasSuffix(reply, "\r\n0\r\nX-Sum: 7\r\n\r\n") {
			t.Errorf("got %q", reply)
		}
	})
}
