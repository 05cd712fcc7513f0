package lval

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

const (
	// MaxStringLength bounds a string that one operation builds. Go cannot
	// recover from a failed allocation, so the refusal has to come first.
	MaxStringLength = 1 << 30
	// maxIndexChain is LuaJIT's bound on a chain of __index or __newindex.
	maxIndexChain = 100
)

// TypeName returns what Lua's type() says of v.
func TypeName(v lua.LValue) string { return v.Type().String() }

// Metatable returns v's metatable, whatever its __metatable field, or nil.
func Metatable(L *lua.LState, v lua.LValue) *lua.LTable {
	var meta lua.LValue
	switch v := v.(type) {
	case *lua.LTable:
		meta = v.Metatable
	case *lua.LUserData:
		meta = v.Metatable
	default:
		meta = vmview.OfState(L).G.BuiltinMts[int(v.Type())]
	}
	t, _ := meta.(*lua.LTable)
	return t
}

// Metamethod returns the field event of v's metatable, or lua.LNil.
func Metamethod(L *lua.LState, v lua.LValue, event string) lua.LValue {
	if meta := Metatable(L, v); meta != nil {
		return GetName(meta, event)
	}
	return lua.LNil
}

// ToString is Lua's tostring, __tostring included.
func ToString(L *lua.LState, v lua.LValue) string {
	if s, ok := v.(lua.LString); ok {
		return string(s)
	}
	if method := Metamethod(L, v, "__tostring"); !IsNil(method) {
		s, ok := AsString(Call1(L, method, v))
		if !ok {
			Errorf(L, "'__tostring' must return a string")
		}
		return s
	}
	return RawString(v)
}

// RawString is Lua's tostring without __tostring.
func RawString(v lua.LValue) string {
	if s, ok := AsString(v); ok {
		return s
	}
	if fn, ok := v.(*lua.LFunction); ok && fn.IsG {
		return fmt.Sprintf("function: builtin: %p", fn)
	}
	return v.String()
}

// Index returns object[key], with metamethods.
func Index(L *lua.LState, object, key lua.LValue) lua.LValue {
	name, named := key.(lua.LString)
	for depth := range maxIndexChain {
		var method lua.LValue
		if t, ok := object.(*lua.LTable); ok {
			var value lua.LValue
			if named {
				value = GetName(t, string(name))
			} else {
				value = Get(t, key)
			}
			meta, ok := t.Metatable.(*lua.LTable)
			if !ok || !IsNil(value) {
				return value
			}
			if method = GetName(meta, "__index"); IsNil(method) {
				return method
			}
		} else if method = Metamethod(L, object, "__index"); IsNil(method) {
			indexError(L, object, depth)
		}
		if _, ok := method.(*lua.LFunction); ok {
			return Call1(L, method, object, key)
		}
		object = method
	}
	runError(L, "loop in gettable")
	return nil
}

// SetIndex does object[key] = value, with metamethods.
func SetIndex(L *lua.LState, object, key, value lua.LValue) {
	for depth := range maxIndexChain {
		t, isTable := object.(*lua.LTable)
		method := lua.LNil
		if !isTable || !IsNil(t.Metatable) && IsNil(Get(t, key)) {
			method = Metamethod(L, object, "__newindex")
		}
		if IsNil(method) {
			if !isTable {
				indexError(L, object, depth)
			}
			CheckKey(L, key)
			Set(t, key, value)
			return
		}
		if _, ok := method.(*lua.LFunction); ok {
			Call1(L, method, object, key, value)
			return
		}
		object = method
	}
	runError(L, "loop in settable")
}

// Length returns #v, with __len.
func Length(L *lua.LState, v lua.LValue) lua.LValue {
	if s, ok := v.(lua.LString); ok {
		return Int(len(s))
	}
	if method := Metamethod(L, v, "__len"); !IsNil(method) {
		return Call1(L, method, v, v)
	}
	t, ok := v.(*lua.LTable)
	if !ok {
		operandError(L, "get length of", v, 0)
	}
	return Int(Len(t))
}

func binaryMetamethod(L *lua.LState, a, b lua.LValue, event string) lua.LValue {
	if method := Metamethod(L, a, event); !IsNil(method) {
		return method
	}
	return Metamethod(L, b, event)
}

// Less returns a < b, with __lt.
func Less(L *lua.LState, a, b lua.LValue) bool {
	switch x := a.(type) {
	case lua.LNumber:
		if y, ok := b.(lua.LNumber); ok {
			return x < y
		}
	case lua.LString:
		if y, ok := b.(lua.LString); ok {
			return x < y
		}
	}
	method := binaryMetamethod(L, a, b, "__lt")
	if IsNil(method) {
		compareError(L, a, b)
	}
	return Truthy(Call1(L, method, a, b))
}

// lessOrEqual returns a <= b for values that only a metamethod can order.
func lessOrEqual(L *lua.LState, a, b lua.LValue) bool {
	if method := binaryMetamethod(L, a, b, "__le"); !IsNil(method) {
		return Truthy(Call1(L, method, a, b))
	}
	method := binaryMetamethod(L, b, a, "__lt")
	if IsNil(method) {
		compareError(L, a, b)
	}
	return !Truthy(Call1(L, method, b, a))
}
