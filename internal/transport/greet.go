package transport

import (
	"bufio"
	"bytes"
	"net"
	"net/netip"
	"time"

	"github.com/pires/go-proxyproto"

	"gateway/internal/errlog"
	"gateway/internal/httpcore"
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

func unmapped(addr *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), addr.AddrPort().Port())
}
