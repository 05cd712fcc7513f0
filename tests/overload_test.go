package tests

import (
	"bytes"
	"crypto/tls"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gateway/tests/harness"
)

// watchedConfig has a status listener, and a server on {{port_other}} for clients that behave.
func watchedConfig(connections int, server string) string {
	return `status_listen 127.0.0.1:{{port_status}};
		events { worker_connections ` + strconv.Itoa(connections) + `; }
		http {
			lua_shared_dict state 64k;
			server { listen 127.0.0.1:{{port_other}}; return 200 served; }
			server { listen 127.0.0.1:{{port}}; http2 on; ` + server + `
			}
		}`
}

// untilReleased is a handler that counts itself, and runs until a file appears.
const untilReleased = `content_by_lua_block {
	ngx.log(ngx.WARN, "holding ", (ngx.shared.state:incr("held", 1, 0)))
	while not os.rename("{{prefix}}/release", "{{prefix}}/release") do ngx.sleep(0.1) end
	ngx.print("released")
}`

func expectOthersServed(g *harness.Gateway) {
	g.Get("http://127.0.0.1:{{port_other}}/", "Connection: close").Expect(200, "served")
}

// expectHeapUnder checks the most that the heap has ever taken from the system.
func expectHeapUnder(t *testing.T, g *harness.Gateway, mebibytes float64) {
	t.Helper()
	if harness.Race {
		mebibytes *= 3 // the detector makes pools drop what they are given
	}
	peak := g.Metrics()["go_memstats_heap_sys_bytes"] / (1 << 20)
	t.Logf("the heap reached %.0f MiB", peak)
	if peak == 0 || peak > mebibytes {
		t.Errorf("want a heap under %.0f MiB", mebibytes)
	}
}

func awaitNoConnections(t *testing.T, g *harness.Gateway) {
	t.Helper()
	harness.Eventually(t, "the connections to close", func() bool {
		open, known := g.Metrics()["gateway_connections"]
		return known && open == 0
	})
}

func dialSecure(t *testing.T, g *harness.Gateway) net.Conn {
	conn, err := net.Dial("tcp", harness.Addr(g.Port("port_tls")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	return conn
}

const secureListener = `listen 127.0.0.1:{{port_tls}} ssl; ssl_certificate a.crt; ssl_certificate_key a.key;`

func TestSlowWritersMeetTheTimeouts(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("a", harness.NewCert(t, "a"))
	g.Start(watchedConfig(1024, secureListener+`
		client_header_timeout 500ms; client_body_timeout 500ms; lingering_time 500ms; keepalive_timeout 1h;
		location / { content_by_lua_block { ngx.req.read_body() } }
		location /brief { keepalive_timeout 500ms; return 204; }
		location /unread { return 204; }`))
	const post = " HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n"
	var clients sync.WaitGroup
	for _, kind := range []struct {
		name, first, drip string
		secure            bool
	}{
		{name: "a request line", first: "GET /", drip: "a"},
		{name: "headers", first: "GET / HTTP/1.1\r\n", drip: "A: b\r\n"},
		{name: "empty lines", drip: "\r\n"},
		{name: "empty lines after a request", first: "GET /brief HTTP/1.1\r\nHost: a\r\n\r\n", drip: "\r\n"},
		{name: "a body that stops", first: "POST /" + post + "a"},
		{name: "a body that nobody wants", first: "POST /unread" + post, drip: "a"},
		{name: "a TLS handshake", first: "\x16\x03\x01\x30\x00", drip: "a", secure: true},
		{name: "HTTP/2 headers", first: "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x30\x00\x01\x04\x00\x00\x00\x01", drip: "a"},
	} {
		for range 25 {
			var conn net.Conn
			if kind.secure {
				conn = dialSecure(t, g)
			} else {
				conn = g.Dial()
			}
			clients.Go(func() {
				for _, err := io.WriteString(conn, kind.first); err == nil && kind.drip != ""; time.Sleep(100 * time.Millisecond) {
					_, err = io.WriteString(conn, kind.drip)
				}
			})
			clients.Go(func() {
				if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("%s: the connection was never closed", kind.name)
				}
				_ = conn.Close()
			})
		}
		expectOthersServed(g)
	}
	clients.Wait()
	awaitNoConnections(t, g)
	expectHeapUnder(t, g, 48)
}

func TestSlowReadersMeetTheSendTimeout(t *testing.T) {
	t.Parallel()
	var released atomic.Int64
	backend := harness.StartBackend(t, func(w http.ResponseWriter, _ *http.Request) {
		for piece, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = w.Write(piece)
		}
		released.Add(1)
	})
	g := harness.New(t)
	g.Vars["backend"] = backend.Addr
	g.WriteCert("a", harness.NewCert(t, "a"))
	g.Start(watchedConfig(1024, secureListener+`
		send_timeout 500ms; proxy_max_temp_file_size 1m;
		location /buffered { proxy_pass http://{{backend}}; }
		location /streamed { proxy_buffering off; proxy_pass http://{{backend}}; }
		location /scripted {
			content_by_lua_block { while ngx.print(("x"):rep(50000)) and ngx.flush(true) do end }
		}`))
	const rounds, protocols = 2, 4
	for range rounds {
		for _, path := range []string{"/buffered", "/streamed", "/scripted"} {
			request := "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n"
			_, _ = io.WriteString(g.Dial(), request)
			_, _ = io.WriteString(tls.Client(dialSecure(t, g), &tls.Config{InsecureSkipVerify: true}), request)
			speakHTTP2(g.Dial(), 1000).get(path)  // shuts its window
			speakHTTP2(g.Dial(), 1<<30).get(path) // fills its socket
			expectOthersServed(g)
		}
	}
	harness.Eventually(t, "every reply to be given up", func() bool {
		return released.Load() == rounds*protocols*2 && bytes.Count([]byte(g.Read("logs/access.log")), []byte("ed HTTP/")) == rounds*protocols*3
	})
	if n := g.CountLog(`client timed out .* while sending response`); n < rounds*protocols*3 {
		t.Errorf("only %d timeouts were logged", n)
	}
	expectHeapUnder(t, g, 48)
}

func TestIdleFloodsMakeRoom(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, net.Conn){
		"silent":     func(*testing.T, net.Conn) {},
		"keep-alive": func(t *testing.T, conn net.Conn) { roundTrip(t, conn, plainGet) },
		"lingering": func(t *testing.T, conn net.Conn) {
			roundTrip(t, conn, "GET / HTTP/1.0\r\n\r\n")
			_, _ = conn.Read(make([]byte, 1))
		},
		"HTTP/2": func(_ *testing.T, conn net.Conn) { speakHTTP2(conn, 1000).sync() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit = 32
			g := harness.Start(t, watchedConfig(limit, `lingering_close always; lingering_timeout 1h; lingering_time 1h; return 200 ok;`))
			for range 8 {
				accepted := func() float64 { return g.Metrics()["gateway_connections_accepted_total"] }
				before := accepted()
				for range limit {
					open(t, g.Dial())
				}
				harness.Eventually(t, "the flood", func() bool { return accepted() == before+limit })
				expectOthersServed(g)
			}
			if open := g.Metrics()["gateway_connections"]; open > limit {
				t.Errorf("%v connections are open", open)
			}
			g.WaitLog(`\[warn\] .* 32 worker_connections are not enough, reusing connections`)
			expectHeapUnder(t, g, 48)
		})
	}
}

func TestBusyConnectionsAreNotGivenUpForNewOnes(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, watchedConfig(2, `location / { `+untilReleased+` }`))
	plain, framed := g.Dial(), speakHTTP2(g.Dial(), 1000)
	_, _ = io.WriteString(plain, plainGet)
	framed.get("/")
	g.WaitLog("holding 2")
	if _, err := g.Try("GET", "/", ""); err == nil {
		t.Error("a third connection was served")
	}
	g.WaitLog(`\[alert\] .* 2 worker_connections are not enough\n`)
	g.Write("release", "")
	if _, body := roundTrip(t, plain, ""); body != "released" || framed.readBody(t, nil) != len(body) {
		t.Errorf("got %q", body)
	}
}

func TestHugeBodiesPassInConstantMemory(t *testing.T) {
	t.Parallel()
	size := int64(100 << 20)
	if harness.Race {
		size = 10 << 20 // it is slow, and the other run measures the heap
	}
	block := make([]byte, 1<<20-1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	body := func() io.Reader {
		parts := make([]io.Reader, size>>20+1)
		for i := range parts {
			parts[i] = bytes.NewReader(block)
		}
		return io.LimitReader(io.MultiReader(parts...), size)
	}
	sum := func(r io.Reader) string {
		hash := crc32.NewIEEE()
		n, _ := io.Copy(hash, r)
		return strconv.FormatInt(n, 10) + " " + strconv.Itoa(int(hash.Sum32()))
	}
	want := sum(body())
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Received", sum(r.Body))
		_, _ = io.Copy(w, body())
	})
	g := proxyingTo(t, backend.Addr, watchedConfig(16, `
		client_max_body_size 0; proxy_http_version 1.1;
		location /buffered { proxy_pass http://{{backend}}; }
		location /streamed { proxy_buffering off; proxy_request_buffering off; proxy_pass http://{{backend}}; }`))
	for _, http2 := range []bool{false, true} {
		transport := &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		for _, path := range []string{"/buffered", "/streamed"} {
			reply, err := (&http.Client{Transport: transport, Timeout: 4 * harness.Patience}).Post(g.URL(path), "", body())
			if err != nil {
				t.Fatal(err)
			}
			if up, down := reply.Header.Get("Received"), sum(reply.Body); up != want || down != want {
				t.Errorf("%s %s: sent %q and got %q, want %q", reply.Proto, path, up, down, want)
			}
			_ = reply.Body.Close()
		}
	}
	expectHeapUnder(t, g, 32)
}
