package lval

import (
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Args returns the running Go function's stack without copying it. It is
// valid until something is pushed or called.
func Args(L *lua.LState) []lua.LValue {
	s, base := vmview.OfState(L), 0
	if s.CurrentFrame != nil {
		base = s.CurrentFrame.LocalBase
	}
	return s.Reg.Array[base:s.Reg.Top:s.Reg.Top]
}

// Arg returns argument n, counted from 1, or lua.LNil. Unlike LState.Get, it is inlined.
func Arg(L *lua.LState, n int) lua.LValue {
	s := vmview.OfState(L)
	if at := s.CurrentFrame.LocalBase + n - 1; at < s.Reg.Top {
		return s.Reg.Array[at]
	}
	return lua.LNil
}

// ArgError is luaL_argerror: "bad argument #n to 'name' (message)". It does
// not return.
func ArgError(L *lua.LState, n int, message string) int {
	var name, kind string
	if f, ok := FrameAt(L, 0); ok {
		name, kind = f.Name()
	}
	if name == "" {
		name = "?"
	}
	if kind == "method" {
		n--
		if n == 0 {
			return Errorf(L, "calling '%s' on bad self (%s)", name, message)
		}
	}
	return Errorf(L, "bad argument #%d to '%s' (%s)", n, name, message)
}

// TypeError is ArgError with "expected expected, got type".
func TypeError(L *lua.LState, n int, expected string) int {
	got := "no value"
	if n <= L.GetTop() {
		got = TypeName(Arg(L, n))
	}
	return ArgError(L, n, expected+" expected, got "+got)
}

// CheckAny returns argument n, which may be nil but not absent.
func CheckAny(L *lua.LState, n int) lua.LValue {
	if n > L.GetTop() {
		ArgError(L, n, "value expected")
	}
	return Arg(L, n)
}

// CheckString returns argument n, a string or a number.
func CheckString(L *lua.LState, n int) string {
	s, ok := AsString(Arg(L, n))
	if !ok {
		TypeError(L, n, "string")
	}
	return s
}

// CheckNumber returns argument n, a number or a string that reads as one.
func CheckNumber(L *lua.LState, n int) float64 {
	f, ok := ToNumber(Arg(L, n))
	if !ok {
		TypeError(L, n, "number")
	}
	return f
}

// CheckInt returns argument n cut to an integer, as ToInt does.
func CheckInt(L *lua.LState, n int) int { return ToInt(CheckNumber(L, n)) }

// ToInt cuts f towards zero. It saturates at ±2^53, so that sums of results
// cannot overflow, and takes NaN for the lowest value.
func ToInt(f float64) int {
	const limit = min(1<<53, math.MaxInt)
	switch {
	case f >= limit:
		return limit
	case f > -limit:
		return int(f)
	}
	return -limit
}

func check[T lua.LValue](L *lua.LState, n int, expected string) T {
	v, ok := Arg(L, n).(T)
	if !ok {
		TypeError(L, n, expected)
	}
	return v
}

// CheckTable returns argument n, a table.
func CheckTable(L *lua.LState, n int) *lua.LTable { return check[*lua.LTable](L, n, "table") }

// CheckFunction returns argument n, a function.
func CheckFunction(L *lua.LState, n int) *lua.LFunction {
	return check[*lua.LFunction](L, n, "function")
}

// CheckBool returns argument n, a boolean.
func CheckBool(L *lua.LState, n int) bool { return bool(check[lua.LBool](L, n, "boolean")) }

// CheckCount returns the number of arguments. Unless that is from low to high it
// raises complaint, where any %d stands for the number.
func CheckCount(L *lua.LState, low, high int, complaint string) int {
	n := L.GetTop()
	if n < low || n > high {
		Error(L, strings.Replace(complaint, "%d", strconv.Itoa(n), 1))
	}
	return n
}

// CheckOption returns the index in options of argument n, or of fallback if
// that is not empty and the argument is nil.
func CheckOption(L *lua.LState, n int, fallback string, options ...string) int {
	name := fallback
	if fallback == "" || !IsNil(Arg(L, n)) {
		name = CheckString(L, n)
	}
	i := slices.Index(options, name)
	if i < 0 {
		ArgError(L, n, "invalid option '"+name+"'")
	}
	return i
}

// OptString is CheckString, with a value for a nil or absent argument.
func OptString(L *lua.LState, n int, fallback string) string {
	if IsNil(Arg(L, n)) {
		return fallback
	}
	return CheckString(L, n)
}

// OptNumber is CheckNumber, with a value for a nil or absent argument.
func OptNumber(L *lua.LState, n int, fallback float64) float64 {
	if IsNil(Arg(L, n)) {
		return fallback
	}
	return CheckNumber(L, n)
}

// OptInt is CheckInt, with a value for a nil or absent argument.
func OptInt(L *lua.LState, n, fallback int) int {
	if IsNil(Arg(L, n)) {
		return fallback
	}
	return CheckInt(L, n)
}

// OptTable is CheckTable, but returns nil for a nil or absent argument.
func OptTable(L *lua.LState, n int) *lua.LTable {
	if IsNil(Arg(L, n)) {
		return nil
	}
	return CheckTable(L, n)
}

// OptFunction is CheckFunction, but returns nil for a nil or absent argument.
func OptFunction(L *lua.LState, n int) *lua.LFunction {
	if IsNil(Arg(L, n)) {
		return nil
	}
	return CheckFunction(L, n)
}
