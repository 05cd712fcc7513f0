package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Code is how one VM runs the functions that one definition makes.
type Code struct {
	// Body runs a call whose parameters are in its first registers. It may be replaced at any time.
	Body func(*Activation) Signal
	// Params and Registers are how many of each Body uses.
	Params, Registers int
	Proto             *lua.FunctionProto
	Captures          []Capture
	// ForAnotherVM returns the same code, with no state in common.
	ForAnotherVM func() *Code
}

// Capture says where a new function finds an upvalue: in a register of the
// function that makes it, or among that function's upvalues.
type Capture struct {
	InRegister bool
	Index      int
}

// Cell is a local variable that functions share. Until its scope ends it is open,
// and its value stays in the register.
type Cell struct {
	value Value
	// file is nil once the cell is closed.
	file     *vmview.Registry
	register int
	// below is the next open cell of the thread.
	below *Cell
}

// NewCell returns a closed cell.
func NewCell(v Value) *Cell { return &Cell{value: v} }

// Slot returns where the value is kept until Lua code or a binding next runs.
func (c *Cell) Slot() *Value {
	if c.file == nil {
		return &c.value
	}
	return (*Value)(unsafe.Pointer(&c.file.Array[c.register]))
}

// function is what this package keeps in the words of a lua.LFunction. To
// gopher-lua, a Lua function has no upvalues.
type function struct {
	isGo bool
	// kind is kept in padding.
	kind  BuiltinKind
	env   *Table
	proto *lua.FunctionProto
	// code is a Go function's GFunction.
	code *Code
	// extra is a Lua function's first cell, and a builtin's Shortcut.
	extra unsafe.Pointer
	_     [2]int
}

type functionAnd[Cells [1]*Cell | [3]*Cell | [7]*Cell] struct {
	function
	cells Cells
}

func functionOf(fn *lua.LFunction) *function { return (*function)(unsafe.Pointer(fn)) }

func (f *function) outside() *lua.LFunction { return (*lua.LFunction)(unsafe.Pointer(f)) }

func (f *function) cell(i int) *Cell {
	return *(**Cell)(unsafe.Add(f.extra, i*int(unsafe.Sizeof(f.extra))))
}

// allocateFunction returns a Lua function, and its cells to be filled in.
func allocateFunction(code *Code, env *Table) (f *function, cells []*Cell) {
	switch n := len(code.Captures); {
	case n <= 1:
		both := new(functionAnd[[1]*Cell])
		f, cells = &both.function, both.cells[:n]
	case n <= 3:
		both := new(functionAnd[[3]*Cell])
		f, cells = &both.function, both.cells[:n]
	case n <= 7:
		both := new(functionAnd[[7]*Cell])
		f, cells = &both.function, both.cells[:n]
	default:
		f, cells = new(function), make([]*Cell, n)
	}
	f.env, f.proto, f.code, f.extra = env, code.Proto, code, unsafe.Pointer(unsafe.SliceData(cells))
	return f, cells
}

// NewLuaFunction returns a function of code whose upvalues are all nil.
func NewLuaFunction(code *Code, env *lua.LTable) *lua.LFunction {
	f, cells := allocateFunction(code, TableOf(env))
	for i := range cells {
		cells[i] = NewCell(Nil)
	}
	return f.outside()
}

// CodeOf returns the code of a Lua function.
func CodeOf(fn *lua.LFunction) *Code { return functionOf(fn).code }

// Cells returns a Lua function's upvalues, which may be replaced. A Go function
// has none: it keeps its own in LFunction.Upvalues.
func Cells(fn *lua.LFunction) []*Cell {
	if fn.IsG {
		return nil
	}
	f := functionOf(fn)
	return unsafe.Slice((**Cell)(f.extra), len(f.code.Captures))
}

// Upvalue returns where the running function's upvalue i is kept.
func (a *Activation) Upvalue(i int) *Value { return functionOf(a.Fn).cell(i).Slot() }

// Globals returns the running function's environment.
func (a *Activation) Globals() *Table { return TableOf(a.Fn.Env) }

// NewClosure returns a function that is defined inside the running one.
func (a *Activation) NewClosure(code *Code) Value {
	outer := functionOf(a.Fn)
	f, cells := allocateFunction(code, outer.env)
	for i, capture := range code.Captures {
		if capture.InRegister {
			cells[i] = a.thread.openCell(a.LocalBase + capture.Index)
		} else {
			cells[i] = outer.cell(capture.Index)
		}
	}
	return Value{functionTag, unsafe.Pointer(f)}
}

func (t *Thread) openCell(register int) *Cell {
	link := &t.open
	for *link != nil && (*link).register > register {
		link = &(*link).below
	}
	if *link == nil || (*link).register != register {
		*link = &Cell{file: t.file, register: register, below: *link}
	}
	return *link
}

// Close ends the scope of the locals from a register on.
func (a *Activation) Close(register int) { a.thread.closeCells(a.LocalBase + register) }

func (t *Thread) closeCells(from int) {
	for c := t.open; c != nil && c.register >= from; c = t.open {
		t.open = c.below
		c.value, c.file, c.below = *c.Slot(), nil, nil
	}
}

// Shortcut does a builtin's commonest cases for compiled code, with no frame and no
// boxed numbers. It may not raise an error or call anything. It returns the first
// result (Nil if there is none) and the number of them, and puts the others at the
// start of args, within its capacity, which is two more than its length.
// Or it changes nothing and returns Declined, and the builtin is called as usual.
type Shortcut func(a *Activation, args []Value) (first Value, n int)

// Declined is the count of a Shortcut that did nothing.
const Declined = -1

// BuiltinKind tells what compiled code knows of a Go function.
type BuiltinKind uint8

// The kinds.
const (
	Ordinary BuiltinKind = iota
	HasShortcut
	// NextIterator and IndexIterator are what pairs and ipairs return.
	NextIterator
	IndexIterator
	// Requirer is require.
	Requirer
)

// NewBuiltin returns a Go function with a shortcut. It belongs to no VM.
func NewBuiltin(fn lua.LGFunction, kind BuiltinKind, shortcut Shortcut) *lua.LFunction {
	builtin := &lua.LFunction{IsG: true, GFunction: fn}
	f := functionOf(builtin)
	f.kind, f.extra = kind, *(*unsafe.Pointer)(unsafe.Pointer(&shortcut))
	return builtin
}

// Kind returns Ordinary for anything but a builtin.
func (v Value) Kind() BuiltinKind {
	if !v.IsFunction() {
		return Ordinary
	}
	return (*function)(v.ptr).kind
}

// Shortcut returns that of v, whose kind must not be Ordinary.
func (v Value) Shortcut() Shortcut { return *(*Shortcut)(unsafe.Pointer(&(*function)(v.ptr).extra)) }
