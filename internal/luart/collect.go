package luart

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/gcpace"
)

// Go's collector frees Lua's values. It cannot tell which entries of a weak table are
// dead, which proxies are due their __gc, or which suspended coroutines can never go
// on. A pass finds those, by marking what the worker's scripts can reach.

const (
	// minSweep is how many coroutines may pile up before starting one more makes a pass.
	minSweep = 256
	// valuesPerCoroutine spreads the cost of that pass over the coroutines that
	// start before the next, however large the worker's data is.
	valuesPerCoroutine = 64
	// pacedCoroutines is how many it takes for passes to be made by the pacer too.
	pacedCoroutines = 16
)

// Finalizer is the phase of __gc. It may do what init_worker_by_lua may.
var Finalizer = &Phase{Name: InitWorker.Name, Context: "__gc", Bit: InitWorker.Bit}

// collector is the state of a worker's passes, guarded by its lock.
type collector struct {
	// weak is set once the worker may have a weak table.
	weak bool
	// proxies are the userdata that may have a __gc. They are in the order they were made.
	proxies []*lua.LUserData
	// dying are the proxies whose __gc is due, the next one last.
	dying      []*lua.LUserData
	finalizing bool
	// started has the coroutines that have started and not ended. Each has a
	// goroutine, which Go never collects.
	started   map[*coroutine]struct{}
	nextSweep int
	borrower  lval.Borrower
	// frozen is set once the worker has been forked, and its values must not change.
	frozen bool
	// unlendable lists the tables that a frozen worker's plain data refers to, and that are none.
	unlendable []*lua.LTable
	// asked is when the passes that collectgarbage has made will have been paid for.
	asked time.Duration
	pacer *pacer
	// weight is the size of the worker's values when memory was last short.
	weight       int
	nextWeighing time.Duration
	stopWatching func()
}

func (c *collector) needsPasses() bool {
	return !c.frozen && (c.weak || len(c.proxies)+len(c.dying) > 0 || len(c.started) >= pacedCoroutines)
}

// startCollector is for a worker that is complete, and has the lock that it will keep.
func (w *Worker) startCollector() *Worker {
	if w.gc.needsPasses() {
		w.pace()
	}
	w.gc.stopWatching = gcpace.OnShortage(w.memoryShort)
	return w
}

func (w *Worker) expectWeakTables() {
	w.gc.weak = true
	w.pace()
}

// mentionsMode reports whether code may make a table weak after giving it its metatable.
func mentionsMode(code *lua.FunctionProto) bool {
	return slices.Contains(code.Constants, lua.LValue(lua.LString("__mode"))) ||
		slices.ContainsFunc(code.FunctionPrototypes, mentionsMode)
}

// track notes u if it is a proxy that has got its first metatable, to which __gc may be added later.
func (w *Worker) track(u *lua.LUserData) {
	if u.Value == (proxy{}) && !lval.IsNil(u.Metatable) {
		u.Value = proxy{tracked: true}
		w.finalizeLater(u)
	}
}

// FinalizeLater has the __gc of u called once, when no script can reach u.
func FinalizeLater(L *lua.LState, u *lua.LUserData) { WorkerOf(L).finalizeLater(u) }

func (w *Worker) finalizeLater(u *lua.LUserData) {
	w.gc.proxies = append(w.gc.proxies, u)
	w.pace()
}

func (w *Worker) addCoroutine(co *coroutine) {
	c := &w.gc
	if c.started == nil {
		c.started = map[*coroutine]struct{}{}
	}
	if len(c.started) >= max(c.nextSweep, minSweep) {
		w.pass()
	}
	c.started[co] = struct{}{}
	if len(c.started) >= pacedCoroutines {
		w.pace()
	}
}

func (w *Worker) pass() {
	m := newMarker()
	w.markRoots(m, func(*Task) {})
	w.sweep(m)
}

// sweep acts on what m has not reached. As in LuaJIT, a proxy that is due its __gc
// leaves weak values before that runs, and stays a weak key until the next pass.
func (w *Worker) sweep(m *marker) {
	c := &w.gc
	c.proxies = slices.DeleteFunc(c.proxies, func(proxy *lua.LUserData) bool {
		if m.Reached(proxy) {
			return false
		}
		if !lval.IsNil(lval.Metamethod(w.main, proxy, "__gc")) {
			c.dying = append(c.dying, proxy)
		}
		return true
	})
	m.ClearValues()
	for _, proxy := range c.dying {
		m.Visit(proxy)
	}
	m.Run()
	m.ClearValues()
	m.ClearKeys()
	for co := range c.started {
		if co.status == suspended && !m.Reached(&co.handle) {
			co.abandon()
		}
	}
	c.borrower.Forget(&m.Marker)
	c.nextSweep = 2*len(c.started) + m.Visits/valuesPerCoroutine
}

func (co *coroutine) abandon() {
	co.stop()
	co.end(co.thread.worker)
}

// finalize calls each __gc that is due, as a task of its own. An error in one is logged.
func (w *Worker) finalize() {
	c, outer := &w.gc, w.current
	if c.finalizing {
		return
	}
	c.finalizing = true
	defer func() { c.finalizing, w.current = false, outer }()
	for len(c.dying) > 0 {
		last := len(c.dying) - 1
		proxy := c.dying[last]
		c.dying = slices.Delete(c.dying, last, last+1)
		fn, ok := lval.Metamethod(w.main, proxy, "__gc").(*lua.LFunction)
		if !ok {
			continue
		}
		call := Call{Phase: Finalizer, Fn: fn, Args: []lua.LValue{proxy}, Log: w.rt.opts.Log}
		if newHost := w.rt.opts.NewHost; newHost != nil {
			call.Host = newHost()
		}
		t := w.newTask(&call, w.rt.now())
		if outer != nil {
			t.outer = outer.task
		}
		t.run(&call)
	}
}

// closeCollector finalizes every proxy, as LuaJIT does at its end, unless something may
// still use them, and stops the coroutines.
func (w *Worker) closeCollector() {
	c := &w.gc
	if !c.frozen && w.actsAs == nil && !w.replaced.Load() && w.live.first == nil {
		c.dying, c.proxies = append(c.proxies, c.dying...), nil
		w.finalize()
	}
	c.frozen = true
	c.stopWatching()
	c.stopPacer()
	for co := range c.started {
		if co.status == suspended {
			co.abandon()
		}
	}
}

// heapKilobytes is the heap of the whole process, since workers share one.
func heapKilobytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / 1024
}

func baseGCInfo(L *lua.LState) int { return lval.Return(L, lval.Int(int(heapKilobytes()))) }

func baseCollectGarbage(L *lua.LState) int {
	const defaultTuning = 200
	options := []string{"collect", "count", "step", "isrunning", "setpause", "setstepmul", "stop", "restart"}
	switch options[lval.CheckOption(L, 1, "collect", options...)] {
	case "collect":
		WorkerOf(L).passOnRequest()
		WorkerOf(L).rt.collectHeap()
	case "count":
		return lval.Return(L, lua.LNumber(heapKilobytes()))
	case "step":
		WorkerOf(L).passOnRequest()
		return lval.Return(L, lua.LTrue)
	case "isrunning":
		return lval.Return(L, lua.LTrue)
	case "setpause", "setstepmul":
		return lval.Return(L, lval.Int(defaultTuning))
	}
	return lval.Return(L, lval.Int(0))
}

// In a server collectgarbage takes at most one part in this of the time, since some
// scripts call it on every request.
const collectShare = 10

// passOnRequest allows a burst, since it takes two passes to free what has a __gc.
func (w *Worker) passOnRequest() {
	const burst = 5 * time.Second
	c, start := &w.gc, w.rt.now()
	if !c.needsPasses() && len(c.started) == 0 || c.asked > start+burst && !w.rt.opts.Standalone {
		return
	}
	w.pass()
	c.asked = max(c.asked, start) + collectShare*(w.rt.now()-start)
	w.finalize()
	w.current.checkKilled()
}

// collectHeap runs Go's collector, which serves the whole process.
func (rt *Runtime) collectHeap() {
	start := rt.now()
	if rt.opts.Standalone || int64(start) >= rt.nextCollection.Load() {
		runtime.GC()
		rt.nextCollection.Store(int64(start + collectShare*(rt.now()-start)))
	}
}

// proxy is the Value of a userdata from newproxy. It is tracked once it has had a metatable.
type proxy struct{ tracked bool }

func baseNewProxy(L *lua.LState) int {
	object := &lua.LUserData{Value: proxy{}, Env: L.Env, Metatable: lua.LNil}
	if model, ok := L.Get(1).(*lua.LUserData); ok && model.Value == (proxy{tracked: true}) && !lval.IsNil(model.Metatable) {
		object.Metatable = model.Metatable
	} else if L.Get(1) == lua.LTrue {
		object.Metatable = lval.NewTable(0, 0)
	} else if lval.Truthy(L.Get(1)) {
		lval.ArgError(L, 1, "boolean or proxy expected")
	}
	WorkerOf(L).track(object)
	return lval.Return(L, object)
}
