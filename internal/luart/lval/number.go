// Package lval treats gopher-lua's values as LuaJIT treats its own: numbers,
// tables, metamethods, errors, call frames and the checking of arguments. It
// knows nothing of workers, requests or any library.
//
// Go code must use it in place of gopher-lua's own table, call and error methods:
// tables and functions hold other things here than gopher-lua keeps in them.
// The linter refuses those methods.
//
// Bindings use the functions that take a lua.LValue. Value, Table, Field and
// Activation are the same operations without boxed numbers, for the two tiers
// that run Lua code and for the standard library's shortcuts.
package lval

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// smallInts spares the commonest numbers an allocation.
var smallInts = func() (boxes [1024]lua.LValue) {
	for i := range boxes {
		boxes[i] = lua.LNumber(i)
	}
	return boxes
}()

// Int boxes i, without allocating if it is small.
func Int(i int) lua.LValue {
	if uint(i) < uint(len(smallInts)) {
		return smallInts[i]
	}
	return lua.LNumber(i)
}

// Number boxes f, without allocating if it is a small integer.
func Number(f float64) lua.LValue {
	if i := int(f); i > 0 && i < len(smallInts) && float64(i) == f {
		return smallInts[i]
	}
	return lua.LNumber(f)
}

// Bool boxes b.
func Bool(b bool) lua.LValue { return lua.LBool(b) }

// IsNil reports whether v is Lua's nil. It is cheaper than v == lua.LNil.
func IsNil(v lua.LValue) bool {
	_, ok := v.(*lua.LNilType)
	return ok
}

// Truthy reports whether v is neither nil nor false.
func Truthy(v lua.LValue) bool {
	if b, ok := v.(lua.LBool); ok {
		return bool(b)
	}
	return !IsNil(v)
}

// FormatNumber returns f as Lua prints it, which is C's %.14g.
func FormatNumber(f float64) string {
	var buf [32]byte
	return string(AppendNumber(buf[:0], f))
}

// AppendNumber appends f as Lua prints it.
func AppendNumber(dst []byte, f float64) []byte {
	switch {
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case f > -1e14 && f < 1e14 && f == float64(int64(f)):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	}
	// LuaJIT rounds an exact tie away from zero, and Go to the even digit. A
	// tie has 15 digits, so it is a multiple of 2^-22 below 10^22.
	if scaled := f * (1 << 22); scaled == math.Trunc(scaled) && math.Abs(f) < 1e22 {
		var buf [64]byte
		digits := strconv.AppendFloat(buf[:0], math.Abs(f), 'e', 17, 64)
		if string(digits[15:19]) == "5000" {
			f = math.Nextafter(f, f*2)
		}
	}
	return strconv.AppendFloat(dst, f, 'g', 14, 64)
}

// ParseNumber reads s as tonumber does without a base: decimal, hexadecimal
// with an optional fraction and exponent, binary, inf or nan, with a sign and
// surrounding space.
func ParseNumber(s string) (float64, bool) {
	if n, ok := parseDigits(s); ok {
		return n, true
	}
	s = strings.Trim(s, " \t\n\v\f\r")
	sign := 1.0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		if s[0] == '-' {
			sign = -1
		}
		s = s[1:]
	}
	switch {
	case s == "" || strings.IndexByte(s, '_') >= 0:
		return 0, false
	case s[0] != '.' && (s[0] < '0' || s[0] > '9'):
		if strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") {
			return math.Inf(int(sign)), true
		}
		return math.NaN(), strings.EqualFold(s, "nan")
	case len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'b':
		n, err := strconv.ParseUint(s[2:], 2, 64)
		return sign * float64(n), err == nil
	case len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' && !strings.ContainsAny(s, "pP"):
		s += "p0"
	}
	n, err := strconv.ParseFloat(s, 64)
	return sign * n, err == nil || errors.Is(err, strconv.ErrRange)
}

// parseDigits reads up to 15 digits with an optional point inside. Both they and
// the power of ten are exact, so the one division rounds correctly.
func parseDigits(s string) (float64, bool) {
	if s == "" || len(s) > 15 {
		return 0, false
	}
	var n int64
	decimals := 0
	for i := range len(s) {
		if d := s[i] - '0'; d <= 9 {
			n = n*10 + int64(d)
		} else if s[i] != '.' || decimals > 0 || i == len(s)-1 {
			return 0, false
		} else {
			decimals = len(s) - 1 - i
		}
	}
	return float64(n) / math.Pow10(decimals), true
}

// ToNumber converts a number, or a string that reads as one.
func ToNumber(v lua.LValue) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return ParseNumber(string(v))
	}
	return 0, false
}

// AsString converts a string or a number, as lua_tolstring does.
func AsString(v lua.LValue) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return FormatNumber(float64(v)), true
	}
	return "", false
}
