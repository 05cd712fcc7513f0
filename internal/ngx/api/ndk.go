package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/textfilter"
	"gateway/internal/luart/lval"
)

func ndkRows() []Row { return []Row{{Name: "ndk.set_var", Value: newSetVar}} }

// newSetVar makes an empty table whose fields are the set_* directives, as functions.
func newSetVar(L *lua.LState) lua.LValue {
	filters := textfilter.All()
	metatable := lval.NewTable(0, 2)
	lval.SetString(metatable, "__newindex", L.NewFunction(func(L *lua.LState) int { return lval.Error(L, "not allowed") }))
	lval.SetString(metatable, "__index", L.NewFunction(func(L *lua.LState) int {
		name := lval.ToString(L, L.Get(2))
		filter := filters[name]
		if filter == nil {
			return lval.Errorf(L, `ndk.set_var: directive "%s" not found or does not use ndk_set_var_value`, name)
		}
		return lval.Return(L, L.NewFunction(func(L *lua.LState) int {
			result, ok := filter(lval.ToString(L, L.Get(1)))
			if !ok {
				return lval.Errorf(L, "calling directive %s failed with code -1", name)
			}
			return lval.Return(L, lua.LString(result))
		}))
	}))
	setVar := lval.NewTable(0, 0)
	setVar.Metatable = metatable
	return setVar
}
