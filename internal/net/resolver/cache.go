package resolver

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxNames bounds a cache whose names may come from requests.
	maxNames = 1 << 16
	// keepExpired is how long an unused name is remembered past any use as a
	// stale answer, so that a change of its addresses is still noticed.
	keepExpired = 10 * time.Minute
	// maxNameLength is DNS's limit on a name in text form.
	maxNameLength = 253
)

// A Resolver is a set of DNS servers and the cache of their answers. It is used
// through Settings, from any goroutine.
type Resolver struct {
	env        *Env
	cfg        Config
	nextServer atomic.Uint32

	mu sync.RWMutex
	// A name can mean different hosts with and without the search list.
	exact, searched map[string]*entry
	sweepAt         int
}

func newResolver(env *Env, cfg Config) *Resolver {
	return &Resolver{env: env, cfg: cfg, exact: map[string]*entry{}, searched: map[string]*entry{}}
}

// An Answer is the result of one successful lookup. Its addresses never change.
type Answer struct {
	// Addrs is sorted and not empty. Callers must not modify it.
	Addrs []netip.Addr

	entry             *entry
	source            string // the candidate that had the addresses
	received, expires time.Time
	settled           families      // those that DNS gave a verdict on
	confirmed         time.Time     // the expiry of the last answer that had no carried addresses
	life              time.Duration // valid=, or the TTL
	stale             atomic.Bool
}

// Excludes reports whether DNS has said that addr is not one of the addresses.
// An answer whose A or AAAA query failed says nothing about that family.
func (a *Answer) Excludes(addr netip.Addr) bool {
	return a.settled&familyOf(addr) != 0 && !a.Has(addr)
}

// Stale reports whether the answer has stood in for a lookup that failed after its expiry.
func (a *Answer) Stale() bool { return a.stale.Load() }

// Has reports whether addr is one of the addresses.
func (a *Answer) Has(addr netip.Addr) bool { return slices.Contains(a.Addrs, addr) }

// SameName reports whether both answers are for one name. Other may be nil.
func (a *Answer) SameName(other *Answer) bool {
	return other != nil && a.entry.name == other.entry.name
}

// Invalidate makes the next lookup of the name ask DNS, even if this answer has not
// expired. It is for a connection that timed out or was reset. A nil answer, as
// an address literal has, is ignored.
func (a *Answer) Invalidate() {
	if a != nil {
		a.entry.invalidated.Store(true)
	}
}

// An entry is all that is known about one name.
type entry struct {
	name        string
	search      bool
	answer      atomic.Pointer[Answer]
	invalidated atomic.Bool
	held        atomic.Pointer[hold]

	// The rest is guarded by the resolver's lock.
	flight     *flight
	gone       bool // DNS has withdrawn the addresses since the answer came
	usingStale bool
	maxStale   time.Duration
	rechecked  time.Time
	changes    uint64
	changed    time.Time
	failure    Code // of the last lookup, or zero
}

func (r *Resolver) table(search bool) map[string]*entry {
	if search {
		return r.searched
	}
	return r.exact
}

// find returns the entry of a name that has lost its trailing dot, or nil. It
// does not allocate.
func (r *Resolver) find(name string, search bool) *entry {
	if len(name) > maxNameLength {
		return nil
	}
	var buf [maxNameLength]byte
	key := buf[:len(name)]
	for i := range key {
		key[i] = name[i]
		if 'A' <= key[i] && key[i] <= 'Z' {
			key[i] += 'a' - 'A'
		}
	}
	r.mu.RLock()
	e := r.table(search)[string(key)]
	r.mu.RUnlock()
	return e
}

// entryLocked returns the entry of a valid name, and makes it if need be.
func (r *Resolver) entryLocked(name string, search bool, now time.Time) *entry {
	name = strings.ToLower(name)
	table := r.table(search)
	e := table[name]
	if e == nil {
		if len(r.exact)+len(r.searched) >= r.sweepAt {
			r.sweepLocked(now)
		}
		e = &entry{name: strings.Clone(name), search: search}
		table[e.name] = e
	}
	return e
}

// sweepLocked forgets old names and, in a cache that is still too full,
// arbitrary ones. It runs when the cache has doubled, so its cost per name is constant.
func (r *Resolver) sweepLocked(now time.Time) {
	size := func() int { return len(r.exact) + len(r.searched) }
	for _, force := range []bool{false, true} {
		for _, table := range []map[string]*entry{r.exact, r.searched} {
			for name, e := range table {
				if e.flight == nil && (e.outdated(now) || force && size() > maxNames/2) {
					delete(table, name)
				}
			}
		}
	}
	r.sweepAt = max(64, 2*size())
}

func (e *entry) outdated(now time.Time) bool {
	a := e.answer.Load()
	return a == nil || now.After(a.expires.Add(e.maxStale+keepExpired))
}

func (r *Resolver) doubtAll() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, table := range []map[string]*entry{r.exact, r.searched} {
		for _, e := range table {
			e.invalidated.Store(true)
		}
	}
}

// validName reports whether name can be put in a query as it is.
func validName(name string) bool {
	if len(name) > maxNameLength {
		return false
	}
	for label := range strings.SplitSeq(name, ".") {
		odd := strings.ContainsFunc(label, func(c rune) bool {
			return c <= ' ' || c > '~' || strings.ContainsRune(`\"'();@`, c)
		})
		if odd || label == "" || len(label) > 63 {
			return false
		}
	}
	return true
}
