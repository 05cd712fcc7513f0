package config

import (
	"net/netip"
	"sync"

	"gateway/internal/sys/errlog"
)

// Session is what variables are read from: an HTTP request, or a connection of
// another protocol. A type becomes one by embedding Values and adding the rest.
type Session interface {
	// Block returns the scope in force.
	Block() *Scope
	// ClientAddr is invalid on a Unix socket.
	ClientAddr() netip.Addr
	// Logf writes to the error log in force, with the session's context.
	Logf(level errlog.Level, format string, args ...any)

	values() *Values
}

// Values is a session's stored variables and regex captures.
type Values struct {
	store   *variableStore // own, or that of the session it shares with
	own     variableStore
	depth   int
	scratch [64]byte

	captured                string
	captures, spareCaptures []int
}

func (v *Values) values() *Values { return v }

// Begin makes room for the variables of a block's protocol. v must be new or Emptied.
func (v *Values) Begin(s *Scope) {
	v.store = &v.own
	if slots := s.variables.slots; cap(v.own.values) >= slots {
		v.own.values = v.own.values[:slots]
	} else {
		v.own.values = make([]storedValue, slots)
	}
}

// Emptied returns v's storage with nothing in it, for a pooled session to use next.
func (v *Values) Emptied() Values {
	clear(v.own.values)
	return Values{own: variableStore{values: v.own.values}, captures: v.captures[:0], spareCaptures: v.spareCaptures}
}

// ShareValues makes v use the stored variables of other, from any goroutine.
func (v *Values) ShareValues(other *Values) {
	if !other.store.shared { // once it is set, others may be reading it
		other.store.shared = true
	}
	v.store = other.store
}

// CopyValues gives v a copy of the stored variables of other.
func (v *Values) CopyValues(other *Values) {
	for i := range v.store.values {
		v.store.values[i] = other.store.load(i + 1)
	}
}

// CopyCaptures gives v the $1 to $9 of other.
func (v *Values) CopyCaptures(other *Values) {
	v.captured, v.captures = other.captured, append(v.captures[:0], other.captures...)
}

// Capture returns group n of the last match, and whether the pattern had that group.
func (v *Values) Capture(n int) (string, bool) {
	if 2*n >= len(v.captures) {
		return "", false
	}
	if v.captures[2*n] < 0 {
		return "", true
	}
	return v.captured[v.captures[2*n]:v.captures[2*n+1]], true
}

// ClearCaptures forgets $1 to $9, as a rewrite or an if that does not match does.
func (v *Values) ClearCaptures() { v.captures = v.captures[:0] }

// variableStore holds a session's assigned and cached values. It is locked only
// once a subrequest, which may run on another goroutine, shares it.
type variableStore struct {
	values []storedValue
	shared bool
	mu     sync.Mutex
}

type storedValue struct {
	text         string
	known, found bool
}

func (s *variableStore) load(slot int) storedValue {
	if s.shared {
		return s.loadShared(slot)
	}
	return s.values[slot-1]
}

func (s *variableStore) loadShared(slot int) storedValue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[slot-1]
}

func (s *variableStore) put(slot int, value storedValue) {
	if s.shared {
		s.putShared(slot, value)
		return
	}
	s.values[slot-1] = value
}

func (s *variableStore) putShared(slot int, value storedValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[slot-1] = value
}

// maxVariableDepth stops variables that are defined by each other.
const maxVariableDepth = 100

// Get returns the value, and whether there is one.
func (v Var) Get(s Session) (string, bool) {
	def := v.def
	if def.slot == 0 {
		return v.compute(s)
	}
	values := s.values()
	if stored := values.store.load(def.slot); stored.known {
		return stored.text, stored.found
	}
	if values.depth == maxVariableDepth {
		s.Logf(errlog.Error, `cycle while evaluating variable "%s"`, def.Name)
		return "", false
	}
	values.depth++
	text, found := v.compute(s)
	values.depth--
	if def.Cache {
		values.store.put(def.slot, storedValue{text, true, found})
	}
	return text, found
}

func (v Var) compute(s Session) (string, bool) {
	switch def := v.def; {
	case def.Get != nil:
		return def.Get(s)
	case def.Prefix != nil:
		return def.Prefix(s, v.suffix)
	case def.Append != nil:
		text, found := def.Append(s.values().scratch[:0], s)
		return string(text), found
	}
	return "", false
}

// Append appends the value, and reports whether there is one.
func (v Var) Append(dst []byte, s Session) ([]byte, bool) {
	if v.def.Append != nil && v.def.slot == 0 {
		return v.def.Append(dst, s)
	}
	text, found := v.Get(s)
	return append(dst, text...), found
}

// Set assigns to a changeable variable.
func (v Var) Set(s Session, value string) {
	if v.def.Set != nil {
		v.def.Set(s, value)
		return
	}
	s.values().store.put(v.def.slot, storedValue{value, true, true})
}

// Unset leaves a changeable variable with no value.
func (v Var) Unset(s Session) {
	switch {
	case v.def.Unset != nil:
		v.def.Unset(s)
	case v.def.Set != nil:
		v.def.Set(s, "")
	default:
		s.values().store.put(v.def.slot, storedValue{known: true})
	}
}

// Forget drops a cached value, so that the next read computes it again.
func (v Var) Forget(s Session) {
	if v.def.slot != 0 {
		s.values().store.put(v.def.slot, storedValue{})
	}
}
