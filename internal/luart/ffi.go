package luart

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// requireFFI fails under pcall(require, "ffi"). A library that asks so has a pure Lua
// fallback, which is faster here and cannot meet a missing C function. For the same
// reason the module never enters package.loaded.
func requireFFI(L *lua.LState) int {
	open := WorkerOf(L).rt.modules["ffi"].Open
	if caller, ok := lval.FrameAt(L, 1); open == nil || ok && caller.Function().IsG {
		lval.Error(L, "module 'ffi' not found: it is hidden from pcall(require, \"ffi\") (see docs/ffi.md)")
	}
	if lval.IsNil(lval.GetString(L.G.Registry, "_FFI")) {
		lval.SetString(L.G.Registry, "_FFI", open(L))
	}
	return lval.Return(L, lval.GetString(L.G.Registry, "_FFI"))
}

// IsProbing reports whether a script is trying the running Go function out. That is so
// if a protected call leads to it through nothing but modules that are loading and at
// most one other function, as in pcall(require, name) and pcall(function() require(name) end).
func IsProbing(L *lua.LState) bool {
	others := 0
	for frame, ok := lval.FrameAt(L, 1); ok && others <= 1; frame, ok = frame.Caller() {
		caller, called := frame.Caller()
		switch {
		case runs(frame, basePCall), runs(frame, baseXPCall):
			return true
		case runs(frame, baseRequire), called && runs(caller, baseRequire):
		default:
			others++
		}
	}
	return false
}

func runs(frame lval.Frame, builtin lua.LGFunction) bool {
	fn := frame.Function()
	return fn.IsG && reflect.ValueOf(fn.GFunction).Pointer() == reflect.ValueOf(builtin).Pointer()
}
