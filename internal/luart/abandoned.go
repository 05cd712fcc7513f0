package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

const (
	// minSweep is how many coroutines may pile up before the first search.
	minSweep = 256
	// valuesPerCoroutine spreads the cost of a search over the coroutines that
	// start before the next, however large the worker's data is.
	valuesPerCoroutine = 64
)

// suspendedSet holds the coroutines that have started and not ended. Each has a
// goroutine, which Go never collects, so now and then the worker's values are
// searched, and the coroutines that no script can reach any more are stopped.
type suspendedSet struct {
	started   map[*coroutine]struct{}
	nextSweep int
}

func (s *suspendedSet) add(w *Worker, co *coroutine) {
	if s.started == nil {
		s.started = map[*coroutine]struct{}{}
	}
	if len(s.started) >= max(s.nextSweep, minSweep) {
		s.sweep(w)
	}
	s.started[co] = struct{}{}
}

func (s *suspendedSet) remove(co *coroutine) { delete(s.started, co) }

func (s *suspendedSet) sweep(w *Worker) {
	m := marker{seen: map[lua.LValue]struct{}{}}
	m.markWorker(w)
	for co := range s.started {
		if _, reachable := m.seen[&co.handle]; !reachable && co.status == suspended {
			co.abandon()
		}
	}
	s.nextSweep = 2*len(s.started) + m.visits/valuesPerCoroutine
}

func (s *suspendedSet) stopAll() {
	for co := range s.started {
		if co.status == suspended {
			co.abandon()
		}
	}
}

func (co *coroutine) abandon() {
	co.stop()
	co.end(co.thread.worker)
}

// marker finds every value that a worker's scripts can reach.
type marker struct {
	seen   map[lua.LValue]struct{}
	todo   []lua.LValue
	visits int
}

func (m *marker) visit(v lua.LValue) {
	m.visits++
	switch v.(type) {
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *lua.LState:
		if _, seen := m.seen[v]; !seen {
			m.seen[v] = struct{}{}
			m.todo = append(m.todo, v)
		}
	}
}

func (m *marker) visitHolder(v any) {
	switch v := v.(type) {
	case Holder:
		v.VisitValues(m.visit)
	case lua.LValue:
		m.visit(v)
	}
}

func (m *marker) visitEnv(env *lua.LTable) {
	if env != nil {
		m.visit(env)
	}
}

func (m *marker) markWorker(w *Worker) {
	g := vmview.OfState(w.main).G
	m.visit(g.Global)
	m.visitEnv(w.main.Env)
	m.visit(g.Registry)
	for _, metatable := range g.BuiltinMts {
		m.visit(metatable)
	}
	for _, fn := range w.functions {
		m.visit(fn)
	}
	for _, state := range w.state {
		m.visitHolder(state)
	}
	w.roots.VisitValues(m.visit)
	for _, job := range w.timers.Jobs() {
		m.visitHolder(job)
	}
	for t := w.live.first; t != nil; t = t.next {
		m.visitHolder(t.Host)
		m.visit(t.result.Value)
		for _, f := range append([]*fiber{&t.entry, t.onAbort}, t.children...) {
			if f != nil {
				m.visit(&f.current.handle)
			}
		}
	}
	for len(m.todo) > 0 {
		v := m.todo[len(m.todo)-1]
		m.todo = m.todo[:len(m.todo)-1]
		m.expand(v)
	}
}

func (m *marker) expand(v lua.LValue) {
	switch v := v.(type) {
	case *lua.LTable:
		m.visit(v.Metatable)
		for key, value := range lval.All(v) {
			m.visit(key)
			m.visit(value)
		}
	case *lua.LFunction:
		m.visitEnv(v.Env)
		for _, upvalue := range v.Upvalues {
			m.visit(upvalue.Value())
		}
		for _, cell := range lval.Cells(v) {
			m.visit(cell.Slot().Box())
		}
	case *lua.LUserData:
		m.visit(v.Metatable)
		m.visitEnv(v.Env)
		m.visitHolder(v.Value)
	case *lua.LState:
		if co := toCoroutine(v); co != nil {
			m.expandCoroutine(co)
		}
	}
}

func (m *marker) expandCoroutine(co *coroutine) {
	m.visitEnv(co.handle.Env)
	if co.fn != nil {
		m.visit(co.fn)
	}
	if co.parent != nil {
		m.visit(&co.parent.handle)
	}
	m.visit(co.failed)
	for _, v := range co.values {
		m.visit(v)
	}
	if co.thread != nil {
		m.visitEnv(co.thread.L.Env)
		lval.VisitStack(co.thread.L, m.visit)
	}
}
