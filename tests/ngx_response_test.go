package tests

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestNgxResponseHead(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{
			name: "set, add and clear",
			lua: `ngx.header.x_a = {1, 2} require("ngx.resp").add_header("X-A", 3) ngx.header.B = 1 ngx.header.b = nil
				ngx.header.ETag = {"old", "new"} ngx.header.Server = nil ngx.print(ngx.header["x-a"], ngx.header.b)`,
			want: "123nil", reply: []string{"X-A: 1|2|3", "B: ", "ETag: new", "Server: "},
		},
		{name: "underscores kept", conf: `lua_transform_underscores_in_response_headers off;`, lua: `ngx.header.a_b = 1`, reply: []string{"a_b: 1"}},
		{name: "a line break", lua: `ngx.header.A = "x\r\nB: y"`, reply: []string{"A: x%0D%0AB: y", "B: "}},
		{name: "a length", lua: `ngx.header.content_length = 2 ngx.print("ab")`, want: "ab", reply: []string{"Content-Length: 2"}},
		{name: "the default type", conf: `default_type a/b;`, lua: `return`, reply: []string{"Content-Type: a/b"}},
		{name: "no default type", conf: `lua_use_default_type off;`, lua: `return`, reply: []string{"Content-Type: "}},
		{
			name: "get_headers", lua: `ngx.header.content_type = "a/b" ngx.header["X-Y"] = 1 local h = ngx.resp.get_headers() ngx.print(h.content_type, h.x_y, h.connection)`,
			want: "a/b1keep-alive",
		},
		{
			name: "too late", lua: `ngx.print(ngx.headers_sent, ngx.status) ngx.header.A = 1 ngx.status = 404 ngx.print(ngx.headers_sent, ngx.status)`,
			want: "false0true200", reply: []string{"A: "}, logs: "attempt to set ngx.status after sending out response headers",
		},
	}, "")
}

func TestNgxOutput(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "values", lua: `ngx.say(1, 0.1, nil, true, ngx.null, {"a", {"b", false}, [4] = "d"})`, want: "10.1niltruenullabfalsenild\n"},
		{name: "a record", lua: `ngx.print({a = 1})`, status: 500, logs: "bad argument #1 to 'print' (non-array table found)"},
		{name: "a function", lua: `ngx.say("", print)`, status: 500, logs: "or array table expected, but got function"},
		{name: "after eof", lua: `ngx.print("a") ngx.eof() ngx.log(ngx.WARN, select(2, ngx.print("b")))`, want: "a", logs: "seen eof"},
		{name: "HEAD", method: "HEAD", lua: `ngx.send_headers() ngx.log(ngx.WARN, select(2, ngx.say("b")))`, logs: "header only"},
		{name: "an early flush", lua: `ngx.print(select(2, ngx.flush()))`, want: "nothing to flush"},
		{name: "a lot", lua: `for i = 1, 300 do ngx.print(("x"):rep(1000)) end`, want: strings.Repeat("x", 300000)},
	}, "")
}

// nginx overflows its stack on the first, and takes gigabytes for the second.
func TestNgxPrintRefusesEndlessTables(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "a cycle", lua: `local t = {} t[1] = t ngx.print(t)`, status: 500, logs: "table nested too deeply"},
		{name: "a far key", lua: `ngx.print({[2e9] = 1})`, status: 500, logs: "no memory"},
	}, "")
}

func TestHTTP10OutputIsGivenALength(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block { ngx.print("a") ngx.print(select(2, ngx.flush())) } }`))
	if reply := g.Raw("GET / HTTP/1.0\r\n\r\n"); !strings.Contains(reply, "Content-Length: 10\r\n") || !strings.HasSuffix(reply, "\r\nabuffering") {
		t.Errorf("got %q", reply)
	}
}

// sendGet sends a request on a connection of its own, and leaves the reply unread.
func sendGet(t *testing.T, g *harness.Gateway, path string) net.Conn {
	t.Helper()
	conn := g.Dial()
	if _, err := io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: a\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestOutputArrivesWhileTheScriptWaits(t *testing.T) {
	t.Parallel()
	const wait = ` ngx.sleep(600) } }`
	g := harness.Start(t, harness.Server(`
		location /flush { content_by_lua_block { ngx.print("early") ngx.flush()`+wait+`
		location /flush-wait { content_by_lua_block { ngx.print("early") ngx.flush(true)`+wait+`
		location /eof { content_by_lua_block { ngx.print("early") ngx.eof()`+wait+`
		location /thread { content_by_lua_block { ngx.thread.spawn(function() ngx.print("early") ngx.flush(true) end)`+wait+`
		location /gathered { content_by_lua_block { ngx.print("early", (" "):rep(2000))`+wait))
	for _, path := range []string{"/flush", "/flush-wait", "/eof", "/thread", "/gathered"} {
		reply, err := http.ReadResponse(bufio.NewReader(sendGet(t, g, path)), nil) //nolint:bodyclose // Close would read to the end.
		if err != nil {
			t.Fatal(path, err)
		}
		start := make([]byte, 5)
		if _, err := io.ReadFull(reply.Body, start); err != nil || string(start) != "early" {
			t.Errorf("%s: got %q, %v", path, start, err)
		}
	}
}

func TestAClientThatDoesNotReadHoldsNoWorker(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /large {
			content_by_lua_block {
				local part = ("x"):rep(2^20)
				for i = 1, 16 do ngx.print(part) end
				ngx.log(ngx.WARN, "all printed")
				ngx.log(ngx.WARN, "flush gave ", (ngx.flush(true)))
			}
		}
		location /small { content_by_lua_block { ngx.print("served") } }`))
	conn := sendGet(t, g, "/large")
	g.WaitLog("all printed")
	g.Get("/small").Expect(200, "served")
	if g.CountLog("flush gave") != 0 {
		t.Error("the flush did not wait")
	}
	_ = conn.Close()
	g.WaitLog("flush gave nil")
}

func TestAConnectionIsKeptAfterASubrequest(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location / { content_by_lua_block { ngx.print(ngx.location.capture("/sub").body) } }
		location /sub { return 200 $connection_requests; }`))
	g.Get("/").Expect(200, "1")
	g.Get("/").Expect(200, "2")
}

func TestClientAbort(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		lua_check_client_abort on;
		log_by_lua_block { ngx.log(ngx.WARN, ngx.var.uri, " ended with ", ngx.status) }
		location /stop { content_by_lua_block { ngx.log(ngx.WARN, "/stop waits") ngx.sleep(600) } }
		location /sub { content_by_lua_block { ngx.log(ngx.WARN, "/sub waits") ngx.location.capture("/stop") } }
		location /callback {
			content_by_lua_block {
				assert(ngx.on_abort(function() ngx.exit(444) end))
				ngx.log(ngx.WARN, "/callback waits after a ", select(2, ngx.on_abort(function() end)))
				ngx.sleep(600)
			}
		}
		location /off { lua_check_client_abort off; content_by_lua_block { ngx.print(select(2, ngx.on_abort(function() end))) } }`))
	for path, status := range map[string]string{"/stop": "499", "/sub": "499", "/callback": "444"} {
		conn := sendGet(t, g, path)
		g.WaitLog(path + " waits")
		_ = conn.Close()
		g.WaitLog(path + " ended with " + status)
	}
	g.WaitLog("after a duplicate call")
	g.Get("/off").Expect(200, "lua_check_client_abort is off")
}
