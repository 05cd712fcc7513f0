// Package cold runs a function on gopher-lua's VM. The VM's loop fetches the
// instructions, and itself moves values, tests them and jumps. For each
// instruction that looks inside a value or can fail, it calls a helper, which
// only decodes the operands: what the operation means is in lval.
//
// The VM cannot be left with those. It does not know this project's tables or
// unboxed numbers, and it differs from LuaJIT in arithmetic, conversions,
// metamethods and the words of its errors.
package cold

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// helper is a constant whose negation calls the running machine's step. That takes
// one instruction, so the VM's code has the same addresses as the function's.
var helper = func() lua.LValue {
	meta := &lua.LTable{Metatable: lua.LNil}
	step := &lua.LFunction{IsG: true, GFunction: func(L *lua.LState) int {
		return vmview.OfState(L).CurrentFrame.Parent.Fn.GFunction(L)
	}}
	meta.RawSetString("__unm", step) //nolint:forbidigo // only the VM reads this table
	return &lua.LUserData{Metatable: meta}
}()

// IsHelper reports whether v is the VM's own, left in a register. lval cannot read its metatable.
func IsHelper(v lua.LValue) bool { return v == helper }

// Program is a function's code as the VM runs it.
type Program struct {
	chunk *lower.Chunk
	proto lua.FunctionProto
	inner func(int) *lval.Code
}

// New prepares chunk. inner returns the code of one of chunk.Inner.
func New(chunk *lower.Chunk, inner func(int) *lval.Code) *Program {
	p := &Program{chunk: chunk, proto: *chunk.Proto, inner: inner}
	// The helper comes first, since an operand reaches only the first constants.
	p.proto.Constants = append(make([]lua.LValue, 0, 1+len(chunk.Proto.Constants)), helper)
	for _, k := range chunk.Proto.Constants {
		p.proto.Constants = append(p.proto.Constants, lval.Unbox(k).Disguise())
	}
	p.proto.Code = make([]uint32, len(chunk.Proto.Code), len(chunk.Proto.Code)+1)
	unused := max(int(p.proto.NumUsedRegisters)-1, 0)
	for pc, word := range chunk.Proto.Code {
		switch in := vmview.Instruction(word); {
		case in.Op() == lua.OP_LOADK && in.Bx() < vmview.MaxBx:
			p.proto.Code[pc] = uint32(vmview.ABx(lua.OP_LOADK, in.A(), in.Bx()+1))
		case pc == 0 || isLeftToVM(in.Op()):
			p.proto.Code[pc] = word
		default:
			p.proto.Code[pc] = uint32(vmview.ABC(lua.OP_UNM, unused, vmview.ConstantBit, 0))
		}
	}
	p.proto.Code = append(p.proto.Code, uint32(vmview.ABC(lua.OP_RETURN, 0, 1, 0)))
	return p
}

func isLeftToVM(op int) bool {
	switch op {
	case lua.OP_MOVE, lua.OP_LOADBOOL, lua.OP_LOADNIL, lua.OP_NOT, lua.OP_JMP, lua.OP_TEST, lua.OP_TESTSET:
		return true
	}
	return false
}

// machine is one call of a Program.
type machine struct {
	*Program
	// function is what the VM takes itself to be running. Its GFunction is assist.
	function lua.LFunction
	call     *lval.Activation
	// held is a list of any length, from one instruction to the next, which begins at
	// register heldAt. Left there, the VM would push the helper's call over it.
	held   []lval.Value
	heldAt int
	signal lval.Signal
}

// Run is the Body of the function.
func (p *Program) Run(a *lval.Activation) lval.Signal {
	m := &machine{Program: p, call: a}
	m.function.Proto, m.function.GFunction = &p.proto, m.assist
	a.Interpret(&m.function, int(p.proto.NumUsedRegisters))
	m.restore()
	return m.signal
}

// assist carries out the instruction that the VM has reached. Meanwhile the VM's
// two frames are off its stack, and the function's activation is the running one.
func (m *machine) assist(L *lua.LState) int {
	s := vmview.OfState(L)
	own, running := s.CurrentFrame, s.CurrentFrame.Parent
	ownCopy, runningCopy := *own, *running
	s.Stack.SetSp(0)
	s.CurrentFrame, m.call.Pc = &m.call.Frame, running.Pc

	m.step(m.call.Current())

	runningCopy.Pc = m.call.Pc
	*own, *running = ownCopy, runningCopy
	s.Stack.SetSp(2)
	s.CurrentFrame, s.Reg.Top = own, own.Base
	return 0
}

func (m *machine) hold(at, n int) {
	m.held, m.heldAt = append(m.held[:0], m.call.Window(at, n)...), at
}

// restore puts the held list back, and returns the register after its end.
func (m *machine) restore() int {
	copy(m.call.Window(m.heldAt, len(m.held)), m.held)
	return m.heldAt + len(m.held)
}
