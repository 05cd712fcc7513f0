package lval

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Push is LState.Push, and cheaper while there is room.
func Push(L *lua.LState, v lua.LValue) {
	if file := vmview.OfState(L).Reg; file.Top < len(file.Array) {
		file.Array[file.Top] = v
		file.Top++
		return
	}
	L.Push(v)
}

// Call1 calls fn and returns its first result.
func Call1(L *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	s := vmview.OfState(L)
	if frame := s.CurrentFrame; frame != nil && isHelper(frame.Fn) {
		// What a helper has written so far belongs to its caller.
		top := s.Reg.Top
		frame.Base, frame.LocalBase, frame.NArgs = top, top, 0
		if native, ok := fn.(*lua.LFunction); ok && native.IsG {
			return callInPlace(L, native, args)
		}
	}
	Push(L, fn)
	for _, arg := range args {
		Push(L, arg)
	}
	L.Call(len(args), 1)
	result := L.Get(-1)
	L.Pop(1)
	return result
}

// callInPlace lends a helper's empty frame to a Go metamethod, such as ngx.var's,
// which saves entering the VM again.
func callInPlace(L *lua.LState, native *lua.LFunction, args []lua.LValue) lua.LValue {
	s := vmview.OfState(L)
	frame, file := s.CurrentFrame, s.Reg
	helper := frame.Fn
	frame.Fn = native
	if room := file.Array[file.Top:]; len(room) >= len(args) {
		for i, arg := range args { //nolint:staticcheck // copy is a call, and slower for so few
			room[i] = arg
		}
		file.Top += len(args)
	} else {
		for _, arg := range args {
			L.Push(arg)
		}
	}
	result := lua.LNil
	if n := native.GFunction(L); n > 0 {
		result = file.Array[file.Top-n]
	}
	file.Lower(frame.LocalBase)
	frame.Fn = helper
	return result
}
