package ffi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// newFinalizers returns a table with weak keys. As in LuaJIT, a finalizer that refers to its
// own object therefore keeps it, and scripts may depend on that.
func newFinalizers() *lua.LTable {
	finalizers, metatable := lval.NewTable(0, 0), lval.NewTable(0, 1)
	lval.SetString(metatable, "__mode", lua.LString("k"))
	finalizers.Metatable = metatable
	return finalizers
}

func (v *vm) gc() int {
	object, finalizer := v.arg(1), lval.CheckAny(v.L, 2)
	c, isCData := cdataClass.Of(object)
	switch {
	case isHandle(object): // its finalizer would be C's
	case typeOf(object) == nil:
		lval.TypeError(v.L, 1, "cdata")
	case !isCData || c.target() == nil:
		lval.ArgError(v.L, 1, "invalid C type")
	case finalizer == v.freeFunction:
		// Go's collector frees the memory, and waits for the last pointer into it.
		v.setFinalizer(object, lua.LNil)
	default:
		v.setFinalizer(object, finalizer)
	}
	return v.result(object)
}

// setFinalizer replaces that of a cdata. With nil it has none.
func (v *vm) setFinalizer(object, finalizer lua.LValue) {
	listed := !lval.IsNil(lval.Get(v.finalizers, object))
	switch {
	case lval.Truthy(finalizer):
		lval.Set(v.finalizers, object, finalizer)
		if !listed {
			luart.FinalizeLater(v.L, object.(*lua.LUserData))
		}
	case listed:
		lval.Set(v.finalizers, object, lua.LFalse)
	}
}

// finalize is the __gc of every cdata.
func (v *vm) finalize() int {
	object := lval.CheckAny(v.L, 1)
	finalizer := lval.Get(v.finalizers, object)
	if !lval.IsNil(finalizer) {
		lval.Set(v.finalizers, object, lua.LNil)
	}
	if lval.Truthy(finalizer) {
		return v.forward(finalizer)
	}
	return 0
}
