package resolver

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

type outcome int

const (
	outcomeCached outcome = iota
	outcomeAnswered
	outcomeNotFound
	outcomeFailed
	outcomeTimedOut
	outcomeStale
	outcomeCount
)

func outcomeOf(code Code) outcome {
	switch code {
	case 0:
		return outcomeAnswered
	case NotFound:
		return outcomeNotFound
	case TimedOut:
		return outcomeTimedOut
	}
	return outcomeFailed
}

// Counters are totals since the process started.
type Counters struct {
	// Cached and Stale count callers that were given a current or an expired answer from the cache.
	Cached, Stale uint64
	// These count lookups that went to DNS, each once however many callers shared it.
	Answered, NotFound, Failed, TimedOut uint64
	// Changes counts answers whose addresses differed from those before.
	Changes uint64
}

// Counters returns the totals over all resolvers.
func (e *Env) Counters() Counters {
	n := func(o outcome) uint64 { return e.outcomes[o].Load() }
	return Counters{
		Cached: n(outcomeCached), Stale: n(outcomeStale),
		Answered: n(outcomeAnswered), NotFound: n(outcomeNotFound), Failed: n(outcomeFailed), TimedOut: n(outcomeTimedOut),
		Changes: e.changes.Load(),
	}
}

// NameInfo describes a name that has been resolved.
type NameInfo struct {
	Name    string
	Source  string // the full name or the file that had the addresses
	Addrs   []netip.Addr
	Age     time.Duration // since the answer came
	Expired bool
	Stale   bool   // the answer is in use past its expiry
	Failure string // why the last lookup failed, if it did
	Changes uint64 // how often the addresses have changed
	Changed time.Time
}

// Names lists the cached names in order. Of a name that several resolvers know,
// it shows the newest answer.
func (e *Env) Names() []NameInfo {
	e.mu.Lock()
	resolvers := slices.Clone(e.resolvers)
	e.mu.Unlock()
	now := e.now()
	var names []NameInfo
	for _, r := range resolvers {
		r.mu.RLock()
		for _, table := range []map[string]*entry{r.exact, r.searched} {
			for _, en := range table {
				if !en.outdated(now) {
					names = append(names, en.infoLocked(now))
				}
			}
		}
		r.mu.RUnlock()
	}
	slices.SortFunc(names, func(a, b NameInfo) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Age, b.Age)) })
	return slices.CompactFunc(names, func(a, b NameInfo) bool { return a.Name == b.Name })
}

func (e *entry) infoLocked(now time.Time) NameInfo {
	a := e.answer.Load()
	info := NameInfo{
		Name: e.name, Source: a.source, Addrs: slices.Clone(a.Addrs), Age: now.Sub(a.received),
		Expired: !now.Before(a.expires), Stale: e.usingStale && e.usableLocked(now, e.maxStale) != nil,
		Changes: e.changes, Changed: e.changed,
	}
	if e.failure != 0 {
		info.Failure = e.failure.String()
	}
	return info
}
