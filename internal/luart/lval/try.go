package lval

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// After a stack overflow, calls are given up until the handler has this much room.
const (
	handlerFrames    = 64
	handlerRegisters = 1024
)

// Try is lua_pcall: it calls the function below the top nargs values of L. On
// success the results replace them. After a Lua error they are gone, and the
// error's value is returned. onError, unless nil, runs first, while the frames
// that failed can still be inspected, and its result replaces the error; if it
// calls Lua it must do so through Try.
//
// A panic that is not a Lua error passes through and leaves the frames as they
// were. Whoever recovers it calls Unwind before using L again.
func Try(L *lua.LState, nargs, nresults int, onError func(err lua.LValue) lua.LValue) (err lua.LValue, ok bool) {
	caller := Running(L)
	base := caller.thread.file.Top - nargs - 1
	failure := callAndRecover(L, nargs, nresults)
	if failure == nil {
		return nil, true
	}
	err = failure.Object
	if onError != nil {
		failed := Running(L)
		if failure.Type == lua.ApiErrorPanic {
			failed = caller.makeRoomAbove(failed)
		}
		err = failed.aside(failed.top(), func() lua.LValue { return onError(failure.Object) })
	}
	caller.truncate(base)
	if failure.Type == errorMemory {
		// What the failed calls held must not wait for their registers to be used again.
		clear(caller.thread.file.Array[base:])
	}
	return err, false
}

// makeRoomAbove ends the last calls between a and failed, and returns the innermost that is left.
func (a *Activation) makeRoomAbove(failed *Activation) *Activation {
	end := a.thread.file.MaxSize - handlerRegisters
	for ; a != failed; a = a.next {
		if a.Idx >= maxCallDepth-handlerFrames || a.next.LocalBase > end {
			a.truncate(a.next.LocalBase - 1)
			return a
		}
	}
	a.thread.file.Top = a.LocalBase
	return a
}

func callAndRecover(L *lua.LState, nargs, nresults int) (failure *lua.ApiError) {
	returned := false
	defer func() {
		if returned {
			return
		}
		switch r := recover().(type) {
		case nil:
		case *lua.ApiError:
			failure = r
		default:
			panic(r)
		}
	}()
	call(L, nargs, nresults)
	returned = true
	return nil
}

// hidden is the function of a frame that no level, name or traceback shows.
var hidden = &lua.LFunction{IsG: true}

// aside runs Go code that may use the stack from a's register top on, while a remains level 0.
func (a *Activation) aside(top int, run func() lua.LValue) lua.LValue {
	t, base := a.thread, a.LocalBase+top
	t.reserve(base)
	if a.next == nil && a.Idx == maxCallDepth {
		a.next = &Activation{Frame: vmview.Frame{Idx: a.Idx, Parent: &a.Frame}, thread: t}
		defer func() { a.next = nil }()
	} else if a.next == nil {
		a.deepen()
	}
	own := a.next
	own.kept = own.kept[:0]
	own.Fn, own.LocalBase, own.registers = hidden, base, nth(t.registers, base)
	t.state.CurrentFrame, t.file.Top = &own.Frame, base
	result := run()
	t.reserve(base)
	t.state.CurrentFrame, t.file.Top = own.Parent, base
	return result
}

func overflow(L *lua.LState) {
	panic(&lua.ApiError{Type: lua.ApiErrorPanic, Object: lua.LString(Where(L, 0) + "stack overflow")})
}

// raiseFromVM is called by gopher-lua with an error on top of the stack.
func raiseFromVM(L *lua.LState) {
	file := vmview.OfState(L).Reg
	file.Top--
	err := file.Array[file.Top]
	if text, _ := err.(lua.LString); strings.HasSuffix(string(text), "registry overflow") {
		overflow(L)
	}
	Raise(L, err)
}
