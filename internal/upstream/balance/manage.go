package balance

import "time"

// Record is nginx's bookkeeping for a peer, at one moment.
type Record struct {
	Server                         *Server
	Name                           string
	CurrentWeight, EffectiveWeight int
	Active, Fails                  int
	FailedAt, CheckedAt            time.Time
	Down                           bool
}

func (g *Group) side(backup bool) []*Peer {
	if backup {
		return g.backup
	}
	return g.primary
}

// Records describes the primary peers, or the backup ones.
func (g *Group) Records(backup bool) []Record {
	g.mu.Lock()
	defer g.mu.Unlock()
	var records []Record
	for _, p := range g.side(backup) {
		records = append(records, Record{
			p.Server, p.Name, p.currentWeight, p.effectiveWeight, p.active, p.fails, p.failedAt, p.checkedAt, p.down,
		})
	}
	return records
}

// SetDown takes out, or puts back, the peer at an index of Records. It reports whether there is one.
func (g *Group) SetDown(backup bool, index int, down bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	peers := g.side(backup)
	if index < 0 || index >= len(peers) {
		return false
	}
	p := peers[index]
	if !down {
		p.fails = 0
	}
	g.tries -= p.tries()
	p.down = down
	g.tries += p.tries()
	return true
}

// tries is what the peer adds to a request's tries. As in nginx, SetDown takes none away from those configured.
func (p *Peer) tries() int {
	if p.down && p.Server.Down {
		return 0
	}
	return 1
}
