package lower

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// probe is a constant that equals nil unless an interrupt is requested. The
// VM's == asks a value for its type, so one instruction polls an atomic
// counter; LState.SetContext would poll a channel before every instruction.
type probe struct{}

func (probe) String() string { return "probe" }

func (probe) Type() lua.LValueType {
	if lval.InterruptRequested() {
		return lua.LTChannel
	}
	return lua.LTNil
}

var pollHelper = lval.NewHelper(func(L *lua.LState) int {
	// Go back first, so that the handler sees the locals that are in scope.
	f := vmview.OfState(L).CurrentFrame.Parent
	f.Pc += 1 + vmview.Instruction(f.Fn.Proto.Code[f.Pc]).Jump()
	lval.Poll(L)
	return 0
})

// poll lets the VM be interrupted here. Code cannot run for long without
// entering a function or jumping backwards, so those are the places.
func (g *generator) poll() {
	g.add(pollInstruction)
	g.addDetour(pollHelper, g.free, g.jump())
}

type loopState struct {
	outer *loopState
	// locals is how many are in scope outside the loop.
	locals int
	exits  []int
}

func (g *generator) openLoop() { g.loop = &loopState{outer: g.loop, locals: len(g.locals)} }

func (g *generator) closeLoop() {
	g.land(g.loop.exits...)
	g.loop = g.loop.outer
}

func (g *generator) whileLoop(s *syntax.While) {
	g.openLoop()
	start := g.pc()
	g.line = s.Line
	g.poll()
	g.loop.exits = g.jumpIf(s.Cond, false)
	g.block(s.Body)
	g.aim(start, g.jump())
	g.closeLoop()
}

func (g *generator) repeatLoop(s *syntax.Repeat) {
	g.openLoop()
	start, outer := g.pc(), len(g.locals)
	g.line = s.Line
	g.poll()
	g.statements(s.Body)
	if g.anyCaptured(outer) {
		done := g.jumpIf(s.Cond, true)
		g.closeFrom(outer)
		g.aim(start, g.jump())
		g.land(done...)
		g.closeFrom(outer)
	} else {
		g.aim(start, g.jumpIf(s.Cond, false)...)
	}
	g.deactivate(outer)
	g.closeLoop()
}

func (g *generator) forLoop(s *syntax.For) {
	g.openLoop()
	base := g.free
	g.pushExactly(s.Values, 3)
	g.activate(s.Names[:3]...)
	g.need(base + 6) // for the iterator's call
	g.line = s.HeadLine
	switch {
	case !s.Numeric:
		g.jump()
	case countsExactly(s.Values):
		g.emit(lua.OP_FORPREP, base, 0, 0)
	default:
		g.callHelper(forHelper, base+4)
		g.emit(lua.OP_FORPREP, base, 0, 0)
	}
	body := g.pc()
	g.line = s.Line
	g.reserve(len(s.Names) - 3)
	g.poll()
	g.free = base + 3
	g.block(s.Body, s.Names[3:]...)
	g.land(body - 1)
	if s.Numeric {
		g.line = s.Line
		g.emit(lua.OP_FORLOOP, base, 0, 0)
	} else {
		g.line = s.HeadLine
		g.emit(lua.OP_TFORLOOP, base, 0, len(s.Names)-3)
		g.jump()
	}
	g.aim(body, g.pc()-1)
	g.deactivate(base)
	g.closeLoop()
}

// countsExactly reports whether a loop's start, limit and step are constants
// that the VM can be left with.
func countsExactly(values []syntax.Expr) bool {
	for _, e := range values {
		n, ok := syntax.Unwrap(e).(*syntax.Number)
		if !ok || n.Value != math.Trunc(n.Value) || n.Value == 0 || math.Abs(n.Value) > 1<<50 {
			return false
		}
	}
	return true
}

// The VM starts a loop at start-step+step, which need not be start, takes a
// step of 0 to count down, and does not convert strings. This helper enters
// the first turn itself.
var forHelper = lval.NewHelper(func(L *lua.LState) int {
	s := vmview.OfState(L)
	f := s.CurrentFrame.Parent
	f.Pc++
	control := s.Reg.Array[f.LocalBase+f.Current().A():]
	var numbers [3]float64
	for i, what := range [...]string{"initial value", "limit", "step"} {
		n, ok := lval.ToNumber(control[i])
		if !ok {
			lval.Raise(L, lua.LString(lval.Where(L, 0)+"'for' "+what+" must be a number"))
		}
		if numbers[i] = n; control[i].Type() == lua.LTString {
			control[i] = lval.Number(n)
		}
	}
	start, limit, stride := numbers[0], numbers[1], numbers[2]
	if down := math.Signbit(stride); down && start >= limit || !down && start <= limit {
		if control[3] = control[0]; stride == 0 {
			control[1] = control[0]
		}
	} else {
		f.Pc += f.Current().Jump() + 1
	}
	return 0
})

type labelState struct {
	// pc is negative until the label is reached.
	pc      int
	waiting []int
}

func (g *generator) label(l *syntax.Label) *labelState {
	if g.labels == nil {
		g.labels = map[*syntax.Label]*labelState{}
	}
	if g.labels[l] == nil {
		g.labels[l] = &labelState{pc: -1}
	}
	return g.labels[l]
}

func (g *generator) gotoStatement(s *syntax.Goto) {
	g.line = s.Line
	g.closeFrom(s.Label.Locals)
	if label := g.label(s.Label); label.pc < 0 {
		label.waiting = append(label.waiting, g.jump())
	} else {
		g.poll()
		g.aim(label.pc, g.jump())
	}
}
