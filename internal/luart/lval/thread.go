package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

const (
	// maxCallDepth is how many calls one thread may have in progress.
	maxCallDepth = 6136
	// slack is how many registers exist beyond those that were asked for.
	slack = 8
	// registerStep is how far Thread.limit moves at once.
	registerStep = 32
)

// Thread is the Lua stack of an LState. Both tiers and the bindings use the
// LState's registers. Those of a Lua function hold Values, and those of a Go
// function hold lua.LValues; a call converts in place.
type Thread struct {
	L     *lua.LState
	state *vmview.State
	file  *vmview.Registry
	// registers is file.Array as of the last look. A binding's Push may replace it.
	registers *Value
	// limit is how many registers may be used without a look at the array. None
	// beyond it has been written since the thread was last unwound.
	limit int
	// open is the open cell with the highest register.
	open *Cell
	// root stands for the Go code that calls the first function.
	root Activation
	// interpret is gopher-lua's own loop.
	interpret func(*lua.LState, *vmview.Frame)
}

// Activation is a call in progress. A thread keeps one for each depth that it has
// reached. It begins with gopher-lua's frame, where bindings find their arguments.
type Activation struct {
	vmview.Frame
	registers *Value
	thread    *Thread
	next      *Activation
	// kept is what Keep has been given, if Fn is a binding.
	kept []Value
}

// threadOf returns L's thread, which it makes on first use.
func threadOf(L *lua.LState) *Thread {
	s := vmview.OfState(L)
	if s.Thread == nil {
		t := &Thread{L: L, state: s, file: s.Reg, interpret: s.MainLoop}
		t.root.thread = t
		s.Thread, s.MainLoop, s.Panic = unsafe.Pointer(t), takeOverCall, raiseFromVM
		if s.G.MainThread == nil {
			s.G.MainThread = L
		}
	}
	return (*Thread)(s.Thread)
}

// Running returns the innermost call on L.
func Running(L *lua.LState) *Activation {
	t := threadOf(L)
	if f := t.state.CurrentFrame; f != nil {
		return (*Activation)(unsafe.Pointer(f))
	}
	return &t.root
}

// State returns the LState that a runs on.
func (a *Activation) State() *lua.LState { return a.thread.L }

// R returns register i, which is valid until something is called.
func (a *Activation) R(i int) *Value { return nth(a.registers, i) }

// Window returns n registers from first on, with a capacity of two more.
func (a *Activation) Window(first, n int) []Value {
	return (*[1 << 30]Value)(unsafe.Pointer(a.R(first)))[: n : n+2]
}

// Reserve makes sure that a has n registers.
func (a *Activation) Reserve(n int) { a.thread.reserve(a.LocalBase + n) }

// top returns the first register that a does not use, counted from its own first.
func (a *Activation) top() int {
	if a.Fn == nil || a.Fn.IsG {
		return a.thread.file.Top - a.LocalBase
	}
	return functionOf(a.Fn).code.Registers
}

func (t *Thread) reserve(end int) {
	if end+slack >= t.limit || unsafe.Pointer(t.registers) != unsafe.Pointer(unsafe.SliceData(t.file.Array)) {
		t.extend(end)
	}
}

// extend makes room for the registers below end, and follows the array if it has moved.
func (t *Thread) extend(end int) {
	end += slack + 1
	if size := len(t.file.Array); end > size {
		if end > t.file.MaxSize {
			t.follow()
			overflow(t.L)
		}
		grown := make([]lua.LValue, min(max(2*size, end), t.file.MaxSize))
		copy(grown, t.file.Array)
		t.file.Array = grown
	}
	t.limit = max(t.limit, min(end+registerStep, len(t.file.Array)))
	t.follow()
}

func (t *Thread) follow() {
	registers := &asValues(t.file.Array)[0]
	if registers == t.registers {
		return
	}
	t.registers = registers
	for a := &t.root; a != nil; a = a.next {
		a.registers = nth(registers, a.LocalBase)
	}
}

// deepen adds the activation for the calls that a makes.
func (a *Activation) deepen() *Activation {
	t := a.thread
	if a.Idx == maxCallDepth {
		overflow(t.L)
	}
	a.next = &Activation{thread: t}
	a.next.Idx = a.Idx + 1
	if a != &t.root {
		a.next.Parent = &a.Frame
	}
	return a.next
}

// truncate ends the calls that a has made, and drops the registers from top on.
func (a *Activation) truncate(top int) {
	t := a.thread
	t.closeCells(top)
	t.state.Stack.SetSp(0)
	t.state.CurrentFrame, t.file.Top = &a.Frame, top
	if a == &t.root {
		t.state.CurrentFrame = nil
	}
}

// Unwind empties L's stack, also after a panic, so that the thread can be reused.
func Unwind(L *lua.LState) {
	t := threadOf(L)
	written := max(t.limit, t.file.Top)
	t.root.truncate(0)
	clear(t.file.Array[:written])
	t.limit = 0
	for a := t.root.next; a != nil && a.Fn != nil; a = a.next {
		a.Fn = nil
		a.dropKept()
	}
}

// VisitStack visits every function that is running on L, and every value other than
// a number that they hold. Neither tier keeps one anywhere else during a call.
func VisitStack(L *lua.LState, visit func(lua.LValue)) {
	a := Running(L)
	registers := asValues(a.thread.file.Array)
	for _, v := range registers[:min(a.LocalBase+a.top(), len(registers))] {
		if !v.IsNumber() {
			visit(v.Box())
		}
	}
	for f := a.thread.state.CurrentFrame; f != nil; f = f.Parent {
		visit(f.Fn)
		if f.Fn.IsG {
			for _, v := range (*Activation)(unsafe.Pointer(f)).kept {
				visit(v.Box())
			}
		}
	}
}

// Interpret has gopher-lua's VM run fn on a's registers, of which it uses size.
// The VM's own stack only ever holds this frame and that of a function it calls.
func (a *Activation) Interpret(fn *lua.LFunction, size int) {
	s, top := a.thread.state, a.LocalBase+size
	s.Stack.Push(vmview.Frame{Fn: fn, Parent: a.Parent, Base: top, LocalBase: a.LocalBase, ReturnBase: top})
	a.thread.file.Top = top
	a.thread.interpret(a.thread.L, nil)
	s.CurrentFrame = &a.Frame
}

// takeOverCall is what LState.Call runs once it has pushed its frame. A call from
// the VM goes ahead. One from a binding is made again, as Call would have made it.
func takeOverCall(L *lua.LState, frame *vmview.Frame) {
	t := threadOf(L)
	if t.state.Stack.Sp() > 1 {
		t.interpret(L, frame)
		return
	}
	f := *t.state.Stack.Pop()
	if !f.Fn.IsG {
		// The VM has filled in the parameters, and moved those of a vararg function.
		params := int(f.Fn.Proto.NumParameters)
		copy(t.file.Array[f.Base+1:], t.file.Array[f.LocalBase:f.LocalBase+params])
		if f.Fn.Proto.IsVarArg == 0 {
			f.NArgs = params
		}
	}
	t.state.CurrentFrame, t.file.Top = f.Parent, f.Base+1+f.NArgs
	Call(L, f.NArgs, f.NRet)
}
