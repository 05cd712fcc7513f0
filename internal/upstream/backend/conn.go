// Package backend owns connections to upstream servers: their TLS, and what makes one fit
// to stand in for another. It does not choose addresses, and knows nothing of
// configuration syntax, requests or Lua.
package backend

import (
	"net/netip"
	"time"

	"gateway/internal/net/connpool"
	"gateway/internal/net/netio"
)

// A Protocol is what is spoken on a connection. Its address is its identity.
type Protocol struct {
	// ALPN is offered in the TLS handshake.
	ALPN []string
}

// Key is all that must be equal for one connection to stand in for another.
type Key struct {
	Addr  netio.Addr
	Local netip.AddrPort
	// TLS is nil for plain text. ServerName is the name that it sends or verifies.
	TLS        *TLS
	ServerName string
	// Identity names the client's certificate, where variables choose it.
	Identity string
	// Protocol is nil for a health check.
	Protocol *Protocol
}

// Conn is a connection to an upstream server. One goroutine may read while another writes.
type Conn struct {
	connpool.Socket
	Key    Key
	Opened time.Time
	// Requests counts those that the connection has been used for.
	Requests int
	// State is what the protocol keeps between requests, in a type of its own.
	State any
}

// NewConn wraps a connected socket. If key has TLS, Handshake comes next.
func NewConn(socket *netio.Conn, key Key, now time.Time) *Conn {
	return &Conn{Socket: connpool.Socket{Conn: socket}, Key: key, Opened: now}
}
