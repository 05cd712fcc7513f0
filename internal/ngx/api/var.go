package ngxapi

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/ascii"
)

// knownVariable remembers what a name in a script refers to, and its last value.
type knownVariable struct {
	name string
	config.Var
	last lua.LValue
}

const knownVariableBits = 8

// variable looks a name up, or returns nil. Names are nearly always constants
// of the script, so their address finds them without hashing their text.
func (c *StringCache) variable(r config.Session, name string) *knownVariable {
	const spread = 0x9e3779b97f4a7c15
	address := uint64(uintptr(unsafe.Pointer(unsafe.StringData(name))))
	slot := &c.variables[address*spread>>(64-knownVariableBits)]
	if slot.name != name || name == "" {
		v, known := r.Block().Var(name)
		if !known {
			return nil
		}
		*slot = knownVariable{name: name, Var: v}
	}
	return slot
}

// Variable returns the value of ngx.var[name].
func (e *Env) Variable(L *lua.LState, r config.Session, name string) lua.LValue {
	c := e.stringCache(L)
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
	boxed := c.Box(value)
	v.remember(boxed, value)
	return boxed
}

func (v *knownVariable) remember(boxed lua.LValue, text string) {
	if len(text) <= maxCachedString {
		v.last = boxed
	}
}

// SetVariable is the __newindex of ngx.var.
func (e *Env) SetVariable(L *lua.LState, r config.Session) int {
	value := lval.Arg(L, 3)
	name, ok := lval.Arg(L, 2).(lua.LString)
	if !ok {
		return lval.Error(L, "bad variable name")
	}
	var text string
	if !lval.IsNil(value) {
		text = TextOf(L, value) // first, since __tostring may use variables too
	}
	switch v := e.stringCache(L).variable(r, string(name)); {
	case v == nil || v.InFamily():
		return lval.Errorf(L, `variable "%s" not found for writing; maybe it is a built-in variable that is not changeable `+
			`or you forgot to use "set $%[1]s '';" in the config file to define it first`, ascii.Lower(string(name)))
	case !v.Changeable():
		return lval.Errorf(L, `variable "%s" not changeable`, v.Name())
	case lval.IsNil(value):
		v.Unset(r)
	default:
		v.Set(r, text)
		v.remember(value, text)
	}
	return 0
}

func getCtx(L *lua.LState) lua.LValue {
	e := EnvOf(L)
	if e.Ctx == nil {
		e.useCtx(L, lval.NewTable(0, 4))
		if e.Session != nil && e.Session.InheritedCtx() != nil {
			metatable := lval.NewTable(0, 1)
			lval.SetString(metatable, "__index", e.Session.InheritedCtx())
			e.Ctx.Metatable = metatable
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

// ProxyRow is the row of an empty table whose members are computed, such as ngx.var.
func ProxyRow(name string, phases luart.Phases, index, newIndex lua.LGFunction) Row {
	return Row{Name: name, Phases: phases, OwnCheck: true, Value: func(L *lua.LState) lua.LValue {
		t, metatable := lval.NewTable(0, 0), lval.NewTable(0, 2)
		lval.SetString(metatable, "__index", L.NewFunction(index))
		lval.SetString(metatable, "__newindex", L.NewFunction(newIndex))
		t.Metatable = metatable
		return t
	}}
}

// IndexVariable is the __index of ngx.var. values are those of r.
func (e *Env) IndexVariable(L *lua.LState, r config.Session, values *config.Values) int {
	switch name := lval.Arg(L, 2).(type) {
	case lua.LString:
		lval.Push(L, e.Variable(L, r, string(name)))
	case lua.LNumber:
		value, found := "", false
		if group := lval.ToInt(float64(name)); group > 0 {
			value, found = values.Capture(group)
		}
		if !found {
			return lval.Return(L, lua.LNil)
		}
		lval.Push(L, lval.Piece(value))
	default:
		lval.Error(L, "bad variable name")
	}
	return 1
}

// HandshakeCtx returns the ngx.ctx of a connection's TLS handshake in that worker, or nil.
func HandshakeCtx(conn *inbound.Connection, worker *luart.Worker) *lua.LTable {
	if handshake, ok := conn.Script.(interface {
		CtxIn(*luart.Worker) *lua.LTable
	}); ok {
		return handshake.CtxIn(worker)
	}
	return nil
}
