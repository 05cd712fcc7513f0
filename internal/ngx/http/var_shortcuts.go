package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
)

// variablesRow is ngx.var, whose metamethods have shortcuts: see lval.Shortcut.
func variablesRow() ngxapi.Row {
	return ngxapi.Row{Name: "ngx.var", Phases: WithRequest, OwnCheck: true, Value: func(*lua.LState) lua.LValue {
		t, metatable := lval.NewTable(0, 0), lval.NewTable(0, 2)
		lval.SetString(metatable, "__index", lval.NewBuiltin(getVariable, lval.HasShortcut, quickGetVariable))
		lval.SetString(metatable, "__newindex", lval.NewBuiltin(setVariable, lval.HasShortcut, quickSetVariable))
		t.Metatable = metatable
		return t
	}}
}

func quickGetVariable(a *lval.Activation, args []lval.Value) (lval.Value, int) {
	e := optionalEnv(a.State())
	if e == nil || len(args) != 2 || !args[1].IsString() {
		return lval.Nil, lval.Declined
	}
	return lval.Unbox(e.Variable(a.State(), e.Request, args[1].Str())), 1
}

func quickSetVariable(a *lval.Activation, args []lval.Value) (lval.Value, int) {
	e := optionalEnv(a.State())
	if e == nil || len(args) != 3 || !args[1].IsString() || !args[2].IsString() ||
		!e.TrySetVariable(a.State(), e.Request, args[1].Str(), args[2]) {
		return lval.Nil, lval.Declined
	}
	return lval.Nil, 0
}
