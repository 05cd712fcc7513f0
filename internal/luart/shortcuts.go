package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// The base library's shortcuts: see lval.Shortcut. Each leaves conversions,
// metamethods and errors to the function that it stands for.

var (
	shieldField   = lval.NewName("__metatable")
	modeField     = lval.NewName("__mode")
	toStringEvent = lval.NewName("__tostring")
	pairsEvent    = lval.NewName("__pairs")
	ipairsEvent   = lval.NewName("__ipairs")
)

func decline() (lval.Value, int) { return lval.Nil, lval.Declined }

// addShortcuts sets the base functions that have one. They hold no state, so all workers share them.
func addShortcuts(globals *lua.LTable) {
	next := lval.NewBuiltin(baseNext, lval.NextIterator, quickNext)
	step := lval.NewBuiltin(ipairsStep, lval.IndexIterator, func(*lval.Activation, []lval.Value) (lval.Value, int) { return decline() })
	lval.SetString(globals, "next", next)
	for _, f := range []struct {
		name     string
		fn       lua.LGFunction
		shortcut lval.Shortcut
	}{
		{"assert", baseAssert, quickAssert}, {"type", baseType, quickType}, {"select", baseSelect, quickSelect},
		{"tostring", baseToString, quickToString}, {"tonumber", baseToNumber, quickToNumber},
		{"rawget", baseRawGet, quickRawGet},
		{"getmetatable", baseGetMetatable, quickGetMetatable}, {"setmetatable", baseSetMetatable, quickSetMetatable},
		{
			"pairs", func(L *lua.LState) int { return iterate(L, "__pairs", next, lua.LNil) },
			quickIterate(&pairsEvent, lval.Unbox(next), lval.Nil),
		},
		{
			"ipairs", func(L *lua.LState) int { return iterate(L, "__ipairs", step, lval.Int(0)) },
			quickIterate(&ipairsEvent, lval.Unbox(step), lval.Num(0)),
		},
	} {
		lval.SetString(globals, f.name, lval.NewBuiltin(f.fn, lval.HasShortcut, f.shortcut))
	}
}

// results returns some of a shortcut's own arguments as its results.
func results(args, some []lval.Value) (lval.Value, int) {
	if len(some) == 0 {
		return lval.Nil, 0
	}
	first := some[0]
	for i := 1; i < len(some); i++ {
		args[i-1] = some[i]
	}
	return first, len(some)
}

func quickAssert(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) == 0 || !args[0].Truthy() {
		return decline()
	}
	return results(args, args)
}

func quickType(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) == 0 {
		return decline()
	}
	return typeName(args[0]), 1
}

func quickSelect(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	switch {
	case len(args) == 0:
	case args[0].IsNumber() && args[0].Float() >= 1:
		return results(args, args[min(lval.ToInt(args[0].Float()), len(args)):])
	case args[0].IsString() && args[0].Str() == "#":
		return lval.Num(float64(len(args) - 1)), 1
	}
	return decline()
}

func quickToString(a *lval.Activation, args []lval.Value) (lval.Value, int) {
	switch {
	case len(args) == 0 || !a.Handler(args[0], &toStringEvent).IsNil():
	case args[0].IsString():
		return args[0], 1
	case args[0].IsNumber():
		return lval.Unbox(lval.Text(lval.AppendNumber(make([]byte, 0, 32), args[0].Float()))), 1
	}
	return decline()
}

func quickToNumber(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) != 1 || args[0].IsCData() {
		return decline()
	}
	if n, ok := args[0].ToFloat(); ok {
		return lval.Num(n), 1
	}
	return lval.Nil, 1
}

func quickRawGet(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) != 2 || !args[0].IsTable() {
		return decline()
	}
	return args[0].Table().Get(args[1]), 1
}

func quickGetMetatable(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) == 0 || !args[0].IsTable() {
		return decline()
	}
	meta := args[0].Table().Metatable()
	if meta.IsTable() && !shieldField.In(meta.Table()).IsNil() {
		return decline()
	}
	return meta, 1
}

func quickSetMetatable(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) != 2 || !args[0].IsTable() || !args[1].IsTable() ||
		args[0].Table().HasMetatable() || !modeField.In(args[1].Table()).IsNil() {
		return decline()
	}
	args[0].Table().SetMetatable(args[1].Table())
	return args[0], 1
}

func quickNext(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) == 0 || !args[0].IsTable() {
		return decline()
	}
	after := lval.Nil
	if len(args) > 1 {
		after = args[1]
	}
	key, value, at := args[0].Table().Next(after, -1)
	switch {
	case at < 0:
		return decline()
	case key.IsNil():
		return key, 1
	}
	args[0] = value
	return key, 2
}

//go:noinline
func quickIterate(event *lval.Name, step, start lval.Value) lval.Shortcut {
	return func(a *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) == 0 || !args[0].IsTable() || args[0].Table().HasMetatable() && !a.Handler(args[0], event).IsNil() {
			return decline()
		}
		args[:2][1] = start
		return step, 3
	}
}
