package luart

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
)

// Null is ngx.null and cjson.null, the same value in every worker.
var Null lua.LValue = &lua.LUserData{Metatable: lua.LNil}

func openBase(L *lua.LState) {
	globals := setFunctions(L, L.G.Global, []function{
		{"error", baseError}, {"pcall", basePCall}, {"xpcall", baseXPCall},
		{"rawset", baseRawSet}, {"rawequal", baseRawEqual}, {"rawlen", baseRawLen},
		{"getfenv", baseGetFenv}, {"setfenv", baseSetFenv}, {"load", baseLoad}, {"loadstring", baseLoad},
		{"loadfile", baseLoadFile}, {"dofile", baseDoFile}, {"print", basePrint}, {"newproxy", baseNewProxy},
		{"collectgarbage", baseCollectGarbage}, {"gcinfo", baseGCInfo}, {"unpack", stdlib.Unpack},
	})
	addShortcuts(globals)
	lval.SetString(globals, "_G", globals)
	lval.SetString(globals, "_VERSION", lua.LString("Lua 5.1"))
	lval.SetString(loadedTable(L), "_G", globals)
}

func baseAssert(L *lua.LState) int {
	if lval.Truthy(lval.CheckAny(L, 1)) {
		return L.GetTop()
	}
	if lval.IsNil(L.Get(2)) {
		return lval.Error(L, "assertion failed!")
	}
	return raiseAt(L, L.Get(2), 1)
}

func baseError(L *lua.LState) int { return raiseAt(L, L.Get(1), lval.OptInt(L, 2, 1)) }

func raiseAt(L *lua.LState, value lua.LValue, level int) int {
	if text, ok := lval.AsString(value); ok && level > 0 {
		placed := lua.LString(lval.Where(L, level) + text)
		WorkerOf(L).current.raised = raisedError{value, placed}
		value = placed
	}
	lval.Raise(L, value)
	return 0
}

func basePCall(L *lua.LState) int {
	lval.CheckAny(L, 1)
	if err, ok := lval.Try(L, L.GetTop()-1, lua.MultRet, nil); !ok {
		return lval.Return(L, lua.LFalse, err)
	}
	L.Insert(lua.LTrue, 1)
	return L.GetTop()
}

func baseXPCall(L *lua.LState) int {
	handler := lval.CheckFunction(L, 2)
	// The handler keeps a slot on the stack, where the search for coroutines finds it.
	L.Replace(2, L.Get(1))
	L.Replace(1, handler)
	err, ok := lval.Try(L, L.GetTop()-2, lua.MultRet, func(err lua.LValue) lua.LValue {
		lval.Return(L, handler, err)
		if _, ok := lval.Try(L, 1, 1, nil); !ok {
			return lua.LString("error in error handling")
		}
		return L.Get(-1)
	})
	if !ok {
		return lval.Return(L, lua.LFalse, err)
	}
	L.Replace(1, lua.LTrue)
	return L.GetTop()
}

var typeNames = func() (names [lua.LTChannel + 1]lval.Value) {
	for kind := range names {
		names[kind] = lval.Intern(lua.LValueType(kind).String())
	}
	return names
}()

func baseType(L *lua.LState) int {
	return lval.Return(L, typeName(lval.Unbox(lval.CheckAny(L, 1))).Box())
}

var cdataName = lval.Intern("cdata")

func typeName(v lval.Value) lval.Value {
	if v.IsCData() {
		return cdataName
	}
	return typeNames[v.Type()]
}

func baseToString(L *lua.LState) int { return lval.Return(L, toString(L, lval.CheckAny(L, 1))) }

func toString(L *lua.LState, v lua.LValue) lua.LValue {
	if method := lval.Metamethod(L, v, "__tostring"); !lval.IsNil(method) {
		v = lval.Call1(L, method, v)
	} else if v == Null {
		v = lua.LString("userdata: NULL")
	} else if _, isString := v.(lua.LString); !isString {
		v = lua.LString(lval.RawString(v))
	}
	return v
}

func baseToNumber(L *lua.LState) int {
	var n float64
	var ok bool
	if base := lval.OptInt(L, 2, 10); base == 10 {
		n, ok = lval.ToNumber(lval.CheckAny(L, 1))
		if !ok {
			n, ok = lval.CNumber(L.Get(1))
		}
	} else if text := lval.CheckString(L, 1); base < 2 || base > 36 {
		lval.ArgError(L, 2, "base out of range")
	} else {
		n, ok = parseInteger(text, base)
	}
	if !ok {
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, lval.Number(n))
}

// parseInteger reads as C's strtoul does, which stops at the largest 64-bit value.
func parseInteger(text string, base int) (float64, bool) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	text, negative := strings.CutPrefix(strings.ToLower(strings.Trim(text, " \t\n\v\f\r")), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	var n uint64
	for i := range len(text) {
		digit := strings.IndexByte(digits[:base], text[i])
		if digit < 0 {
			return 0, false
		}
		if n > (^uint64(0)-uint64(digit))/uint64(base) {
			n = ^uint64(0)
		} else {
			n = n*uint64(base) + uint64(digit)
		}
	}
	if negative {
		return -float64(n), text != ""
	}
	return float64(n), text != ""
}

func baseSelect(L *lua.LState) int {
	count := L.GetTop() - 1
	if text, ok := L.Get(1).(lua.LString); ok && strings.HasPrefix(string(text), "#") {
		return lval.Return(L, lval.Int(count))
	}
	n := lval.CheckInt(L, 1)
	if n < 0 {
		n += count + 1
	}
	if n < 1 {
		lval.ArgError(L, 1, "index out of range")
	}
	return max(count-n+1, 0)
}

func baseNext(L *lua.LState) int {
	key, value, ok := lval.Next(lval.CheckTable(L, 1), L.Get(2))
	if !ok {
		lval.Raise(L, lua.LString("invalid key to 'next'"))
	}
	L.Push(key)
	if lval.IsNil(key) {
		return 1
	}
	L.Push(value)
	return 2
}

func iterate(L *lua.LState, event string, step, start lua.LValue) int {
	object := lval.CheckAny(L, 1)
	if method := lval.Metamethod(L, object, event); !lval.IsNil(method) {
		lval.Return(L, method, object)
		lval.Call(L, 1, 3)
		return 3
	}
	return lval.Return(L, step, lval.CheckTable(L, 1), start)
}

func ipairsStep(L *lua.LState) int {
	t, i := lval.CheckTable(L, 1), lval.CheckInt(L, 2)+1
	value := lval.GetInt(t, i)
	if lval.IsNil(value) {
		return 0
	}
	return lval.Return(L, lval.Int(i), value)
}

func baseRawGet(L *lua.LState) int {
	return lval.Return(L, lval.Get(lval.CheckTable(L, 1), lval.CheckAny(L, 2)))
}

func baseRawSet(L *lua.LState) int {
	t, key, value := lval.CheckTable(L, 1), lval.CheckAny(L, 2), lval.CheckAny(L, 3)
	lval.CheckKey(L, key)
	lval.Set(t, key, value)
	return lval.Return(L, t)
}

func baseRawEqual(L *lua.LState) int {
	return lval.Return(L, lval.Bool(lval.CheckAny(L, 1) == lval.CheckAny(L, 2)))
}

func baseRawLen(L *lua.LState) int {
	if text, ok := L.Get(1).(lua.LString); ok {
		return lval.Return(L, lval.Int(len(text)))
	}
	return lval.Return(L, lval.Int(lval.Len(lval.CheckTable(L, 1))))
}

func baseGetMetatable(L *lua.LState) int {
	metatable := lval.Metatable(L, lval.CheckAny(L, 1))
	if metatable == nil {
		return lval.Return(L, lua.LNil)
	}
	if shield := lval.GetString(metatable, "__metatable"); !lval.IsNil(shield) {
		return lval.Return(L, shield)
	}
	return lval.Return(L, metatable)
}

func checkMetatable(L *lua.LState) lua.LValue {
	metatable, ok := L.Get(2).(*lua.LTable)
	if !ok {
		if L.GetTop() < 2 || !lval.IsNil(L.Get(2)) {
			lval.ArgError(L, 2, "nil or table expected")
		}
		return lua.LNil
	}
	if !lval.IsNil(lval.GetString(metatable, "__mode")) {
		WorkerOf(L).expectWeakTables()
	}
	return metatable
}

func baseSetMetatable(L *lua.LState) int {
	t, metatable := lval.CheckTable(L, 1), checkMetatable(L)
	if !lval.IsNil(lval.Metamethod(L, t, "__metatable")) {
		lval.Error(L, "cannot change a protected metatable")
	}
	t.Metatable = metatable
	return lval.Return(L, t)
}

// levelFunction returns argument 1 if it is a function, or the function at that level.
func levelFunction(L *lua.LState) *lua.LFunction {
	if fn, ok := L.Get(1).(*lua.LFunction); ok {
		return fn
	}
	level := lval.OptInt(L, 1, 1)
	frame, ok := lval.FrameAt(L, level)
	if !ok || level < 0 {
		lval.ArgError(L, 1, "invalid level")
	}
	return frame.Function()
}

func baseGetFenv(L *lua.LState) int {
	if fn := levelFunction(L); !fn.IsG {
		return lval.Return(L, fn.Env)
	}
	return lval.Return(L, L.Env)
}

func baseSetFenv(L *lua.LState) int {
	env := lval.CheckTable(L, 2)
	if _, isFunction := L.Get(1).(*lua.LFunction); !isFunction && lval.CheckInt(L, 1) == 0 {
		L.Env = env
		return 0
	}
	fn := levelFunction(L)
	if fn.IsG {
		lval.Error(L, "'setfenv' cannot change environment of given object")
	}
	fn.Env = env
	return lval.Return(L, fn)
}

func basePrint(L *lua.LState) int {
	var line []byte
	for i := 1; i <= L.GetTop(); i++ {
		if i > 1 {
			line = append(line, '\t')
		}
		line = append(line, lval.RawString(toString(L, L.Get(i)))...)
	}
	_, _ = WorkerOf(L).Stdout().Write(append(line, '\n')) // As in Lua, print reports nothing.
	return 0
}
