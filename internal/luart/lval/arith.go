package lval

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/precise"
)

// ArithEvent returns the metamethod's name for one of lua.OP_ADD to OP_UNM.
func ArithEvent(op int) string {
	return [...]string{"__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm"}[op-lua.OP_ADD]
}

// Compute applies one of lua.OP_ADD to OP_UNM to numbers.
func Compute(op int, a, b float64) float64 {
	switch op {
	case lua.OP_ADD:
		return a + b
	case lua.OP_SUB:
		return a - b
	case lua.OP_MUL:
		return a * b
	case lua.OP_DIV:
		return a / b
	case lua.OP_MOD:
		// The conversion forbids a fused multiply, which rounds differently.
		return a - float64(math.Floor(a/b)*b)
	case lua.OP_POW:
		return precise.Pow(a, b)
	}
	return -a
}

// Arith applies one of lua.OP_ADD to OP_UNM to any values: strings that read
// as numbers count as numbers, and the rest need a metamethod. For OP_UNM, b
// repeats a.
func Arith(L *lua.LState, op int, a, b lua.LValue) lua.LValue {
	x, okA := ToNumber(a)
	y, okB := ToNumber(b)
	if okA && okB {
		return Number(Compute(op, x, y))
	}
	for _, operand := range [...]lua.LValue{a, b} {
		if method := Metamethod(L, operand, ArithEvent(op)); !IsNil(method) && !isHelper(method) {
			return Call1(L, method, a, b)
		}
	}
	if okA {
		operandError(L, "perform arithmetic on", b, 1)
	}
	operandError(L, "perform arithmetic on", a, 0)
	return nil
}
