package dev

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// RedisName leads to Redis, on any port.
const RedisName = "redis.dev.test"

// redisRange has the addresses that DNS gives for Redis. Nothing listens on them:
// dials are redirected, which needs no privileges and works where loopback is one address.
var redisRange = netip.MustParsePrefix("127.63.79.0/24")

// redisServer is where the data is.
type redisServer interface {
	addr() string
	dial() (net.Conn, error)
}

// ownRedis is the address of the user's server: HOST:PORT or unix:PATH.
type ownRedis string

func (r ownRedis) addr() string { return string(r) }

func (r ownRedis) dial() (net.Conn, error) {
	const timeout = 5 * time.Second
	if path, ok := strings.CutPrefix(string(r), "unix:"); ok {
		return net.DialTimeout("unix", path, timeout)
	}
	return net.DialTimeout("tcp", string(r), timeout)
}

// movableRedis is Redis as scripts see it: a relay to the server, at an address that can change.
type movableRedis struct {
	names  []string
	server redisServer
	// left is the address before the current one, or nil.
	current, left atomic.Pointer[relay]
}

// move gives Redis its next address. The old one refuses connections, unless it
// was frozen: then it stays so, as when a machine hangs and is replaced.
func (r *movableRedis) move() error {
	ip, old := redisRange.Addr().Next(), r.current.Load()
	if old != nil && redisRange.Contains(old.ip.Next().Next()) {
		ip = old.ip.Next()
	}
	next, err := startRelay(ip, r.server)
	if err != nil {
		return err
	}
	r.left.Swap(old).close()
	r.current.Store(next)
	if old != nil && !old.frozen() {
		old.close()
	}
	return nil
}

// redirect implements resolver.Env.Redirect.
func (r *movableRedis) redirect(addr netip.AddrPort) netip.AddrPort {
	if !redisRange.Contains(addr.Addr()) {
		return addr
	}
	for _, relay := range []*relay{r.current.Load(), r.left.Load()} {
		if relay != nil && relay.ip == addr.Addr() && relay.life.Err() == nil {
			return relay.listener.Addr().(*net.TCPAddr).AddrPort()
		}
	}
	return netip.AddrPortFrom(loopback, 0) // Nothing can listen there.
}

func (r *movableRedis) close() {
	r.current.Load().close()
	r.left.Load().close()
}

// relay is Redis at one address.
type relay struct {
	ip       netip.Addr
	server   redisServer
	listener net.Listener
	life     context.Context
	end      context.CancelFunc
	// thawed is nil unless the relay is frozen, and is closed when that ends.
	thawed atomic.Pointer[chan struct{}]
	// clients has the open connections, as keys.
	clients sync.Map
}

func startRelay(ip netip.Addr, server redisServer) (*relay, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{ip: ip, server: server, listener: listener}
	r.life, r.end = context.WithCancel(context.Background())
	go acceptEach(listener, r.serve)
	return r, nil
}

func (r *relay) serve(client net.Conn) {
	r.clients.Store(client, nil)
	defer r.clients.Delete(client)
	server, err := r.server.dial()
	if err != nil {
		return
	}
	hangUp := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(r.life, hangUp)()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(gate{r, to}, from) // Whichever side ends, both do.
		hangUp()
	}
	go pass(client, server)
	pass(server, client)
}

// gate holds writes back while its relay is frozen.
type gate struct {
	relay *relay
	to    io.Writer
}

func (g gate) Write(p []byte) (int, error) {
	if thawed := g.relay.thawed.Load(); thawed != nil {
		select {
		case <-*thawed:
		case <-g.relay.life.Done():
			return 0, net.ErrClosed
		}
	}
	return g.to.Write(p)
}

func (r *relay) frozen() bool { return r.thawed.Load() != nil }

func (r *relay) freeze() {
	thawed := make(chan struct{})
	r.thawed.CompareAndSwap(nil, &thawed)
}

func (r *relay) thaw() {
	if thawed := r.thawed.Swap(nil); thawed != nil {
		close(*thawed)
	}
}

// close drops the relay's connections before it returns. A nil one has none.
func (r *relay) close() {
	if r != nil {
		r.end()
		_ = r.listener.Close()
		for client := range r.clients.Range {
			_ = client.(net.Conn).Close()
		}
	}
}
