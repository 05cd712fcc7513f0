// Package cjson owns the modules cjson and cjson.safe, with the options and error
// strings of OpenResty's lua-cjson. It knows nothing of requests.
package cjson

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// version is the release of OpenResty's lua-cjson whose interface this follows.
const version = "2.1.0.11"

// depthCeiling bounds nesting whatever the depth options say.
const depthCeiling = 8000

// All instances in a VM share the two metatables that mark arrays. These are
// their keys in the registry.
const (
	arrayKey      = "cjson.array_mt"
	emptyArrayKey = "cjson.empty_array_mt"
)

// emptyArray is the Value of cjson.empty_array.
type emptyArray struct{}

var emptyArrayClass = lval.NewClass[emptyArray]("cjson.empty_array", lval.Shared, lval.NoValues)

// Open returns a new instance of cjson.
func Open(L *lua.LState) lua.LValue { return newInstance(L, false) }

// OpenSafe returns a new instance of cjson.safe, which returns its errors.
func OpenSafe(L *lua.LState) lua.LValue { return newInstance(L, true) }

func newInstance(L *lua.LState, safe bool) lua.LValue {
	module := lval.NewTable(0, 24)
	config := optionsClass.New(newOptions(), lua.LNil)
	for name, fn := range map[string]lua.LGFunction{"encode": encode, "decode": decode} {
		closure := L.NewClosure(fn, config)
		if safe {
			closure = L.NewClosure(protect, closure)
		}
		lval.SetString(module, name, closure)
	}
	for _, setter := range setters {
		lval.SetString(module, setter.name, L.NewClosure(setter.call, config))
	}
	lval.SetString(module, "new", L.NewFunction(func(L *lua.LState) int {
		L.Push(newInstance(L, safe))
		return 1
	}))
	lval.SetString(module, "null", luart.Null)
	lval.SetString(module, "array_mt", shared(L, arrayKey, lval.NewTable(0, 0)))
	lval.SetString(module, "empty_array_mt", shared(L, emptyArrayKey, lval.NewTable(0, 0)))
	lval.SetString(module, "empty_array",
		shared(L, "cjson.empty_array", emptyArrayClass.New(emptyArray{}, lua.LNil)))
	lval.SetString(module, "_NAME", lua.LString("cjson"))
	lval.SetString(module, "_VERSION", lua.LString(version))
	return module
}

// shared returns the registry's value for key, which becomes fresh if there is none.
func shared(L *lua.LState, key string, fresh lua.LValue) lua.LValue {
	if v := lval.GetString(L.G.Registry, key); !lval.IsNil(v) {
		return v
	}
	lval.SetString(L.G.Registry, key, fresh)
	return fresh
}

// optionsOf returns the options of the instance whose function is running.
func optionsOf(L *lua.LState) *options {
	o, _ := optionsClass.Of(L.Get(lua.UpvalueIndex(1)))
	return o
}

func checkOneArgument(L *lua.LState) {
	if L.GetTop() != 1 {
		lval.ArgError(L, 1, "expected 1 argument")
	}
}

func protect(L *lua.LState) int {
	checkOneArgument(L)
	L.Insert(L.Get(lua.UpvalueIndex(1)), 1)
	if failure, ok := luart.PCall(L, 1, 1); !ok {
		return lval.Return(L, lua.LNil, failure)
	}
	return 1
}
