package stdlib

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/precise"
)

func (lib library) mathFunctions() []function {
	return []function{
		{"abs", unary(math.Abs)},
		{"acos", unary(math.Acos)},
		{"asin", unary(math.Asin)},
		{"atan", unary(math.Atan)},
		{"atan2", binary(math.Atan2)},
		{"ceil", unary(math.Ceil)},
		{"cos", unary(math.Cos)},
		{"cosh", unary(math.Cosh)},
		{"deg", unary(func(x float64) float64 { return x * (180 / math.Pi) })},
		{"exp", unary(math.Exp)},
		{"floor", unary(math.Floor)},
		{"fmod", binary(math.Mod)},
		{"frexp", mathFrexp},
		{"ldexp", binary(func(x, exp float64) float64 { return math.Ldexp(x, lval.ToInt(exp)) })},
		{"log", mathLog},
		{"log10", unary(precise.Log10)},
		{"max", extreme(func(kept, x float64) bool { return kept > x })},
		{"min", extreme(func(kept, x float64) bool { return kept < x })},
		{"modf", mathModf},
		{"pow", binary(precise.Pow)},
		{"rad", unary(func(x float64) float64 { return x * (math.Pi / 180) })},
		{"random", lib.random},
		{"randomseed", lib.randomseed},
		{"sin", unary(math.Sin)},
		{"sinh", unary(math.Sinh)},
		{"sqrt", unary(math.Sqrt)},
		{"tan", unary(math.Tan)},
		{"tanh", unary(math.Tanh)},
	}
}

func unary(f func(float64) float64) lua.LGFunction {
	return func(L *lua.LState) int { return returnNumber(L, f(lval.CheckNumber(L, 1))) }
}

func binary(f func(x, y float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		return returnNumber(L, f(lval.CheckNumber(L, 1), lval.CheckNumber(L, 2)))
	}
}

// extreme is max or min. With a NaN the later argument wins, as in LuaJIT.
func extreme(keep func(kept, x float64) bool) lua.LGFunction {
	return func(L *lua.LState) int {
		kept := lval.CheckNumber(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			if x := lval.CheckNumber(L, n); !keep(kept, x) {
				kept = x
			}
		}
		return returnNumber(L, kept)
	}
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
