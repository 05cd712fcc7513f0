package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// An instruction that the VM would get wrong is emitted all the same, behind a
// call of runHelper, so error messages and tracebacks see ordinary bytecode.
// Besides its arithmetic, the VM
//   - stores every positive integer key in the array, so t[1e7] = 1 takes 160 MB;
//   - indexes every key that it sets, and never forgets a removed one;
//   - takes # for the last index in use, which need not be a border;
//   - formats numbers for .. as Go does.
//
// The helper takes no arguments: it carries instructions out on its caller's
// registers and steps over them. Its call costs as much as six instructions, so it
// goes on for as long as it can. That is a run. It ends where a loop turns and
// where a Lua function, other than a leaf, is made, called or left.
var runHelper = lval.NewHelper(run)

// isPlain reports whether a run always carries in out, and goes on to the next.
func isPlain(in vmview.Instruction) bool {
	switch op := in.Op(); op {
	case lua.OP_MOVE, lua.OP_GETUPVAL:
		return in.A() != noRegister
	case lua.OP_LOADK, lua.OP_GETGLOBAL, lua.OP_GETTABLE, lua.OP_GETTABLEKS, lua.OP_SELF,
		lua.OP_SETGLOBAL, lua.OP_SETTABLE, lua.OP_NOT, lua.OP_LEN, lua.OP_CONCAT:
		return true
	default:
		return op >= lua.OP_ADD && op <= lua.OP_UNM
	}
}

func run(L *lua.LState) int {
	s := vmview.OfState(L)
	own, file := s.CurrentFrame, s.Reg
	helper, f := own.Fn, own.Parent
	proto, base := f.Fn.Proto, f.LocalBase
	var leaf vmview.Frame
	operand := func(rk int) lua.LValue {
		if rk&vmview.ConstantBit != 0 {
			return proto.Constants[rk&^vmview.ConstantBit]
		}
		return file.Array[base+rk]
	}
	// The top is kept as the VM keeps it, above every live register: whatever is
	// called builds its frame there.
	own.LocalBase, file.Top = own.Base, own.Base
instructions:
	for {
		in := vmview.Instruction(proto.Code[f.Pc])
		f.Pc++
		a := base + in.A()
		var result lua.LValue
		switch in.Op() {
		case lua.OP_MOVE, lua.OP_MOVEN:
			result = file.Array[base+in.B()]
		case lua.OP_LOADK:
			result = proto.Constants[in.Bx()]
			if fn, _ := result.(*lua.LFunction); fn == helper {
				f.Pc++ // The next run is this one.
				continue
			}
		case lua.OP_LOADBOOL:
			result = lua.LBool(in.B() != 0)
			f.Pc += in.C()
		case lua.OP_LOADNIL:
			for result = lua.LNil; a < base+in.B(); a++ {
				file.Array[a] = result
			}
		case lua.OP_GETUPVAL:
			result = f.Fn.Upvalues[in.B()].Value()
		case lua.OP_GETGLOBAL:
			result = globalPath(L, f, in)
		case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
			result = lval.Index(L, file.Array[base+in.B()], operand(in.C()))
		case lua.OP_SELF:
			object := file.Array[base+in.B()]
			method := lval.Index(L, object, operand(in.C()))
			file.Array[a] = method
			a, result = a+1, object
		case lua.OP_SETGLOBAL:
			lval.SetIndex(L, f.Fn.Env, proto.Constants[in.Bx()], file.Array[a])
			continue
		case lua.OP_SETTABLE:
			lval.SetIndex(L, file.Array[a], operand(in.B()), operand(in.C()))
			continue
		case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_UNM:
			result = lval.Arith(L, in.Op(), operand(in.B()), operand(in.C()))
		case lua.OP_NOT:
			result = lua.LBool(!lval.Truthy(file.Array[base+in.B()]))
		case lua.OP_LEN:
			result = lval.Length(L, file.Array[base+in.B()])
		case lua.OP_CONCAT:
			result = lval.Concat(L, file.Array[base+in.B():base+in.C()+1]...)
		case lua.OP_JMP:
			f.Pc += in.Jump()
			continue
		case lua.OP_TEST:
			branch(f, lval.Truthy(file.Array[a]) == (in.C() != 0))
			continue
		case lua.OP_TESTSET:
			result = file.Array[base+in.B()]
			taken := lval.Truthy(result) == (in.C() != 0)
			if branch(f, taken); !taken {
				continue
			}
		case lua.OP_EQ:
			equal, known := equalAtSight(operand(in.B()), operand(in.C()))
			if !known {
				break instructions
			}
			branch(f, equal == (in.A() != 0))
			continue
		case lua.OP_CALL:
			switch callee, ok := file.Array[a].(*lua.LFunction); {
			case ok && callee.IsG:
				callNative(L, callee, a, in.B()-1, in.C()-1)
				own.Fn = helper
			case ok && passArguments(file, callee.Proto, a, in.B()-1):
				leaf.Fn, leaf.Pc, leaf.NRet = callee, 0, in.C()-1
				f, proto, base = &leaf, callee.Proto, a+1
			default:
				break instructions
			}
			continue
		case lua.OP_RETURN:
			if f != &leaf {
				break instructions
			}
			deliver(file, base-1, a, in.B()-1, leaf.NRet)
			own.LocalBase, f = base-1, own.Parent
			proto, base = f.Fn.Proto, f.LocalBase
			continue
		default:
			break instructions
		}
		if file.Array[a] = result; a >= file.Top {
			file.Top = a + 1
		}
	}
	f.Pc--
	own.ReturnBase = file.Top
	return 0
}

// globalPath reads a global. It goes on with the fields that the next instructions
// read into the same register, as in string.format, while no metamethod has a say.
func globalPath(L *lua.LState, f *vmview.Frame, in vmview.Instruction) lua.LValue {
	code, constants := f.Fn.Proto.Code, f.Fn.Proto.Constants
	value := lval.GetName(f.Fn.Env, string(constants[in.Bx()].(lua.LString)))
	if lval.IsNil(value) {
		value = lval.Index(L, f.Fn.Env, constants[in.Bx()])
	}
	for ; ; f.Pc++ {
		next := vmview.Instruction(code[f.Pc])
		t, ok := value.(*lua.LTable)
		if !ok || next != vmview.ABC(lua.OP_GETTABLEKS, in.A(), in.A(), next.C()|vmview.ConstantBit) {
			return value
		}
		field := lval.GetName(t, string(constants[next.C()&^vmview.ConstantBit].(lua.LString)))
		if lval.IsNil(field) {
			return value
		}
		value = field
	}
}

// branch takes or skips the jump that follows a test.
func branch(f *vmview.Frame, taken bool) {
	if f.Pc++; taken {
		f.Pc += f.Current().Jump()
	}
}

// equalAtSight compares a with b, if b is of a type that has no __eq. The probe
// is left to the VM, so every turn of a loop ends a run.
func equalAtSight(a, b lua.LValue) (equal, known bool) {
	switch b := b.(type) {
	case lua.LString:
		a, ok := a.(lua.LString)
		return ok && a == b, true
	case lua.LNumber:
		a, ok := a.(lua.LNumber)
		return ok && a == b, true
	case lua.LBool:
		a, ok := a.(lua.LBool)
		return ok && a == b, true
	}
	_, polling := a.(probe)
	return lval.IsNil(a), lval.IsNil(b) && !polling
}
