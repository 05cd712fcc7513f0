// Package vmstate reads and resets the parts of a gopher-lua thread that the
// library keeps private: its call frames, registers and open upvalues.
//
// gopher-lua's own protected call detaches the live upvalues of every caller
// when it catches an error, and its debug interface hides the program counter.
// This package mirrors the private structs instead, and a test compares each
// mirror with the original, field by field. It owns no Lua semantics.
package vmstate

import (
	"context"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Frame is one active call. Pc is the index of the next instruction, and the
// function's register 0 is the thread's register LocalBase.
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

const (
	framesPerSegment = lua.FramesPerSegment
	// spareSegments are kept back so that an error handler has room to run
	// after a stack overflow.
	spareSegments = 8
)

type segment struct {
	array [framesPerSegment]Frame
}

type callStack struct {
	segments []*segment
	segIdx   uint16
	segSp    uint8
}

type registers struct {
	array []lua.LValue
	top   int
}

type upvalue struct {
	next   *upvalue
	reg    *registers
	index  int
	value  lua.LValue
	closed bool
}

type stackInterface struct {
	_    unsafe.Pointer
	data *callStack
}

type state struct {
	G       *lua.Global
	Parent  *lua.LState
	Env     *lua.LTable
	Panic   func(*lua.LState)
	Dead    bool
	Options lua.Options

	_            int32
	reg          *registers
	stack        stackInterface
	_            unsafe.Pointer
	currentFrame *Frame
	_            bool
	uvcache      *upvalue
	hasErrorFunc bool
	_            func()
	ctx          context.Context
	_            context.CancelFunc
}

func of(L *lua.LState) *state { return (*state)(unsafe.Pointer(L)) }

// Adopt prepares a thread made with MinimizeStackMemory for Save and Restore.
// From then on an error leaves its upvalues open, so LState.PCall must not be
// used on it.
func Adopt(L *lua.LState) {
	of(L).hasErrorFunc = true
	AllowSpareFrames(L, false)
}

// Attach makes L.Context() return owner, without the per-instruction check
// that LState.SetContext switches on.
func Attach(L *lua.LState, owner context.Context) { of(L).ctx = owner }

// AllowSpareFrames opens or closes the frames kept back for error handlers.
// They stay open while the stack reaches into them.
func AllowSpareFrames(L *lua.LState, allow bool) {
	s := of(L).stack.data
	n := cap(s.segments)
	if !allow && int(s.segIdx) < n-spareSegments {
		n -= spareSegments
	}
	s.segments = s.segments[:n]
}

// Mark is a thread's call depth at one moment.
type Mark struct {
	frame  *Frame
	top    int
	segIdx uint16
	segSp  uint8
}

// Save marks the present depth, less the top n values of the stack.
func Save(L *lua.LState, n int) Mark {
	s := of(L)
	return Mark{s.currentFrame, s.reg.top - n, s.stack.data.segIdx, s.stack.data.segSp}
}

// Restore drops the calls made since m, and closes their upvalues only. The
// zero Mark empties the thread.
func Restore(L *lua.LState, m Mark) {
	s := of(L)
	link := &s.uvcache
	for *link != nil && (*link).index < m.top {
		link = &(*link).next
	}
	for uv := *link; uv != nil; uv = uv.next {
		if !uv.closed {
			uv.value, uv.closed = s.reg.array[uv.index], true
		}
	}
	*link = nil

	calls := s.stack.data
	clear(calls.segments[m.segIdx+1 : max(calls.segIdx, m.segIdx)+1])
	if calls.segments[m.segIdx] == nil {
		calls.segments[m.segIdx] = new(segment)
	}
	calls.segIdx, calls.segSp = m.segIdx, m.segSp
	s.currentFrame = m.frame
	if s.reg.top > m.top {
		clear(s.reg.array[m.top:s.reg.top])
	}
	s.reg.top = m.top
}

// Top returns the innermost call of L, or nil.
func Top(L *lua.LState) *Frame { return of(L).currentFrame }

// Registers returns all of L's registers. Those not in use may be nil.
func Registers(L *lua.LState) []lua.LValue { return of(L).reg.array }

// Line returns the line that f is running, or -1 in a Go function.
func (f *Frame) Line() int {
	if f.Fn.IsG {
		return -1
	}
	lines := f.Fn.Proto.DbgSourcePositions
	if f.Pc < 1 || f.Pc > len(lines) {
		return f.Fn.Proto.LineDefined
	}
	return lines[f.Pc-1]
}

// Sample returns the innermost Lua function that skip does not reject, and its
// line, from a thread that another goroutine may be running. Like a sampling
// profiler it reads without a lock: each read is one word, prototypes never
// change, and the worst outcome is a neighbouring line.
//
//go:norace
func Sample(L *lua.LState, skip func(*lua.FunctionProto) bool) (*lua.FunctionProto, int) {
	const maxDepth = 64
	f := (*state)(unsafe.Pointer(L)).currentFrame
	for range maxDepth {
		if f == nil {
			break
		}
		if fn := f.Fn; fn != nil && fn.Proto != nil && !skip(fn.Proto) {
			lines := fn.Proto.DbgSourcePositions
			if pc := max(f.Pc, 1); pc <= len(lines) {
				return fn.Proto, lines[pc-1]
			}
		}
		f = f.Parent
	}
	return nil, 0
}
