package harness

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Backend is an HTTP server for a gateway to pass requests to.
type Backend struct {
	*httptest.Server
	Addr string
	// Requests and Connections count what it has been sent.
	Requests, Connections atomic.Int64
}

// NewBackend prepares a backend, for a test that sets its TLS or its listener before it starts it.
func NewBackend(t testing.TB, handler http.HandlerFunc) *Backend {
	b := new(Backend)
	b.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.Requests.Add(1)
		handler(w, r)
	}))
	b.Addr = b.Listener.Addr().String()
	b.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			b.Connections.Add(1)
		}
	}
	t.Cleanup(func() {
		b.CloseClientConnections()
		b.Close()
	})
	return b
}

// StartOn starts a prepared backend on a listener of the test's choosing.
func (b *Backend) StartOn(listener net.Listener) {
	_ = b.Listener.Close() // it was never used
	b.Listener, b.Addr = listener, listener.Addr().String()
	b.Start()
}

// StartBackend serves plain HTTP on 127.0.0.1.
func StartBackend(t testing.TB, handler http.HandlerFunc) *Backend {
	b := NewBackend(t, handler)
	b.Start()
	return b
}

// Says is a handler that reads the request and gives one answer.
func Says(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// StartRawBackend returns the address of a server that calls handle with each request's
// head, as it was sent. The connection is closed when handle returns false.
func StartRawBackend(t testing.TB, handle func(head string, rest *bufio.Reader, conn net.Conn) bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				<-t.Context().Done()
				_ = conn.Close()
			}()
			running.Go(func() { serveRaw(conn, handle) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func serveRaw(conn net.Conn, handle func(string, *bufio.Reader, net.Conn) bool) {
	defer func() { _ = conn.Close() }()
	reader, head := bufio.NewReader(conn), ""
	for {
		line, err := reader.ReadString('\n')
		head += line
		if err != nil {
			return
		}
		if strings.HasSuffix(head, "\r\n\r\n") {
			if !handle(head, reader, conn) {
				return
			}
			head = ""
		}
	}
}
