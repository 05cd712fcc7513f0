package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/vmview"
)

// An instruction that the VM would get wrong is emitted all the same, behind a
// call of a helper. The helper takes no arguments: it decodes the instruction,
// carries it out on the caller's registers and steps over it. Nothing is
// copied, and error messages and tracebacks see ordinary bytecode.
var (
	// The VM stores every positive integer key in the array, so t[1e7] = 1 takes
	// 160 MB, and never forgets a removed key.
	getHelper = lval.NewHelper(func(L *lua.LState) int {
		s := takeStep(L)
		s.store(lval.Index(L, s.operand(s.in.B()), s.operand(s.in.C())))
		return 0
	})
	setHelper = lval.NewHelper(func(L *lua.LState) int {
		s := takeStep(L)
		lval.SetIndex(L, s.operand(s.in.A()), s.operand(s.in.B()), s.operand(s.in.C()))
		return 0
	})
	// The VM is right about ngx.var.name, but slow to reach its __index function.
	// This one helper carries out all three instructions.
	chainHelper = lval.NewHelper(func(L *lua.LState) int {
		s := takeStep(L)
		fn := s.frame.Fn
		value := lval.Index(L, fn.Env, fn.Proto.Constants[s.in.Bx()])
		for range 2 {
			s.in = vmview.Instruction(fn.Proto.Code[s.frame.Pc])
			s.frame.Pc++
			value = lval.Index(L, value, s.operand(s.in.C()))
		}
		s.store(value)
		return 0
	})
	// The VM's # gives the last index in use, which need not be a border.
	lengthHelper = lval.NewHelper(func(L *lua.LState) int {
		s := takeStep(L)
		s.store(lval.Length(L, s.operand(s.in.B())))
		return 0
	})
	// The VM's .. formats numbers as Go does.
	concatHelper = lval.NewHelper(func(L *lua.LState) int {
		s := takeStep(L)
		s.store(lval.Concat(L, s.registers()[s.in.B():s.in.C()+1]...))
		return 0
	})
)

// step is an instruction that a helper carries out.
type step struct {
	file  *vmview.Registry
	frame *vmview.Frame
	in    vmview.Instruction
}

// takeStep moves the helper's caller past its next instruction.
func takeStep(L *lua.LState) step {
	s := vmview.OfState(L)
	f := s.CurrentFrame.Parent
	code := f.Fn.Proto.Code
	in := vmview.Instruction(code[f.Pc])
	f.Pc++
	if in.Op() == lua.OP_JMP { // the end of a detour
		f.Pc += in.Jump() + 1
		in = vmview.Instruction(code[f.Pc-1])
	}
	return step{s.Reg, f, in}
}

func (s step) registers() []lua.LValue { return s.file.Array[s.frame.LocalBase:] }

func (s step) operand(rk int) lua.LValue {
	if rk&vmview.ConstantBit != 0 {
		return s.frame.Fn.Proto.Constants[rk&^vmview.ConstantBit]
	}
	return s.file.Array[s.frame.LocalBase+rk]
}

func (s step) store(v lua.LValue) { s.file.Array[s.frame.LocalBase+s.in.A()] = v }

// callHelper calls a helper from the register scratch. The call clears that
// register and all above it.
func (g *generator) callHelper(helper *lua.LFunction, scratch int) {
	g.need(scratch + 1)
	g.loadConstant(scratch, helper)
	g.emit(lua.OP_CALL, scratch, 1, 1)
}

// assisted emits an instruction for a helper to carry out.
func (g *generator) assisted(helper *lua.LFunction, op, a, b, c int) {
	g.callHelper(helper, max(g.free, a+1))
	g.emit(op, a, b, c)
}

// detour is a helper's call that is seldom needed. It is kept out of the way,
// after the function's end, and finishes with a jump back to resume.
type detour struct {
	helper          *lua.LFunction
	from            []int
	scratch, resume int
	line            int
}

// maxDetourDistance has detours emitted while a jump can still reach them.
const maxDetourDistance = vmview.MaxJump / 4

// addDetour sends the jumps from to a helper, and back to the next instruction.
func (g *generator) addDetour(helper *lua.LFunction, scratch int, from ...int) {
	g.detours = append(g.detours, detour{helper, from, scratch, g.pc(), g.line})
}

func (g *generator) emitDetours() {
	line := g.line
	for _, d := range g.detours {
		g.line = d.line
		g.land(d.from...)
		g.callHelper(d.helper, d.scratch)
		g.aim(d.resume, g.jump())
	}
	g.detours, g.line = g.detours[:0], line
}

// emitDistantDetours keeps a very long function within the reach of its jumps.
func (g *generator) emitDistantDetours() {
	if len(g.detours) > 0 && g.pc()-g.detours[0].resume > maxDetourDistance {
		over := g.jump()
		g.emitDetours()
		g.land(over)
	}
}
