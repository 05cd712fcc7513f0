package cosocket

import (
	"crypto/tls"
	"time"

	"gateway/internal/net/netio"
)

// A conn is an outgoing connection. It outlives the sockets that take it from a pool.
type conn struct {
	*netio.Conn
	peer   Peer
	tls    *tls.Conn
	under  *underTLS
	reused int

	watcher respWatcher

	// Guarded by the lock of home while the connection is idle.
	home         *Pools
	pool         *pool // nil unless idle
	newer, older *conn
	idleFor      time.Duration
}

func (c *conn) String() string { return c.peer.Addr.String() }

func (c *conn) Read(p []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Write(p)
	}
	return c.Conn.Write(p)
}

// close sends no TLS alert, as nginx sends none, and so cannot block.
func (c *conn) close() { _ = c.Close() }

// clean reports whether the connection is open and has nothing left to read.
func (c *conn) clean() bool {
	return (c.tls == nil || c.under.drained(c.tls)) && c.Quiet()
}
