package lval

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Signal is how a piece of a Lua function ended. A positive one is a return: see
// Returned. Those below tailCall are for the compiler's jumps.
type Signal int

const (
	// Proceed means that it ran to its end.
	Proceed Signal = 0
	// tailCall leaves a Lua function and NRet arguments where results would be.
	tailCall Signal = -1
	// FirstJump is the highest signal that is free for other uses.
	FirstJump Signal = -2
)

// Returned is the signal for n results, which lie from register -1 on.
func Returned(n int) Signal { return Signal(n + 1) }

// Call calls the value in register at, with the nargs after it. It returns the
// number of results, which replace them.
func (a *Activation) Call(at, nargs int) int {
	if !a.R(at).IsFunction() {
		nargs = a.useCallHandler(at, nargs)
	}
	t, callee := a.thread, a.next
	if callee == nil {
		callee = a.deepen()
	}
	f, base := (*function)(a.R(at).ptr), a.LocalBase+at+1
	callee.LocalBase, callee.registers = base, a.R(at+1)
	if f.isGo {
		return callee.runGo(f.outside(), nargs)
	}
	for {
		code := f.code
		if end := base + code.Registers; end+slack >= t.limit {
			t.extend(end)
		}
		for i := nargs; i < code.Params; i++ {
			*callee.R(i) = Nil
		}
		callee.Fn, callee.Pc, callee.NArgs = f.outside(), 1, nargs
		t.state.CurrentFrame = &callee.Frame
		if InterruptRequested() {
			callee.Poll()
		}
		signal := code.Body(callee)
		if signal != tailCall {
			t.state.CurrentFrame = callee.Parent
			return max(int(signal)-1, 0)
		}
		f, nargs = (*function)(callee.R(-1).ptr), callee.NRet
	}
}

func (a *Activation) runGo(fn *lua.LFunction, nargs int) int {
	t := a.thread
	for i := range nargs {
		if arg := a.R(i); arg.IsNumber() {
			*arg = words(Number(arg.Float()))
		}
	}
	a.Fn, a.NArgs = fn, nargs
	a.kept = a.kept[:0]
	t.state.CurrentFrame, t.file.Top = &a.Frame, a.LocalBase+nargs
	n := fn.GFunction(t.L)
	t.reserve(t.file.Top)
	first := t.file.Top - n - a.LocalBase
	for i := range n {
		result := *a.R(first + i)
		if result.isBoxed() {
			result = result.scalar()
		}
		*a.R(i - 1) = result
	}
	t.state.CurrentFrame = a.Parent
	return n
}

// useCallHandler puts __call before a value that is not a function, and returns the new nargs.
func (a *Activation) useCallHandler(at, nargs int) int {
	object := *a.R(at)
	handler := a.thread.handler(object, &callEvent)
	if !handler.IsFunction() {
		operandError(a.thread.L, "call", object, 0)
	}
	a.Reserve(at + nargs + 2)
	copy(a.Window(at+1, nargs+1), a.Window(at, nargs+1))
	*a.R(at) = handler
	return nargs + 1
}

// Return ends a Lua function with the n values from register first on.
func (a *Activation) Return(first, n int) Signal {
	a.Close(0)
	for i := range n {
		*a.R(i - 1) = *a.R(first + i)
	}
	return Returned(n)
}

// TailCall ends a Lua function with a call. A Go function runs above its frame,
// which lets an error name it; tracebacks leave that frame out.
func (a *Activation) TailCall(at, nargs int) Signal {
	if !a.R(at).IsFunction() {
		nargs = a.useCallHandler(at, nargs)
	}
	if (*function)(a.R(at).ptr).isGo {
		return a.Return(at, a.Call(at, nargs))
	}
	a.Return(at, nargs+1)
	a.NRet = nargs
	return tailCall
}

// Leaves returns how many values lie from register -1 on, once a has ended with signal.
func (a *Activation) Leaves(signal Signal) int {
	if signal == tailCall {
		return a.NRet + 1
	}
	return max(int(signal)-1, 0)
}

// Iterate calls the iterator of the generic for loop whose three hidden variables
// lie from register base on, and sets the n variables after them. It reports
// whether there is another turn.
func (a *Activation) Iterate(base, n int) bool {
	*a.R(base + 3), *a.R(base + 4), *a.R(base + 5) = *a.R(base), *a.R(base + 1), *a.R(base + 2)
	a.Pad(base+3, a.Call(base+3, 2), n)
	*a.R(base + 2) = *a.R(base + 3)
	return !a.R(base + 3).IsNil()
}

// WithVarargs returns the Body of a function that reads "...". It leaves the extra
// arguments where they are, and runs body on registers above them.
//
//go:noinline
func WithVarargs(code *Code, body func(*Activation) Signal) func(*Activation) Signal {
	return func(a *Activation) Signal {
		shift := max(a.NArgs, code.Params) + 1
		a.Reserve(shift + code.Registers)
		for i := range code.Params {
			*a.R(shift + i), *a.R(i) = *a.R(i), Nil
		}
		a.LocalBase, a.registers = a.LocalBase+shift, a.R(shift)
		signal := body(a)
		a.LocalBase, a.registers = a.LocalBase-shift, a.R(-shift)
		for i := range a.Leaves(signal) {
			*a.R(i - 1) = *a.R(shift + i - 1)
		}
		return signal
	}
}

// Varargs returns the values of "...", which are valid until something is called.
func (a *Activation) Varargs() []Value {
	n := max(a.NArgs-functionOf(a.Fn).code.Params, 0)
	return a.Window(-1-n, n)
}

// PushVarargs copies "..." to the registers from at on, and returns how many there are.
func (a *Activation) PushVarargs(at int) int {
	n := len(a.Varargs())
	a.Reserve(at + n)
	for i := range n {
		*a.R(at + i) = *a.R(i - 1 - n)
	}
	return n
}

// Pad fills in nil where only got of want values lie from register at on.
func (a *Activation) Pad(at, got, want int) {
	for ; got < want; got++ {
		*a.R(at + got) = Nil
	}
}

// Apply calls fn above all of a's registers, and returns its first result.
func (a *Activation) Apply(fn Value, args ...Value) Value {
	at, top := a.top(), a.thread.file.Top
	a.Reserve(at + 1 + len(args))
	*a.R(at) = fn
	for i, arg := range args {
		*a.R(at + 1 + i) = arg
	}
	result := Nil
	if a.Call(at, len(args)) > 0 {
		result = *a.R(at)
	}
	a.thread.file.Top = top
	return result
}

// Push is LState.Push, and cheaper while there is room.
func Push(L *lua.LState, v lua.LValue) {
	if file := vmview.OfState(L).Reg; file.Top < len(file.Array) {
		file.Array[file.Top] = v
		file.Top++
		return
	}
	L.Push(v)
}

// Call is lua_call: it calls the value below the top nargs of L, and the results
// replace them. Use it in place of LState.Call, which does not know __call.
func Call(L *lua.LState, nargs, nresults int) {
	base := L.GetTop() - nargs - 1
	Keep(L, nargs+1)
	call(L, nargs, nresults)
	Keep(L, L.GetTop()-base)
}

func call(L *lua.LState, nargs, nresults int) {
	a := Running(L)
	file := a.thread.file
	at := file.Top - nargs - 1 - a.LocalBase
	a.thread.reserve(file.Top + max(nresults, 0))
	for i := at; i <= at+nargs; i++ {
		if v := a.R(i); v.isBoxed() {
			*v = v.scalar()
		}
	}
	got := a.Call(at, nargs)
	if nresults == lua.MultRet {
		nresults = got
	}
	a.Pad(at, got, nresults)
	for i := at; i < at+nresults; i++ {
		*a.R(i) = words(a.R(i).Box())
	}
	file.Top = a.LocalBase + at + nresults
}

// Call1 calls fn and returns its first result.
func Call1(L *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	values := make([]Value, 0, 4)
	for _, arg := range args {
		values = append(values, Unbox(arg))
	}
	a := Running(L)
	a.keep(Unbox(fn))
	a.keep(values...)
	result := a.Apply(Unbox(fn), values...)
	a.keep(result)
	return result.Box()
}
