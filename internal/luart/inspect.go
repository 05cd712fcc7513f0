package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/tier"
	"gateway/internal/luart/lval"
)

// Strand names a handler's call or one of its light threads, with the coroutines
// that it resumes. It is comparable.
type Strand struct {
	task  Ref
	fiber *fiber
}

// StrandOf returns the one that is running on L.
func StrandOf(L *lua.LState) Strand {
	f := WorkerOf(L).current
	return Strand{f.task.Ref(), f}
}

// LuaFrames lists the calls of Lua functions in the running strand, innermost first.
func LuaFrames(L *lua.LState) (frames []lval.Frame) {
	f := WorkerOf(L).current
	for co := f.current; co != nil && co.thread != nil; co = co.parent {
		for frame, ok := lval.FrameAt(co.thread.L, 0); ok; frame, ok = frame.Caller() {
			if !frame.Function().IsG {
				frames = append(frames, frame)
			}
		}
		if co == &f.root {
			break
		}
	}
	return frames
}

// Written returns a frame's place as a Tracer would know it, or no path.
func (rt *Runtime) Written(frame lval.Frame) (path string, line int) {
	if at, ok := rt.origins.Load(frame.Function().Proto.SourceName); ok {
		return at.(origin).path, at.(origin).above + frame.Line()
	}
	return "", 0
}

// Pause calls block, from a binding, and keeps the worker meanwhile. The watchdog
// leaves the worker alone, and counts its time afresh afterwards.
func (w *Worker) Pause(block func()) {
	t, start := w.current.task, w.rt.now()
	owner := w
	if w.actsAs != nil {
		owner = w.actsAs
	}
	w.paused.Store(true)
	owner.paused.Store(true)
	block()
	t.excused += w.beginHold() - start
	w.paused.Store(false)
	owner.paused.Store(false)
}

// Compile returns a function of source for L's VM, which no Tracer sees.
func Compile(L *lua.LState, name, source string) (*lua.LFunction, error) {
	code, err := lower.Compile([]byte(source), name)
	if err != nil {
		return nil, err
	}
	if mentionsMode(code.Proto) && !WorkerOf(L).gc.weak {
		WorkerOf(L).expectWeakTables()
	}
	return tier.Function(L, code, WorkerOf(L).rt.opts.Tier), nil
}

// Break is Abort for a task that may never wait. It also ends any other call that
// holds the worker, as lua_busy_limit would.
func (r Ref) Break() {
	r.Abort()
	w := r.task.worker
	w.breaking.Store(true)
	w.interrupt.Request()
	// A request that no Lua was there to see must not end a later call.
	go w.Locked(func() {
		w.breaking.Store(false)
		w.interrupt.Cancel()
	})
}

// heedBreak stops the running task after Ref.Break.
func (w *Worker) heedBreak() {
	if w.breaking.Swap(false) {
		w.current.task.stop(Aborted)
	}
}
