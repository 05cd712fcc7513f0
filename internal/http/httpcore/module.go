// Package httpcore is nginx's HTTP core: it turns a configuration tree into
// servers and locations, and takes a request through phases, variables, filters
// and subrequests. It touches no wire format and no Lua; a transport feeds it
// requests, and modules give it behaviour.
//
// A request runs from start to end on one goroutine. Only the methods that say
// so may be called from another.
package httpcore

import (
	"sync/atomic"

	"gateway/internal/config/nginxconf"
)

// Directive is a row of a module's table.
type Directive = nginxconf.Directive[*Loader]

// Module is one nginx module. It holds no state: that lives under Settings,
// State and Local keys. Handlers of one phase run in the order of the module list.
type Module struct {
	Name       string
	Directives []Directive
	Variables  []Variable
	// Attach is called for the http block and each server, location, if and
	// limit_except in it, parents first, once every directive has been applied.
	// It compiles that block's settings and adds only the handlers that they
	// need; handlers and filters are not inherited.
	Attach func(l *Loader, s *Scope) error
	// Finish is called once, after every Attach.
	Finish func(l *Loader) error
}

// Keys are numbered as they are made, so they must be package variables.
var settingsKeys, stateKeys, localKeys atomic.Int32

// Settings is the key to a module's settings in every block. A block starts
// with a copy of its parent's, taken after all of the parent's own directives,
// so inheritance needs no code. Slices and maps are shared with the parent:
// replace them, do not change them (see Loader.First).
type Settings[T any] struct {
	Rows[T]
	index   int32
	inherit func(c *T, child *Scope)
}

// NewSettings makes a key. inherit, which may be nil, clears from the copy
// whatever a nested block does not inherit.
func NewSettings[T any](inherit func(c *T, child *Scope)) *Settings[T] {
	k := &Settings[T]{index: settingsKeys.Add(1) - 1, inherit: inherit}
	k.Rows = k.Of
	return k
}

// Of returns the settings of a block. They must not change after the load.
func (k *Settings[T]) Of(s *Scope) *T {
	slot := &s.settings[k.index]
	if c, ok := slot.Load().(*T); ok {
		return c
	}
	c := new(T)
	if s.Parent != nil {
		*c = *k.Of(s.Parent)
		if k.inherit != nil {
			k.inherit(c, s)
		}
	}
	slot.CompareAndSwap(nil, c)
	return k.Of(s)
}

// State is the key to what a module keeps once per configuration.
type State[T any] struct{ index int32 }

// NewState makes a key.
func NewState[T any]() State[T] { return State[T]{stateKeys.Add(1) - 1} }

// Of returns the state, which starts as the zero value.
func (k State[T]) Of(c *Config) *T {
	slot := &c.state[k.index]
	if state, ok := slot.Load().(*T); ok {
		return state
	}
	slot.CompareAndSwap(nil, new(T))
	return k.Of(c)
}

// Local is the key to what a module keeps for one request.
type Local[T any] struct{ index int32 }

// NewLocal makes a key whose value an internal redirect forgets, as nginx forgets module contexts.
func NewLocal[T any]() Local[T] { return Local[T]{2 * (localKeys.Add(1) - 1)} }

// NewLastingLocal makes a key whose value outlives internal redirects.
func NewLastingLocal[T any]() Local[T] { return Local[T]{2*(localKeys.Add(1)-1) + 1} }

type localValue struct {
	value   any
	lasting bool
}

// Get returns the request's value, or nil.
func (k Local[T]) Get(r *Request) *T {
	value, _ := r.locals[k.index/2].value.(*T)
	return value
}

// Set stores the request's value.
func (k Local[T]) Set(r *Request, value *T) {
	r.locals[k.index/2] = localValue{value, k.index%2 == 1}
}
