// Package streamtransport owns the listening sockets of the stream block, and turns their
// connections and datagrams into sessions of streamcore. It gives them no meaning.
//
// A session belongs to the configuration that it began in. Sockets outlive configurations.
package streamtransport

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/net/netio"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Server is the process's stream sockets. Open, and the methods of its generations other
// than Wait and Close, are for one goroutine at a time.
type Server struct {
	host      hostio.Host
	hasRoom   func(*config.Config) bool
	keys      *tls.Config
	listeners map[string]*listener
	current   *Generation
}

// New returns a server with no sockets. hasRoom applies worker_connections, which HTTP shares.
func New(host hostio.Host, hasRoom func(*config.Config) bool) *Server {
	return &Server{host: host, hasRoom: hasRoom, keys: inbound.NewTicketKeys()}
}

// listener is the sockets of one address.
type listener struct {
	server  *Server
	spec    hostio.ListenSpec
	sockets []socket
	serving sync.WaitGroup
	binding atomic.Pointer[binding]
}

// socket starts sessions.
type socket interface {
	serve()
	// stop makes serve return, and release follows once it has.
	stop()
	release()
}

// binding is what a configuration says of a listener.
type binding struct {
	gen    *Generation
	socket *streamcore.Socket
}

func (s *Server) listen(spec hostio.ListenSpec) (*listener, error) {
	files, err := hostio.ListenAll(s.host, spec)
	if err != nil {
		return nil, err
	}
	defer func() { _ = hostio.CloseAll(files) }() // the sockets are duplicates
	ln, open := &listener{server: s, spec: spec}, newTCPSocket
	if spec.Datagram {
		open = newUDPSocket
	}
	for _, file := range files {
		socket, err := open(ln, file)
		if err != nil {
			ln.close()
			return nil, fmt.Errorf("listen() to %s failed %s", spec, errlog.Errno(err))
		}
		ln.sockets = append(ln.sockets, socket)
	}
	return ln, nil
}

// close returns once every client that was accepted has its session, so a drain waits for them all.
func (ln *listener) close() {
	for _, socket := range ln.sockets {
		socket.stop()
	}
	ln.serving.Wait()
	for _, socket := range ln.sockets {
		socket.release()
	}
	if ln.spec.Path != "" {
		_ = ln.server.host.Remove(ln.spec.Path) // nor here: the next start says if it is in the way
	}
}

func (ln *listener) logFailure(call string, err error) {
	ln.binding.Load().gen.config.Main.Log.Logf(errlog.Crit, "%s failed %s", call, errlog.Errno(err))
}

// admit counts s among the sessions of the current generation, which it returns, and readies
// it. It returns nil if there is no room. Otherwise run must follow.
func (ln *listener) admit(s *streamcore.Session, describe func(*config.Stats) *inbound.Connection) *Generation {
	b := ln.binding.Load()
	b.gen.config.Stats.Accepted.Add(1)
	if !ln.server.hasRoom(b.gen.config) {
		return nil
	}
	for !b.gen.enter(s) {
		ended := b
		b = ln.binding.Load()
		if b == ended {
			return nil
		}
	}
	s.Conn, s.Listener, s.TicketKeys, s.Retired = describe(b.gen.config.Stats), ln.spec, ln.server.keys, b.gen.retired
	s.Address = b.socket.For(s.Conn.Local.Addr())
	s.Start()
	return b.gen
}

type tcpSocket struct {
	*netio.Listener
	owner *listener
}

func newTCPSocket(ln *listener, file *os.File) (socket, error) {
	l, err := netio.NewListener(file)
	if err != nil {
		return nil, err
	}
	l.OnError = func(err error) { ln.logFailure("accept4()", err) }
	return tcpSocket{l, ln}, nil
}

func (t tcpSocket) stop() { _ = t.Close() } // nothing is lost if it fails

func (tcpSocket) release() {}

func (t tcpSocket) serve() {
	for {
		conn, err := t.AcceptConn()
		if err != nil {
			return
		}
		s := &streamcore.Session{Socket: conn}
		g := t.owner.admit(s, func(stats *config.Stats) *inbound.Connection { return inbound.Accepted(stats, t.owner.spec, conn) })
		if g == nil {
			_ = conn.Close()
			continue
		}
		go g.run(s)
	}
}
