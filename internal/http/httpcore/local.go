package httpcore

import "sync/atomic"

// Keys are numbered as they are made, so they must be package variables.
var localKeys atomic.Int32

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
