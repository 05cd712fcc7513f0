package transport

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/pires/go-proxyproto"

	"gateway/internal/errlog"
	"gateway/internal/httpcore"
	"gateway/internal/netio"
)

// greeting is what a new connection turns out to speak.
type greeting uint8

const (
	speaksNothing greeting = iota
	speaksHTTP1
	speaksHTTP2
)

const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// greet takes a new connection through the PROXY protocol and TLS, all within client_header_timeout.
func (x *exchange) greet(b *binding) greeting {
	c, address := x.conn, x.conn.address(b)
	core := &address.Default.Scope.Core
	if !address.ProxyProtocol && !address.TLS && !address.HTTP2 && !core.HTTP2 {
		return speaksHTTP1
	}
	_ = c.socket.SetDeadline(time.Now().Add(core.HeaderTimeout)) // fails only once closed, as the reads then do
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	if address.ProxyProtocol && !x.readProxyHeader(address) {
		return speaksNothing
	}
	if len(x.unread()) == 0 && x.fill() != nil {
		return speaksNothing
	}
	if address.TLS {
		const handshakeRecord = 0x16
		if first := x.unread()[0]; first != handshakeRecord && first&0x80 == 0 {
			return speaksHTTP1 // to be told that this is an HTTPS port
		}
		return x.handshake(b, address)
	}
	for (address.HTTP2 || core.HTTP2) && !bytes.HasPrefix(x.unread(), []byte(http2Preface)) {
		if !bytes.HasPrefix([]byte(http2Preface), x.unread()) {
			return speaksHTTP1
		}
		if x.fill() != nil {
			return speaksNothing
		}
	}
	if address.HTTP2 || core.HTTP2 {
		return speaksHTTP2
	}
	return speaksHTTP1
}

func (x *exchange) readProxyHeader(address *httpcore.Address) bool {
	reader := bufio.NewReader(x.conn.socket)
	header, err := proxyproto.Read(reader)
	if err != nil {
		if !x.conn.socket.HungUp() {
			x.conn.logf(address, errlog.Error, "reading PROXY protocol", "broken header: %v", err)
		}
		return false
	}
	if source, destination, ok := header.TCPAddrs(); ok {
		x.conn.info.Proxy = &httpcore.ProxyHeader{Source: unmapped(source), Destination: unmapped(destination)}
	}
	rest, _ := reader.Peek(reader.Buffered()) // what is buffered can always be had
	x.in = append(x.in, rest...)
	return true
}

// replayConn is a socket with bytes that were read from it put back.
type replayConn struct {
	*netio.Conn
	ahead []byte
	// polling makes Read fail with netio.ErrInterrupted, which TLS survives, in place of waiting.
	polling   bool
	handshake *handshake
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.ahead) > 0 {
		n := copy(p, c.ahead)
		if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
			c.ahead = nil
		}
		return n, nil
	}
	if !c.polling {
		return c.Conn.Read(p)
	}
	n, err := c.TryRead(p)
	if n == 0 && err == nil {
		err = netio.ErrInterrupted
	}
	return n, err
}

// handshake is what chooseTLS needs to know, and what it decides.
type handshake struct {
	conn    *conn
	gen     *Generation
	address *httpcore.Address
	state   httpcore.TLSState
}

func (x *exchange) handshake(b *binding, address *httpcore.Address) greeting {
	c := x.conn
	h := &handshake{conn: c, gen: b.gen, address: address}
	secure := &secureConn{under: replayConn{Conn: c.socket, ahead: x.takeUnread(), handshake: h}}
	secure.Conn = tls.Server(&secure.under, c.listener.server.tls)
	err := secure.Handshake()
	secure.under.handshake = nil
	switch {
	case errors.Is(err, io.EOF):
		c.logf(address, errlog.Info, "SSL handshaking", "peer closed connection in SSL handshake")
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.logf(address, errlog.Info, "SSL handshaking", "client timed out (110: Connection timed out)")
	case err != nil:
		c.logf(address, errlog.Info, "SSL handshaking", "SSL_do_handshake() failed (SSL: %v)", err)
	}
	if err != nil {
		return speaksNothing
	}
	c.secure = secure
	c.info.TLS = &httpcore.TLSState{ConnectionState: secure.ConnectionState(), Server: h.state.Server, Config: h.state.Config}
	if c.info.TLS.NegotiatedProtocol == "h2" {
		return speaksHTTP2
	}
	return speaksHTTP1
}

var errHandshakeRejected = errors.New("handshake rejected")

func chooseTLS(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	under, _ := hello.Conn.(*replayConn)
	h := under.handshake
	hooked := &httpcore.Handshake{Hello: hello, Conn: h.conn.info, Scope: h.address.Default.Scope, Gone: under.HungUp}
	if hook := h.address.Default.OnClientHello; hook != nil {
		if err := hook(hooked); err != nil {
			return nil, err
		}
	}
	server := serverOf(h.address, hello.ServerName)
	if server.RejectHandshake {
		return nil, errHandshakeRejected
	}
	if hooked.Scope = server.Scope; server.OnCertificate != nil {
		if err := server.OnCertificate(hooked); err != nil {
			return nil, err
		}
	}
	config := h.gen.tlsConfig(h.address, server)
	if len(hooked.Edits) > 0 {
		config = config.Clone()
		for _, edit := range hooked.Edits {
			edit(config)
		}
	}
	h.state.Server, h.state.Config = server, config
	return config, nil
}

// serverOf is the server that SNI names.
func serverOf(address *httpcore.Address, serverName string) *httpcore.VirtualServer {
	if name, ok := httpcore.NormalizeHost(serverName); ok {
		return address.Server(name, nil)
	}
	return address.Default
}

type tlsVariant struct {
	base  *tls.Config
	http2 bool
}

// tlsConfig is the server's TLS configuration, with the protocols of the address.
func (g *Generation) tlsConfig(address *httpcore.Address, server *httpcore.VirtualServer) *tls.Config {
	variant := tlsVariant{server.TLS, address.HTTP2 || server.Scope.Core.HTTP2}
	if variant.base == nil {
		variant.base = address.Default.TLS
	}
	if known, ok := g.tlsConfigs.Load(variant); ok {
		config, _ := known.(*tls.Config)
		return config
	}
	config := &tls.Config{} // with no certificate, which fails the handshake
	if variant.base != nil {
		config = variant.base.Clone()
	}
	config.NextProtos = []string{"http/1.1", "http/1.0"}
	if variant.http2 {
		config.NextProtos = slices.Insert(config.NextProtos, 0, "h2")
	}
	g.tlsConfigs.Store(variant, config)
	return config
}

// adopt carries a TLS connection over to a new configuration, which judges its
// client certificate afresh. It reports whether the configuration was new.
func (c *conn) adopt(g *Generation, address *httpcore.Address) bool {
	old := c.info.TLS
	if old == nil || old.Server.Scope.Config == g.config {
		return false
	}
	info, server := *c.info, serverOf(address, old.ServerName)
	info.TLS = &httpcore.TLSState{ConnectionState: old.ConnectionState, Server: server, Config: g.tlsConfig(address, server)}
	c.info = &info
	return true
}

func unmapped(addr *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), addr.AddrPort().Port())
}
