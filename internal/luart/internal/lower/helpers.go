package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// callHelper calls a helper from the register scratch. The call clears that
// register and all above it.
func (g *generator) callHelper(helper *lua.LFunction, scratch int) {
	g.need(scratch + 1)
	g.loadConstant(scratch, helper)
	g.emit(lua.OP_CALL, scratch, 1, 1)
}

// stretch is the code just emitted that a run is sure to get through: it holds
// only plain instructions, and no jump lands inside it.
type stretch struct {
	// start is its address, or 0 if there is none. free is the first register
	// that holds nothing there.
	start, free int
	// running tells whether it begins with a run already.
	running bool
}

// openStretch marks the next instruction as a place where a run could begin.
func (g *generator) openStretch() {
	if g.stretch.start == 0 {
		g.stretch = stretch{start: g.pc(), free: g.free}
	}
}

// closeStretch keeps a run from being put before this point, which would move
// the addresses at which locals come and go.
func (g *generator) closeStretch() {
	if !g.stretch.running {
		g.stretch = stretch{}
	}
}

// needRun makes sure that the next instruction is reached in a run. One that has
// to be begun begins as early as it can, since it also saves time.
func (g *generator) needRun() {
	g.openStretch()
	s, end := g.stretch, g.pc()
	if s.running {
		return
	}
	g.callHelper(runHelper, s.free)
	p := g.proto
	p.Code = slices.Insert(p.Code[:end], s.start, p.Code[end], p.Code[end+1])
	line := p.DbgSourcePositions[s.start]
	p.DbgSourcePositions = slices.Insert(p.DbgSourcePositions[:end], s.start, line, line)
	g.stretch = stretch{start: s.start, running: true}
}

// assisted emits an instruction that the VM must not be left with.
func (g *generator) assisted(op, a, b, c int) {
	g.needRun()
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
