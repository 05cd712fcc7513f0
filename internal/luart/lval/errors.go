package lval

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Raise throws value as a Lua error, unchanged. It does not return.
func Raise(_ *lua.LState, value lua.LValue) {
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: value})
}

// Errorf is luaL_error: it raises the message behind the position of the Lua
// code that called the running Go function. It does not return; its result
// lets a binding write "return lval.Errorf(...)".
func Errorf(L *lua.LState, format string, args ...any) int {
	return Error(L, fmt.Sprintf(format, args...))
}

// Error is Errorf for a finished message.
func Error(L *lua.LState, message string) int {
	Raise(L, lua.LString(Where(L, 1)+message))
	return 0
}

// runError raises an error of the language itself, which has a position only
// if Lua code is running.
func runError(L *lua.LState, message string) {
	Raise(L, lua.LString(Where(L, 0)+message))
}

// operandError blames the running instruction's nth operand, counted from 0.
func operandError(L *lua.LState, action string, v Value, nth int) {
	if f := vmview.OfState(L).CurrentFrame; f != nil && !f.Fn.IsG && nth >= 0 {
		if kind, name := registerName(f.Fn.Proto, f.Pc-1, operandRegister(f.Current(), nth)); kind != "" {
			runError(L, fmt.Sprintf("attempt to %s %s '%s' (a %s value)", action, kind, name, TypeName(v.Box())))
		}
	}
	runError(L, fmt.Sprintf("attempt to %s a %s value", action, TypeName(v.Box())))
}

// operandRegister returns a negative number for an operand in no register.
func operandRegister(in vmview.Instruction, nth int) int {
	operand := in.B()
	switch op := in.Op(); {
	case op == lua.OP_GETGLOBAL || op == lua.OP_SETGLOBAL || op == lua.OP_TFORLOOP:
		return -1
	case op == lua.OP_SETTABLE || op == lua.OP_CALL || op == lua.OP_TAILCALL:
		return in.A()
	case op == lua.OP_CONCAT:
		return operand + nth
	case nth == 1 && op != lua.OP_UNM:
		operand = in.C()
	}
	if operand&vmview.ConstantBit != 0 {
		return -1
	}
	return operand
}

// indexError names the variable only if it, and not a link of its __index
// chain, is what cannot be indexed.
func indexError(L *lua.LState, object Value, depth int) {
	operandError(L, "index", object, -depth)
}

func compareError(L *lua.LState, a, b Value) {
	left, right := TypeName(a.Box()), TypeName(b.Box())
	if left == right {
		runError(L, "attempt to compare two "+left+" values")
	}
	runError(L, "attempt to compare "+left+" with "+right)
}
