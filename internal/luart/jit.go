package luart

import (
	"cmp"
	"runtime"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// jitNames maps Go's names for systems and processors to LuaJIT's.
var jitNames = map[string]string{"linux": "Linux", "darwin": "OSX", "amd64": "x64", "386": "x86"}

// SystemName and ProcessorName are jit.os and jit.arch.
var (
	SystemName    = cmp.Or(jitNames[runtime.GOOS], runtime.GOOS)
	ProcessorName = cmp.Or(jitNames[runtime.GOARCH], runtime.GOARCH)
)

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
	lval.SetString(jit, "os", lua.LString(SystemName))
	lval.SetString(jit, "arch", lua.LString(ProcessorName))
	lval.SetString(jit, "version", lua.LString("LuaJIT 2.1.0-beta3"))
	lval.SetString(jit, "version_num", lua.LNumber(versionNumber))
}
