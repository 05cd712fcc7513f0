// Package transport owns the listening sockets and client connections, and
// carries HTTP/1 and HTTP/2 to and from httpcore. It gives requests no meaning.
//
// An idle HTTP/1 connection has no goroutine and no buffer. It belongs to no
// configuration either: each request takes the one that is current, so a reload
// closes nothing that a client may be about to use.
package transport

import (
	"container/list"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Server is the process's sockets. It outlives configurations. Open, and the
// methods of its generations other than Wait, are for one goroutine at a time.
type Server struct {
	host      hostio.Host
	listeners map[string]*listener
	current   *Generation
	// tls holds the session ticket keys, so that sessions outlive a reload.
	tls     *tls.Config
	workers workerPool
	mount   Mount
	// lastEviction is the second in which one was last logged.
	lastEviction atomic.Int64

	mu    sync.Mutex
	conns list.List // of *conn, oldest first
}

// New returns a server with no sockets.
func New(host hostio.Host) *Server {
	s := &Server{host: host, listeners: map[string]*listener{}, tls: inbound.NewTicketKeys()}
	s.mount.listener.server, s.mount.calls = s, map[*mountedCall]struct{}{}
	return s
}

// listener is one address. Under reuseport it may have several sockets.
type listener struct {
	server  *Server
	sockets []*netio.Listener
	spec    hostio.ListenSpec
	binding atomic.Pointer[binding]
	closed  atomic.Bool
	// accepting counts the goroutines that accept on the sockets.
	accepting sync.WaitGroup
}

// binding is what a configuration says of a listener.
type binding struct {
	gen    *Generation
	socket *httpcore.Socket
}

// Open binds the sockets of c that are not open already. Nothing is served
// until the generation's Start.
func (s *Server) Open(c *config.Config) (*Generation, error) {
	g := newGeneration(s, c)
	if c.Mounting == config.Mounted {
		return g, nil
	}
	for _, socket := range httpcore.ServiceOf(c).Sockets {
		ln := s.listeners[socket.Spec.String()]
		if ln == nil {
			var err error
			ln, err = s.listen(socket.Spec)
			if err != nil {
				g.Abandon()
				return nil, err
			}
		}
		g.bindings[ln] = &binding{g, socket}
	}
	return g, nil
}

func (s *Server) listen(spec hostio.ListenSpec) (*listener, error) {
	files, err := hostio.ListenAll(s.host, spec)
	if err != nil {
		return nil, err
	}
	defer func() { _ = hostio.CloseAll(files) }()
	ln := &listener{server: s, spec: spec}
	for _, file := range files {
		socket, err := netio.NewListener(file)
		if err != nil {
			ln.close()
			return nil, fmt.Errorf("listen() to %s failed %s", spec, errlog.Errno(err))
		}
		socket.OnError = func(err error) {
			ln.binding.Load().gen.config.Main.Log.Logf(errlog.Crit, "accept4() failed %s", errlog.Errno(err))
			s.evictIdle()
		}
		ln.sockets = append(ln.sockets, socket)
	}
	return ln, nil
}

func (ln *listener) close() {
	if ln.closed.Swap(true) {
		return
	}
	for _, socket := range ln.sockets {
		_ = socket.Close() // nothing is lost if it fails
	}
	if ln.spec.Path != "" {
		_ = ln.server.host.Remove(ln.spec.Path) // nor here: the next start says if it is in the way
	}
}

// retire closes a listener that has served. Its generation is kept until the accepting
// has ended, since a connection may have left the backlog and not yet be counted.
func (ln *listener) retire() {
	b := ln.enter()
	ln.close()
	if b != nil {
		go func() {
			ln.accepting.Wait()
			b.gen.leave()
		}()
	}
}

// enter joins the listener's current generation, or returns nil if that has closed.
func (ln *listener) enter() *binding {
	for {
		b := ln.binding.Load()
		b.gen.users.Add(1)
		if ln.binding.Load() == b && !b.gen.closed.Load() {
			return b
		}
		b.gen.leave()
		if ln.binding.Load() == b {
			return nil
		}
	}
}

func (ln *listener) accept(from *netio.Listener) {
	for {
		socket, err := from.AcceptConn()
		if err != nil {
			return
		}
		b := ln.enter()
		if b == nil {
			_ = socket.Close()
			continue
		}
		cfg := b.gen.config
		cfg.Stats.Accepted.Add(1)
		if !ln.server.HasRoom(cfg) {
			_ = socket.Close()
			b.gen.leave()
			continue
		}
		newConn(ln, socket, b).start()
	}
}

// HasRoom makes room for one more connection, as nginx does, by closing idle ones.
// It logs a refusal. Any goroutine may call it.
func (s *Server) HasRoom(cfg *config.Config) bool {
	if cfg.MaxConnections == 0 || cfg.Stats.Active.Load() < int64(cfg.MaxConnections) {
		return true
	}
	if !s.evictIdle() {
		cfg.Main.Log.Logf(errlog.Alert, "%d worker_connections are not enough", cfg.MaxConnections)
		return false
	}
	if now := time.Now().Unix(); s.lastEviction.Swap(now) != now {
		cfg.Main.Log.Logf(errlog.Warn, "%d worker_connections are not enough, reusing connections", cfg.MaxConnections)
	}
	return true
}

// evictIdle closes a few of the oldest idle connections, and reports whether it found any.
func (s *Server) evictIdle() bool {
	const lookAt, evict = 256, 32
	var idle []*conn
	s.mu.Lock()
	most := min(max(s.conns.Len()/8, 1), evict)
	for range min(lookAt, s.conns.Len()) {
		oldest := s.conns.Front()
		s.conns.MoveToBack(oldest)
		if c, _ := oldest.Value.(*conn); c.giveUp() {
			idle = append(idle, c)
			if len(idle) == most {
				break
			}
		}
	}
	s.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
	return len(idle) > 0
}

// each calls fn for every connection that is open now.
func (s *Server) each(fn func(*conn)) {
	s.mu.Lock()
	all := make([]*conn, 0, s.conns.Len())
	for e := s.conns.Front(); e != nil; e = e.Next() {
		c, _ := e.Value.(*conn)
		all = append(all, c)
	}
	s.mu.Unlock()
	for _, c := range all {
		fn(c)
	}
}
