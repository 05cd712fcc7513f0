package luart

import (
	"cmp"
	"runtime"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// jitNames maps Go's names for systems and processors to LuaJIT's.
var jitNames = map[string]string{"linux": "Linux", "darwin": "OSX", "amd64": "x64", "386": "x86"}

func jitName(goName string) lua.LValue { return lua.LString(cmp.Or(jitNames[goName], goName)) }

func doNothing(*lua.LState) int { return 0 }

func openJIT(L *lua.LState) {
	const versionNumber = 20100
	jit := library(L, "jit", []function{
		{"on", doNothing}, {"off", doNothing}, {"flush", doNothing}, {"attach", doNothing},
		{"status", func(L *lua.LState) int { return lval.Return(L, lua.LFalse) }},
	})
	opt := setFunctions(L, lval.NewTable(0, 1), []function{{"start", doNothing}})
	lval.SetString(loadedTable(L), "jit.opt", opt)
	lval.SetString(jit, "opt", opt)
	// Scripts and their tests switch these tracers on, and there is nothing to trace.
	tracer := func(L *lua.LState) int {
		return lval.Return(L, setFunctions(L, lval.NewTable(0, 0), []function{{"on", doNothing}, {"off", doNothing}, {"start", doNothing}}))
	}
	setFunctions(L, registryTable(L, "_PRELOAD"), []function{{"jit.v", tracer}, {"jit.dump", tracer}})
	lval.SetString(jit, "os", jitName(runtime.GOOS))
	lval.SetString(jit, "arch", jitName(runtime.GOARCH))
	lval.SetString(jit, "version", lua.LString("LuaJIT 2.1.0-beta3"))
	lval.SetString(jit, "version_num", lua.LNumber(versionNumber))
}

// requireFFI returns a stub, because libraries require the FFI at the top and
// seldom use it. Under pcall(require, "ffi") it fails, so that they take their
// fallback; for the same reason the stub never enters package.loaded.
func requireFFI(L *lua.LState) int {
	if caller, ok := lval.FrameAt(L, 1); ok && caller.Function().IsG {
		lval.Error(L, "module 'ffi' not found: the FFI is not available (see docs/lua.md)")
	}
	ffi := registryTable(L, "_FFI")
	if lval.Count(ffi) > 0 {
		return lval.Return(L, ffi)
	}
	for _, name := range []string{
		"abi", "alignof", "cast", "cdef", "copy", "errno", "fill", "gc", "istype", "load", "metatype", "new",
		"offsetof", "sizeof", "string", "typeinfo", "typeof",
	} {
		lval.SetString(ffi, name, L.NewFunction(func(L *lua.LState) int { return refuseFFI(L, name) }))
	}
	symbol := func(L *lua.LState) int { return refuseFFI(L, "C."+lval.RawString(L.Get(2))) }
	metatable := setFunctions(L, lval.NewTable(0, 2), []function{{"__index", symbol}, {"__newindex", symbol}})
	lval.SetString(ffi, "C", &lua.LUserData{Metatable: metatable})
	lval.SetString(ffi, "os", jitName(runtime.GOOS))
	lval.SetString(ffi, "arch", jitName(runtime.GOARCH))
	return lval.Return(L, ffi)
}

func refuseFFI(L *lua.LState, name string) int {
	lval.Raise(L, lua.LString(Place(L)+": ffi."+name+" cannot be used: the FFI is not available (see docs/lua.md)"))
	return 0
}
