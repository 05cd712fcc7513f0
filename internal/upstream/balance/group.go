// Package balance chooses among the servers of an upstream group, by nginx's methods,
// and keeps count of their failures. It opens no connections, and knows nothing of
// configuration syntax, HTTP or Lua.
//
// All workers share one Group, as they do in nginx when the upstream has a zone.
package balance

import (
	"slices"
	"sync"
	"time"

	"gateway/internal/net/netio"
)

// Server is one server directive. It does not change once it is in a Group.
type Server struct {
	// Name is the address as it was written.
	Name        string
	Weight      int
	MaxFails    int // 0 turns the counting off
	MaxConns    int // 0 is no limit
	FailTimeout time.Duration
	Backup      bool
	Down        bool
	// Route names the server to clients, in place of a digest of its address.
	Route string
	// Drain means that it gets only the clients that it already has.
	Drain bool
}

// NewServer returns a server with nginx's defaults.
func NewServer(name string) *Server {
	return &Server{Name: name, Weight: 1, MaxFails: 1, FailTimeout: 10 * time.Second}
}

// Peer is one address of a Server.
type Peer struct {
	Server *Server
	Addr   netio.Addr
	// Name is Addr as text.
	Name string
	// ID is how a sticky client asks for it.
	ID string

	// The rest is guarded by the group's lock.
	active          int
	currentWeight   int
	effectiveWeight int // lowered by failures, and recovered by one with each choice
	fails           int
	failedAt        time.Time
	checkedAt       time.Time // of the last failure, or of the last trial since
	failing         Check     // the health checks that it has failed
	unchecked       Check     // the mandatory ones that have no result yet
	removed         bool
	down            bool // as its Server, until SetDown
	requests        uint64
	failures        uint64
	took            time.Duration // the average of its replies, as of observedAt
	observedAt      time.Time
}

// Group is the servers of one upstream. It is safe for concurrent use.
type Group struct {
	method Method

	mu        sync.Mutex
	servers   []*Server
	peers     []*Peer // in the order of servers; replaced, never changed
	primary   []*Peer
	backup    []*Peer
	weight    int // of primary
	tries     int
	ring      []point
	checks    int
	mandatory Check
}

// NewGroup returns a group with no servers.
func NewGroup(method Method) *Group { return &Group{method: method} }

// Method is how the group chooses.
func (g *Group) Method() Method { return g.method }

// Member is a server with its addresses, which may be none as yet.
type Member struct {
	Server *Server
	Addrs  []netio.Addr
}

// Set adds servers, or changes the addresses of those already there. An address that
// stays keeps its record. It returns the addresses that no server has any more.
func (g *Group) Set(members ...Member) (gone []netio.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peersOf := make(map[*Server][]*Peer, len(g.servers))
	for _, server := range g.servers {
		peersOf[server] = nil
	}
	for _, peer := range g.peers {
		peersOf[peer.Server] = append(peersOf[peer.Server], peer)
	}
	for _, member := range members {
		old, known := peersOf[member.Server]
		if !known {
			g.servers = append(g.servers, member.Server)
		}
		peersOf[member.Server] = g.peersFor(member, old)
	}
	before, present := g.peers, map[netio.Addr]bool{}
	g.peers, g.primary, g.backup, g.weight, g.tries = nil, nil, nil, 0, 0
	for _, server := range g.servers {
		for _, peer := range peersOf[server] {
			g.place(peer)
			present[peer.Addr] = true
		}
	}
	if g.method == ConsistentHash {
		g.ring = newRing(g.servers)
	}
	for _, peer := range before {
		if !present[peer.Addr] {
			peer.removed, gone = true, append(gone, peer.Addr)
		}
	}
	return gone
}

func (g *Group) peersFor(member Member, old []*Peer) []*Peer {
	peers := make([]*Peer, len(member.Addrs))
	for i, addr := range member.Addrs {
		if at := slices.IndexFunc(old, func(p *Peer) bool { return p.Addr == addr }); at >= 0 {
			peers[i] = old[at]
			continue
		}
		peers[i] = &Peer{
			Server: member.Server, Addr: addr, Name: addr.String(), ID: peerID(member.Server, addr.String()),
			effectiveWeight: member.Server.Weight, unchecked: g.mandatory, down: member.Server.Down,
		}
	}
	return peers
}

func (g *Group) place(peer *Peer) {
	g.peers = append(g.peers, peer)
	if peer.Server.Backup {
		g.backup = append(g.backup, peer)
	} else {
		g.primary = append(g.primary, peer)
		g.weight += peer.Server.Weight
	}
	g.tries += peer.tries()
}

// Peers returns the present peers. The caller must not change the slice.
func (g *Group) Peers() []*Peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peers
}

// Tries is how many peers one request may try.
func (g *Group) Tries() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tries
}

// Release ends the use of a peer that did not fail. It reports whether the peer is still in
// the group and healthy, so that a connection to it is worth keeping.
func (g *Group) Release(peer *Peer) (wanted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peer.active--
	peer.passTrial()
	return !peer.removed && peer.failing == 0
}

// Succeed forgives a peer's failures while it is still in use, as when a stream has connected.
func (g *Group) Succeed(peer *Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peer.passTrial()
}

func (p *Peer) passTrial() {
	if p.failedAt.Before(p.checkedAt) {
		p.fails = 0
	}
}

// Fail is Release for a peer that failed. It reports whether that has taken the peer out for
// its fail_timeout. As in nginx, a lone peer is never taken out.
func (g *Group) Fail(peer *Peer, now time.Time) (disabled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peer.active--
	peer.failures++
	limit := peer.Server.MaxFails
	if len(g.peers) == 1 || limit == 0 {
		return false
	}
	peer.fails++
	peer.failedAt, peer.checkedAt = now, now
	peer.effectiveWeight = max(peer.effectiveWeight-peer.Server.Weight/limit, 0)
	return peer.fails >= limit
}
