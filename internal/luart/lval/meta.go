package lval

import (
	"fmt"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/vmview"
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
	for depth := range maxIndexChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			var value lua.LValue
			if name, ok := key.(lua.LString); ok {
				value = GetName(t, string(name))
			} else {
				value = Get(t, key)
			}
			if !IsNil(value) || IsNil(t.Metatable) {
				return value
			}
		}
		method := Metamethod(L, object, "__index")
		if IsNil(method) {
			if !isTable {
				indexError(L, object, depth)
			}
			return lua.LNil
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

func isText(v lua.LValue) bool {
	switch v.(type) {
	case lua.LString, lua.LNumber:
		return true
	}
	return false
}

// Concat joins one or more values as .. does, from the right, with __concat.
func Concat(L *lua.LState, values ...lua.LValue) lua.LValue {
	right := values[len(values)-1]
	for end := len(values) - 1; end > 0; {
		start := end
		if isText(right) {
			for start > 0 && isText(values[start-1]) {
				start--
			}
		}
		if start < end {
			right, end = join(L, values[start:end], right), start
			continue
		}
		end--
		left := values[end]
		method := binaryMetamethod(L, left, right, "__concat")
		if IsNil(method) {
			if isText(left) {
				operandError(L, "concatenate", right, end+1)
			}
			operandError(L, "concatenate", left, end)
		}
		right = Call1(L, method, left, right)
	}
	return right
}

func join(L *lua.LState, values []lua.LValue, last lua.LValue) lua.LValue {
	size := textSize(last)
	for _, v := range values {
		size += textSize(v)
	}
	if size > MaxStringLength {
		runError(L, "string length overflow")
	}
	if size <= shortTextMax {
		var storage [shortTextMax]byte
		out := storage[:0]
		for _, v := range values {
			out = appendText(out, v)
		}
		return Text(appendText(out, last))
	}
	out := make([]byte, 0, size)
	for _, v := range values {
		out = appendText(out, v)
	}
	out = appendText(out, last)
	return lua.LString(unsafe.String(unsafe.SliceData(out), len(out)))
}

// textSize is exact for a string, and enough for most numbers.
func textSize(v lua.LValue) int {
	if s, ok := v.(lua.LString); ok {
		return len(s)
	}
	return 14
}

func appendText(out []byte, v lua.LValue) []byte {
	switch v := v.(type) {
	case lua.LString:
		return append(out, v...)
	case lua.LNumber:
		return AppendNumber(out, float64(v))
	}
	return out
}
