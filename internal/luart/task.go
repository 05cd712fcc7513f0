package luart

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/net/resp"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

// Call describes one run of a handler.
type Call struct {
	Phase *Phase
	// Chunk is the code to run. If it is nil, Fn is: a function of the same worker.
	Chunk *Chunk
	Fn    *lua.LFunction
	Args  []lua.LValue
	// Log and Source are for the task's log lines. Source may be nil.
	Log    *errlog.Logger
	Source errlog.Source
	// Host is the caller's own object, which bindings get back from the Task.
	Host Holder
	// Span, which may be nil, is the parent of the spans of the calls that the task makes.
	Span *tracing.Span
	// Begin, if set, is called with the worker's lock before any Lua runs.
	Begin func(*Task)
	// Quiet leaves it to the caller to report Result.Err.
	Quiet bool
}

// Outcome is how a task ended.
type Outcome uint8

// The outcomes.
const (
	// Returned means that the handler and all its light threads ended by themselves.
	Returned Outcome = iota
	// Exited means that a binding called Task.Exit.
	Exited
	// Failed means an uncaught error, a busy limit, os.exit or a panic. It is logged.
	Failed
	// Aborted means that Ref.Abort or Worker.Close stopped it.
	Aborted
	// Unloadable means that the chunk could not be read or compiled. It is logged.
	Unloadable
)

// Result is the end of a Call.
type Result struct {
	Outcome Outcome
	// Code is what Task.Exit was given.
	Code int
	// Value is the handler's first result, or LNil. A table in it belongs to the worker.
	Value lua.LValue
	// Err is set with Failed and Unloadable.
	Err *Error
}

// Cleanup is work for the end of a task.
type Cleanup interface{ TaskEnded() }

// Task is one call in progress. Its methods are for bindings, which hold the
// worker's lock. Tasks are reused: to name one beyond its end, keep a Ref.
type Task struct {
	Phase  *Phase
	Log    *errlog.Logger
	Source errlog.Source
	Host   Holder
	Span   *tracing.Span
	// Redis is for the record of the timer that the task runs.
	Redis resp.Tally

	worker       *Worker
	id           uint64
	outer        *Task // the task that this one is nested in
	handler      *lua.FunctionProto
	started      time.Duration
	excused      time.Duration // spent in waits that were meant to be long, and were
	repeats      bool          // a run of ngx.timer.every
	failures     int           // failed socket calls
	loggedErrors int
	threadFailed bool
	quiet        bool
	stopped      bool
	result       Result
	cleanups     []Cleanup

	entry    fiber
	children []*fiber // light threads that have not ended
	posted   []*fiber // fibers that run next, before any other task
	solo     *fiber
	draining bool
	onAbort  *fiber

	// abortFor and goneFor are set from outside, to the id of the task that is meant.
	abortFor, goneFor atomic.Uint64
	// goneAtWaitFor is set in the same way, by Ref.ClientGoneAtNextWait.
	goneAtWaitFor atomic.Uint64

	prev, next *Task
}

type taskList struct{ first *Task }

func (l *taskList) add(t *Task) {
	t.prev, t.next = nil, l.first
	if l.first != nil {
		l.first.prev = t
	}
	l.first = t
}

func (l *taskList) remove(t *Task) {
	if t.next != nil {
		t.next.prev = t.prev
	}
	if t.prev != nil {
		t.prev.next = t.next
	} else {
		l.first = t.next
	}
}

// TaskOf returns the task that is running on L.
func TaskOf(L *lua.LState) *Task { return threadOf(L).worker.current.task }

// Run calls a handler on this goroutine, and returns once it and its light
// threads have ended. From inside a binding, use Task.RunNested.
func (w *Worker) Run(call *Call) Result {
	t := w.newTask(call, w.lock())
	defer w.unlock()
	return t.run(call)
}

// RunNested is Worker.Run for a caller that is inside one of t's bindings and so
// holds the lock already, as when ngx.print reaches a Lua filter.
func (t *Task) RunNested(call *Call) Result {
	w := t.worker
	outer := w.current
	defer func() { w.current = outer }()
	inner := w.newTask(call, w.rt.now())
	inner.outer = t
	return inner.run(call)
}

func (w *Worker) newTask(call *Call, now time.Duration) *Task {
	var t *Task
	if n := len(w.tasks) - 1; n >= 0 {
		t, w.tasks = w.tasks[n], w.tasks[:n]
	} else {
		t = &Task{worker: w}
		t.entry.init(t)
	}
	w.lastTask++
	t.id, t.started, t.Span = w.lastTask, now, call.Span
	t.Phase, t.Log, t.Source, t.Host, t.quiet = call.Phase, call.Log, call.Source, call.Host, call.Quiet
	t.result = Result{Value: lua.LNil}
	w.live.add(t)
	w.current = &t.entry
	return t
}

func (t *Task) run(call *Call) Result {
	t.execute(call)
	result := t.result
	t.recycle()
	return result
}

func (t *Task) execute(call *Call) {
	w, fn := t.worker, call.Fn
	if w.unfit {
		t.result.Outcome, t.result.Err = Failed, &Error{Message: "the worker called os.exit while it started"}
		t.report(t.result.Err.Message)
		return
	}
	if call.Chunk != nil {
		var err *Error
		fn, err = w.function(call.Chunk)
		if err != nil {
			t.result.Outcome, t.result.Err = Unloadable, err
			t.report(call.Chunk.loadFailure(t.Phase, err))
			return
		}
	}
	t.handler = fn.Proto
	if call.Begin != nil {
		call.Begin(t)
	}
	root := &t.entry.root
	root.thread, root.status = w.takeThread(), running
	L := root.thread.L
	L.Push(fn)
	for _, arg := range call.Args {
		L.Push(arg)
	}
	if err := t.entry.guard(L, len(call.Args), 1); err != nil {
		t.fail(err, call.Chunk)
	} else if !t.stopped {
		t.result.Value = L.Get(-1)
	}
	root.finish(w)
	t.drain()
	for len(t.cleanups) > 0 {
		last := len(t.cleanups) - 1
		cleanup := t.cleanups[last]
		t.cleanups[last] = nil
		t.cleanups = t.cleanups[:last]
		cleanup.TaskEnded()
	}
}

func (t *Task) recycle() {
	w := t.worker
	t.measure()
	w.live.remove(t)
	t.id, t.excused, t.failures, t.repeats, t.stopped, t.threadFailed = 0, 0, 0, false, false, false
	t.Redis, t.loggedErrors, t.Span = resp.Tally{}, 0, nil
	t.Source, t.Host, t.outer, t.onAbort, t.handler = nil, nil, nil, nil, nil
	t.result, t.entry.raised = Result{}, raisedError{}
	t.entry.killed, t.entry.reported, t.entry.wrapped = false, false, nil
	if len(w.tasks) < maxPooled {
		w.tasks = append(w.tasks, t)
	}
}

// Worker returns the worker that t runs in.
func (t *Task) Worker() *Worker { return t.worker }

// Logf writes a line about the task.
func (t *Task) Logf(level errlog.Level, format string, args ...any) {
	t.CountLog(level)
	if t.Log.Enabled(level) {
		t.Log.Log(level, t.Source, fmt.Sprintf(format, args...))
	}
}

// OnEnd has c called when the task ends, under the worker's lock, latest first.
func (t *Task) OnEnd(c Cleanup) { t.cleanups = append(t.cleanups, c) }

// Forget undoes OnEnd, so that a long task does not collect what it has closed.
func (t *Task) Forget(c Cleanup) {
	if i := slices.Index(t.cleanups, c); i >= 0 {
		t.cleanups = slices.Delete(t.cleanups, i, i+1)
	}
}

// SocketFailed counts a failed socket call, for the record of the timer that t runs.
func (t *Task) SocketFailed() { t.failures++ }

// CountLog counts a line at ERR or above for the same record, even if the log's level hides it.
func (t *Task) CountLog(level errlog.Level) {
	if level <= errlog.Error {
		t.loggedErrors++
	}
}

// Exit ends the task with the outcome Exited, as ngx.exit and ngx.exec do. It
// passes through pcall and coroutines, kills the light threads, and never returns.
func (t *Task) Exit(code int) {
	if !t.stopped {
		t.result.Code = code
		t.stop(Exited)
	}
	panic(unwind{})
}

// stop makes every fiber unwind as soon as it runs.
func (t *Task) stop(outcome Outcome) {
	if t.stopped {
		return
	}
	t.stopped, t.result.Outcome = true, outcome
	t.entry.kill()
	for _, child := range t.children {
		child.kill()
	}
}

// Ref names a task from outside. It is comparable, and harmless after the task's end.
type Ref struct {
	task *Task
	id   uint64
}

// Ref returns a name for t.
func (t *Task) Ref() Ref { return Ref{t, t.id} }

// Abort stops the task with the outcome Aborted, interrupting its waits. It may
// be called from any goroutine, and does not block.
func (r Ref) Abort() {
	if r.task == nil {
		return
	}
	r.task.abortFor.Store(r.id)
	go r.task.worker.Locked(func() {
		if r.task.id == r.id {
			r.task.stop(Aborted)
		}
	})
}

// heed acts on what Ref.Abort and Ref.ClientGone have asked of this task. The
// event that they report may also end a wait, which must not win the race with
// their goroutine.
func (t *Task) heed() {
	if t.id == 0 || t.stopped {
		return
	}
	if t.abortFor.Load() == t.id {
		t.stop(Aborted)
	} else if t.goneFor.Load() == t.id && t.onAbort == nil {
		t.logClientGone()
		t.stop(Aborted)
	}
}
