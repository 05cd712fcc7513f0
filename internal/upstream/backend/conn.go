// Package backend owns connections to upstream servers: their TLS, and the pools that
// keep them between requests. It does not choose addresses, and knows nothing of
// configuration syntax, requests or Lua.
package backend

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"time"

	"gateway/internal/http/h2client"
	"gateway/internal/net/netio"
)

// Key is all that must be equal for one connection to stand in for another.
type Key struct {
	Addr  netio.Addr
	Local netip.AddrPort
	// TLS is nil for plain text. ServerName is the name that it sends or verifies.
	TLS        *TLS
	ServerName string
	// Identity names the client's certificate, where variables choose it.
	Identity string
	HTTP2    bool
}

// Conn is a connection to an upstream server. One goroutine may read while another writes.
type Conn struct {
	// Socket is for timeouts and interrupts. Bytes go through the Conn.
	Socket *netio.Conn
	Key    Key
	Opened time.Time
	// Requests counts those that the connection has been used for.
	Requests int
	// H2 is set by the first request of an HTTP/2 connection.
	H2 *h2client.Client

	tls    *tls.Conn
	noWait bool // makes the reads under TLS return errWouldWait

	// These are guarded by the pool's lock.
	pool         *Pool
	shelf        *shelf
	idle         bool
	older, newer *Conn
}

// NewConn wraps a connected socket. If key has TLS, Handshake comes next.
func NewConn(socket *netio.Conn, key Key, now time.Time) *Conn {
	return &Conn{Socket: socket, Key: key, Opened: now}
}

// Read waits for bytes and reads them.
func (c *Conn) Read(p []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Read(p)
	}
	return c.Socket.Read(p)
}

// TryRead is Read without the wait. It returns 0, nil when nothing has arrived.
func (c *Conn) TryRead(p []byte) (int, error) {
	if c.tls == nil {
		return c.Socket.TryRead(p)
	}
	c.noWait = true
	n, err := c.tls.Read(p)
	c.noWait = false
	if errors.Is(err, errWouldWait) {
		err = nil
	}
	return n, err
}

// WaitReadable waits for bytes, so that a buffer need not be held meanwhile. TLS may
// hold bytes of its own, so call it only when no more are due or TryRead has found none.
func (c *Conn) WaitReadable() error { return c.Socket.WaitReadable() }

// Write writes all of p.
func (c *Conn) Write(p []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Write(p)
	}
	return c.Socket.Write(p)
}

// WriteBuffers writes all the buffers, in one system call if it can.
func (c *Conn) WriteBuffers(bufs ...[]byte) (int, error) {
	if c.tls == nil {
		return c.Socket.WriteBuffers(bufs...)
	}
	// Each write is a record and a system call, so the pieces are put together.
	var record []byte
	for _, p := range bufs {
		record = append(record, p...)
	}
	return c.tls.Write(record)
}

// drained reports whether TLS holds nothing that the socket's flags cannot show.
func (c *Conn) drained() bool {
	if c.tls == nil {
		return true
	}
	n, err := c.TryRead(make([]byte, 1))
	return n == 0 && err == nil
}

// Close closes the connection without waiting for the peer. As in nginx, TLS sends no
// close_notify.
func (c *Conn) Close() { _ = c.Socket.Close() }

// errWouldWait is temporary, which crypto/tls takes to mean that reading can go on later.
var errWouldWait error = wouldWait{}

type wouldWait struct{}

func (wouldWait) Error() string   { return "no bytes yet" }
func (wouldWait) Timeout() bool   { return false }
func (wouldWait) Temporary() bool { return true }

// underTLS is the socket as crypto/tls reads it.
type underTLS struct {
	*netio.Conn
	owner *Conn
}

func (u underTLS) Read(p []byte) (int, error) {
	if !u.owner.noWait {
		return u.Conn.Read(p)
	}
	n, err := u.TryRead(p)
	if n == 0 && err == nil {
		err = errWouldWait
	}
	return n, err
}
