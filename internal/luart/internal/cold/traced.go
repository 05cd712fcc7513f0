package cold

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// LineHook is called before a statement that begins on line. It runs as a binding
// that the statement had called, so the statement's function is at level 1 of L.
type LineHook func(L *lua.LState, line int)

// Traced is a function's code with a LineHook. It has a loop of its own in place of
// the VM's, so that other code never tests for a hook.
type Traced struct {
	program Program
	starts  []int
	hook    lval.Value
}

// NewTraced is New with a hook.
func NewTraced(chunk *lower.Chunk, inner func(int) *lval.Code, hook LineHook) *Traced {
	binding := &lua.LFunction{IsG: true, GFunction: func(L *lua.LState) int {
		hook(L, lval.CheckInt(L, 1))
		return 0
	}}
	return &Traced{Program{chunk: chunk, inner: inner}, chunk.Starts(), lval.Unbox(binding)}
}

// Run is the Body of the function.
func (t *Traced) Run(a *lval.Activation) lval.Signal {
	m := &machine{Program: &t.program, call: a}
	// The first instruction stands for the call's own checkpoint.
	for a.Pc = 1; a.Pc < len(t.starts); {
		line := t.starts[a.Pc]
		a.Pc++
		if line != 0 {
			a.Apply(t.hook, lval.Num(float64(line)))
		}
		if in := a.Current(); isLeftToVM(in.Op()) {
			m.stepAsVM(in)
		} else {
			m.step(in)
		}
	}
	m.restore()
	return m.signal
}

func (m *machine) stepAsVM(in vmview.Instruction) {
	a, to := m.call, in.A()
	switch in.Op() {
	case lua.OP_MOVE:
		m.set(to, *a.R(in.B()))
	case lua.OP_LOADBOOL:
		m.set(to, lval.Truth(in.B() != 0))
		m.skipUnless(in.C() == 0)
	case lua.OP_LOADNIL:
		for register := to; register <= in.B(); register++ {
			m.set(register, lval.Nil)
		}
	case lua.OP_NOT:
		m.set(to, lval.Truth(!a.R(in.B()).Truthy()))
	case lua.OP_JMP:
		a.Pc += in.Jump()
	case lua.OP_TEST:
		m.skipUnless(a.R(to).Truthy() == (in.C() != 0))
	case lua.OP_TESTSET:
		value := *a.R(in.B())
		taken := value.Truthy() == (in.C() != 0)
		if taken {
			m.set(to, value)
		}
		m.skipUnless(taken)
	}
}
