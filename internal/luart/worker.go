package luart

import (
	"sync"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
	"gateway/internal/timer"
)

// Worker is one Lua VM and the lock that its tasks take turns on.
type Worker struct {
	// ID is ngx.worker.id(), from 0. It is -1 in the VM that runs init_by_lua.
	ID int
	// Pid is ngx.worker.pid() and $pid.
	Pid int

	rt     *Runtime
	main   *lua.LState
	timers *timer.Scheduler
	// actsAs is the worker whose lock a stand-in shares, or nil.
	actsAs *Worker
	// replaced is set once another worker has its ID.
	replaced atomic.Bool

	// mu is often unlocked by another goroutine than the one that locked it:
	// it passes from fiber to fiber as a baton.
	mu        *sync.Mutex
	heldSince atomic.Int64 // 0 while free
	lentSince atomic.Int64 // the heldSince of a stand-in
	overdue   atomic.Int64 // the heldSince of a hold that must be aborted

	interrupt lval.Interrupt
	short     atomic.Bool // of memory
	paused    atomic.Bool // by a debugger
	breaking  atomic.Bool // see Ref.Break
	roots     *rootList   // shared as mu is

	// Guarded by mu.
	current   *fiber
	batch     batch
	lastTask  uint64
	tasks     []*Task
	threads   []*thread
	functions map[*Chunk]*lua.LFunction
	state     map[*byte]any
	lib       *stdlib.State
	loading   map[string]*moduleLoad
	gc        collector
	ran       bool // Lua has run since the pacer's last pass
	live      taskList
	unfit     bool // os.exit cut its init_worker_by_lua short

	// waitMu lets the watchdog read the waiting fibers while mu is stuck.
	waitMu  sync.Mutex
	waiting *fiber
}

// NewWorker returns a fresh VM with the standard libraries and the host's globals.
func (rt *Runtime) NewWorker(id, pid int) *Worker {
	w := rt.emptyWorker(id, pid, nil)
	w.openLibraries()
	return w.startCollector()
}

// NewStandIn returns a fresh VM that acts as w, for lua_code_cache off. It shares
// w's lock, because ngx.ctx can carry values from one to the other.
func (w *Worker) NewStandIn() *Worker {
	standIn := w.rt.emptyWorker(w.ID, w.Pid, w)
	standIn.openLibraries()
	return standIn.startCollector()
}

func (rt *Runtime) emptyWorker(id, pid int, actsAs *Worker) *Worker {
	w := &Worker{
		ID: id, Pid: pid, rt: rt, mu: new(sync.Mutex), roots: new(rootList),
		timers:    timer.NewScheduler(rt.opts.MaxPendingTimers, rt.opts.MaxRunningTimers),
		functions: map[*Chunk]*lua.LFunction{},
		state:     map[*byte]any{},
		lib:       new(stdlib.State),
		loading:   map[string]*moduleLoad{},
	}
	if actsAs != nil {
		w.mu, w.roots, w.actsAs = actsAs.mu, actsAs.roots, actsAs
	}
	w.timers.Queue.OnDue = w.runDue
	w.main = newMainThread(w)
	w.interrupt.Handler = interrupted
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.workers[w] = struct{}{}
	return w
}

// WorkerOf returns the worker that L belongs to.
func WorkerOf(L *lua.LState) *Worker { return threadOf(L).worker }

// Runtime returns the runtime that made w.
func (w *Worker) Runtime() *Runtime { return w.rt }

// Close frees what the garbage collector cannot: pending timers, suspended
// coroutines, and the state of keys that has a Close method. Tasks that are
// still running are aborted.
func (w *Worker) Close() {
	w.timers.Stop()
	w.lock()
	defer w.unlock()
	for t := w.live.first; t != nil; t = t.next {
		t.stop(Aborted)
	}
	w.closeCollector()
	w.lib.Flush()
	for _, state := range w.state {
		if closer, ok := state.(interface{ Close() }); ok {
			closer.Close()
		}
	}
	w.rt.mu.Lock()
	defer w.rt.mu.Unlock()
	delete(w.rt.workers, w)
}

// Locked calls fn while no Lua runs in w. It must not be called from a binding.
func (w *Worker) Locked(fn func()) {
	w.lock()
	defer w.unlock()
	fn()
}

// Key names a piece of per-worker state, such as a socket pool or a metatable.
// Declare it as a package variable; the zero value is ready.
//
// The state is not copied from init_by_lua's VM: each worker builds its own. If
// it has a method Close(), that is called when the worker ends.
type Key[T any] struct{ id byte }

// Get returns the state in L's worker, which build makes on first use.
func (k *Key[T]) Get(L *lua.LState, build func(L *lua.LState) T) T {
	w := WorkerOf(L)
	if state, ok := w.state[&k.id]; ok {
		return state.(T)
	}
	state := build(L)
	w.state[&k.id] = state
	return state
}

// Holder is implemented by a task's Host or a Key's state that keeps Lua
// values in Go, so that a pass does not take them for garbage.
// State that does not is searched by lval.VisitFields.
// Values that Go keeps anywhere else need an lval.Class or a Root.
type Holder interface {
	VisitValues(visit func(lua.LValue))
}
