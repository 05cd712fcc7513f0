package cosocket

import (
	"gateway/internal/net/connpool"
	"gateway/internal/net/dial"
)

// A conn is an outgoing connection. It outlives the sockets that take it from a pool.
type conn struct {
	connpool.Socket
	peer    dial.Peer
	session *Session // nil without TLS
	reused  int
	watcher respWatcher
}

func (c *conn) String() string { return c.peer.Addr.String() }
