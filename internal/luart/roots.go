package luart

import (
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// Root marks a value as in use while only Go holds it and no task is running for
// it, as with ngx.ctx between two phases. The zero value is empty. A Root that is
// set must not be copied, and must be released.
type Root struct {
	list       *rootList
	value      lua.LValue
	prev, next *Root
}

// rootList has a lock of its own, so that a request can end without its worker's.
type rootList struct {
	mu    sync.Mutex
	first *Root
}

// Set makes r hold a value of L's worker, in place of any other.
func (r *Root) Set(L *lua.LState, value lua.LValue) {
	r.Release()
	l := WorkerOf(L).roots
	l.mu.Lock()
	defer l.mu.Unlock()
	*r = Root{list: l, value: value, next: l.first}
	if l.first != nil {
		l.first.prev = r
	}
	l.first = r
}

// Release empties r. It does not need the worker's lock.
func (r *Root) Release() {
	l := r.list
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.next != nil {
		r.next.prev = r.prev
	}
	if r.prev != nil {
		r.prev.next = r.next
	} else {
		l.first = r.next
	}
	*r = Root{}
}

// VisitValues implements Holder.
func (l *rootList) VisitValues(visit func(lua.LValue)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := l.first; r != nil; r = r.next {
		visit(r.value)
	}
}
