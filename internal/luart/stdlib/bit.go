package stdlib

import (
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/printf"
)

func bitBuiltins() []builtin {
	return []builtin{
		widened(bitShift("arshift", func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
			func(x uint64, n int) uint64 { return uint64(int64(x) >> n) }, true),
		bitFold("band", func(x, y uint64) uint64 { return x & y }),
		widened(bitUnary("bnot", func(x uint32) uint32 { return ^x }), func(x uint64, _ int) uint64 { return ^x }, false),
		bitFold("bor", func(x, y uint64) uint64 { return x | y }),
		widened(bitUnary("bswap", bits.ReverseBytes32), func(x uint64, _ int) uint64 { return bits.ReverseBytes64(x) }, false),
		bitFold("bxor", func(x, y uint64) uint64 { return x ^ y }),
		widened(bitShift("lshift", func(x uint32, n int) uint32 { return x << n }), func(x uint64, n int) uint64 { return x << n }, true),
		widened(bitShift("rol", bits.RotateLeft32), bits.RotateLeft64, true),
		widened(bitShift("ror", func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
			func(x uint64, n int) uint64 { return bits.RotateLeft64(x, -n) }, true),
		widened(bitShift("rshift", func(x uint32, n int) uint32 { return x >> n }), func(x uint64, n int) uint64 { return x >> n }, true),
		bitUnary("tobit", func(x uint32) uint32 { return x }),
	}
}

// toBits rounds x to even and keeps 32 bits. Adding 2^52+2^51 leaves them at
// the bottom of the mantissa, and gives LuaJIT's result for huge numbers too.
func toBits(x float64) uint32 { return uint32(math.Float64bits(x + (1<<52 + 1<<51))) }

func checkBits(L *lua.LState, n int) uint32 {
	if w, ok := lval.CInteger(lval.Arg(L, n)); ok {
		return uint32(w.Bits)
	}
	return toBits(lval.CheckNumber(L, n))
}

func fromBits(x uint32) lval.Value { return lval.Num(float64(int32(x))) }

func bitUnary(name string, f func(uint32) uint32) builtin {
	b := unary(name, func(x float64) float64 { return fromBits(f(toBits(x))).Float() })
	b.call = func(L *lua.LState) int { return lval.Return(L, fromBits(f(checkBits(L, 1))).Box()) }
	return b
}

//go:noinline
func bitShift(name string, f func(x uint32, n int) uint32) builtin {
	call := func(L *lua.LState) int {
		return lval.Return(L, fromBits(f(checkBits(L, 1), int(checkBits(L, 2)&31))).Box())
	}
	return builtin{name, call, func(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) < 2 || !args[0].IsNumber() || !args[1].IsNumber() {
			return decline()
		}
		return fromBits(f(toBits(args[0].Float()), int(toBits(args[1].Float())&31))), 1
	}}
}

//go:noinline
func bitFold(name string, f func(x, y uint64) uint64) builtin {
	call := func(L *lua.LState) int {
		if w, ok := foldWide(L, f); ok {
			return lval.Return(L, w.Box())
		}
		x := checkBits(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			x = uint32(f(uint64(x), uint64(checkBits(L, n))))
		}
		return lval.Return(L, fromBits(x).Box())
	}
	return builtin{name, call, func(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
		if len(args) < 2 || !args[0].IsNumber() {
			return decline()
		}
		x := toBits(args[0].Float())
		for _, arg := range args[1:] {
			if !arg.IsNumber() {
				return decline()
			}
			x = uint32(f(uint64(x), uint64(toBits(arg.Float()))))
		}
		return fromBits(x), 1
	}}
}

func bitToHex(L *lua.LState) int {
	x, spec := int64(checkBits(L, 1)), printf.Spec{Verb: 'x', Precision: 8}
	if w, ok := lval.CInteger(lval.Arg(L, 1)); ok {
		x, spec.Precision = int64(w.Bits), 16
	}
	if L.GetTop() > 1 {
		spec.Precision = int(int32(checkBits(L, 2)))
	}
	if spec.Precision < 0 {
		spec.Verb, spec.Precision = 'X', -spec.Precision
	}
	spec.Precision = min(spec.Precision, 254)
	if spec.Precision < 16 {
		x &= 1<<(4*spec.Precision) - 1
	}
	return returnBytes(L, spec.AppendInt(make([]byte, 0, 16), x))
}
