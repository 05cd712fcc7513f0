package resolver

import (
	"context"
	"slices"
	"strings"
	"time"

	"gateway/internal/sys/tracing"
)

const (
	// briefWait is how long a caller that can do without a new answer waits for one.
	briefWait = 200 * time.Millisecond
	// recheckWait is how long a failed connect waits for a new answer. It covers
	// one lost packet, and keeps a dead DNS server from hiding a refusal for long.
	recheckWait = 2 * time.Second
	// recheckInterval is the least time between two queries for one name that
	// failed connects cause.
	recheckInterval = time.Second
)

// Settings say how names are resolved in one scope of a configuration. Start
// from Env.Defaults. They are not modified once in use.
type Settings struct {
	Env      *Env
	Resolver *Resolver     // nil if the scope has none
	Timeout  time.Duration // resolver_timeout
	Follow   bool          // resolver_follow
	Search   bool          // resolver_search
	Stale    time.Duration // resolver_stale
	Wait     time.Duration // resolver_wait

	ReportMoves bool // resolver_report_moves
}

// key drops the trailing dot of name, which turns the search off.
func (s *Settings) key(name string) (bare string, search bool) {
	bare, rooted := strings.CutSuffix(name, ".")
	return bare, s.Search && !rooted
}

// Cached returns the current answer for name, or nil if Lookup has to be
// called. It neither blocks nor allocates.
func (s *Settings) Cached(name string) *Answer {
	if s.Resolver == nil {
		return nil
	}
	e := s.Resolver.find(s.key(name))
	if e == nil || s.Follow && e.invalidated.Load() {
		return nil
	}
	a := e.answer.Load()
	if a == nil || !s.Env.now().Before(a.expires) {
		return nil
	}
	s.Env.outcomes[outcomeCached].Add(1)
	return a
}

// Lookup returns the addresses of name, from the cache or from DNS. The error
// is an *Error, a *NoResolverError or the context's.
func (s *Settings) Lookup(ctx context.Context, name string) (*Answer, error) {
	return s.lookup(ctx, name, false)
}

// LookupBriefly is Lookup for a caller that holds a pooled connection, and so
// waits only a moment for DNS. The query carries on without it.
func (s *Settings) LookupBriefly(ctx context.Context, name string) (*Answer, error) {
	return s.lookup(ctx, name, true)
}

func (s *Settings) lookup(ctx context.Context, name string, brief bool) (*Answer, error) {
	if a := s.Cached(name); a != nil {
		return a, nil
	}
	span := tracing.From(ctx).Call("dns")
	defer span.End()
	span.Text("dns.question.name", name)
	answer, err := s.ask(ctx, name, brief)
	if err != nil {
		span.Fail(err.Error())
	} else if span != nil {
		span.Text("dns.answers", formatAddrs(answer.Addrs))
	}
	return answer, err
}

// ask is lookup for a name that has no current answer.
func (s *Settings) ask(ctx context.Context, name string, brief bool) (*Answer, error) {
	r := s.Resolver
	if r == nil {
		return nil, &NoResolverError{name}
	}
	bare, search := s.key(name)
	if !validName(bare) {
		s.Env.outcomes[outcomeNotFound].Add(1)
		return nil, &Error{name, NotFound}
	}
	deadline := time.Now().Add(s.Timeout)
	for {
		now := s.Env.now()
		r.mu.Lock()
		e := r.entryLocked(bare, search, now)
		e.maxStale = max(e.maxStale, s.Stale)
		f := r.joinLocked(e, time.Until(deadline))
		hurry := brief || e.usableLocked(now, s.Stale) != nil
		r.mu.Unlock()

		limit := deadline
		// Counting from the start of the query means that a silent server
		// delays the first callers only, and not every connect.
		if soon := f.started.Add(briefWait); hurry && soon.Before(limit) {
			limit = soon
		}
		answer, code := f.wait(ctx, limit)
		if answer != nil {
			return answer, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if a := r.fallBack(e, s.Stale, code); a != nil {
			return a, nil
		}
		// The query may have belonged to a caller with less patience, or the
		// stale answer may have run out meanwhile.
		if code != TimedOut || brief || !time.Now().Before(deadline) {
			return nil, &Error{name, code}
		}
	}
}

// Recheck asks DNS again after a connect to the addresses of old has failed,
// unless that was done within the last second. It returns the newest answer,
// which may be old.
func (s *Settings) Recheck(ctx context.Context, old *Answer) *Answer {
	r, now := s.Resolver, s.Env.now()
	r.mu.Lock()
	e := r.entryLocked(old.entry.name, old.entry.search, now)
	e.answer.CompareAndSwap(nil, old) // the cache may have dropped the name
	f := e.flight
	if f == nil && now.Sub(e.rechecked) >= recheckInterval {
		e.rechecked = now
		f = r.joinLocked(e, s.Timeout)
	}
	patience := recheckWait
	if e.usingStale {
		patience = briefWait
	}
	r.mu.Unlock()
	if f != nil {
		f.wait(ctx, f.started.Add(patience))
	}
	return e.answer.Load()
}

// usableLocked returns the last answer if it may stand in for a new one.
func (e *entry) usableLocked(now time.Time, stale time.Duration) *Answer {
	if e.gone {
		stale = 0 // nginx would still use it until it expires
	}
	if a := e.answer.Load(); a != nil && now.Before(a.expires.Add(stale)) {
		return a
	}
	return nil
}

// fallBack returns the last good answer, if any may be used after a lookup
// that failed with code.
func (r *Resolver) fallBack(e *entry, stale time.Duration, code Code) *Answer {
	now := r.env.now()
	r.mu.Lock()
	a := e.usableLocked(now, stale)
	isStale := a != nil && !now.Before(a.expires)
	starts := isStale && !e.usingStale
	// A scope with a longer resolver_stale may still be using the answer.
	stops := e.usingStale && e.usableLocked(now, e.maxStale) == nil
	e.usingStale = (e.usingStale || starts) && !stops
	r.mu.Unlock()

	if isStale {
		a.stale.Store(true)
		r.env.outcomes[outcomeStale].Add(1)
	}
	if starts {
		r.env.noticef("resolver: using the stale answer for %q, %s (%d: %s)", e.name, formatAddrs(a.Addrs), code, code)
	} else if stops {
		r.env.noticef("resolver: no longer using the stale answer for %q (%d: %s)", e.name, code, code)
	}
	return a
}

// A flight is a lookup in progress, shared by all who need its name.
type flight struct {
	started time.Time
	done    chan struct{}
	answer  *Answer
	code    Code
}

func (r *Resolver) joinLocked(e *entry, timeout time.Duration) *flight {
	if e.flight == nil {
		e.flight = &flight{started: time.Now(), done: make(chan struct{})}
		go r.fly(e, e.flight, timeout)
	}
	return e.flight
}

func (f *flight) wait(ctx context.Context, limit time.Time) (*Answer, Code) {
	if patience := time.Until(limit); patience > 0 {
		timer := time.NewTimer(patience)
		defer timer.Stop()
		select {
		case <-f.done:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	select {
	case <-f.done:
		return f.answer, f.code
	default:
		return nil, TimedOut
	}
}

// fly runs a lookup to its end, whether or not anyone still waits for it.
func (r *Resolver) fly(e *entry, f *flight, timeout time.Duration) {
	defer close(f.done)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	old := e.answer.Load()
	res := r.search(ctx, e.name, e.search, old)
	r.env.outcomes[outcomeOf(res.code)].Add(1)

	now := r.env.now()
	r.mu.Lock()
	f.code = res.code
	if f.code == 0 {
		f.answer = r.newAnswerLocked(e, res, old, now)
	}
	changed := f.answer != nil && old != nil && !slices.Equal(old.Addrs, f.answer.Addrs)
	e.flight, e.failure = nil, f.code
	e.invalidated.Store(false)
	recovered := f.answer != nil && e.usingStale
	switch {
	case f.answer != nil:
		e.answer.Store(f.answer)
		e.gone, e.usingStale = false, false
	case old == nil:
		delete(r.table(e.search), e.name)
	case len(res.unsettled(old)) == 0:
		e.gone = true
	}
	if changed {
		e.changes++
		e.changed = now
	}
	r.mu.Unlock()

	if recovered {
		r.env.noticef("resolver: no longer using the stale answer for %q: DNS answers again", e.name)
	}
	if changed {
		r.env.changes.Add(1)
		r.env.noticef("resolver: the addresses of %q changed from %s to %s", e.name, formatAddrs(old.Addrs), formatAddrs(f.answer.Addrs))
	}
}

func (r *Resolver) newAnswerLocked(e *entry, res result, old *Answer, now time.Time) *Answer {
	life := res.ttl
	if r.cfg.Valid > 0 {
		life = r.cfg.Valid
	}
	a := &Answer{entry: e, source: res.source, settled: res.settled, received: now, life: life, expires: expiry(now, life)}
	a.confirmed = a.expires
	// A family whose query failed keeps its addresses as long as a stale answer would.
	if old != nil && old.source == res.source && !e.gone && now.Before(old.confirmed.Add(e.maxStale)) {
		if carried := res.unsettled(old); len(carried) > 0 {
			res.addrs, a.confirmed = append(res.addrs, carried...), old.confirmed
		}
	}
	a.Addrs = sortAddrs(res.addrs)
	return a
}

// expiry is when an answer ends. nginx compares whole seconds, and keeps an answer through its last one.
func expiry(received time.Time, life time.Duration) time.Time {
	return received.Add(life + time.Second - time.Duration(received.Nanosecond()))
}
