package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/shdict"
)

// The methods that handlers call most have shortcuts: see lval.Shortcut. Those
// leave conversions and bad arguments to the method itself.
var (
	getBuiltin  = lval.NewBuiltin(dictGet, lval.HasShortcut, quickDictGet)
	setBuiltin  = lval.NewBuiltin(dictStore(shdict.Set), lval.HasShortcut, quickDictSet)
	incrBuiltin = lval.NewBuiltin(dictIncr, lval.HasShortcut, quickDictIncr)
)

func dictMetatable(L *lua.LState) *lua.LTable {
	methods := dictClass.Metatable(L, dictMethods)
	lval.SetString(methods, "get", getBuiltin)
	lval.SetString(methods, "set", setBuiltin)
	lval.SetString(methods, "incr", incrBuiltin)
	return methods
}

// dictAndKey returns a method's first two arguments, or nil unless they are a
// dictionary and a good key, and there are from least to most in all.
func dictAndKey(args []lval.Value, least, most int) (*shdict.Dict, string) {
	if len(args) < least || len(args) > most || !args[0].IsTable() || !args[1].IsString() || shdict.CheckKey(args[1].Str()) != nil {
		return nil, ""
	}
	dict, _ := dictClass.InTable(args[0].Disguise())
	return dict, args[1].Str()
}

func quickFailure(args []lval.Value, err error) (lval.Value, int) {
	args[0] = lval.Unbox(lua.LString(err.Error()))
	return lval.Nil, 2
}

func quickDictGet(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	dict, key := dictAndKey(args, 2, 2)
	if dict == nil {
		return lval.Nil, lval.Declined
	}
	value, flags := lval.Nil, int32(0)
	err := dict.View(key, func(v shdict.Value, found int32) {
		flags = found
		switch v.Kind {
		case shdict.KindString:
			value = lval.Unbox(lval.Text(v.Data))
		case shdict.KindNumber:
			value = lval.Num(v.Number)
		default:
			value = lval.Truth(v.Bool)
		}
	})
	switch {
	case err != nil:
		return quickFailure(args, err)
	case flags == 0:
		return value, 1
	}
	args[0] = lval.Num(float64(flags))
	return value, 2
}

func quickDictSet(a *lval.Activation, args []lval.Value) (lval.Value, int) {
	dict, key := dictAndKey(args, 3, 4)
	if dict == nil {
		return lval.Nil, lval.Declined
	}
	var value shdict.Value
	ok := true
	if args[2].IsNumber() {
		value = shdict.Number(args[2].Float())
	} else {
		value, ok = toDictValue(args[2].Disguise())
	}
	var seconds float64
	if len(args) == 4 && args[3].Truthy() {
		seconds = args[3].Float()
		ok = ok && args[3].IsNumber() && seconds >= 0
	}
	if !ok {
		return lval.Nil, lval.Declined
	}
	evicted, err := dict.Store(shdict.Set, key, value, lifetime(seconds), 0)
	args[0], args[1] = lval.Nil, lval.Truth(evicted)
	if err != nil {
		args[0] = lval.Unbox(StringCacheOf(a.State()).Box(err.Error()))
	}
	return lval.Truth(err == nil), 3
}

func quickDictIncr(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	dict, key := dictAndKey(args, 3, 4)
	if dict == nil || !args[2].IsNumber() || !args[len(args)-1].IsNumber() {
		return lval.Nil, lval.Declined
	}
	var initial *shdict.Initial
	if len(args) == 4 {
		initial = &shdict.Initial{Value: args[3].Float()}
	}
	sum, evicted, err := dict.Incr(key, args[2].Float(), initial)
	switch {
	case err != nil:
		return quickFailure(args, err)
	case initial == nil:
		return lval.Num(sum), 1
	}
	args[0], args[1] = lval.Nil, lval.Truth(evicted)
	return lval.Num(sum), 3
}
