package cold

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

func (m *machine) constant(i int) lval.Value { return lval.Unbox(m.chunk.Proto.Constants[i]) }

func (m *machine) operand(rk int) lval.Value {
	if rk&vmview.ConstantBit != 0 {
		return m.constant(rk &^ vmview.ConstantBit)
	}
	return *m.call.R(rk)
}

// set takes the value first, since computing it may move the registers.
func (m *machine) set(register int, v lval.Value) { *m.call.R(register) = v }

// count returns the length of the list from register first on, given an instruction's count.
func (m *machine) count(first, encoded int) int {
	if encoded == 0 {
		return m.restore() - first
	}
	return encoded - 1
}

// deliver leaves the got values from register at on as an instruction's count asks.
func (m *machine) deliver(at, got, encoded int) {
	if encoded == 0 {
		m.hold(at, got)
	} else {
		m.call.Pad(at, got, encoded-1)
	}
}

// skipUnless steps over the jump that follows a test.
func (m *machine) skipUnless(taken bool) {
	if !taken {
		m.call.Pc++
	}
}

func (m *machine) step(in vmview.Instruction) {
	a, to := m.call, in.A()
	switch op := in.Op(); op {
	case lua.OP_NOP:
		if lval.InterruptRequested() {
			a.Poll()
		}
	case lua.OP_LOADK:
		m.set(to, m.constant(in.Bx()))
	case lua.OP_GETUPVAL:
		m.set(to, *a.Upvalue(in.B()))
	case lua.OP_SETUPVAL:
		*a.Upvalue(in.B()) = *a.R(to)
	case lua.OP_GETGLOBAL:
		m.set(to, a.Index(a.Globals().Value(), m.constant(in.Bx())))
	case lua.OP_SETGLOBAL:
		a.SetIndex(a.Globals().Value(), m.constant(in.Bx()), *a.R(to))
	case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
		m.set(to, a.Index(*a.R(in.B()), m.operand(in.C())))
	case lua.OP_SELF:
		object := *a.R(in.B())
		m.set(to, a.Index(object, m.operand(in.C())))
		m.set(to+1, object)
	case lua.OP_SETTABLE:
		a.SetIndex(*a.R(to), m.operand(in.B()), m.operand(in.C()))
	case lua.OP_NEWTABLE:
		template := m.chunk.Templates[a.Pc]
		m.set(to, template.Shape.Make(nil, template.Items).Value())
	case lua.OP_SETLIST:
		m.chunk.Fills[a.Pc].Apply(a.R(to).Table(), a.Window(to+1, m.count(to+1, in.B())))
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_UNM:
		m.set(to, a.Arith(op, m.operand(in.B()), m.operand(in.C())))
	case lua.OP_LEN:
		m.set(to, a.Length(*a.R(in.B())))
	case lua.OP_CONCAT:
		m.set(to, a.Concat(in.B(), in.C()-in.B()+1))
	case lua.OP_EQ:
		m.skipUnless(a.Equal(m.operand(in.B()), m.operand(in.C())) == (to != 0))
	case lua.OP_LT:
		m.skipUnless(a.Less(m.operand(in.B()), m.operand(in.C())) == (to != 0))
	case lua.OP_LE:
		m.skipUnless(a.AtMost(m.operand(in.B()), m.operand(in.C())) == (to != 0))
	case lua.OP_CLOSURE:
		m.set(to, a.NewClosure(m.inner(in.Bx())))
	case lua.OP_CLOSE:
		a.Close(to)
	case lua.OP_VARARG:
		m.deliver(to, a.PushVarargs(to), in.B())
	case lua.OP_CALL:
		m.deliver(to, a.Call(to, m.count(to+1, in.B())), in.C())
	case lua.OP_TAILCALL:
		m.leave(a.TailCall(to, m.count(to+1, in.B())))
	case lua.OP_RETURN:
		m.leave(a.Return(to, m.count(to, in.B())))
	default:
		m.turn(in)
	}
}

// leave sends the VM to the return that follows the function's code.
func (m *machine) leave(signal lval.Signal) {
	m.hold(-1, m.call.Leaves(signal))
	m.signal, m.call.Pc = signal, len(m.chunk.Proto.Code)
}

// turn begins the next turn of a for loop, or steps out of it.
func (m *machine) turn(in vmview.Instruction) {
	a, base := m.call, in.A()
	if in.Op() == lua.OP_TFORLOOP {
		m.skipUnless(a.Iterate(base, in.C()))
		return
	}
	var i float64
	if in.Op() == lua.OP_FORPREP {
		a.PrepareLoop(base)
		i = a.R(base).Float()
		a.Pc += in.Jump() + 1
		in = a.Current()
	} else {
		i = a.R(base).Float() + a.R(base+2).Float()
	}
	if lval.InRange(i, a.R(base+1).Float(), a.R(base+2).Float()) {
		m.set(base, lval.Num(i))
		m.set(base+3, lval.Num(i))
		a.Pc += in.Jump()
	}
}
