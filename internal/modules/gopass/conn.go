package gopass

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/httpcore"
)

// clientConn is the client's connection as a handler sees it: its addresses, and
// nothing to read or write until it has been hijacked.
type clientConn struct {
	info   *httpcore.Connection
	remote netip.AddrPort

	input    io.Reader
	hijacked net.Conn
	closed   chan struct{}
	close    sync.Once
}

func newClientConn(r *httpcore.Request) *clientConn {
	return &clientConn{info: r.Conn, remote: r.Remote, input: strings.NewReader("")}
}

// secureConn has the methods by which fasthttp knows TLS.
type secureConn struct{ *clientConn }

func (secureConn) Handshake() error { return nil }

func (c secureConn) ConnectionState() tls.ConnectionState { return c.info.TLS.ConnectionState }

func (c *clientConn) withTLS() net.Conn {
	if c.info.TLS != nil {
		return secureConn{c}
	}
	return c
}

func netAddr(ip netip.AddrPort, text string) net.Addr {
	if !ip.IsValid() {
		return &net.UnixAddr{Net: "unix", Name: strings.TrimPrefix(text, "unix:")}
	}
	return net.TCPAddrFromAddrPort(ip)
}

func (c *clientConn) LocalAddr() net.Addr { return netAddr(c.info.Local, c.info.LocalText) }

func (c *clientConn) RemoteAddr() net.Addr { return netAddr(c.remote, c.info.RemoteText) }

func (c *clientConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c *clientConn) Write(p []byte) (int, error) {
	if c.hijacked == nil {
		return 0, net.ErrClosed
	}
	return c.hijacked.Write(p)
}

func (c *clientConn) Close() error {
	if c.closed != nil {
		c.close.Do(func() { close(c.closed) })
	}
	return nil
}

func (c *clientConn) deadline(set func(net.Conn, time.Time) error, t time.Time) error {
	if c.hijacked == nil {
		return nil
	}
	return set(c.hijacked, t)
}

func (c *clientConn) SetDeadline(t time.Time) error { return c.deadline(net.Conn.SetDeadline, t) }

func (c *clientConn) SetReadDeadline(t time.Time) error {
	return c.deadline(net.Conn.SetReadDeadline, t)
}

func (c *clientConn) SetWriteDeadline(t time.Time) error {
	return c.deadline(net.Conn.SetWriteDeadline, t)
}

// serveUpgrade runs a handler that may hijack the connection, as WebSocket libraries do.
// Only a fasthttp.Server can call the function that Hijack was given, so one is
// made for the request, and is started with a head that fill then replaces.
func (c *call) serveUpgrade() httpcore.Result {
	r, result := c.request, httpcore.Status(500)
	conn := newClientConn(r)
	conn.input, conn.closed = strings.NewReader("GET / HTTP/1.1\r\nHost: gateway\r\n\r\n"), make(chan struct{})
	server := &fasthttp.Server{NoDefaultServerHeader: true, Logger: requestLog{r.Scope.Log}, Handler: func(ctx *fasthttp.RequestCtx) {
		result = c.run(ctx, func() httpcore.Result { return c.hijack(ctx, conn) })
		if ctx.LastTimeoutErrorResponse() != nil {
			return
		}
		ctx.HijackSetNoResponse(true)
		if conn.hijacked == nil {
			ctx.Hijack(func(net.Conn) {})
		}
	}}
	_ = server.ServeConn(conn.withTLS()) // result has the outcome
	<-conn.closed
	return result
}

// hijack sends the handler's 101 through the filters. With any other status it writes its own head.
func (c *call) hijack(ctx *fasthttp.RequestCtx, conn *clientConn) httpcore.Result {
	r := c.request
	if ctx.Response.StatusCode() == fasthttp.StatusSwitchingProtocols {
		ctx.Response.Header.SetNoDefaultContentType(true)
		c.setHead(&ctx.Response.Header)
		if err := r.SendHeader(); err != nil {
			return httpcore.Outcome(err)
		}
	}
	client, err := r.Hijack()
	if err != nil {
		return httpcore.Abort
	}
	client.Socket.SetWriteTimeout(r.Scope.Core.SendTimeout)
	conn.input, conn.hijacked = io.MultiReader(strings.NewReader(string(client.Buffered)), client.Conn), client.Conn
	return httpcore.Done
}
