package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/process"
	"gateway/internal/modules/resolve"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/hostio"
)

// sink is a client that sends no body and takes any response.
type sink struct {
	httpcore.Stream
	body []byte
}

func (s *sink) WriteBody(p []byte, _ httpcore.WriteFlags) error {
	s.body = append(s.body, p...)
	return nil
}

func (*sink) WriteHead(*httpcore.Request) {}
func (*sink) Drain() error                { return nil }
func (*sink) WatchClient()                {}

// startProxy returns a function that passes one request to a backend, and returns the status and
// body of the response. The backend gives each request to reply, which says whether to go on.
func startProxy(t testing.TB, reply func(net.Conn) bool) func() (int, []byte) {
	return startProxyWith(t, reply, handle)
}

// startProxyWith is startProxy with content in place of proxy_pass's handler.
func startProxyWith(t testing.TB, reply func(net.Conn) bool, content func(*httpcore.Request) httpcore.Result) func() (int, []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			for lines := bufio.NewScanner(conn); lines.Scan() && (len(lines.Bytes()) > 0 || reply(conn)); {
				continue
			}
			_ = conn.Close()
		}
	}()
	tree, err := nginxconf.Parse("test", `error_log /dev/null; events {} http {
		upstream u { server `+listener.Addr().String()+`; keepalive 1; }
		server { location / {
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
			proxy_pass http://u;
		} }
	}`)
	if err != nil {
		t.Fatal(err)
	}
	replace := &config.Module{Name: "test", Protocol: nginxconf.HTTP, Attach: func(_ *config.Loader, s *config.Scope) error {
		if s.Kind == nginxconf.Location {
			httpcore.ScopeOf(s).Content = content
		}
		return nil
	}}
	cfg, err := config.Load(tree, []*config.Module{httpcore.CoreModule(), process.Module(), resolve.Module(), upstream.Module(), Module(), replace},
		config.Options{Prefix: t.TempDir() + "/", Host: hostio.Direct{}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cfg.Close()
		_ = listener.Close()
	})
	conn, client := &httpcore.Connection{RemoteText: "127.0.0.1"}, new(sink)
	return func() (int, []byte) {
		client.body = client.body[:0]
		r := httpcore.NewRequest(conn, httpcore.ServiceOf(cfg).Sockets[0].Address, client, time.Now())
		defer r.Release()
		r.Method, r.Version, r.RequestURI, r.URI = "GET", httpcore.HTTP11, "/a", "/a"
		r.Headers = append(r.Headers, httphead.Field{Name: "Accept", Value: "*/*"})
		if !r.Serve() {
			return 0, client.body
		}
		return r.FinalStatus(), client.body
	}
}

func BenchmarkSmallReply(b *testing.B) {
	reply := []byte("HTTP/1.1 200 OK\r\nServer: a\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok")
	request := startProxy(b, func(conn net.Conn) bool {
		_, err := conn.Write(reply)
		return err == nil
	})
	b.ReportAllocs()
	for b.Loop() {
		if status, _ := request(); status != 200 {
			b.Fatal(status)
		}
	}
}

// FuzzReply holds that a reply gives the same response however it is split on its way.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n\r\n1;a\r\no\r\n1\r\nk\r\n0\r\nX: 1\r\n\r\n",
		"HTTP/1.0 404 No\nLocation: http://u/x\n\nuntil the end",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nokzz",
		"HTTP/1.1 200 OK\r\n folded\r\n\r\n",
	} {
		for at := range len(seed) / 7 {
			f.Add(seed, uint(at*7))
		}
	}
	pieces := make(chan [2]string, 1)
	request := startProxy(f, func(conn net.Conn) bool {
		next := <-pieces
		_, _ = io.WriteString(conn, next[0])
		time.Sleep(time.Millisecond) // so that the rest is likely to be read apart
		_, _ = io.WriteString(conn, next[1])
		return false
	})
	f.Fuzz(func(t *testing.T, reply string, at uint) {
		at %= uint(len(reply) + 1)
		pieces <- [2]string{reply, ""}
		wantStatus, want := request()
		want = bytes.Clone(want)
		pieces <- [2]string{reply[:at], reply[at:]}
		if status, got := request(); status != wantStatus || !bytes.Equal(got, want) {
			t.Fatalf("split at %d: %d %q; whole: %d %q", at, status, got, wantStatus, want)
		}
	})
}
