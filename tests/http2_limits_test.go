package tests

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/tests/harness"
)

// postInOneFrame opens a connection whose stream 1 is a POST with one more field.
func postInOneFrame(conn net.Conn, name, value string) *frameClient {
	c := speakHTTP2(conn, 1000)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{{":method", "POST"}, {":scheme", "http"}, {":path", "/"}, {":authority", "a"}, {name, value}} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true})
	return c
}

func TestHTTP2HeadsInOneLargeFrameAndBodiesThatRunOver(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`log_format seen "$status $request_length"; large_client_header_buffers 2 32k;
		server {
			listen 127.0.0.1:{{port}} http2; access_log logs/seen.log seen;
			location / { content_by_lua_block { ngx.log(ngx.WARN, "reading") ngx.req.read_body() ngx.print("read") } }
		}`))
	c := postInOneFrame(g.Dial(), "content-length", "2")
	_ = c.WriteData(1, false, []byte("ab"))
	g.WaitLog("reading")
	_ = c.WriteData(1, true, []byte("c"))
	g.WaitFile("logs/seen.log", "^400 ")

	_ = postInOneFrame(g.Dial(), "x-long", strings.Repeat("~", 20000)).WriteData(1, true, nil)
	g.WaitFile("logs/seen.log", `\n200 200\d\d\n`)
}

func TestHTTP2PrereadWidensTheFirstWindow(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`log_format seen "$status $content_length"; server {
		listen 127.0.0.1:{{port}} http2; http2_body_preread_size 128k; access_log logs/seen.log seen;
		location / { content_by_lua_block { ngx.req.read_body() } }
	}`))
	_ = postInOneFrame(g.Dial(), "content-length", "100000").WriteData(1, true, make([]byte, 100000))
	g.WaitFile("logs/seen.log", "^200 100000")
}
