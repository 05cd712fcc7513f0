package tests

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"gateway/tests/harness"
)

// bulkSize is more than the socket buffers on the way can hold.
const bulkSize = 24 << 20

func bulk() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), bulkSize) }

func checksum(r io.Reader) string {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, r)
	return fmt.Sprint(n, sum.Sum32(), err)
}

func awaitClosed(t *testing.T, what string, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(harness.Patience):
		t.Fatal("gave up waiting for", what)
	}
}

// openReply is a reply whose body is still to be read.
type openReply struct {
	StatusCode int
	Body       io.Reader
}

// beginOn sends a request's start, and returns the reply as far as its head.
func beginOn(t *testing.T, conn net.Conn, request string) openReply {
	t.Helper()
	_, _ = io.WriteString(conn, request) // a failure shows in the read
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), reply.Body.Close() })
	return openReply{reply.StatusCode, reply.Body}
}

func expectNext(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestProxyBufferingFreesTheUpstreamFromASlowClient(t *testing.T) {
	t.Parallel()
	sent := make(chan struct{}, 3)
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, bulk())
		sent <- struct{}{}
	})
	g := proxyingTo(t, backend.Addr, harness.Server(`
		proxy_temp_path spool;
		proxy_http_version 1.1;
		location / { proxy_pass http://{{backend}}; }
		location /capped { proxy_max_temp_file_size 1m; proxy_pass http://{{backend}}; }`))
	want := checksum(bulk())
	reply := beginOn(t, g.Dial(), "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	awaitClosed(t, "the backend to finish while the client reads nothing", sent)
	if got := checksum(reply.Body); got != want {
		t.Errorf("spooled: %s, want %s", got, want)
	}
	g.WaitLog(`\[warn\].* an upstream response is buffered to a temporary file .*/spool/`)

	reply = beginOn(t, g.Dial(), "GET /capped HTTP/1.1\r\nHost: a\r\n\r\n")
	// The file is measured, not the backend's progress: socket buffers can hold the whole reply.
	first, descriptors := g.WaitLog(`temporary file (\S+) `)[1], "/proc/"+strconv.Itoa(g.ChildPid())+"/fd/"
	if _, err := os.ReadDir(descriptors); err != nil {
		harness.Missing(t, "an unlinked file can be measured only through /proc")
	}
	var spool *os.File
	harness.Eventually(t, "a second temporary file", func() bool {
		files, _ := os.ReadDir(descriptors)
		for _, file := range files {
			if path, _ := os.Readlink(descriptors + file.Name()); strings.Contains(path, "/spool/") && !strings.HasPrefix(path, first) {
				spool, _ = os.Open(descriptors + file.Name())
			}
		}
		return spool != nil
	})
	defer func() { _ = spool.Close() }()
	if got := checksum(reply.Body); got != want {
		t.Errorf("capped: %s, want %s", got, want)
	}
	if size, err := spool.Seek(0, io.SeekEnd); err != nil || size > 1<<20+128<<10 {
		t.Errorf("a file capped at 1m reached %d bytes, %v", size, err)
	}
	awaitClosed(t, "the backend to finish", sent)

	conn := g.Dial()
	beginOn(t, conn, "GET /capped HTTP/1.1\r\nHost: a\r\n\r\n")
	time.AfterFunc(100*time.Millisecond, func() { _ = conn.Close() })
	awaitClosed(t, "the backend to hear that the client has left", sent)
	g.Stop()
}

func TestProxyLargeUploads(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, checksum(r.Body))
	})
	refusing := harness.StartRawBackend(t, func(_ string, _ *bufio.Reader, conn net.Conn) bool {
		_, _ = io.WriteString(conn, "HTTP/1.1 403 No\r\nContent-Length: 2\r\n\r\nno")
		<-t.Context().Done() // it neither reads nor closes
		return false
	})
	g := proxyingTo(t, backend.Addr, harness.Server(`
		client_max_body_size 0;
		proxy_http_version 1.1;
		location / { proxy_pass http://{{backend}}; }
		location /streamed { proxy_request_buffering off; proxy_pass http://{{backend}}; }
		location /refused { proxy_pass http://`+refusing+`; }`))
	for path, want := range map[string]string{"/": checksum(bulk()), "/streamed": checksum(bulk()), "/refused": "no"} {
		reply, err := g.Client.Post(g.URL(path), "", bulk())
		if err != nil {
			t.Fatal(path, err)
		}
		if got, err := io.ReadAll(reply.Body); string(got) != want || errors.Join(err, reply.Body.Close()) != nil {
			t.Errorf("%s: %.100q, %v; want %q", path, got, err, want)
		}
	}
}

func TestProxyStreamsBothWays(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		if r.URL.Path == "/accel" {
			w.Header().Set("X-Accel-Buffering", "no")
		}
		for word, n, err := make([]byte, 16), 0, error(nil); err == nil; n, err = r.Body.Read(word) {
			_, _ = w.Write(word[:n])
			_ = control.Flush()
		}
	})
	g := proxyingTo(t, backend.Addr, harness.Server(`
		proxy_http_version 1.1;
		proxy_request_buffering off;
		location / { proxy_buffering off; proxy_pass http://{{backend}}; }
		location /accel { proxy_pass http://{{backend}}; }`))
	for _, path := range []string{"/", "/accel"} {
		conn := g.Dial()
		reply := beginOn(t, conn, "POST "+path+" HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n")
		for _, word := range []string{"one", "two"} {
			_, _ = io.WriteString(conn, "3\r\n"+word+"\r\n")
			expectNext(t, reply.Body, word)
		}
		_, _ = io.WriteString(conn, "0\r\n\r\n")
		if rest, err := io.ReadAll(reply.Body); len(rest) > 0 || err != nil {
			t.Errorf("%s ended with %q, %v", path, rest, err)
		}
	}
}

func TestProxyReadTimeoutCountsFromTheEndOfTheRequest(t *testing.T) {
	t.Parallel()
	silent := harness.StartRawBackend(t, func(_ string, rest *bufio.Reader, _ net.Conn) bool {
		_, _ = io.Copy(io.Discard, rest)
		return false
	})
	g := proxyingTo(t, silent, harness.Server(`location / {
		proxy_request_buffering off; proxy_read_timeout 50ms; proxy_pass http://{{backend}};
	}`))
	conn := g.Dial()
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
	time.Sleep(200 * time.Millisecond) // a slow upload
	if g.CountLog("upstream timed out") > 0 {
		t.Error("the upstream timed out while the client was still sending")
	}
	if got := beginOn(t, conn, "b").StatusCode; got != 504 {
		t.Errorf("status %d", got)
	}
	g.WaitLog(`upstream timed out \(\d+: \w+ timed out\) while reading response header from upstream`)
}

func TestProxyWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	backend := harness.StartBackend(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-r.Context().Done():
		case <-release:
		}
	})
	g := proxyingTo(t, backend.Addr, harness.Server(`
		access_log logs/access.log short;
		location / { proxy_pass http://{{backend}}; }
		location /captured { content_by_lua_block { ngx.log(ngx.WARN, "captured ", ngx.location.capture("/").status) } }
		location /ignored { proxy_ignore_client_abort on; proxy_pass http://{{backend}}; }`,
		`log_format short '$uri $status $upstream_status';`))
	for _, path := range []string{"/ignored", "/captured", "/"} {
		conn := g.Dial()
		_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.0\r\n\r\n")
		awaitClosed(t, "the request", arrived)
		_ = conn.Close()
	}
	g.WaitFile("logs/access.log", `^/ 499 -\n$`)
	close(release)
	g.WaitFile("logs/access.log", `/ignored 200 200`)
	g.WaitLog("captured 200")
}

func TestProxyShowsATruncatedReply(t *testing.T) {
	t.Parallel()
	g := proxyingTo(t, replyPlayer(t), harness.Server(`location / { proxy_pass http://{{backend}}; }`))
	for _, reply := range []string{"Content-Length: 9||part", "Transfer-Encoding: chunked||4|part|", "Transfer-Encoding: chunked||4|part|zz|"} {
		body := beginOn(t, g.Dial(), "GET "+playing("/", "HTTP/1.1 200 OK|"+reply)+" HTTP/1.1\r\nHost: a\r\n\r\n").Body
		if got, err := io.ReadAll(body); string(got) != "part" || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %q, %v", reply, got, err)
		}
	}
	g.WaitLog("upstream prematurely closed connection while reading upstream")
}

func TestProxyLimitRateHoldsTheUpstreamBack(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("x", 130_000)
	g := proxyingTo(t, harness.StartBackend(t, harness.Says(200, body)).Addr,
		harness.Server(`location / { proxy_limit_rate 100000; proxy_pass http://{{backend}}; }`))
	start := time.Now()
	g.Get("/").Expect(200, body)
	if time.Since(start) < 250*time.Millisecond {
		t.Error("the reply came sooner than the rate allows")
	}
}

func TestProxyWebSocket(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, websocket.Handler(func(ws *websocket.Conn) {
		for message := ""; websocket.Message.Receive(ws, &message) == nil && message != "bye"; {
			_ = websocket.Message.Send(ws, message)
		}
	}).ServeHTTP)
	g := proxyingTo(t, backend.Addr, harness.Server(`
		proxy_http_version 1.1;
		proxy_set_header Upgrade $http_upgrade;
		proxy_set_header Connection upgrade;
		location / { proxy_pass http://{{backend}}; }
		location /idle { proxy_read_timeout 1s; proxy_pass http://{{backend}}; }`))
	for path, last := range map[string]string{"/": "bye", "/idle": ""} {
		config, _ := websocket.NewConfig("ws://a"+path, "http://a")
		ws, err := websocket.NewClient(config, g.Dial())
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, message := range []string{"hello", strings.Repeat("w", 300_000), "again"} {
			if err := errors.Join(websocket.Message.Send(ws, message), websocket.Message.Receive(ws, &got)); err != nil || got != message {
				t.Fatalf("%s: echo of %d bytes: %d, %v", path, len(message), len(got), err)
			}
		}
		if last != "" {
			_ = websocket.Message.Send(ws, last)
		}
		if err := websocket.Message.Receive(ws, &got); !errors.Is(err, io.EOF) {
			t.Errorf("%s ended with %v", path, err)
		}
	}
	g.WaitLog("upstream timed out .* while proxying upgraded connection")
}
