package lval

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

const (
	// framesExhausted is what gopher-lua panics with when its stack is full.
	framesExhausted = "lua callstack overflow"
	// handlerFrames are given up after a stack overflow, for the handler's use.
	handlerFrames = 64
)

// Try is lua_pcall: it calls the function below the top nargs values of L. On
// success the results replace them. After a Lua error they are gone, and the
// error's value is returned. onError, unless nil, runs first, while the frames
// that failed can still be inspected, and its result replaces the error; if it
// calls Lua it must do so through Try.
//
// A panic that is not a Lua error passes through and leaves the frames as they
// were. Whoever recovers it calls Unwind before using L again.
func Try(L *lua.LState, nargs, nresults int, onError func(err lua.LValue) lua.LValue) (err lua.LValue, ok bool) {
	s := vmview.OfState(L)
	// Without this flag, raising detaches the upvalues of frames that live on.
	s.HasErrorFunc, s.Panic = true, reword
	depth, base := s.Stack.Sp(), s.Reg.Top-nargs-1
	err, overflow := callAndRecover(L, nargs, nresults)
	if err == nil {
		return nil, true
	}
	if onError != nil {
		if keep := s.Stack.Sp() - handlerFrames; overflow && keep > depth {
			s.Truncate(keep, s.Stack.At(keep).Base)
		}
		err = onError(err)
	}
	s.Truncate(depth, base)
	return err, false
}

func callAndRecover(L *lua.LState, nargs, nresults int) (err lua.LValue, overflow bool) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *lua.ApiError:
			err, overflow = r.Object, r.Type == lua.ApiErrorPanic
		default:
			if r != framesExhausted && !overflowedInTailCall(L) {
				panic(r)
			}
			err, overflow = overflowMessage(L), true
		}
	}()
	L.Call(nargs, nresults)
	return nil, false
}

// overflowedInTailCall recognises gopher-lua's failure to find a line for its
// own error, in a function that has not begun.
func overflowedInTailCall(L *lua.LState) bool {
	f := vmview.OfState(L).CurrentFrame
	return f != nil && !f.Fn.IsG && f.Pc == 0
}

func overflowMessage(L *lua.LState) lua.LValue {
	return lua.LString(Where(L, 0) + "stack overflow")
}

// Unwind empties L's stack after a panic, so that the thread can be reused.
func Unwind(L *lua.LState) { vmview.OfState(L).Truncate(0, 0) }

// reword is called by gopher-lua with an error on top of the stack. If the VM
// itself refused an instruction, the same operation is put to this package,
// which refuses it in LuaJIT's words.
func reword(L *lua.LState) {
	s := vmview.OfState(L)
	s.Reg.Top--
	err := s.Reg.Array[s.Reg.Top]
	text, _ := err.(lua.LString)
	is := func(message string) bool { return strings.HasSuffix(string(text), message) }
	f := s.CurrentFrame
	switch {
	case is("registry overflow"), is("stack overflow"):
		panic(&lua.ApiError{Type: lua.ApiErrorPanic, Object: overflowMessage(L)})
	case is("attempt to call a non-function object"):
		operandError(L, "call", callee(s), calleeOperand(f))
	case f == nil || f.Fn.IsG:
		Raise(L, err)
	case is("too many recursions in gettable"):
		runError(L, "loop in gettable")
	case is("too many recursions in settable"):
		runError(L, "loop in settable")
	}
	in := f.Current()
	operand := func(rk int) lua.LValue {
		if rk&vmview.ConstantBit != 0 {
			return f.Fn.Proto.Constants[rk&^vmview.ConstantBit]
		}
		return s.Reg.Array[f.LocalBase+rk]
	}
	switch op := in.Op(); op {
	case lua.OP_GETGLOBAL:
		Index(L, f.Fn.Env, f.Fn.Proto.Constants[in.Bx()])
	case lua.OP_GETTABLE, lua.OP_GETTABLEKS, lua.OP_SELF:
		Index(L, operand(in.B()), operand(in.C()))
	case lua.OP_SETGLOBAL:
		SetIndex(L, f.Fn.Env, f.Fn.Proto.Constants[in.Bx()], operand(in.A()))
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL:
		a, b := operand(in.B()), operand(in.C())
		if method := binaryMetamethod(L, a, b, ArithEvent(op)); !IsNil(method) {
			runError(L, "'"+ArithEvent(op)+"' must be a function, not a "+TypeName(method))
		}
		Arith(L, op, a, b)
	case lua.OP_LT, lua.OP_LE:
		resumeComparison(L, f, operand(in.B()), operand(in.C()))
		return
	}
	Raise(L, err)
}

func isCall(f *vmview.Frame) bool {
	return f != nil && !f.Fn.IsG && (f.Current().Op() == lua.OP_CALL || f.Current().Op() == lua.OP_TAILCALL)
}

func calleeOperand(f *vmview.Frame) int {
	if isCall(f) {
		return 0
	}
	return -1
}

// callee finds the value that the VM could not call.
func callee(s *vmview.State) lua.LValue {
	f := s.CurrentFrame
	if isCall(f) || f != nil && !f.Fn.IsG && f.Current().Op() == lua.OP_TFORLOOP {
		return s.Reg.Array[f.LocalBase+f.Current().A()]
	}
	// Go code pushed the value and an unknown number of arguments. A builtin
	// pushes them above its own arguments, or calls the first of those.
	at := 0
	if f != nil {
		if at = f.LocalBase + f.NArgs; at >= s.Reg.Top {
			at = f.LocalBase
		}
	}
	return s.Reg.Array[at]
}

// complained marks, on top of the stack, the first of two complaints about one
// comparison.
type complained struct{ *lua.LNilType }

// resumeComparison orders values that gopher-lua refuses to: since Lua 5.2,
// one operand's metamethod is enough. The VM carries on when its complaint
// returns, with an outcome that depends only on the operands' types, so the
// program counter is moved to make up for that outcome.
func resumeComparison(L *lua.LState, f *vmview.Frame, a, b lua.LValue) {
	in := f.Current()
	strict, mixed := in.Op() == lua.OP_LT, a.Type() != b.Type()
	if !strict && a.Type() == lua.LTString {
		compareError(L, a, b) // The VM would go on to take b for a string.
	}
	number := a.Type() == lua.LTNumber
	if twice := mixed && strict == number; twice {
		if _, second := L.Get(-1).(complained); !second {
			L.Push(complained{})
			return
		}
		L.Pop(1)
	}
	var result bool
	if strict {
		result = Less(L, a, b)
	} else {
		result = lessOrEqual(L, a, b)
	}
	skips := func(outcome bool) int {
		if outcome != (in.A() == 1) {
			return 1
		}
		return 0
	}
	f.Pc += skips(result) - skips(!strict && !number)
}
