package transport

import (
	"bytes"
	"errors"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/proxyheader"
	"gateway/internal/sys/errlog"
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
		return x.handshake(address)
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
	header, err := proxyheader.Parse(x.unread())
	for errors.Is(err, proxyheader.ErrIncomplete) {
		if x.fill() != nil {
			return false
		}
		header, err = proxyheader.Parse(x.unread())
	}
	if err != nil {
		x.conn.logf(address, errlog.Error, "reading PROXY protocol", "%v", err)
		return false
	}
	if header.Source.IsValid() {
		x.conn.info.Proxy = &inbound.ProxyHeader{Source: header.Source, Destination: header.Destination, TLVs: header.TLVs}
	}
	x.taken += header.Length
	return true
}
