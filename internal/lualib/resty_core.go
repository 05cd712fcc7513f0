package lualib

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// coreVersion is the release of lua-resty-core that goes with the Lua module we follow.
const coreVersion = "0.1.25"

func newCoreModule(L *lua.LState, functions lval.Functions) *lua.LTable {
	module := functions.Table(L)
	lval.SetString(module, "version", lua.LString(coreVersion))
	return module
}

func openCoreUtils(L *lua.LState) lua.LValue {
	return newCoreModule(L, lval.Functions{"str_replace_char": func(L *lua.LState) int {
		s, from, to := lval.CheckString(L, 1), lval.CheckString(L, 2), lval.CheckString(L, 3)
		if from != "" && to != "" {
			s = strings.ReplaceAll(s, from[:1], to[:1])
		}
		return lval.Return(L, lua.LString(s))
	}})
}
