package bench

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"strconv"
	"testing"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc"

	"gateway/tests/harness"
)

// backends is what both servers pass requests to.
type backends struct {
	http, grpc, websocket string
	fastcgi               string
	redis                 *harness.Redis
	cert                  *harness.Cert
}

const tenants = 64

var (
	smallFile = pattern(1 << 10)
	largeFile = pattern(1 << 20)
)

// pattern has a prime period, so that a lost or repeated block shows.
func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

func startBackends(t testing.TB) *backends {
	files, calls, sockets := listen(t), listen(t), listen(t)
	// Each of these ends with an error when the test closes its listener.
	go func() { _ = fasthttp.Serve(files, serveFile) }()
	echo := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(echoCall))
	t.Cleanup(echo.Stop)
	go func() { _ = echo.Serve(calls) }()
	go func() { _ = http.Serve(sockets, websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) })) }()

	scripts := listen(t)
	go func() { _ = fcgi.Serve(scripts, http.HandlerFunc(serveScript)) }()

	b := &backends{
		fastcgi: scripts.Addr().String(),
		http:    files.Addr().String(), grpc: calls.Addr().String(), websocket: sockets.Addr().String(),
		redis: harness.StartRedis(t), cert: harness.NewCert(t, "127.0.0.1"),
	}
	must(t, b.redis.Client.Set(t.Context(), "greeting", "hello from Redis", 0).Err())
	host, port, err := net.SplitHostPort(b.http)
	must(t, err)
	for i := range tenants {
		must(t, b.redis.Client.HSet(t.Context(), "route:t"+strconv.Itoa(i), "host", host, "port", port, "state", "up").Err())
	}
	return b
}

func serveFile(c *fasthttp.RequestCtx) {
	c.SetContentType("application/octet-stream")
	if bytes.HasSuffix(c.Path(), []byte("/large")) {
		c.Response.SetBodyRaw(largeFile)
	} else {
		c.Response.SetBodyRaw(smallFile)
	}
}

func serveScript(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(smallFile)))
	_, _ = w.Write(smallFile) // the client checks what it gets
}

func echoCall(_ any, stream grpc.ServerStream) error {
	var message []byte
	if err := stream.RecvMsg(&message); err != nil {
		return err
	}
	return stream.SendMsg(&message)
}

// rawCodec takes a *[]byte for a message, which spares the benchmark generated code.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = bytes.Clone(data)
	return nil
}
