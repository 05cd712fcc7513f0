package tests

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"gateway/tests/harness"
)

func TestHTTP2ResetsCannotPileUpRequests(t *testing.T) {
	t.Parallel()
	const connections, streams = 4, 8
	g := harness.Start(t, watchedConfig(connections, `http2_max_concurrent_streams 8; location / { `+untilReleased+` }`))
	for round := range 10 * connections {
		c := speakHTTP2(g.Dial(), 1000)
		for range 200 {
			_ = c.WriteRSTStream(c.get("/"), http2.ErrCodeCancel)
		}
		c.sync()
		_ = c.conn.Close()
		if round == 0 {
			expectOthersServed(g)
		}
	}
	g.WaitLog("holding 1,")
	if held := g.CountLog("holding"); held > connections*streams {
		t.Errorf("%d requests are running", held)
	}
	g.Write("release", "")
	awaitNoConnections(t, g)
	expectOthersServed(g)
	expectHeapUnder(t, g, 48)
}

func TestHTTP2UnreadBodyDoesNotHoldBackOtherStreams(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, watchedConfig(16, `client_max_body_size 0;
		location /hold { `+untilReleased+` }
		location / { content_by_lua_block { ngx.req.read_body() ngx.print(ngx.var.connection) } }`))
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: transport, Timeout: harness.Patience}
	post := func(path string) (string, error) {
		reply, err := client.Post(g.URL(path), "", bytes.NewReader(make([]byte, 4<<20)))
		if err != nil {
			return "", err
		}
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		return string(body), err
	}
	go func() { _, _ = post("/hold") }()
	g.WaitLog("holding 1")
	if connection, err := post("/"); connection != "1" {
		t.Errorf("got %q, %v", connection, err)
	}
}

func TestHTTP2SendTimeoutSparesAClientThatKeepsReading(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, watchedConfig(16, `send_timeout 3s; location / { content_by_lua_block { ngx.print(("x"):rep(2^20)) } }`))
	c := speakHTTP2(g.Dial(), 64<<10)
	stream := c.get("/")
	if got := c.readBody(t, func(size int) {
		time.Sleep(4 * time.Second * time.Duration(size) >> 20)
		_ = c.WriteWindowUpdate(stream, uint32(size))
	}); got != 1<<20 {
		t.Errorf("got %d bytes", got)
	}
}

func TestHTTP2PingsDoNotPutOffTheSendTimeout(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, watchedConfig(16, `send_timeout 1s; location / { content_by_lua_block { ngx.print(("x"):rep(2^20)) } }`))
	conn := g.Dial()
	c := &frameClient{Framer: http2.NewFramer(conn, conn), conn: conn}
	_, _ = io.WriteString(conn, http2.ClientPreface)
	_ = c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30}) // but the connection's stays small
	c.get("/")
	harness.Eventually(t, "the timeout", func() bool {
		c.sync()
		return g.CountLog("client timed out") > 0
	})
}

func TestHTTP2ReplyInFlightSurvivesAReload(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, watchedConfig(16, `lingering_timeout 1m; location / { content_by_lua_block { ngx.print(("x"):rep(200000)) } }`))
	conn := g.Dial()
	_ = conn.(*net.TCPConn).SetReadBuffer(32 << 10)
	c := speakHTTP2(conn, 1<<30)
	c.get("/")
	g.WaitFile("logs/access.log", " 200 ")
	g.Reload()
	// Nothing shows that the gateway has finished with the connection, a second after GOAWAY.
	time.Sleep(1500 * time.Millisecond)
	_ = c.WriteWindowUpdate(0, 1)
	if got := c.readBody(t, nil); got != 200000 {
		t.Errorf("got %d bytes", got)
	}
}

func TestRequestsThatAreCutOffAreLogged(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_shutdown_timeout 50ms;"+watchedConfig(16, `location / { `+untilReleased+` }`))
	_, _ = io.WriteString(g.Dial(), plainGet)
	speakHTTP2(g.Dial(), 1000).get("/")
	g.WaitLog("holding 2")
	g.Reload()
	harness.Eventually(t, "two access log lines", func() bool { return strings.Count(g.Read("logs/access.log"), "GET / ") == 2 })
	awaitNoConnections(t, g)
}
