package lualib

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// method is one function of a module.
type method struct {
	name string
	call lua.LGFunction
}

// stateField is where an object keeps its Go value. Objects are tables, as the
// originals' are, so that scripts can put fields on them and inherit from them.
const stateField = "_state"

// newClass returns a module that is also the __index of the objects it makes.
func newClass(L *lua.LState, version string, methods ...method) *lua.LTable {
	module, meta := lval.NewTable(0, len(methods)+1), lval.NewTable(0, 1)
	lval.SetString(meta, "__index", module)
	lval.SetString(module, "_VERSION", lua.LString(version))
	for _, m := range methods {
		lval.SetString(module, m.name, L.NewClosure(m.call, meta))
	}
	return module
}

// returnObject returns a new object of the class whose method is running.
func returnObject(L *lua.LState, state any) int {
	object := lval.NewTable(0, 1)
	lval.SetString(object, stateField, &lua.LUserData{Value: state, Metatable: lua.LNil})
	object.Metatable = L.Get(lua.UpvalueIndex(1))
	return returns(L, object)
}

// self returns the Go value of the object in argument 1.
func self[T any](L *lua.LState) T {
	var value any
	if ud, ok := lval.Index(L, lval.CheckTable(L, 1), lua.LString(stateField)).(*lua.LUserData); ok {
		value = ud.Value
	}
	state, ok := value.(T)
	if !ok {
		lval.ArgError(L, 1, "not an object of this module")
	}
	return state
}

func returns(L *lua.LState, values ...lua.LValue) int {
	for _, v := range values {
		L.Push(v)
	}
	return len(values)
}

func returnFailure(L *lua.LState, reason string) int {
	return returns(L, lua.LNil, lua.LString(reason))
}
