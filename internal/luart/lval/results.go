package lval

import lua "github.com/yuin/gopher-lua"

// Return pushes the results of a Go function, and returns their number.
func Return(L *lua.LState, values ...lua.LValue) int {
	for _, v := range values {
		Push(L, v)
	}
	return len(values)
}

// Fail is Return for nil and a message.
func Fail(L *lua.LState, message string) int { return Return(L, lua.LNil, lua.LString(message)) }

// ReturnOr is Return for value, or for nil and err if that is not nil.
func ReturnOr(L *lua.LState, value lua.LValue, err error) int {
	if err != nil {
		return Fail(L, err.Error())
	}
	Push(L, value)
	return 1
}
