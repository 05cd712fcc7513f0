package balance

import "time"

// As in nginx, times within one step of each other count as equal, and so do all above the ceiling.
const (
	timeStep    = 20 * time.Millisecond
	timeCeiling = 5 * time.Second
)

// Observe adds the time of one reply to the peer's average, for LeastTime.
func (g *Group) Observe(peer *Peer, took time.Duration, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if average := peer.average(now); average > 0 {
		took = (19*average + took) / 20
	}
	peer.took, peer.observedAt = took, now
}

// average halves in each fail_timeout without a reply, so that a slow peer gets another chance.
func (p *Peer) average(now time.Time) time.Duration {
	return p.took >> max(now.Sub(p.observedAt)/(p.Server.FailTimeout+time.Second), 0)
}

// compareTime compares how long two peers would need for their requests and one more, per unit of weight.
func compareTime(a, b *Peer, now time.Time) int {
	steps := func(p *Peer) int { return int(min(p.average(now), timeCeiling)/timeStep+1) * (p.active + 1) }
	return steps(a)*b.Server.Weight - steps(b)*a.Server.Weight
}
