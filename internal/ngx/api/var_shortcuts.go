package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/luart/lval"
)

// TrySetVariable is SetVariable for a string, and reports whether the variable took it.
func (e *Env) TrySetVariable(L *lua.LState, r config.Session, name string, value lval.Value) bool {
	v := e.stringCache(L).variable(r, name)
	if v == nil || v.InFamily() || !v.Changeable() {
		return false
	}
	v.Set(r, value.Str())
	v.remember(value.Disguise(), value.Str())
	return true
}
