package resolver

import (
	"net/netip"
	"time"
)

// A hold is what nginx's cache would have for a name. nginx looks a name up only
// for a new connection, so its answer runs out while pooled ones are in use.
type hold struct {
	answer *Answer
	until  time.Time
}

// Dialled notes that a new connection has been made to an address of a.
func (e *Env) Dialled(a *Answer) {
	now := e.now()
	if h := a.entry.held.Load(); h == nil || !now.Before(h.until) {
		a.entry.held.CompareAndSwap(h, &hold{a, expiry(now, a.life)})
	}
}

// Holds reports whether nginx, which never asks before an answer expires, would
// still dial addr for the name of a.
func (e *Env) Holds(a *Answer, addr netip.Addr) bool {
	h := a.entry.held.Load()
	return h != nil && e.now().Before(h.until) && h.answer.Has(addr)
}
