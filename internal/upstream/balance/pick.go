package balance

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// Method is a way to choose a peer.
type Method uint8

// The methods. Each falls back to RoundRobin when it finds no peer.
const (
	RoundRobin Method = iota
	LeastTime
	LeastConn
	Hash
	ConsistentHash
	IPHash
	Random
	RandomTwo // the less busy of two random peers
)

// TakesBackup reports whether nginx allows backup servers with the method.
func (m Method) TakesBackup() bool { return m <= LeastConn }

// maxRehashes is how many unusable peers a hash or random method steps over.
const maxRehashes = 20

// Search is one request's way through a group. The zero value starts it.
type Search struct {
	// Key is for Hash and ConsistentHash, and Client for IPHash.
	Key    string
	Client netip.Addr
	// Wanted is the ID of the peer that the client had before, or "".
	Wanted string

	tried  []*Peer
	last   *Peer // kept apart from tried, so that a first try allocates nothing
	hash   uint32
	rounds int
	misses int
	lone   bool // the group has one peer, whose failures do not count
}

func (s *Search) allows(p *Peer, now time.Time) bool {
	return p != s.last && p.state(now, s.lone) == Up && (!p.Server.Drain || p.ID == s.Wanted) &&
		(p.Server.MaxConns == 0 || p.active < p.Server.MaxConns) && !slices.Contains(s.tried, p)
}

// Forget lets the peer that was picked last be picked again. It is for a failure that
// was the fault of a pooled connection.
func (s *Search) Forget() { s.last = nil }

// Pick returns a peer that the search has not tried, or nil if none is usable. The
// caller must Release or Fail it.
func (g *Group) Pick(s *Search, now time.Time) *Peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.lone = len(g.peers) == 1
	peer := g.pickWanted(s, now)
	if peer == nil {
		peer = g.pickByMethod(s, now)
	}
	if peer == nil {
		peer = g.pickIn(g.primary, s, now)
	}
	if peer == nil {
		peer = g.pickIn(g.backup, s, now)
	}
	if peer == nil {
		return nil
	}
	if s.last != nil {
		s.tried = append(s.tried, s.last)
	}
	s.last = peer
	if peer.fails > 0 && now.Sub(peer.checkedAt) > peer.Server.FailTimeout {
		peer.checkedAt = now // one trial in each fail_timeout
	}
	peer.active++
	peer.requests++
	return peer
}

func (g *Group) pickByMethod(s *Search, now time.Time) *Peer {
	keyed := g.method == Hash || g.method == ConsistentHash
	if g.method <= LeastConn || len(g.primary) < 2 || (keyed && s.Key == "") {
		return nil
	}
	for ; s.misses <= maxRehashes; s.misses++ {
		var peer *Peer
		switch g.method {
		case Hash:
			peer = g.atWeight(int(s.nextKeyHash()))
		case IPHash:
			peer = g.atWeight(int(s.nextClientHash()))
		case ConsistentHash:
			server := s.nextOnRing(g.ring)
			peer = roundRobin(g.primary, func(p *Peer) bool { return p.Server.Name == server && s.allows(p, now) })
		default:
			peer = g.atRandom(s, now)
		}
		if peer != nil && s.allows(peer, now) {
			return peer
		}
	}
	return nil
}

// atWeight lays the primary peers end to end, each as long as its weight, and returns
// the one at that position.
func (g *Group) atWeight(position int) *Peer {
	position %= g.weight
	for _, peer := range g.primary {
		position -= peer.Server.Weight
		if position < 0 {
			return peer
		}
	}
	return nil
}

func (g *Group) atRandom(s *Search, now time.Time) *Peer {
	first := g.atWeight(rand.IntN(g.weight))
	if g.method == Random || !s.allows(first, now) {
		return first
	}
	for range maxRehashes {
		if second := g.atWeight(rand.IntN(g.weight)); second != first && s.allows(second, now) {
			if compareLoad(second, first) < 0 {
				return second
			}
			break
		}
	}
	return first
}

// compareLoad compares active requests per unit of weight.
func compareLoad(a, b *Peer) int { return a.active*b.Server.Weight - b.active*a.Server.Weight }

func (g *Group) pickIn(peers []*Peer, s *Search, now time.Time) *Peer {
	if g.method != LeastConn && g.method != LeastTime {
		return roundRobin(peers, func(p *Peer) bool { return s.allows(p, now) })
	}
	compare := func(a, b *Peer) int {
		if g.method == LeastTime {
			return compareTime(a, b, now)
		}
		return compareLoad(a, b)
	}
	var least *Peer
	for _, peer := range peers {
		if s.allows(peer, now) && (least == nil || compare(peer, least) < 0) {
			least = peer
		}
	}
	return roundRobin(peers, func(p *Peer) bool { return s.allows(p, now) && compare(p, least) == 0 })
}

// roundRobin is the smooth weighted kind: weights 5, 1, 1 give a a b a c a a.
func roundRobin(peers []*Peer, usable func(*Peer) bool) *Peer {
	var best *Peer
	total := 0
	for _, peer := range peers {
		if !usable(peer) {
			continue
		}
		peer.currentWeight += peer.effectiveWeight
		total += peer.effectiveWeight
		peer.effectiveWeight = min(peer.effectiveWeight+1, peer.Server.Weight)
		if best == nil || peer.currentWeight > best.currentWeight {
			best = peer
		}
	}
	if best != nil {
		best.currentWeight -= total
	}
	return best
}
