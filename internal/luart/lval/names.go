package lval

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

func localName(p *lua.FunctionProto, pc, register int) string {
	for _, local := range p.DbgLocals {
		if local.StartPc <= pc && pc < local.EndPc {
			if register == 0 {
				return local.Name
			}
			register--
		}
	}
	return ""
}

// registerName says where the value in a register at pc came from. Like
// LuaJIT, it takes the nearest earlier instruction that wrote the register,
// whatever the jumps.
func registerName(p *lua.FunctionProto, pc, register int) (kind, name string) {
	if register < 0 {
		return "", ""
	}
	if name := localName(p, pc, register); name != "" {
		return "local", name
	}
	for pc--; pc >= 0; pc-- {
		in := vmview.Instruction(p.Code[pc])
		switch in.Op() {
		case lua.OP_SETGLOBAL, lua.OP_SETUPVAL, lua.OP_SETTABLE, lua.OP_SETTABLEKS, lua.OP_SETLIST,
			lua.OP_JMP, lua.OP_EQ, lua.OP_LT, lua.OP_LE, lua.OP_TEST, lua.OP_CLOSE, lua.OP_NOP:
		case lua.OP_CALL, lua.OP_VARARG:
			if register >= in.A() {
				return "", ""
			}
		case lua.OP_LOADNIL:
			if register >= in.A() && register <= in.B() {
				return "", ""
			}
		default:
			if in.A() == register {
				return originOf(p, pc)
			}
		}
	}
	return "", ""
}

// originOf names the value that the instruction at pc loads.
func originOf(p *lua.FunctionProto, pc int) (kind, name string) {
	in := vmview.Instruction(p.Code[pc])
	switch in.Op() {
	case lua.OP_MOVE, lua.OP_TESTSET:
		return registerName(p, pc, in.B())
	case lua.OP_GETGLOBAL:
		return "global", p.Constants[in.Bx()].String()
	case lua.OP_GETUPVAL:
		return "upvalue", p.DbgUpvalues[in.B()]
	case lua.OP_GETTABLE:
		if key := in.C() &^ vmview.ConstantBit; key != in.C() && p.Constants[key].Type() == lua.LTString {
			return "field", p.Constants[key].String()
		}
	case lua.OP_GETTABLEKS, lua.OP_SELF:
		key := in.C() &^ vmview.ConstantBit
		if key == in.C() {
			// A constant out of an operand's reach was loaded just before.
			key = vmview.Instruction(p.Code[pc-1]).Bx()
		}
		if in.Op() == lua.OP_SELF {
			return "method", p.Constants[key].String()
		}
		return "field", p.Constants[key].String()
	}
	return "", ""
}

// eventOf returns the metamethod that an instruction may call.
func eventOf(op int) string {
	switch op {
	case lua.OP_GETGLOBAL, lua.OP_GETTABLE, lua.OP_GETTABLEKS, lua.OP_SELF:
		return "__index"
	case lua.OP_SETGLOBAL, lua.OP_SETTABLE, lua.OP_SETTABLEKS:
		return "__newindex"
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_UNM:
		return ArithEvent(op)
	case lua.OP_LEN:
		return "__len"
	case lua.OP_CONCAT:
		return "__concat"
	case lua.OP_EQ:
		return "__eq"
	case lua.OP_LT:
		return "__lt"
	case lua.OP_LE:
		return "__le"
	}
	return ""
}
