package lval

import (
	"cmp"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

// Wide is a 64-bit integer, as the literals 1LL and 1ULL make. Its userdata has no
// metatable and never changes, so a constant can serve every VM.
type Wide struct {
	Bits     uint64
	Unsigned bool
}

// Box returns w as a Lua value.
func (w Wide) Box() lua.LValue { return &lua.LUserData{Value: w, Metatable: lua.LNil} }

func (w Wide) String() string {
	if w.Unsigned {
		return strconv.FormatUint(w.Bits, 10) + "ULL"
	}
	return strconv.FormatInt(int64(w.Bits), 10) + "LL"
}

// Float returns the nearest number.
func (w Wide) Float() float64 {
	if w.Unsigned {
		return float64(w.Bits)
	}
	return float64(int64(w.Bits))
}

// Truncate converts f to 64 bits as LuaJIT does on x86, on every processor.
func Truncate(f float64, unsigned bool) uint64 {
	switch {
	case f >= math.MinInt64 && f < 1<<63:
		return uint64(int64(f))
	case unsigned && f >= 1<<63 && f < 1<<64:
		return uint64(f)
	}
	return 1 << 63
}

// Scalar is implemented by the value of a cdata class whose objects may be C numbers.
type Scalar interface {
	// Number returns a Lua number or a Wide, or else lua.LNil.
	Number() lua.LValue
}

// AsCData makes type() call the class's objects "cdata". As in LuaJIT, their __eq
// is asked whatever the other operand is.
func (c *Class[T]) AsCData() *Class[T] {
	c.cdata = true
	return c
}

type classified interface {
	isCData() bool
	number() lua.LValue
}

func (i *instance[T]) isCData() bool { return i.class.cdata }

func (i *instance[T]) number() lua.LValue {
	if scalar, ok := any(i.value).(Scalar); ok {
		return scalar.Number()
	}
	return lua.LNil
}

// IsCData reports whether v is a 64-bit integer or an object of a cdata class.
func (v Value) IsCData() bool { return v.tag == userDataTag && holdsCData((*lua.LUserData)(v.ptr)) }

func holdsCData(u *lua.LUserData) bool {
	switch held := u.Value.(type) {
	case Wide:
		return true
	case classified:
		return held.isCData()
	}
	return false
}

// WideOf returns v if it is a Wide.
func WideOf(v lua.LValue) (w Wide, ok bool) {
	if u, isUserData := v.(*lua.LUserData); isUserData {
		w, ok = u.Value.(Wide)
	}
	return w, ok
}

// plainNumber returns a C number of any type as a Lua number or a Wide, and other values as they are.
func plainNumber(v lua.LValue) lua.LValue {
	if u, ok := v.(*lua.LUserData); ok {
		if held, ok := u.Value.(classified); ok && held.isCData() {
			return held.number()
		}
	}
	return v
}

// CNumber returns the value of a cdata that is a number, as tonumber does.
func CNumber(v lua.LValue) (float64, bool) {
	v = plainNumber(v)
	if w, ok := WideOf(v); ok {
		return w.Float(), true
	}
	n, ok := v.(lua.LNumber)
	return float64(n), ok
}

// CInteger returns the value of a cdata that is a number, widened to 64 bits.
func CInteger(v lua.LValue) (Wide, bool) {
	if _, ok := v.(*lua.LUserData); !ok {
		return Wide{}, false
	}
	v = plainNumber(v)
	if n, ok := v.(lua.LNumber); ok {
		return Wide{Bits: Truncate(float64(n), false)}, true
	}
	return WideOf(v)
}

// widePair converts two operands, one of which is a C number, to their common type.
func widePair(x, y Value) (left, right Wide, ok bool) {
	if !x.IsCData() && !y.IsCData() {
		return left, right, false
	}
	left, isLeft := CInteger(x.Box())
	right, isRight := CInteger(y.Box())
	unsigned := left.Unsigned || right.Unsigned
	if x.IsNumber() {
		left.Bits, isLeft = Truncate(x.Float(), unsigned), true
	} else if y.IsNumber() {
		right.Bits, isRight = Truncate(y.Float(), unsigned), true
	}
	left.Unsigned, right.Unsigned = unsigned, unsigned
	return left, right, isLeft && isRight
}

// compare orders w and other, which has the same type.
func (w Wide) compare(other Wide) int {
	if w.Unsigned {
		return cmp.Compare(w.Bits, other.Bits)
	}
	return cmp.Compare(int64(w.Bits), int64(other.Bits))
}

// compute applies one of lua.OP_ADD to OP_UNM to w and other, which has the same type.
func (w Wide) compute(op int, other Wide) Wide {
	a, b := w.Bits, other.Bits
	switch op {
	case lua.OP_ADD:
		w.Bits = a + b
	case lua.OP_SUB:
		w.Bits = a - b
	case lua.OP_MUL:
		w.Bits = a * b
	case lua.OP_DIV:
		w.Bits, _ = divide(a, b, w.Unsigned)
	case lua.OP_MOD:
		_, w.Bits = divide(a, b, w.Unsigned)
	case lua.OP_POW:
		w.Bits = power(a, b, w.Unsigned)
	default:
		w.Bits = -a
	}
	return w
}

// divide rounds towards zero, as C does. For a divisor of 0 it gives LuaJIT's 2^63.
func divide(a, b uint64, unsigned bool) (quotient, remainder uint64) {
	switch {
	case b == 0:
		return 1 << 63, 1 << 63
	case unsigned:
		return a / b, a % b
	}
	return uint64(int64(a) / int64(b)), uint64(int64(a) % int64(b))
}

func power(base, exponent uint64, unsigned bool) uint64 {
	if !unsigned && int64(exponent) < 0 && base != 1 && int64(base) != -1 {
		if base == 0 {
			return math.MaxInt64
		}
		return 0
	}
	result := uint64(1)
	for ; exponent != 0; exponent, base = exponent>>1, base*base {
		if exponent&1 != 0 {
			result *= base
		}
	}
	return result
}

// equalCData is Equal for operands of which one is a cdata.
func (a *Activation) equalCData(x, y Value) bool {
	if left, right, ok := widePair(x, y); ok {
		return left == right
	}
	for _, operand := range [...]Value{x, y} {
		if handler := a.thread.handler(operand, &equalEvent); operand.IsCData() && !handler.IsNil() {
			return a.Apply(handler, x, y).Truthy()
		}
	}
	return false
}
