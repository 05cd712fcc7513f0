package stdlib

import (
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/printf"
)

func bitFunctions() []function {
	return []function{
		{"arshift", bitShift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) })},
		{"band", bitFold(func(x, y uint32) uint32 { return x & y })},
		{"bnot", bitUnary(func(x uint32) uint32 { return ^x })},
		{"bor", bitFold(func(x, y uint32) uint32 { return x | y })},
		{"bswap", bitUnary(bits.ReverseBytes32)},
		{"bxor", bitFold(func(x, y uint32) uint32 { return x ^ y })},
		{"lshift", bitShift(func(x uint32, n int) uint32 { return x << n })},
		{"rol", bitShift(bits.RotateLeft32)},
		{"ror", bitShift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) })},
		{"rshift", bitShift(func(x uint32, n int) uint32 { return x >> n })},
		{"tobit", bitUnary(func(x uint32) uint32 { return x })},
		{"tohex", bitToHex},
	}
}

// checkBits rounds argument n to even and keeps 32 bits. Adding 2^52+2^51 leaves
// them at the bottom of the mantissa, and gives LuaJIT's result for huge numbers too.
func checkBits(L *lua.LState, n int) uint32 {
	return uint32(math.Float64bits(lval.CheckNumber(L, n) + (1<<52 + 1<<51)))
}

func returnBits(L *lua.LState, x uint32) int { return returnValue(L, lval.Int(int(int32(x)))) }

func bitUnary(f func(uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnBits(L, f(checkBits(L, 1))) }
}

func bitShift(f func(x uint32, n int) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnBits(L, f(checkBits(L, 1), int(checkBits(L, 2)&31))) }
}

func bitFold(f func(x, y uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int {
		x := checkBits(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			x = f(x, checkBits(L, n))
		}
		return returnBits(L, x)
	}
}

func bitToHex(L *lua.LState) int {
	x, spec := int64(checkBits(L, 1)), printf.Spec{Verb: 'x', Precision: 8}
	if L.GetTop() > 1 {
		spec.Precision = int(int32(checkBits(L, 2)))
	}
	if spec.Precision < 0 {
		spec.Verb, spec.Precision = 'X', -spec.Precision
	}
	if spec.Precision = min(spec.Precision, 254); spec.Precision < 8 {
		x &= 1<<(4*spec.Precision) - 1
	}
	return returnBytes(L, spec.AppendInt(make([]byte, 0, 16), x))
}
