package resolver

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

const (
	// maxSockets bounds the UDP sockets to one server, and the TCP connections to
	// all. Without it, a silent server would cost a descriptor for every query.
	maxSockets = 16
	// maxDatagram is the largest UDP reply that is read, as in nginx.
	maxDatagram = 4096
)

// sockets carries queries to DNS servers. A query gets a UDP socket of its own,
// whose port a forger has to guess, until there are maxSockets to share.
type sockets struct {
	mu      sync.Mutex
	open    map[netip.AddrPort][]*udpSocket
	streams chan struct{} // one token for each TCP connection
}

// A udpSocket is open for as long as a query waits on it.
type udpSocket struct {
	net.Conn
	server  netip.AddrPort
	waiting map[uint16][]*question // by query id, guarded by the lock of sockets
}

type question struct {
	query *dns.Msg
	reply chan *dns.Msg // gets nil if the socket fails
}

func (q *question) settle(reply *dns.Msg) {
	select {
	case q.reply <- reply:
	default:
	}
}

// exchange returns the server's reply, or nil if it cannot be had.
func (s *sockets) exchange(ctx context.Context, server netip.AddrPort, query *dns.Msg) *dns.Msg {
	reply := s.overUDP(ctx, server, query)
	if reply != nil && reply.Truncated {
		return s.overTCP(ctx, server, query)
	}
	return reply
}

func (s *sockets) overUDP(ctx context.Context, server netip.AddrPort, query *dns.Msg) *dns.Msg {
	packet, err := query.Pack()
	if err != nil || ctx.Err() != nil {
		return nil
	}
	q := &question{query, make(chan *dns.Msg, 1)}
	socket := s.join(server, q)
	if socket == nil {
		return nil
	}
	defer s.leave(socket, q)
	if _, err := socket.Write(packet); err != nil {
		return nil
	}
	select {
	case reply := <-q.reply:
		return reply
	case <-ctx.Done():
		return nil
	}
}

func (s *sockets) join(server netip.AddrPort, q *question) *udpSocket {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open, s.streams = map[netip.AddrPort][]*udpSocket{}, make(chan struct{}, maxSockets)
	}
	open := s.open[server]
	var socket *udpSocket
	if len(open) < maxSockets {
		if conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server)); err == nil {
			socket = &udpSocket{conn, server, map[uint16][]*question{}}
			s.open[server] = append(open, socket)
			go s.read(socket)
		}
	}
	if socket == nil {
		if len(open) == 0 {
			return nil
		}
		socket = open[rand.N(len(open))]
	}
	socket.waiting[q.query.Id] = append(socket.waiting[q.query.Id], q)
	return socket
}

func (s *sockets) leave(socket *udpSocket, q *question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := q.query.Id
	socket.waiting[id] = slices.DeleteFunc(socket.waiting[id], func(other *question) bool { return other == q })
	if len(socket.waiting[id]) == 0 {
		delete(socket.waiting, id)
	}
	if len(socket.waiting) == 0 {
		s.closeLocked(socket)
	}
}

func (s *sockets) closeLocked(socket *udpSocket) {
	_ = socket.Close()
	s.open[socket.server] = slices.DeleteFunc(s.open[socket.server], func(other *udpSocket) bool { return other == socket })
}

// read hands out replies until the socket is closed or the server refuses.
func (s *sockets) read(socket *udpSocket) {
	packet := make([]byte, maxDatagram)
	for {
		n, err := socket.Read(packet)
		if err != nil {
			break
		}
		reply := new(dns.Msg)
		if reply.Unpack(slices.Clone(packet[:n])) != nil && !reply.Truncated {
			continue
		}
		s.mu.Lock()
		for _, q := range socket.waiting[reply.Id] {
			if answers(reply, q.query) {
				q.settle(reply)
			}
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeLocked(socket)
	for _, questions := range socket.waiting {
		for _, q := range questions {
			q.settle(nil)
		}
	}
}

func (s *sockets) overTCP(ctx context.Context, server netip.AddrPort, query *dns.Msg) *dns.Msg {
	select {
	case s.streams <- struct{}{}:
		defer func() { <-s.streams }()
	case <-ctx.Done():
		return nil
	}
	// The query has been sent again by then, and others may be waiting for the token.
	ctx, cancel := context.WithTimeout(ctx, 2*lastResend)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server.String())
	if err != nil {
		return nil
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn := &dns.Conn{Conn: socket}
	if conn.WriteMsg(query) != nil {
		return nil
	}
	for {
		reply, err := conn.ReadMsg()
		if reply == nil || err == nil && answers(reply, query) {
			return reply
		}
	}
}

func answers(reply, query *dns.Msg) bool {
	if !reply.Response || reply.Id != query.Id {
		return false
	}
	if len(reply.Question) == 0 {
		return reply.Truncated || reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError
	}
	got, asked := reply.Question[0], query.Question[0]
	return got.Qtype == asked.Qtype && strings.EqualFold(got.Name, asked.Name)
}
