// Package vmview gives typed access to the parts of gopher-lua's state that
// its API hides: call frames and registers. It is the
// only package that knows their layout, which a test compares field by field
// with the pinned version. It holds no Lua semantics, and only luart and
// its packages may import it.
package vmview

import (
	"context"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// State mirrors lua.LState.
type State struct {
	G            *Global
	Parent       *lua.LState
	Env          *lua.LTable
	Panic        func(*lua.LState)
	Dead         bool
	Options      lua.Options
	Stop         int32
	Reg          *Registry
	Stack        Stack
	Alloc        unsafe.Pointer
	CurrentFrame *Frame
	Wrapped      bool
	Uvcache      unsafe.Pointer
	HasErrorFunc bool
	MainLoop     func(*lua.LState, *Frame)
	Ctx          context.Context
	// Thread is lval's, in place of a function that only NewThread sets.
	Thread unsafe.Pointer `replaces:"ctxCancelFn"`
}

// Global mirrors lua.Global.
type Global struct {
	MainThread    *lua.LState
	CurrentThread *lua.LState
	Registry      *lua.LTable
	Global        *lua.LTable
	BuiltinMts    map[int]lua.LValue
	// StringMeta saves a lookup in BuiltinMts, if StringMetaKnown is not 0. They
	// take the place of what only gopher-lua's own libraries use.
	StringMeta struct {
		Table *lua.LTable
		_     [2]int
	} `replaces:"tempFiles"`
	StringMetaKnown int32 `replaces:"gccount"`
}

// Registry mirrors the leading fields of a thread's register file.
type Registry struct {
	Array   []lua.LValue
	Top     int
	GrowBy  int
	MaxSize int
}

// Frame mirrors one activation of a function.
type Frame struct {
	Idx        int
	Fn         *lua.LFunction
	Parent     *Frame
	Pc         int
	Base       int
	LocalBase  int
	ReturnBase int
	NArgs      int
	NRet       int
	TailCall   int
}

// Stack mirrors the interface of a thread's stack of frames. Its methods may
// be called; it may not be converted or asserted.
type Stack interface {
	At(sp int) *Frame
	FreeAll()
	IsEmpty() bool
	IsFull() bool
	Last() *Frame
	Pop() *Frame
	Push(v Frame)
	SetSp(sp int)
	Sp() int
}

// OfState returns the insides of L.
func OfState(L *lua.LState) *State { return (*State)(unsafe.Pointer(L)) }
