// Package inbound is what HTTP and streams share on the client's side: listen addresses and
// their sockets, servers and their names, a connection's facts and variables, and the TLS
// handshake. It knows no protocol above TLS, and serves nothing itself.
package inbound

import (
	"crypto/tls"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/netio"
	"gateway/internal/net/proxyheader"
	"gateway/internal/net/tlsopt"
	"gateway/internal/sys/hostio"
)

// Connection is what sessions know of the client's connection. It does not
// change once its handshake is over, and HTTP/2's requests share it.
type Connection struct {
	// Number is $connection. It counts from 1.
	Number uint64
	Start  time.Time
	// Local and Remote are invalid on a Unix socket, where the texts start with "unix:".
	Local, Remote         netip.AddrPort
	LocalText, RemoteText string
	// TLS is nil on a plain connection.
	TLS *TLSState
	// Proxy is the PROXY protocol's header, if it gave addresses.
	Proxy *ProxyHeader
	// Script is what the Lua module keeps of the handshake, for ngx.ctx.
	Script any
	// Worker is the index plus one of the Lua worker that serves it, or 0 until one is needed.
	Worker atomic.Uint64
}

// TLSState is a finished handshake.
type TLSState struct {
	tls.ConnectionState
	Offer tlsopt.Offer
	// SessionID is nil if the session cannot be resumed.
	SessionID []byte
	// Server is the server whose configuration was used.
	Server *Server
	// Trust, if a hook set it, judges the client's certificate in place of the server's.
	Trust *certcheck.Trust

	// VerifyOnce guards Verified, where the ssl module keeps its verdict on the client's certificate.
	VerifyOnce sync.Once
	Verified   error
}

// ProxyHeader is what a PROXY protocol header gave.
type ProxyHeader struct {
	Source, Destination netip.AddrPort
	TLVs                proxyheader.TLVs
}

// NewConnection describes a client that has just been accepted, and counts it as active.
func NewConnection(stats *config.Stats, local netio.Addr, remote netip.AddrPort) *Connection {
	stats.Active.Add(1)
	return &Connection{
		Number: uint64(stats.Handled.Add(1)), Start: time.Now(), Local: local.IP, Remote: remote,
		LocalText: AddressText(local), RemoteText: AddressText(netio.Addr{IP: remote}),
	}
}

// Accepted is NewConnection for a socket from the listener of spec.
func Accepted(stats *config.Stats, spec hostio.ListenSpec, socket *netio.Conn) *Connection {
	local := netio.Addr{IP: spec.Addr, Path: spec.Path}
	if spec.Transparent || local.IP.Addr().IsUnspecified() {
		local = socket.Local()
	}
	return NewConnection(stats, local, socket.Remote())
}

// WithTLS returns a copy that has another TLS state.
func (c *Connection) WithTLS(state *TLSState) *Connection {
	other := &Connection{
		Number: c.Number, Start: c.Start, Local: c.Local, Remote: c.Remote, LocalText: c.LocalText, RemoteText: c.RemoteText,
		TLS: state, Proxy: c.Proxy, Script: c.Script,
	}
	other.Worker.Store(c.Worker.Load())
	return other
}

// Closed undoes NewConnection's count, and tells the scripts that ran for the handshake.
func (c *Connection) Closed(stats *config.Stats) {
	if script, ok := c.Script.(interface{ ConnectionClosed() }); ok {
		script.ConnectionClosed()
	}
	stats.Active.Add(-1)
}

// AddressText is an address as $remote_addr gives it.
func AddressText(addr netio.Addr) string {
	if !addr.IP.IsValid() {
		return "unix:" + addr.Path
	}
	return addr.IP.Addr().String()
}

// A Session is a request or a stream, as far as it is a client's.
type Session interface {
	config.Session
	Connection() *Connection
	// Client is the connection's remote address, or the one that realip put in its place.
	Client() (addr netip.AddrPort, text string)
}
