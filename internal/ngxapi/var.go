package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/httphead"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

func varRows() []Row {
	return []Row{
		proxyRow("ngx.var", withRequest, getVariable, setVariable),
		proxyRow("ngx.arg", luart.Set|luart.BodyFilter, getArg, setArg),
		{Name: "ngx.ctx", Phases: luart.AnyPhase &^ (luart.Init | luart.Thread), Get: getCtx, Set: setCtx},
	}
}

func getVariable(L *lua.LState) int {
	r := requestOf(L)
	value, found := "", false
	switch name := L.Get(2).(type) {
	case lua.LString:
		if v, known := r.Scope.Config.Var(string(name)); known {
			value, found = v.Get(r)
		}
	case lua.LNumber:
		if group := lval.ToInt(float64(name)); group > 0 {
			value, found = r.Capture(group)
		}
	default:
		return lval.Error(L, "bad variable name")
	}
	if !found {
		return push(L, lua.LNil)
	}
	return push(L, stringCacheOf(L).box(value))
}

func setVariable(L *lua.LState) int {
	r := requestOf(L)
	name, ok := L.Get(2).(lua.LString)
	if !ok {
		return lval.Error(L, "bad variable name")
	}
	switch v, known := r.Scope.Config.Var(string(name)); {
	case !known || v.InFamily():
		return lval.Errorf(L, `variable "%s" not found for writing; maybe it is a built-in variable that is not changeable `+
			`or you forgot to use "set $%[1]s '';" in the config file to define it first`, httphead.Lower(string(name)))
	case !v.Changeable():
		return lval.Errorf(L, `variable "%s" not changeable`, v.Name())
	case lval.IsNil(L.Get(3)):
		v.Unset(r)
	default:
		v.Set(r, textOf(L, L.Get(3)))
	}
	return 0
}

func getArg(L *lua.LState) int {
	x := exchangeOf(L)
	index, _ := L.Get(2).(lua.LNumber)
	switch i, phase := lval.ToInt(float64(index)), luart.TaskOf(L).Phase; {
	case phase == luart.Set && i >= 1 && i <= len(x.Args) && x.Args[i-1] != "":
		return push(L, lua.LString(x.Args[i-1]))
	case phase == luart.BodyFilter && i == 1:
		return push(L, lua.LString(x.Chunk.Data))
	case phase == luart.BodyFilter && i == 2:
		return push(L, lval.Bool(x.Chunk.Last))
	case phase != luart.Set && phase != luart.BodyFilter:
		return lval.Error(L, "API disabled in the current context")
	}
	return push(L, lua.LNil)
}

func setArg(L *lua.LState) int {
	CheckPhase(L, luart.BodyFilter)
	chunk, value := &exchangeOf(L).Chunk, L.Get(3)
	switch index := lval.CheckInt(L, 2); {
	case index == 2:
		chunk.Last = lval.Truthy(value)
	case index != 1:
		return lval.Errorf(L, "bad index: %d", index)
	case lval.IsNil(value):
		chunk.Data = nil
	case value.Type() == lua.LTTable:
		chunk.Data = flattener{L: L, arg: 3, strict: true}.table(nil, value.(*lua.LTable), 0)
	default:
		text, ok := lval.AsString(value)
		if !ok {
			return lval.Error(L, "bad chunk data type: "+lval.TypeName(value))
		}
		chunk.Data = readOnly(text)
	}
	return 0
}

func getCtx(L *lua.LState) lua.LValue {
	e := EnvOf(L)
	if e.Ctx == nil {
		if e.Ctx = lval.NewTable(0, 4); e.Request != nil {
			e.inheritCtx()
		}
	}
	return e.Ctx
}

func setCtx(L *lua.LState, value lua.LValue) {
	ctx, ok := value.(*lua.LTable)
	if !ok {
		lval.Error(L, "ctx should be a table while getting a "+lval.TypeName(value))
	}
	EnvOf(L).Ctx = ctx
}
