package luart

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

// Error is a failure that Lua code did not catch.
type Error struct {
	// Message is the error's text, which usually starts with "file:line: ".
	Message string
	// Traceback starts with "stack traceback:". It is empty if the code never ran.
	Traceback string
	// Cause is set if a chunk's file could not be read.
	Cause error

	value lua.LValue
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Message+"\n"+e.Traceback, "\n") }

// Value returns what the script raised, or nil for any other failure. A table in it belongs to the worker.
func (e *Error) Value() lua.LValue { return e.value }

// Unwrap returns the Cause.
func (e *Error) Unwrap() error { return e.Cause }

// unwind is the panic that ends a killed fiber. It is no Lua error, so pcall
// lets it through.
type unwind struct{}

// raisedError is the last message given to error(), and the same with its position.
type raisedError struct{ given, placed lua.LValue }

// wrapTrace keeps the stacks of the coroutine.wrap calls that an error has left.
type wrapTrace struct {
	value  lua.LValue
	stacks []string
}

// PCall is lua_pcall. After an error, the function and its arguments are gone
// from the stack and the error's value is returned.
func PCall(L *lua.LState, nargs, nresults int) (err lua.LValue, ok bool) {
	base := L.GetTop() - nargs - 1
	lval.Keep(L, nargs+1)
	err, ok = lval.Try(L, nargs, nresults, nil)
	lval.Keep(L, L.GetTop()-base)
	return err, ok
}

// guard calls the function at the bottom of a thread. It returns an uncaught Lua
// error; after anything else that cuts the call short, f is killed.
func (f *fiber) guard(L *lua.LState, nargs, nresults int) (err *Error) {
	defer func() {
		if r := recover(); r != nil {
			f.task.recovered(L, r)
		}
	}()
	_, ok := lval.Try(L, nargs, nresults, func(value lua.LValue) lua.LValue {
		err = f.describe(L, value)
		return value
	})
	if ok {
		f.checkpoint()
	}
	return err
}

// recovered ends the task if r, which reached the bottom of a thread, is a fault in Go code.
func (t *Task) recovered(L *lua.LState, r any) {
	if _, planned := r.(unwind); !planned {
		t.abort(L, fmt.Sprintf("panic in a binding: %v", r), "\n"+goStack())
	}
}

// goStack returns the frames below the innermost panic.
func goStack() string {
	stack := string(debug.Stack())
	return stack[strings.LastIndex(stack, "\npanic(")+1:]
}

func (f *fiber) describe(L *lua.LState, value lua.LValue) *Error {
	t := f.task
	message, ok := lval.AsString(value)
	if !ok {
		message = t.describeObject(L, value)
	}
	if !t.Phase.Yields || t.worker.rt.opts.Standalone {
		return &Error{Message: message, Traceback: lval.Traceback(L, 0), value: value}
	}
	var text strings.Builder
	text.WriteString("stack traceback:")
	stacks := append(f.takeWrapped(value), stackLines(L))
	for co := f.root.parent; co != nil && co.thread != nil; co = co.parent {
		stacks = append(stacks, stackLines(co.thread.L))
	}
	const maxCoroutines = 5
	for i, stack := range stacks[:min(len(stacks), maxCoroutines)] {
		text.WriteString("\ncoroutine " + strconv.Itoa(i) + ":" + stack)
	}
	return &Error{Message: message, Traceback: text.String(), value: value}
}

func (t *Task) describeObject(L *lua.LState, value lua.LValue) string {
	if !t.worker.rt.opts.Standalone {
		return "unknown reason"
	}
	if method := lval.Metamethod(L, value, "__tostring"); !lval.IsNil(method) {
		L.Push(method)
		L.Push(value)
		if _, ok := PCall(L, 1, 1); ok {
			return lval.RawString(L.Get(-1))
		}
	}
	return "(error object is a " + lval.TypeName(value) + " value)"
}

func (f *fiber) takeWrapped(value lua.LValue) []string {
	wrapped := f.wrapped
	f.wrapped = nil
	if wrapped == nil || wrapped.value != value {
		return nil
	}
	return wrapped.stacks
}

// stackLines is one coroutine's part of the traceback that nginx logs.
func stackLines(L *lua.LState) string {
	const maxDepth = 22
	var text strings.Builder
	depth := 0
	for frame, ok := lval.FrameAt(L, 0); ok; frame, ok = frame.Caller() {
		depth++
		if depth > maxDepth {
			text.WriteString("\n\t...")
			break
		}
		fn, source := frame.Function(), frame.ShortSource()
		text.WriteString("\n\t" + source + ":")
		if line := frame.Line(); line > 0 {
			text.WriteString(strconv.Itoa(line) + ":")
		}
		switch name, _ := frame.Name(); {
		case name != "":
			text.WriteString(" in function '" + name + "'")
		case fn.IsG:
			text.WriteString(" ?")
		case fn.Proto.LineDefined == 0:
			text.WriteString(" in main chunk")
		default:
			fmt.Fprintf(&text, " in function <%s:%d>", source, fn.Proto.LineDefined)
		}
	}
	return text.String()
}

// fail ends the task for an error in its entry thread, in nginx's words for the phase.
func (t *Task) fail(err *Error, chunk *Chunk) {
	if t.stopped {
		return
	}
	t.result.Err = err
	t.stop(Failed)
	switch {
	case t.Phase.Yields:
		t.report("lua entry thread aborted: runtime error: " + err.Error())
	case t.Phase.startsOrStops():
		t.report(chunk.Directive(t.Phase) + " error: " + err.Error())
	default:
		t.report("failed to run " + cmp.Or(t.Phase.FailureContext, t.Phase.Context) + ": " + err.Error())
	}
}

// abort ends the task, and those it is nested in, in a way that pcall cannot catch.
func (t *Task) abort(L *lua.LState, reason, detail string) {
	err := &Error{Message: reason, Traceback: lval.Traceback(L, 0)}
	t.report("lua handler aborted: " + err.Error() + detail)
	for ; t != nil; t = t.outer {
		t.stop(Failed)
		t.result.Outcome, t.result.Err = Failed, err
	}
}

func (t *Task) report(message string) {
	if !t.quiet {
		t.Log.Log(errlog.Error, t.Source, message)
	}
}

// Checkpoint ends a call that has been stopped or has passed lua_busy_limit.
// Compiled loops do so by themselves; it is for Go code that has blocked.
func Checkpoint(L *lua.LState) { WorkerOf(L).current.checkpoint() }

func (f *fiber) checkpoint() {
	if w := f.task.worker; w.overdue.Load() == w.heldSince.Load() {
		f.abortBusy()
	}
	f.checkKilled()
}

// Place returns "file:line" of the innermost Lua code on L, or "?".
func Place(L *lua.LState) string {
	for frame, ok := lval.FrameAt(L, 0); ok; frame, ok = frame.Caller() {
		if !frame.Function().IsG {
			return frame.ShortSource() + ":" + strconv.Itoa(frame.Line())
		}
	}
	return "?"
}

// warnOnce logs a limit of this Lua the first time that a script meets it.
func warnOnce(L *lua.LState, topic, message string) {
	t := TaskOf(L)
	if _, seen := t.worker.rt.warned.LoadOrStore(topic, true); !seen {
		t.Logf(errlog.Warn, "[lua] %s: %s (see docs/lua.md)", Place(L), message)
	}
}
