package soak

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"gateway/tests/harness"
)

const (
	// unsteady names the one backend, and tenant, whose connections get reset.
	unsteady = "unsteady"
	// grpcSuffix makes a tenant's name that of its gRPC route.
	grpcSuffix = "-grpc"
)

// backend is one tenant's servers.
type backend struct {
	name       string
	http, grpc *resettable
}

func startBackend(t *testing.T, name string) *backend {
	b := &backend{name: name, http: listen(t), grpc: listen(t)}
	harness.NewBackend(t, b.serveHTTP).StartOn(b.http)
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(b.serveGRPC))
	go func() { _ = server.Serve(b.grpc) }()
	t.Cleanup(server.Stop)
	return b
}

func (b *backend) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		websocket.Handler(echoFrames).ServeHTTP(w, r)
		return
	}
	if strings.HasPrefix(r.URL.Path, "/cached/") {
		servePage(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	id := r.Header.Get("X-Id")
	size, _ := strconv.Atoi(r.Header.Get("X-Size"))
	w.Header().Set("X-Receipt", receipt(b.name, id, body))
	if rand.IntN(2) == 0 {
		w.Header().Set("Content-Length", strconv.Itoa(size))
	}
	reply := payload(id, size)
	for _, half := range [][]byte{reply[:size/2], reply[size/2:]} {
		if rand.IntN(10) == 0 {
			time.Sleep(rand.N(30 * time.Millisecond))
		}
		if b.name == unsteady && rand.IntN(30) == 0 {
			b.http.reset(r.RemoteAddr)
		}
		_, _ = w.Write(half)
		_ = http.NewResponseController(w).Flush()
	}
}

func echoFrames(socket *websocket.Conn) {
	for frame := []byte(nil); websocket.Message.Receive(socket, &frame) == nil; {
		_ = websocket.Message.Send(socket, frame)
	}
}

func (b *backend) serveGRPC(_ any, stream grpc.ServerStream) error {
	id := metadata.ValueFromIncomingContext(stream.Context(), "x-id")[0]
	var all []byte
	for message := []byte(nil); stream.RecvMsg(&message) == nil; all = append(all, message...) {
		_ = stream.SendMsg(&message)
	}
	stream.SetTrailer(metadata.Pairs("x-receipt", receipt(b.name, id, all)))
	return nil
}

// rawCodec sends bytes as they are, so that no generated code is needed.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "raw" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte(nil), data...)
	return nil
}

// resettable is a listener that can reset the connections it accepted.
type resettable struct {
	net.Listener
	open sync.Map // of the peer's address to *net.TCPConn
}

func listen(t *testing.T) *resettable {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return &resettable{Listener: l}
}

func (l *resettable) port() int { return l.Addr().(*net.TCPAddr).Port }

func (l *resettable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.open.Store(conn.RemoteAddr().String(), conn)
	}
	return conn, err
}

func (l *resettable) reset(peer string) {
	if conn, ok := l.open.LoadAndDelete(peer); ok {
		resetConn(conn.(net.Conn))
	}
}

func (l *resettable) resetAll() {
	for peer := range l.open.Range {
		l.reset(peer.(string))
	}
}

func resetConn(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
