package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// callNative calls the Go function in register at, in the running helper's frame.
// A negative count of arguments or results stands for all there are.
func callNative(L *lua.LState, native *lua.LFunction, at, args, want int) {
	s := vmview.OfState(L)
	frame, file := s.CurrentFrame, s.Reg
	if args >= 0 {
		file.Lower(at + 1 + args)
	}
	frame.Fn, frame.Base, frame.LocalBase, frame.NArgs = native, at, at+1, file.Top-at-1
	got := native.GFunction(L)
	deliver(file, at, file.Top-got, got, want)
	frame.LocalBase = at
}

// deliver ends a call by moving its results, from first on, to at.
func deliver(file *vmview.Registry, at, first, got, want int) {
	if want < 0 {
		want = got
	}
	for i := range want {
		if i < got {
			file.Array[at+i] = file.Array[first+i]
		} else {
			file.Array[at+i] = lua.LNil
		}
	}
	file.Lower(at + want)
}
