package config

import (
	"sync/atomic"

	"gateway/internal/config/nginxconf"
)

// Directive is a row of a module's table.
type Directive = nginxconf.Directive[*Loader]

// Module is one nginx module. It holds no state: that lives under Settings
// and State keys. Handlers of one phase run in the order of the module list.
type Module struct {
	Name string
	// Protocol is the top-level block, such as http, that Variables and Attach are for.
	Protocol   nginxconf.Context
	Directives []Directive
	Variables  VariableList
	// Attach is called for the protocol's block and each block in it but an
	// upstream, parents first, once every directive has been applied.
	// It compiles that block's settings and adds only the handlers that they
	// need; handlers and filters are not inherited.
	Attach func(l *Loader, s *Scope) error
	// Finish is called once, after every Attach.
	Finish func(l *Loader) error
}

// Keys are numbered as they are made, so they must be package variables.
var settingsKeys, stateKeys atomic.Int32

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
