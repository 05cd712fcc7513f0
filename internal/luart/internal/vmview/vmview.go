// Package vmview gives typed access to the parts of gopher-lua's state that
// its API hides: call frames, registers and the insides of a table. It is the
// only package that knows their layout, which a test compares field by field
// with the pinned version. It holds no Lua semantics, and only luart and
// its packages may import it.
package vmview

import (
	"context"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Table mirrors lua.LTable.
type Table struct {
	Metatable lua.LValue
	Array     []lua.LValue
	Dict      map[lua.LValue]lua.LValue
	Strdict   map[string]lua.LValue
	Keys      []lua.LValue
	// Aside takes the place of a map that only LTable's own setters and its Next
	// use. Those must never be called.
	Aside *Aside `replaces:"k2i"`
}

// Aside is what lval keeps for the few tables that are traversed or often read.
type Aside struct {
	Index  map[lua.LValue]int
	Recent []Field
}

// Field is a named entry of a table.
type Field struct {
	Name  string
	Value lua.LValue
}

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
	Uvcache      *Upvalue
	HasErrorFunc bool
	MainLoop     func(*lua.LState, *Frame)
	Ctx          context.Context
	CtxCancelFn  context.CancelFunc
}

// Global mirrors the leading fields of lua.Global.
type Global struct {
	MainThread    *lua.LState
	CurrentThread *lua.LState
	Registry      *lua.LTable
	Global        *lua.LTable
	BuiltinMts    map[int]lua.LValue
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

// Upvalue mirrors lua.Upvalue.
type Upvalue struct {
	Next   *Upvalue
	Reg    *Registry
	Index  int
	Value  lua.LValue
	Closed bool
}

// proto mirrors lua.FunctionProto.
type proto struct {
	SourceName         string
	LineDefined        int
	LastLineDefined    int
	NumUpvalues        uint8
	NumParameters      uint8
	IsVarArg           uint8
	NumUsedRegisters   uint8
	Code               []uint32
	Constants          []lua.LValue
	FunctionPrototypes []*lua.FunctionProto
	DbgSourcePositions []int
	DbgLocals          []*lua.DbgLocalInfo
	DbgCalls           []lua.DbgCall
	DbgUpvalues        []string
	StringConstants    []string
}

// OfTable returns the insides of t.
func OfTable(t *lua.LTable) *Table { return (*Table)(unsafe.Pointer(t)) }

// OfState returns the insides of L.
func OfState(L *lua.LState) *State { return (*State)(unsafe.Pointer(L)) }

// Seal derives the copy of p's string constants that the VM reads names from.
func Seal(p *lua.FunctionProto) {
	names := make([]string, len(p.Constants))
	for i, k := range p.Constants {
		if s, ok := k.(lua.LString); ok {
			names[i] = string(s)
		}
	}
	(*proto)(unsafe.Pointer(p)).StringConstants = names
}

// CloseUpvalues detaches the closures that share a register at or above from.
func (s *State) CloseUpvalues(from int) {
	link := &s.Uvcache
	for *link != nil && (*link).Index < from {
		link = &(*link).Next
	}
	for uv := *link; uv != nil; uv = uv.Next {
		uv.Value, uv.Closed = s.Reg.Array[uv.Index], true
		if uv.Value == nil {
			uv.Value = lua.LNil
		}
	}
	*link = nil
}

// Truncate drops the frames above depth and the registers from top on.
func (s *State) Truncate(depth, top int) {
	s.CloseUpvalues(top)
	// SetSp corrupts a growing stack whose last segment is exactly full.
	for n := s.Stack.Sp(); n > depth; n-- {
		s.Stack.Pop()
	}
	s.CurrentFrame = s.Stack.Last()
	if top < s.Reg.Top {
		clear(s.Reg.Array[top:s.Reg.Top])
	}
	s.Reg.Top = top
}

// Lower drops the registers from top on.
func (r *Registry) Lower(top int) {
	// Counting down keeps this a loop, which beats a call for the usual two or three.
	for i := r.Top - 1; i >= top; i-- {
		r.Array[i] = nil
	}
	r.Top = top
}
