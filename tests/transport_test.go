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

// rawReply is a reply's status line, and whether it closes the connection.
type rawReply struct {
	Status string
	Close  bool
}

// roundTrip sends raw bytes on an open connection, and reads one reply.
func roundTrip(t *testing.T, conn net.Conn, request string) (rawReply, string) {
	t.Helper()
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return rawReply{reply.Status, reply.Close}, string(body)
}

const plainGet = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`client_max_body_size 10; location / { return 200 ok; }`))
	const post = "POST / HTTP/1.1\r\nHost: a\r\n"
	for request, want := range map[string]string{
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n": "400",
		post + "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx":         "400",
		post + "Content-Length: +1\r\n\r\nx":                             "400",
		post + "Transfer-Encoding: gzip\r\n\r\n":                         "501",
		post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n":                "400",
		post + "Content-Length: 11\r\n\r\nhello world":                   "413",
		post + "X: 1\r\n folded\r\n\r\n":                                 "400",
		post + "X: " + strings.Repeat("x", 9000) + "\r\n\r\n":            "400",
		"GET /" + strings.Repeat("x", 9000) + " HTTP/1.1\r\n\r\n":        "414",
		"GET /../x HTTP/1.1\r\nHost: a\r\n\r\n":                          "400",
		"GET / HTTP/1.1\r\n\r\n":                                         "400",
		"GET / HTTP/3.0\r\n\r\n":                                         "505",
	} {
		conn := g.Dial()
		if reply, _ := roundTrip(t, conn, request); !strings.HasPrefix(reply.Status, want) || !reply.Close {
			t.Errorf("%.70q: got %s, closing %v; want %s", request, reply.Status, reply.Close, want)
		}
	}
}

func TestPipelinedRequestsSkipUnreadBodies(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`keepalive_requests 3; location / { return 200 "<$uri $connection_requests>"; }`))
	smuggled := "GET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n"
	replies := g.Raw("POST /1 HTTP/1.1\r\nHost: a\r\nContent-Length: 35\r\n\r\n" + smuggled +
		"POST /2 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n23\r\n" + smuggled + "\r\n0\r\n\r\n" + plainGet + plainGet)
	for _, want := range []string{"</1 1>", "</2 2>", "Connection: close\r\n\r\n</ 3>"} {
		if !strings.Contains(replies, want) || strings.Count(replies, "HTTP/1.1 200") != 3 {
			t.Fatalf("no %q among three replies in %q", want, replies)
		}
	}
}

func TestSlowAndIdleClientsAreClosed(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`client_header_timeout 200ms; keepalive_timeout 50ms; return 200 ok;`))
	for request, replies := range map[string]int{"": 0, "GET / HTTP/1.1\r\nHost:": 0, plainGet: 1} {
		if got := g.Raw(request); strings.Count(got, "HTTP/1.1") > replies {
			t.Errorf("%q: got %q", request, got)
		}
	}
	g.WaitLog(`client timed out \(110: Connection timed out\) while reading client request headers`)
}

func TestIdleConnectionMovesToTheNewConfiguration(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`return 200 old;`))
	conn := g.Dial()
	roundTrip(t, conn, plainGet)
	g.Write(harness.ConfFile, harness.Server(`return 200 "new $connection_requests";`))
	g.Reload()
	if _, body := roundTrip(t, conn, plainGet); body != "new 2" {
		t.Errorf("got %q", body)
	}
}

func TestIdleConnectionsMakeRoomForNewOnes(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, `events { worker_connections 8; } http { server { listen 127.0.0.1:{{port}}; return 200 ok; } }`)
	first := g.Dial()
	roundTrip(t, first, plainGet)
	for range 30 {
		if _, body := roundTrip(t, g.Dial(), plainGet); body != "ok" {
			t.Fatalf("got %q", body)
		}
	}
	if _, err := first.Read(make([]byte, 1)); err == nil {
		t.Error("the oldest idle connection is still open")
	}
}

func TestProxyProtocol(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`server {
		listen 127.0.0.1:{{port}} proxy_protocol;
		return 200 "$proxy_protocol_addr:$proxy_protocol_port $proxy_protocol_server_port $remote_addr";
	}`))
	for _, header := range []string{
		"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n",
		"\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x01\xc0\x00\x02\x02\x03\xe8\x01\xbb",
	} {
		if _, body := roundTrip(t, g.Dial(), header+plainGet); body != "192.0.2.1:1000 443 127.0.0.1" {
			t.Errorf("%q: got %q", header, body)
		}
	}
	if reply := g.Raw(plainGet); reply != "" {
		t.Errorf("a request with no PROXY header got %q", reply)
	}
}

func TestUnixListener(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`server { listen unix:{{prefix}}/s.sock; return 200 $remote_addr; }`))
	conn, err := net.Dial("unix", g.Path("s.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, body := roundTrip(t, conn, plainGet); body != "unix:" {
		t.Errorf("got %q", body)
	}
}
