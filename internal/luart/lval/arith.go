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

var arithEvents = func() (events [lua.OP_UNM - lua.OP_ADD + 1]Name) {
	for i := range events {
		events[i] = NewName(ArithEvent(lua.OP_ADD + i))
	}
	return events
}()

// Modulo is Lua's %. The conversion forbids a fused multiply, which rounds differently.
func Modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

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
		return Modulo(a, b)
	case lua.OP_POW:
		return precise.Pow(a, b)
	}
	return -a
}

// ToFloat is ToNumber for a Value.
func (v Value) ToFloat() (float64, bool) {
	if v.IsString() {
		return ParseNumber(v.Str())
	}
	return v.Float(), v.IsNumber()
}

// Arith applies one of lua.OP_ADD to OP_UNM to any values: strings that read
// as numbers count as numbers, and the rest need a metamethod. For OP_UNM, y
// repeats x.
func (a *Activation) Arith(op int, x, y Value) Value {
	left, okX := x.ToFloat()
	right, okY := y.ToFloat()
	if okX && okY {
		return Num(Compute(op, left, right))
	}
	if left, right, ok := widePair(x, y); ok {
		return words(left.compute(op, right).Box())
	}
	handler := a.thread.binaryHandler(x, y, &arithEvents[op-lua.OP_ADD])
	if handler.IsNil() && okX {
		operandError(a.thread.L, "perform arithmetic on", y, 1)
	} else if handler.IsNil() {
		operandError(a.thread.L, "perform arithmetic on", x, 0)
	}
	return a.Apply(handler, x, y)
}

// PrepareLoop makes numbers of the start, limit and step that lie from register first on.
func (a *Activation) PrepareLoop(first int) {
	for i, what := range [...]string{"initial value", "limit", "step"} {
		n, ok := a.R(first + i).ToFloat()
		if !ok {
			runError(a.thread.L, "'for' "+what+" must be a number")
		}
		*a.R(first + i) = Num(n)
	}
}

// InRange reports whether a numeric for loop has a turn for i.
func InRange(i, limit, step float64) bool {
	if math.Signbit(step) {
		return i >= limit
	}
	return i <= limit
}
