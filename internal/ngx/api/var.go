package ngxapi

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/sys/ascii"
)

func varRows() []Row {
	return []Row{
		proxyRow("ngx.var", withRequest, getVariable, setVariable),
		proxyRow("ngx.arg", luahttp.Set.Bit|luahttp.BodyFilter.Bit, getArg, setArg),
		{Name: "ngx.ctx", Phases: luart.AnyPhase &^ (luart.Init.Bit | luart.Thread.Bit), Get: getCtx, Set: setCtx},
	}
}

// knownVariable remembers what a name in a script refers to, and its last value.
type knownVariable struct {
	name string
	config.Var
	last lua.LValue
}

const knownVariableBits = 8

// variable looks a name up, or returns nil. Names are nearly always constants
// of the script, so their address finds them without hashing their text.
func (c *stringCache) variable(r *httpcore.Request, name string) *knownVariable {
	const spread = 0x9e3779b97f4a7c15
	address := uint64(uintptr(unsafe.Pointer(unsafe.StringData(name))))
	slot := &c.variables[address*spread>>(64-knownVariableBits)]
	if slot.name != name || name == "" {
		v, known := r.Scope.Var(name)
		if !known {
			return nil
		}
		*slot = knownVariable{name: name, Var: v}
	}
	return slot
}

func getVariable(L *lua.LState) int {
	e := requestEnv(L)
	switch name := lval.Arg(L, 2).(type) {
	case lua.LString:
		lval.Push(L, e.stringCache(L).variableValue(e.Request, string(name)))
	case lua.LNumber:
		value, found := "", false
		if group := lval.ToInt(float64(name)); group > 0 {
			value, found = e.Request.Capture(group)
		}
		if !found {
			return lval.Return(L, lua.LNil)
		}
		lval.Push(L, lua.LString(value))
	default:
		lval.Error(L, "bad variable name")
	}
	return 1
}

func (c *stringCache) variableValue(r *httpcore.Request, name string) lua.LValue {
	v := c.variable(r, name)
	if v == nil {
		return lua.LNil
	}
	value, found := v.Get(r)
	if !found {
		return lua.LNil
	}
	if last, ok := v.last.(lua.LString); ok && string(last) == value {
		return v.last
	}
	boxed := c.box(value)
	v.remember(boxed, value)
	return boxed
}

func (v *knownVariable) remember(boxed lua.LValue, text string) {
	if len(text) <= maxCachedString {
		v.last = boxed
	}
}

func setVariable(L *lua.LState) int {
	e, value := requestEnv(L), lval.Arg(L, 3)
	name, ok := lval.Arg(L, 2).(lua.LString)
	if !ok {
		return lval.Error(L, "bad variable name")
	}
	var text string
	if !lval.IsNil(value) {
		text = textOf(L, value) // first, since __tostring may use variables too
	}
	switch v := e.stringCache(L).variable(e.Request, string(name)); {
	case v == nil || v.InFamily():
		return lval.Errorf(L, `variable "%s" not found for writing; maybe it is a built-in variable that is not changeable `+
			`or you forgot to use "set $%[1]s '';" in the config file to define it first`, ascii.Lower(string(name)))
	case !v.Changeable():
		return lval.Errorf(L, `variable "%s" not changeable`, v.Name())
	case lval.IsNil(value):
		v.Unset(e.Request)
	default:
		v.Set(e.Request, text)
		v.remember(value, text)
	}
	return 0
}

func getArg(L *lua.LState) int {
	x := exchangeOf(L)
	index, _ := lval.Arg(L, 2).(lua.LNumber)
	switch i, phase := lval.ToInt(float64(index)), luart.TaskOf(L).Phase; {
	case phase == luahttp.Set && i >= 1 && i <= len(x.Args) && x.Args[i-1] != "":
		return lval.Return(L, lua.LString(x.Args[i-1]))
	case phase == luahttp.BodyFilter && i == 1:
		return lval.Return(L, lua.LString(x.Chunk.Data))
	case phase == luahttp.BodyFilter && i == 2:
		return lval.Return(L, lval.Bool(x.Chunk.Last))
	case phase != luahttp.Set && phase != luahttp.BodyFilter:
		return lval.Error(L, "API disabled in the current context")
	}
	return lval.Return(L, lua.LNil)
}

func setArg(L *lua.LState) int {
	CheckPhase(L, luahttp.BodyFilter.Bit)
	chunk, value := &exchangeOf(L).Chunk, lval.Arg(L, 3)
	switch index := lval.CheckInt(L, 2); {
	case index == 2:
		chunk.Last = lval.Truthy(value)
	case index != 1:
		return lval.Errorf(L, "bad index: %d", index)
	case lval.IsNil(value):
		chunk.Data = nil
	case value.Type() == lua.LTTable:
		chunk.Data, _ = Flattener{L: L, Arg: 3, Strict: true}.Append(nil, value)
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
		e.useCtx(L, lval.NewTable(0, 4))
		if e.Request != nil {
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
	EnvOf(L).useCtx(L, ctx)
}
