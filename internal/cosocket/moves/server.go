package moves

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"gateway/internal/cosocket"
	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
)

// usualIdle is how long a connection that others pooled is taken to stay there.
// It is the default of lua_socket_keepalive_timeout.
const usualIdle = time.Minute

// A server is what a timer knows of the Redis behind a name.
type server struct {
	addr netip.AddrPort // where its last command was answered
	// others were reached while the name had several addresses.
	others []netip.AddrPort
	writes writes
	// borrowed is set while addr is only where a forerunner went.
	borrowed bool
	lastRun  *Run
	// pooledUntil is how long nginx would go on using a connection to addr.
	pooledUntil time.Time
	failed      bool             // a call has failed since the last answer
	outage      *resolver.Answer // the stale answer by which it last reconnected
	move        *move
}

func (t *Timer) server(target dial.Target) *server {
	if s := t.servers[target]; s != nil {
		return s
	}
	s := new(server)
	if found := t.forerunners(target); len(found) > 0 {
		s.addr, s.pooledUntil, s.failed, s.borrowed = found[0].addr, found[0].pooledUntil, found[0].failed, true
	}
	if t.servers == nil {
		t.servers = map[dial.Target]*server{}
	}
	if len(t.servers) < maxServers {
		t.servers[target] = s
	}
	return s
}

// Answered implements cosocket.Observer.
func (r *Run) Answered(link cosocket.Link, requests []byte) {
	s := r.reached(link)
	for words := range commands(requests) {
		s.writes.add(words, r.round)
	}
}

// Ran is Answered for a client that has a command's words and not its bytes.
func (r *Run) Ran(link cosocket.Link, words []string) { r.reached(link).writes.add(words, r.round) }

// Last returns the address at which the timer last reached target, if it has.
func (r *Run) Last(target dial.Target) netip.AddrPort { return r.timer.server(target).addr }

func (r *Run) reached(link cosocket.Link) *server {
	s, addr, answer := r.timer.server(link.Target), link.Peer.Addr.IP, link.Peer.Answer
	switch {
	case !s.addr.IsValid():
	case addr == s.addr:
		// Without the stale answer this connect would have failed, and the server
		// that dropped the pooled connection may have restarted.
		if !link.Reused && s.pooled() && s.outage != answer && s.move == nil && answer.Stale() {
			s.outage = answer
			r.suspect(s, link, reconnected)
		}
	case answer.Excludes(s.addr.Addr()):
		s.others = nil
		r.suspect(s, link, replaced)
	case !slices.Contains(s.others, addr):
		s.others = append(s.others, s.addr, addr)
		r.suspect(s, link, passedOver)
	}
	if r.failed == s && s.move != nil && s.move.cached() {
		s.move.retried = true
	}
	s.addr, s.borrowed, s.failed, s.lastRun = addr, false, false, r
	if link.Reused {
		s.pooledUntil = time.Now().Add(usualIdle)
	}
	return s
}

func (s *server) pooled() bool { return time.Now().Before(s.pooledUntil) }

// Failed implements cosocket.Observer.
func (r *Run) Failed(target dial.Target) {
	if s := r.timer.servers[target]; s != nil {
		s.failed, r.failed = true, s
		if s.move != nil {
			s.move.seen = true
		}
	}
}

// Kept implements cosocket.Observer.
func (r *Run) Kept(target dial.Target, idle time.Duration) {
	const forever = 100 * 365 * 24 * time.Hour
	if s := r.timer.servers[target]; s != nil {
		s.pooledUntil = time.Now().Add(cmp.Or(idle, forever))
	}
}
