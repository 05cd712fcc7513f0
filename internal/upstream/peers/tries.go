package peers

import (
	"context"
	"math"
	"net/netip"
	"sync"
	"time"

	"gateway/internal/config"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Tries is one session's way through upstream peers. After Start, each try is Next, then
// Connect and Handshake (or a socket of the protocol's own to Addr), then Fail if it
// failed, and always Finish. The zero value is ready.
type Tries struct {
	// Clock, if set, stands in for time.Now.
	Clock func() time.Time
	pass
	records []Try // of every pass that the session has made
	named   struct {
		addr netio.Addr
		text string
	}

	mu          sync.Mutex
	socket      *netio.Conn        // the one to interrupt
	cancel      context.CancelFunc // or the lookup
	interrupted bool
}

// pass is the state of the tries of one destination.
type pass struct {
	// Choice starts as the settings, which the group's script may change.
	Choice balance.Choice
	// Span is that of the try in hand, or nil. The protocol begins and ends it.
	Span *tracing.Span

	session    config.Session
	settings   *Settings
	to         *Destination
	start      time.Time
	left, made int
	search     balance.Search
	visited    []netip.AddrPort // of a name that was resolved for this session
	dialled    dial.Peer
	attempt
}

// attempt is the state of one try.
type attempt struct {
	// Addr is the peer. It is zero for a name that variables gave, which Connect resolves.
	Addr netio.Addr
	Conn *backend.Conn
	// Sent, Received and Length, that of a reply's body, are for the protocol to count.
	Sent, Received, Length int64

	peer         *balance.Peer // nil unless the group chose
	began, ended time.Time
	reused       bool
	timed        bool // its whole time counts for LeastTime
}

// Reset readies t for another session, and keeps its storage.
func (t *Tries) Reset() {
	clear(t.records)
	t.records = t.records[:0]
	t.NewPass()
}

// NewPass forgets all but the records of earlier tries, as after an internal redirect.
func (t *Tries) NewPass() { t.pass, t.interrupted = pass{}, false }

// Start begins the tries of a destination, with TLS if secure is set.
func (t *Tries) Start(s config.Session, settings *Settings, to *Destination, secure bool) {
	t.session, t.settings, t.to = s, settings, to
	t.Choice.Timeouts, t.Choice.TLS = settings.Timeouts, secure
	if settings.bind != nil {
		var ok bool
		text := settings.bind.Eval(s)
		t.Choice.Local, ok = parseLocal(text)
		if !ok && text != "" {
			s.Logf(errlog.Error, `invalid local address "%s"`, OneLine(text))
		}
	}
	t.allow(1)
	if u := to.Group; u != nil {
		t.allow(u.balancer.Tries())
		t.search.Client = s.ClientAddr()
		if u.hashKey != nil {
			t.search.Key = u.hashKey.Eval(s)
		}
		if u.affinity != nil {
			t.search.Wanted = u.affinity.Wanted(s)
		}
	}
}

func (t *Tries) allow(n int) {
	t.left = n
	if limit := t.settings.nextTries; limit > 0 {
		t.left = min(n, limit)
	}
}

func (t *Tries) now() time.Time {
	if t.Clock != nil {
		return t.Clock()
	}
	return time.Now()
}

// Elapsed is the time since the try began.
func (t *Tries) Elapsed() time.Duration {
	if t.Clock != nil {
		return t.Clock().Sub(t.began)
	}
	return time.Since(t.began) // reads one clock, where time.Now reads two
}

// Current returns the record of the latest try, or nil if the pass has made none.
func (t *Tries) Current() *Try {
	if t.made == 0 {
		return nil
	}
	return &t.records[len(t.records)-1]
}

// Next begins a try, and chooses its peer.
func (t *Tries) Next() error {
	t.attempt = attempt{began: t.now()}
	if t.made == 0 {
		t.start = t.began
	}
	t.records = append(t.records, Try{Connect: unknown, Header: unknown, Response: unknown, newPass: t.made == 0})
	t.made++
	u := t.to.Group
	if u == nil {
		t.use(t.to.Dial.Addr)
		return nil
	}
	if u.script != nil {
		if err := t.runScript(u.script); err != nil {
			return err
		}
		if t.Choice.Addr != (netio.Addr{}) {
			t.left += t.Choice.MoreTries
			t.use(t.Choice.Addr)
			return nil
		}
	}
	t.peer = u.balancer.Pick(&t.search, t.began)
	if t.peer == nil {
		t.Current().Peer = u.Name
		return errNoPeer
	}
	t.Addr, t.Current().Peer = t.peer.Addr, t.peer.Name
	return nil
}

func (t *Tries) runScript(script Script) error {
	last := &t.Choice
	*last = balance.Choice{
		LastFailure: last.LastFailure, LastStatus: last.LastStatus, TriesAllowed: math.MaxInt32,
		Timeouts: last.Timeouts, Local: last.Local, TLS: last.TLS,
	}
	if limit := t.settings.nextTries; limit > 0 {
		t.Choice.TriesAllowed = max(limit-(t.made+t.left-1), 0)
	}
	return script(t.session, &t.Choice)
}

// use makes addr the peer. The text of the last is remembered, since it is often the next too.
func (t *Tries) use(addr netio.Addr) {
	if addr == (netio.Addr{}) {
		return
	}
	if t.named.addr != addr {
		t.named.addr, t.named.text = addr, addr.String()
	}
	t.Addr, t.Current().Peer = addr, t.named.text
}

// Left is how many tries remain. The one in hand counts until Fail.
func (t *Tries) Left() int { return t.left }

// InTime reports whether *_next_upstream_timeout allows another try.
func (t *Tries) InTime() bool {
	return t.settings.nextTimeout == 0 || t.now().Sub(t.start) < t.settings.nextTimeout
}

// Count adds to the metrics. Fail does so itself.
func (t *Tries) Count(result Result) {
	if u := t.to.Group; u != nil {
		u.results.count(result)
		if result == Answered && t.peer != nil {
			t.answered(u)
		}
	} else {
		t.to.dynamic.count(result)
	}
}

// Succeed counts the try as answered, and ends its peer's trial without waiting for Release.
func (t *Tries) Succeed() {
	t.Count(Answered)
	if t.peer != nil {
		t.to.Group.balancer.Succeed(t.peer)
	}
}

// Fail gives up the peer in hand. As in nginx, a 403 or 404 does not count against it.
func (t *Tries) Fail(result Result, status int) {
	t.Current().Status = status
	t.Count(result)
	// A pooled connection that the server closed just then says nothing of the server.
	stale := t.reused && result == Failed
	blame := status != 403 && status != 404
	t.Choice.LastFailure, t.Choice.LastStatus = balance.Next, status
	if blame {
		t.Choice.LastFailure = balance.Failed
	}
	if stale && t.Received == 0 {
		blame = false
		t.search.Forget()
	}
	if !stale {
		t.left = max(t.left-1, 0)
	}
	if peer := t.peer; peer != nil && blame {
		t.peer = nil
		t.to.Group.lookAgain(peer.Server)
		if t.to.Group.balancer.Fail(peer, t.now()) {
			t.session.Logf(errlog.Warn, "upstream server temporarily disabled")
		}
	}
}

// Release lets go of the peer, and closes the connection or pools it. reusable, which may be
// nil, is asked only if it would be pooled. Release leaves the session and the records
// alone, so the goroutine that has read the reply may call it ahead of Finish.
func (t *Tries) Release(reusable func() bool) {
	if !t.ended.IsZero() {
		return
	}
	t.ended = t.began.Add(t.Elapsed())
	u, conn, wanted := t.to.Group, t.Conn, true
	if t.peer != nil {
		if t.timed {
			u.balancer.Observe(t.peer, t.ended.Sub(t.began), t.ended)
		}
		wanted, t.peer = u.balancer.Release(t.peer), nil
	}
	if conn == nil {
		return
	}
	keep := !t.waitOn(nil, nil) && wanted && u != nil && u.pool != nil && (u.keepalive > 0 || t.Choice.Keep) && reusable != nil && reusable()
	t.Conn = nil
	if keep {
		limits := u.reuse
		if t.Choice.Keep {
			limits = t.Choice.Reuse
		}
		if (limits.Requests == 0 || conn.Requests < limits.Requests) && t.ended.Sub(conn.Opened) <= u.lifetime && conn.Clean() {
			u.pool.Put(conn.Key, conn, limits.Idle)
			return
		}
	}
	conn.Close()
}

// Finish releases the try in hand, if there is one, and completes its record.
func (t *Tries) Finish(reusable func() bool) {
	if try := t.Current(); try != nil && try.Response == unknown {
		t.Release(reusable)
		try.Response, try.Length, try.Sent, try.Received = t.ended.Sub(t.began), t.Length, t.Sent, t.Received
	}
}
