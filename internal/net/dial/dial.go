package dial

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
)

const (
	// Stagger is the head start of each address over the next (RFC 8305).
	Stagger = 250 * time.Millisecond
	// suspectAfter is when a connect with no reply starts to count as failed,
	// for the purpose of asking DNS again. A deleted pod's address drops packets,
	// and waiting for the timeout would leave no time for the new one.
	suspectAfter = time.Second
	// firstBackoff doubles up to lastBackoff between the rounds of resolver_wait.
	firstBackoff, lastBackoff = 25 * time.Millisecond, 500 * time.Millisecond
	// unlimited stands in for no timeout.
	unlimited = 100 * 365 * 24 * time.Hour
)

// ErrNoAddress is returned when Dialer.Skip leaves nothing to try.
var ErrNoAddress = errors.New("no address left to try")

// A Dialer opens connections, following the resolver_* settings for names.
type Dialer struct {
	Names *resolver.Settings
	// Options.Timeout limits connecting to all addresses together. As in nginx,
	// it starts after the first lookup, which resolver_timeout limits.
	Options netio.DialOptions
	// Answer, if set, is a lookup of the target that the caller has just made.
	Answer *resolver.Answer
	// Skip, if set, rules out addresses, such as those a proxy has already tried.
	Skip func(netip.AddrPort) bool
}

// Dial connects to t. On failure the Peer is the last address tried, if any,
// and the error is the resolver's, ErrNoAddress, or one of netio.Dial's.
func (d *Dialer) Dial(ctx context.Context, t Target) (*netio.Conn, Peer, error) {
	if t.Name == "" {
		conn, err := netio.Dial(ctx, d.route(t.Addr), d.Options)
		return conn, Peer{Addr: t.Addr}, err
	}
	answer, err := d.Answer, error(nil)
	if answer == nil {
		answer, err = d.Names.Lookup(ctx, t.Name)
	}
	start, timeout := time.Now(), d.Options.Timeout
	if timeout <= 0 {
		timeout = unlimited
	}
	deadline := start.Add(timeout)
	last := attempt{err: err}
	if err == nil {
		last = d.round(ctx, answer, t.Port, deadline)
	}
	if d.Names.Wait > 0 && last.premature() {
		last = d.persist(ctx, t, last, start.Add(d.Names.Wait), deadline)
	}
	if last.err == nil {
		d.Names.Env.Dialled(last.peer.Answer)
	} else if ctx.Err() != nil {
		last.err = netio.ErrInterrupted
	}
	return last.conn, last.peer, last.err
}

func (d *Dialer) route(addr netio.Addr) netio.Addr {
	if d.Names != nil && addr.IP.IsValid() {
		addr.IP = d.Names.Env.Route(addr.IP)
	}
	return addr
}

// An attempt is a connection being made, or its outcome.
type attempt struct {
	conn *netio.Conn
	peer Peer
	err  error
}

// premature reports whether the failure is what a service that is about to start gives.
func (a attempt) premature() bool {
	return resolver.IsNotFound(a.err) || netio.Errno(a.err) == syscall.ECONNREFUSED
}

// persist is resolver_wait: it goes on trying until giveUp.
func (d *Dialer) persist(ctx context.Context, t Target, last attempt, giveUp, deadline time.Time) attempt {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for pause := firstBackoff; last.premature() && time.Now().Before(giveUp); pause = min(2*pause, lastBackoff) {
		select {
		case <-ctx.Done():
			return last
		case <-time.After(min(pause/2+rand.N(pause/2), time.Until(giveUp))):
		}
		answer, err := d.Names.Lookup(ctx, t.Name)
		next := attempt{err: err}
		if err == nil {
			next = d.round(ctx, answer, t.Port, deadline)
		}
		if next.err != nil && !time.Now().Before(deadline) {
			return last // the cause says more than "timeout"
		}
		last = next
	}
	return last
}

// candidates lists the addresses of answer that are not in tried, in random order.
func (d *Dialer) candidates(into []Peer, answer *resolver.Answer, port uint16, tried *resolver.Answer) []Peer {
	for _, ip := range answer.Addrs {
		addr := netip.AddrPortFrom(ip, port)
		if (tried == nil || !tried.Has(ip)) && (d.Skip == nil || !d.Skip(addr)) {
			into = append(into, Peer{netio.Addr{IP: addr}, answer})
		}
	}
	rand.Shuffle(len(into), func(i, j int) { into[i], into[j] = into[j], into[i] })
	return into
}

func (d *Dialer) start(peer Peer) attempt {
	conn, err := netio.StartDial(d.route(peer.Addr), d.Options)
	return attempt{conn, peer, err}
}

// await waits for the attempt until the time given. The connection stays open
// after a timeout, so that it can be awaited again.
func (a attempt) await(ctx context.Context, until time.Time) attempt {
	if a.conn == nil {
		return a
	}
	stop := context.AfterFunc(ctx, a.conn.InterruptWrite)
	a.err = a.conn.WaitConnected(max(time.Until(until), 1))
	if !stop() {
		a.err = netio.ErrInterrupted
	}
	if a.err != nil && !errors.Is(a.err, os.ErrDeadlineExceeded) {
		return a.abandon()
	}
	return a
}

func (a attempt) abandon() attempt {
	if a.conn != nil {
		_ = a.conn.Close()
	}
	return attempt{peer: a.peer, err: a.err}
}

// round tries the addresses of answer once each. Nearly always the first one
// connects at once, which needs no goroutine.
func (d *Dialer) round(ctx context.Context, answer *resolver.Answer, port uint16, deadline time.Time) attempt {
	queue := d.candidates(make([]Peer, 0, 4), answer, port, nil)
	if len(queue) == 0 {
		return attempt{err: ErrNoAddress}
	}
	now := time.Now()
	suspect := now.Add(min(suspectAfter, deadline.Sub(now)/2))
	headStart := deadline
	if d.Names.Follow {
		headStart = suspect
		if len(queue) > 1 && now.Add(Stagger).Before(suspect) {
			headStart = now.Add(Stagger)
		}
	}
	first := d.start(queue[0]).await(ctx, headStart)
	if first.err == nil {
		return first
	}
	if !d.Names.Follow || ctx.Err() != nil {
		return first.abandon()
	}
	r := race{Dialer: *d, answer: answer, port: port, deadline: deadline, queue: slices.Clone(queue[1:])}
	return r.run(ctx, first, suspect)
}

// A race is the slow path of a round: several attempts at once, and a second
// look at DNS.
type race struct {
	Dialer
	answer   *resolver.Answer
	port     uint16
	deadline time.Time
	queue    []Peer
	results  chan attempt
	running  int
}

func (r *race) enter(ctx context.Context, a attempt) {
	r.running++
	go func() {
		a = a.await(ctx, r.deadline)
		if a.err != nil {
			a = a.abandon()
		}
		select {
		case r.results <- a:
		case <-ctx.Done():
			a.abandon()
		}
	}()
}

func (r *race) run(parent context.Context, first attempt, suspectAt time.Time) attempt {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	r.results = make(chan attempt)
	last := attempt{peer: first.peer, err: first.err}
	if first.conn != nil {
		r.enter(ctx, first)
	}
	next, suspect, expiry := time.NewTimer(0), time.NewTimer(time.Until(suspectAt)), time.NewTimer(time.Until(r.deadline))
	var rechecked chan *resolver.Answer
	asked := false
	recheck := func() {
		if !asked {
			asked, rechecked = true, make(chan *resolver.Answer, 1)
			go func(out chan<- *resolver.Answer) { out <- r.Names.Recheck(ctx, r.answer) }(rechecked)
		}
	}
	for {
		if r.running == 0 && len(r.queue) == 0 {
			recheck()
			if rechecked == nil {
				return last
			}
		}
		select {
		case <-next.C:
			if len(r.queue) > 0 {
				r.enter(ctx, r.start(r.queue[0]))
				r.queue = r.queue[1:]
				next.Reset(Stagger)
			}
		case last = <-r.results:
			r.running--
			if last.err == nil {
				return last
			}
			next.Reset(0)
		case <-suspect.C:
			recheck()
		case fresh := <-rechecked:
			rechecked = nil
			if news := r.candidates(nil, fresh, r.port, r.answer); len(news) > 0 {
				r.queue = append(news, r.queue...)
				next.Reset(0)
			}
		case <-expiry.C:
			if r.running > 0 {
				last.err = os.ErrDeadlineExceeded
			}
			return last
		case <-ctx.Done():
			return attempt{peer: last.peer, err: netio.ErrInterrupted}
		}
	}
}
