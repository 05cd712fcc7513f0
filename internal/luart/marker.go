package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/cold"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// marker finds every value that a worker's scripts can reach.
type marker struct{ lval.Marker }

func newMarker() *marker {
	m := new(marker)
	m.Expand = m.expand
	return m
}

func (m *marker) visitHolder(v any) {
	switch v := v.(type) {
	case Holder:
		v.VisitValues(m.Visit)
	case lua.LValue:
		m.Visit(v)
	default:
		lval.VisitFields(v, m.Visit)
	}
}

// markRoots marks what outlasts a task, and then what each task adds to that, and
// calls marked after each. Values pass between the VMs that share a lock, so it marks them all.
func (w *Worker) markRoots(m *marker, marked func(*Task)) {
	family := w.family()
	for _, vm := range family {
		m.visitGlobals(vm)
		for _, fn := range vm.functions {
			m.Visit(fn)
		}
		for _, state := range vm.state {
			m.visitHolder(state)
		}
		for _, job := range vm.timers.Jobs() {
			m.visitHolder(job)
		}
		for _, proxy := range vm.gc.dying {
			m.Visit(proxy)
		}
	}
	m.Run()
	marked(nil)
	for _, vm := range family {
		for t := vm.live.first; t != nil; t = t.next {
			m.visitTask(t)
			m.Run()
			marked(t)
		}
	}
	w.roots.VisitValues(m.Visit)
	m.Run()
}

// family returns w and the other open VMs that share its lock.
func (w *Worker) family() []*Worker {
	w.rt.mu.Lock()
	defer w.rt.mu.Unlock()
	family := []*Worker{w}
	for other := range w.rt.workers {
		if other != w && other.roots == w.roots {
			family = append(family, other)
		}
	}
	return family
}

func (m *marker) visitGlobals(w *Worker) {
	g := vmview.OfState(w.main).G
	m.Visit(g.Global)
	m.Visit(w.main.Env)
	m.Visit(g.Registry)
	for _, metatable := range g.BuiltinMts {
		m.Visit(metatable)
	}
}

func (m *marker) visitTask(t *Task) {
	m.visitHolder(t.Host)
	m.Visit(t.result.Value)
	for _, f := range append([]*fiber{&t.entry, t.onAbort}, t.children...) {
		if f != nil {
			m.Visit(&f.current.handle)
		}
	}
}

func (m *marker) expand(v lua.LValue) {
	if u, ok := v.(*lua.LUserData); ok && !cold.IsHelper(u) {
		m.Visit(u.Metatable)
		m.Visit(u.Env)
		m.visitHolder(u.Value)
		if sized, ok := u.Value.(lval.Sized); ok {
			m.Bytes += sized.Size()
		}
	} else if co := toCoroutine(v); co != nil {
		m.expandCoroutine(co)
	}
}

func (m *marker) expandCoroutine(co *coroutine) {
	const stackSize = 16 << 10 // its goroutine's and its registers
	m.Visit(co.handle.Env)
	m.Visit(co.fn)
	if co.parent != nil {
		m.Visit(&co.parent.handle)
	}
	m.Visit(co.failed)
	for _, v := range co.values {
		m.Visit(v)
	}
	if co.thread != nil {
		m.Bytes += stackSize
		m.Visit(co.thread.L.Env)
		lval.VisitStack(co.thread.L, m.Visit)
	}
}
