package lval

import (
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"
)

// requested counts the process's unserved interrupts. It is what running code
// tests; while it is zero no VM looks further.
var requested atomic.Int32

const interruptKey = "gateway.interrupt"

// Interrupt lets another goroutine get the attention of one VM. Lua code
// looks for it on entering a function and on every turn of a loop.
type Interrupt struct {
	// Handler runs on the goroutine and thread that are running Lua, where
	// level 0 is the interrupted function. It may return, raise or panic.
	Handler func(L *lua.LState)

	pending atomic.Bool
}

// Attach makes i the interrupt of L's VM.
func (i *Interrupt) Attach(L *lua.LState) {
	SetString(L.G.Registry, interruptKey, &lua.LUserData{Value: i, Metatable: lua.LNil})
}

// Request has Handler run once, soon, if the VM runs Lua. Any goroutine may
// call it. An unserved request slows every VM a little: Cancel it when the
// code that it was meant for has ended.
func (i *Interrupt) Request() {
	if i.pending.CompareAndSwap(false, true) {
		requested.Add(1)
	}
}

// Cancel withdraws an unserved request, and reports whether there was one.
func (i *Interrupt) Cancel() bool {
	if !i.pending.Load() || !i.pending.CompareAndSwap(true, false) {
		return false
	}
	requested.Add(-1)
	return true
}

// InterruptRequested reports whether any VM has an unserved request.
func InterruptRequested() bool { return requested.Load() != 0 }

// Poll serves a request to interrupt L's VM. A Go function that can run for
// long calls it now and then; with no request it costs one load.
func Poll(L *lua.LState) {
	if InterruptRequested() {
		serveInterrupt(L)
	}
}

// Poll is the checkpoint of both tiers, at the start of a Lua function and on each
// turn of a loop. They call it when InterruptRequested is true.
func (a *Activation) Poll() {
	top := a.top()
	if a.Pc == 1 {
		top = max(top, a.NArgs) // The values of "..." still lie after the parameters.
	}
	a.aside(top, func() lua.LValue {
		serveInterrupt(a.thread.L)
		return nil
	})
}

func serveInterrupt(L *lua.LState) {
	if box, ok := GetString(L.G.Registry, interruptKey).(*lua.LUserData); ok {
		if i, ok := box.Value.(*Interrupt); ok && i.Cancel() {
			i.Handler(L)
		}
	}
}
