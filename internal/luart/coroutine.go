package luart

import (
	"context"
	"iter"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

type status uint8

const (
	suspended status = iota
	running
	normal
	dead
	// zombie is a light thread that has ended and not yet been waited for.
	zombie
)

var statusNames = [...]lua.LValue{
	lua.LString("suspended"), lua.LString("running"), lua.LString("normal"), lua.LString("dead"), lua.LString("zombie"),
}

// maxNestedCoroutines bounds coroutines that resume one another, each of which
// has a goroutine and a stack.
const maxNestedCoroutines = 1000

// coroutine is what Lua's type "thread" stands for. A user's coroutine runs on a
// goroutine of its own, so it can yield across pcall, metamethods and iterators.
type coroutine struct {
	context.Context
	// handle is the Lua value. It is an empty LState that never runs: the real
	// stack is borrowed from the worker's pool for as long as the code lives.
	handle lua.LState
	thread *thread
	status status
	// parent is the resumer, or for a light thread the one that spawned it.
	parent *coroutine
	// fiber is the one that it runs in, or last ran in.
	fiber  *fiber
	depth  int
	values []lua.LValue

	fn     *lua.LFunction
	next   func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	failed lua.LValue
}

func (co *coroutine) init(w *Worker) {
	co.Context, co.handle.Env = context.Background(), w.main.Env
	vmview.OfState(&co.handle).Ctx = co
}

func (co *coroutine) isRoot() bool { return co.fiber != nil && co == &co.fiber.root }

func (co *coroutine) isLight() bool { return co.isRoot() && co.fiber != &co.fiber.task.entry }

func (co *coroutine) finish(w *Worker) {
	w.putThread(co.thread)
	co.thread, co.status = nil, dead
}

func (co *coroutine) handOver(L *lua.LState) int {
	n := len(co.values)
	for i, v := range co.values {
		lval.Push(L, v)
		co.values[i] = nil
	}
	co.values = co.values[:0]
	return n
}

func appendStack(values []lua.LValue, L *lua.LState, from int) []lua.LValue {
	return append(values, lval.Args(L)[from-1:]...)
}

func toCoroutine(v lua.LValue) *coroutine {
	if handle, ok := v.(*lua.LState); ok {
		co, _ := handle.Context().(*coroutine)
		return co
	}
	return nil
}

func checkCoroutine(L *lua.LState, n int, complaint string) *coroutine {
	co := toCoroutine(lval.Arg(L, n))
	if co == nil {
		lval.ArgError(L, n, complaint)
	}
	return co
}

// CheckLuaFunction returns argument n, which must be a function written in Lua.
func CheckLuaFunction(L *lua.LState, n int) *lua.LFunction {
	fn, ok := L.Get(n).(*lua.LFunction)
	if !ok || fn.IsG {
		lval.ArgError(L, n, "Lua function expected")
	}
	return fn
}

// scheduled reports whether nginx would use its own coroutine functions, which
// differ from LuaJIT's in their errors and let an entry thread yield.
func (t *Task) scheduled() bool { return t.Phase.Yields && !t.worker.rt.opts.Standalone }

func openCoroutine(L *lua.LState) {
	library(L, "coroutine", []function{
		{"create", coroutineCreate}, {"wrap", coroutineWrap}, {"resume", coroutineResume}, {"yield", coroutineYield},
		{"status", coroutineStatus}, {"running", coroutineRunning}, {"isyieldable", coroutineIsYieldable},
	})
}

func newCoroutine(L *lua.LState) *lua.LState {
	t, co := TaskOf(L), new(coroutine)
	if t.scheduled() {
		CheckLuaFunction(L, 1)
	}
	co.fn = lval.CheckFunction(L, 1)
	co.init(t.worker)
	co.handle.Env = L.Env
	return &co.handle
}

func coroutineCreate(L *lua.LState) int { return lval.Return(L, newCoroutine(L)) }

func coroutineWrap(L *lua.LState) int {
	return lval.Return(L, L.NewClosure(callWrapped, newCoroutine(L)))
}

func coroutineResume(L *lua.LState) int {
	co := checkCoroutine(L, 1, "coroutine expected")
	if err := co.resume(L, 2); err != nil {
		return lval.Return(L, lua.LFalse, err)
	}
	lval.Push(L, lua.LTrue)
	return 1 + co.handOver(L)
}

func callWrapped(L *lua.LState) int {
	co := toCoroutine(L.Get(lua.UpvalueIndex(1)))
	resumable := co.status == suspended
	err := co.resume(L, 1)
	if err == nil {
		return co.handOver(L)
	}
	f := WorkerOf(L).current
	switch text, isText := err.(lua.LString); {
	case f.task.scheduled() && !resumable:
		return lval.Return(L, lua.LFalse, err)
	case f.task.scheduled() && co.thread != nil:
		f.wrapped = &wrapTrace{err, append(f.takeWrapped(err), stackLines(co.thread.L))}
	case isText:
		err = lua.LString(lval.Where(L, 1)) + text
	}
	lval.Raise(L, err)
	return 0
}

// resume runs co with L's arguments from first on, until it yields or ends. It
// returns the error, or else leaves the results in co.values.
func (co *coroutine) resume(L *lua.LState, first int) lua.LValue {
	w := WorkerOf(L)
	f := w.current
	caller := f.current
	if co.status != suspended || co.isRoot() {
		state := co.status
		if state == suspended || state == normal && !f.task.scheduled() {
			state = running
		}
		return lua.LString("cannot resume " + statusNames[state].String() + " coroutine")
	}
	if caller.depth >= maxNestedCoroutines {
		return lua.LString("stack overflow")
	}
	if co.next == nil {
		w.addCoroutine(co)
		co.thread = w.takeThread()
		co.thread.L.Env = co.handle.Env
		co.next, co.stop = iter.Pull(co.body)
	}
	co.values = appendStack(co.values, L, first)
	co.parent, co.fiber, co.depth = caller, f, caller.depth+1
	caller.status, co.status, f.current = normal, running, co
	_, alive := co.next()
	caller.status, co.status, f.current, co.parent = running, suspended, caller, nil
	if !alive {
		co.end(w)
	}
	f.checkKilled()
	return co.failed
}

func (co *coroutine) end(w *Worker) {
	delete(w.gc.started, co)
	co.status, co.fn, co.next, co.stop, co.yield = dead, nil, nil, nil, nil
	// After an error the stack is kept for debug.traceback.
	if co.failed == nil {
		co.finish(w)
	}
}

// growStack takes a goroutine past Go's smallest stack, which Lua soon outgrows. Go
// decodes every frame when it moves a stack, so that is cheapest while there are few.
//
//go:noinline
func growStack(at int) byte {
	var frame [1200]byte
	frame[at] = 1
	return frame[at/2]
}

func (co *coroutine) body(yield func(struct{}) bool) {
	growStack(0)
	co.yield = yield
	L := co.thread.L
	defer func() {
		if r := recover(); r != nil {
			co.fiber.task.recovered(L, r)
		}
	}()
	L.Push(co.fn)
	lval.Try(L, co.handOver(L), lua.MultRet, func(err lua.LValue) lua.LValue {
		co.failed = err
		panic(unwind{}) // Returning would drop the frames.
	})
	co.values = appendStack(co.values, L, 1)
}

func coroutineYield(L *lua.LState) int {
	f := WorkerOf(L).current
	co := f.current
	if co.isRoot() {
		if !f.task.scheduled() && !co.isLight() {
			lval.Raise(L, lua.LString("attempt to yield across C-call boundary"))
		}
		if len(f.task.posted) > 0 {
			f.stepAside()
			f.checkKilled()
		}
		return 0
	}
	co.values = appendStack(co.values, L, 1)
	if !co.yield(struct{}{}) {
		panic(unwind{})
	}
	return co.handOver(L)
}

func coroutineStatus(L *lua.LState) int {
	return lval.Return(L, statusNames[checkCoroutine(L, 1, "coroutine expected").status])
}

func coroutineRunning(L *lua.LState) int {
	f := WorkerOf(L).current
	return lval.Return(L, &f.current.handle, lua.LBool(!f.canYield()))
}

func coroutineIsYieldable(L *lua.LState) int {
	return lval.Return(L, lua.LBool(WorkerOf(L).current.canYield()))
}

func (f *fiber) canYield() bool { return f.current != &f.task.entry.root || f.task.scheduled() }
