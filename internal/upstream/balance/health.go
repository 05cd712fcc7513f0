package balance

import "time"

// Check stands for one active health check of a group, or for a set of them.
type Check uint64

// MaxChecks is how many health checks a group can have.
const MaxChecks = 64

// AddCheck makes room for a health check, if there is any. A mandatory one keeps each
// peer out until it has passed.
func (g *Group) AddCheck(mandatory bool) (Check, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.checks == MaxChecks {
		return 0, false
	}
	check := Check(1) << g.checks
	g.checks++
	if mandatory {
		g.mandatory |= check
		for _, peer := range g.peers {
			peer.unchecked |= check
		}
	}
	return check, true
}

// SetHealth records the verdict of a check. A peer gets new requests only while it
// fails none; those that it has go on.
func (g *Group) SetHealth(peer *Peer, check Check, healthy bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	peer.unchecked &^= check
	if !healthy {
		peer.failing |= check
		return
	}
	if peer.failing&check != 0 {
		// Failures from before it recovered would keep it out for nothing.
		peer.fails, peer.effectiveWeight = 0, peer.Server.Weight
	}
	peer.failing &^= check
}

// State says whether a peer gets requests, in the words of NGINX Plus.
type State string

// The states.
const (
	Up          State = "up"
	Down        State = "down"      // marked so in the configuration, or by a script
	Unavailable State = "unavail"   // has reached max_fails
	Checking    State = "checking"  // awaits a mandatory health check
	Unhealthy   State = "unhealthy" // has failed a health check
)

func (p *Peer) state(now time.Time, lone bool) State {
	switch {
	case p.down:
		return Down
	case p.failing != 0:
		return Unhealthy
	case p.unchecked != 0:
		return Checking
	case p.fails > 0 && !lone && p.fails >= p.Server.MaxFails && now.Sub(p.checkedAt) <= p.Server.FailTimeout:
		return Unavailable
	}
	return Up
}

// PeerInfo describes a peer at one moment.
type PeerInfo struct {
	Server, Addr       string
	Weight             int
	Backup             bool
	State              State
	Active             int
	Requests, Failures uint64
}

// Snapshot describes every peer.
func (g *Group) Snapshot(now time.Time) []PeerInfo {
	g.mu.Lock()
	defer g.mu.Unlock()
	infos := make([]PeerInfo, len(g.peers))
	for i, p := range g.peers {
		infos[i] = PeerInfo{
			Server: p.Server.Name, Addr: p.Name, Weight: p.Server.Weight, Backup: p.Server.Backup,
			State: p.state(now, len(g.peers) == 1), Active: p.active, Requests: p.requests, Failures: p.failures,
		}
	}
	return infos
}
