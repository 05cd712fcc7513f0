package stdlib

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/precise"
)

func (lib library) mathFunctions() []function {
	return []function{
		{"frexp", mathFrexp},
		{"log", mathLog},
		{"modf", mathModf},
		{"random", lib.random},
		{"randomseed", lib.randomseed},
	}
}

func mathBuiltins() []builtin {
	return []builtin{
		unary("abs", math.Abs),
		unary("acos", math.Acos),
		unary("asin", math.Asin),
		unary("atan", math.Atan),
		binary("atan2", math.Atan2),
		unary("ceil", math.Ceil),
		unary("cos", math.Cos),
		unary("cosh", math.Cosh),
		unary("deg", func(x float64) float64 { return x * (180 / math.Pi) }),
		unary("exp", math.Exp),
		unary("floor", math.Floor),
		binary("fmod", math.Mod),
		binary("ldexp", func(x, exp float64) float64 { return math.Ldexp(x, lval.ToInt(exp)) }),
		unary("log10", precise.Log10),
		extreme("max", func(kept, x float64) bool { return kept > x }),
		extreme("min", func(kept, x float64) bool { return kept < x }),
		binary("pow", precise.Pow),
		unary("rad", func(x float64) float64 { return x * (math.Pi / 180) }),
		unary("sin", math.Sin),
		unary("sinh", math.Sinh),
		unary("sqrt", math.Sqrt),
		unary("tan", math.Tan),
		unary("tanh", math.Tanh),
	}
}

//go:noinline
func unary(name string, f func(float64) float64) builtin {
	call := func(L *lua.LState) int { return returnNumber(L, f(lval.CheckNumber(L, 1))) }
	return builtin{name, call, func(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) == 0 || !args[0].IsNumber() {
			return decline()
		}
		return lval.Num(f(args[0].Float())), 1
	}}
}

//go:noinline
func binary(name string, f func(x, y float64) float64) builtin {
	call := func(L *lua.LState) int {
		return returnNumber(L, f(lval.CheckNumber(L, 1), lval.CheckNumber(L, 2)))
	}
	return builtin{name, call, func(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) < 2 || !args[0].IsNumber() || !args[1].IsNumber() {
			return decline()
		}
		return lval.Num(f(args[0].Float(), args[1].Float())), 1
	}}
}

// extreme is max or min. With a NaN the later argument wins, as in LuaJIT.
//
//go:noinline
func extreme(name string, keep func(kept, x float64) bool) builtin {
	call := func(L *lua.LState) int {
		kept := lval.CheckNumber(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			if x := lval.CheckNumber(L, n); !keep(kept, x) {
				kept = x
			}
		}
		return returnNumber(L, kept)
	}
	return builtin{name, call, func(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) == 0 || !args[0].IsNumber() {
			return decline()
		}
		kept := args[0]
		for _, arg := range args[1:] {
			if !arg.IsNumber() {
				return decline()
			}
			if !keep(kept.Float(), arg.Float()) {
				kept = arg
			}
		}
		return kept, 1
	}}
}

func mathFrexp(L *lua.LState) int {
	fraction, exp := math.Frexp(lval.CheckNumber(L, 1))
	L.Push(lval.Number(fraction))
	L.Push(lval.Int(exp))
	return 2
}

func mathModf(L *lua.LState) int {
	whole, fraction := math.Modf(lval.CheckNumber(L, 1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	L.Push(lval.Number(whole))
	L.Push(lval.Number(fraction))
	return 2
}

func mathLog(L *lua.LState) int {
	x := lval.CheckNumber(L, 1)
	if L.GetTop() == 1 {
		return returnNumber(L, precise.Log(x))
	}
	return returnNumber(L, precise.Log2(x)*(1/precise.Log2(lval.CheckNumber(L, 2))))
}
