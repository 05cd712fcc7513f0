package moves

import (
	"fmt"
	"net/netip"
	"time"

	"gateway/internal/cosocket"
	"gateway/internal/net/dial"
)

const (
	// maxFaults is how many connects of one run may fail, so that a client's own
	// retries cannot hide the move, and endless ones still end.
	maxFaults = 8
	// longestRound is when a loop that does not use ngx.sleep is taken to have begun its next round.
	longestRound = time.Second
)

// A cause is why a timer may be talking to another Redis than before.
type cause uint8

const (
	replaced    cause = iota // the old address has left the answer
	passedOver               // it is still one of several
	reconnected              // it is the same, reached anew while DNS fails
)

// A move lasts from the first answer of the new server until the timer has been
// given its failure, or is found to need none.
type move struct {
	cause    cause
	from, to netip.AddrPort
	found    time.Time
	// own and inherited are the writes that the timer and its forerunners made before.
	own       writes
	inherited []writes
	// dialled and pooled say whether nginx would have used the old address for a
	// new connection, and whether it would have had one in its pool.
	dialled, pooled bool
	// cached reports whether nginx would even now have only the old answer.
	cached   func() bool
	seen     bool // the script has had a real failure
	retried  bool // its client may have hidden that by a retry, which on nginx would have failed too
	stranger bool // the timer had been running without any use of this Redis

	finder *Run // the run that reached the new server
	loop   bool // it had also reached the old one, so it may be a loop that never ends
	over   bool // it has ended or, in a loop, gone to sleep
	old    condition

	fault   cosocket.Fault // set once the timer is owed a failure
	lost    bool           // a write is known not to have been repeated
	after   uint64         // the last run that started before then
	victim  *Run           // the run that is given the failure
	faults  int
	hurried bool // a loop has been sent on to its extra round
}

// suspect starts a move, and looks at the old address meanwhile.
func (r *Run) suspect(s *server, link cosocket.Link, why cause) {
	t, from := r.timer, s.addr
	cached := func() bool { return why == replaced && link.Names.Env.Holds(link.Peer.Answer, from.Addr()) }
	m := &move{
		cause: why, from: from, to: link.Peer.Addr.IP, found: time.Now(), own: s.writes,
		dialled: why == passedOver || cached(), cached: cached, pooled: s.pooled(),
		seen: s.failed, stranger: s.borrowed && r.number > 1,
		finder: r, loop: s.lastRun == r && !t.repeats,
	}
	for _, other := range t.forerunners(link.Target) {
		if other.addr == s.addr {
			m.inherited = append(m.inherited, other.writes)
		}
	}
	if unfinished := s.move; unfinished != nil {
		m.inherited = append(append(m.inherited, unfinished.inherited...), unfinished.own)
		m.inherited = m.inherited[:min(len(m.inherited), maxChildren)]
	}
	s.move, s.writes = m, writes{}
	r.involve()
	if why == reconnected {
		m.old = answering
		return
	}
	go func() {
		found := probe(link.Names.Env.Route(m.from))
		t.worker.Locked(func() {
			m.old = found
			if s.move == m && s.decide(t) && m.finder.ended {
				t.hasten()
			}
		})
	}()
}

func (r *Run) involve() {
	if !r.involved {
		r.involved = true
		r.caller.AwaitEnd()
	}
}

// decide reports whether the timer is owed a failure. It drops a move that needs none.
func (s *server) decide(t *Timer) bool {
	m := s.move
	if m.fault != cosocket.NoFault || !m.over || m.old == unknown {
		return m.fault != cosocket.NoFault
	}
	m.lost = (m.cause != passedOver || m.old != answering) && s.writes.omits(m.own, m.inherited)
	if !m.lost && (m.seen && !m.retried || m.stranger || !m.failsOnNginx()) {
		if m.cause != replaced {
			s.writes.merge(m.own) // it still counts as the same server
		}
		s.move = nil
		return false
	}
	m.after = t.runs
	switch {
	case m.old == frozen, m.old == unreachable && m.pooled:
		m.fault = cosocket.ReadTimeout
	case m.old == unreachable:
		m.fault = cosocket.ConnectTimeout
	default:
		m.fault = cosocket.Refusal
	}
	return true
}

func (m *move) failsOnNginx() bool {
	// A server that refuses has also closed its connections, which empties nginx's pool.
	return m.old != answering && (m.dialled || m.pooled && m.old != refusing)
}

// insists reports whether the failure waits for a later run if the extra run
// does not connect. A heartbeat with a clock of its own needs that, but it would
// cost a timer that drains a buffer a whole batch.
func (m *move) insists() bool { return m.lost && m.failsOnNginx() }

// Fault implements cosocket.Observer.
func (r *Run) Fault(target dial.Target) cosocket.Fault {
	s := r.timer.servers[target]
	if s == nil || s.move == nil || r.timer.worker.Exiting() {
		return cosocket.NoFault
	}
	m := s.move
	if m.loop && !m.over && m.finder == r && time.Since(m.found) > longestRound {
		m.over = true
	}
	if !s.decide(r.timer) {
		return cosocket.NoFault
	}
	if m.finder == r && !m.hurried {
		s.move = nil // nothing marks the end of this loop's round, so it gets one failure
		if !m.insists() {
			return cosocket.NoFault
		}
	}
	switch {
	case m.victim == r && m.faults < maxFaults && (m.lost || m.cached()):
	case m.victim != nil, r.number <= m.after && r != m.finder:
		return cosocket.NoFault
	case r.number > m.after+1 && !m.insists():
		s.move = nil
		return cosocket.NoFault
	default:
		m.victim = r
		r.involve()
		r.caller.Warn(m.explain(target))
	}
	m.faults++
	return m.fault
}

func (m *move) explain(target dial.Target) string {
	what := fmt.Sprintf("has moved from %s to %s", m.from, m.to)
	if m.cause == reconnected {
		what = "dropped its connection during a DNS outage"
	}
	return fmt.Sprintf("Redis at %q %s: this run is given a failure so that it writes its data again, "+
		"and the next run starts at once (resolver_report_moves)", target, what)
}

// End is called when the function of a run that asked for it has returned.
func (r *Run) End() {
	r.ended = true
	again := false
	for _, s := range r.timer.servers {
		switch m := s.move; {
		case m == nil:
		case m.victim == r:
			s.move, again = nil, true
		case m.finder == r:
			m.over = true
			again = s.decide(r.timer) || again
		}
	}
	if again {
		r.timer.hasten()
	}
}

// Sleep stands in for ngx.sleep, which ends a round of a timer that loops. The
// sleeps before and after the round that is given a failure are cut short.
func (r *Run) Sleep(delay time.Duration, sleep func(time.Duration)) {
	const step = 5 * time.Millisecond
	for r.involved {
		skip, probing := r.endRound()
		if skip {
			delay = 0
		}
		if !probing || delay <= step {
			break
		}
		start := time.Now()
		sleep(step)
		delay = max(delay-time.Since(start), 0)
	}
	sleep(delay)
	r.beginRound()
}

func (r *Run) endRound() (skip, probing bool) {
	for _, s := range r.timer.servers {
		switch m := s.move; {
		case m == nil || !m.loop || m.finder != r:
		case m.victim == r:
			s.move, skip = nil, true
		case !m.hurried:
			m.over = true
			m.hurried = s.decide(r.timer)
			skip, probing = skip || m.hurried, probing || m.old == unknown
		case !m.insists():
			s.move = nil
		}
	}
	return skip && !r.timer.worker.Exiting(), probing
}
