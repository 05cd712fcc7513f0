package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
)

// poll emits a loop's checkpoint. Code cannot run for long without entering a
// function or jumping backwards, so those are the places where it is interrupted.
func (g *generator) poll(s syntax.Stmt) {
	g.chunk.HasLoop = true
	g.emit(lua.OP_NOP, 0, 0, 0)
	note(g.at.Polls, s, g.pc())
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
	g.poll(s)
	g.loop.exits = g.jumpIf(s.Cond, false)
	g.block(s.Body)
	g.aim(start, g.jump())
	g.closeLoop()
}

func (g *generator) repeatLoop(s *syntax.Repeat) {
	g.openLoop()
	start, outer := g.pc(), len(g.locals)
	g.line = s.Line
	g.poll(s)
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
	if s.Numeric {
		g.emit(lua.OP_FORPREP, base, 0, 0)
		note(g.at.Heads, syntax.Stmt(s), g.pc())
	} else {
		g.jump()
	}
	body := g.pc()
	g.line = s.Line
	g.reserve(len(s.Names) - 3)
	g.poll(s)
	g.free = base + 3
	g.block(s.Body, s.Names[3:]...)
	g.land(body - 1)
	if s.Numeric {
		g.line = s.Line
		g.emit(lua.OP_FORLOOP, base, 0, 0)
	} else {
		g.line = s.HeadLine
		g.emit(lua.OP_TFORLOOP, base, 0, len(s.Names)-3)
		note(g.at.Heads, syntax.Stmt(s), g.pc())
		g.jump()
	}
	g.aim(body, g.pc()-1)
	g.deactivate(base)
	g.closeLoop()
}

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
		g.poll(s)
		g.aim(label.pc, g.jump())
	}
}
