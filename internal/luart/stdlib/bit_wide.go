package stdlib

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// foldWide combines all the arguments in 64 bits, if one of them is a C integer.
func foldWide(L *lua.LState, f func(x, y uint64) uint64) (result lval.Wide, isWide bool) {
	for _, arg := range lval.Args(L) {
		w, ok := lval.CInteger(arg)
		isWide, result.Unsigned = isWide || ok, result.Unsigned || w.Unsigned
	}
	if !isWide {
		return result, false
	}
	result.Bits = checkWide(L, 1, result.Unsigned)
	for n := 2; n <= L.GetTop(); n++ {
		result.Bits = f(result.Bits, checkWide(L, n, result.Unsigned))
	}
	return result, true
}

// checkWide returns argument n, a number or a C integer, in 64 bits.
func checkWide(L *lua.LState, n int, unsigned bool) uint64 {
	if w, ok := lval.CInteger(lval.Arg(L, n)); ok {
		return w.Bits
	}
	return lval.Truncate(lval.CheckNumber(L, n), unsigned)
}

// widened lets a function of one operand, or of an operand and a count, take a C integer.
func widened(narrow builtin, f func(x uint64, count int) uint64, counted bool) builtin {
	call := narrow.call
	narrow.call = func(L *lua.LState) int {
		w, ok := lval.CInteger(lval.Arg(L, 1))
		if !ok {
			return call(L)
		}
		count := 0
		if counted {
			count = int(checkBits(L, 2) & 63)
		}
		w.Bits = f(w.Bits, count)
		return lval.Return(L, w.Box())
	}
	return narrow
}
