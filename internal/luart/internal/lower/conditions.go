package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
)

func isLogical(e *syntax.Binary) bool { return e.Op == syntax.And || e.Op == syntax.Or }

// isBoolean reports whether e is made of comparisons, and so is true or false. It
// gives up on a long chain, which would be looked at again for each of its links.
func isBoolean(e syntax.Expr, depth int) bool {
	b, ok := syntax.Unwrap(e).(*syntax.Binary)
	if ok && isLogical(b) {
		return depth > 0 && isBoolean(b.Right, depth-1) && isBoolean(b.Left, depth-1)
	}
	return ok && b.Op >= syntax.Equal
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// jumpIf returns the jumps that are taken when the truth of e is sense.
// Otherwise the code falls through.
func (g *generator) jumpIf(e syntax.Expr, sense bool) []int {
	if truth, ok := syntax.Truth(e); ok {
		if truth == sense {
			return []int{g.jump()}
		}
		return nil
	}
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Unary:
		if e.Op == syntax.Not {
			return g.jumpIf(e.Operand, !sense)
		}
	case *syntax.Binary:
		if isLogical(e) {
			return g.shortCircuit(e, sense, g.jumpIf)
		}
		if e.Op >= syntax.Equal {
			return []int{g.compare(e, sense)}
		}
	}
	free := g.free
	g.emit(lua.OP_TEST, g.register(e), 0, flag(sense))
	g.free = free
	return []int{g.jump()}
}

// jumpWithValue is jumpIf whose jumps carry e's value in the register to. If
// that is a local's, falling through leaves it as it was.
func (g *generator) jumpWithValue(e syntax.Expr, sense bool, to int) []int {
	if e, ok := syntax.Unwrap(e).(*syntax.Binary); ok && isLogical(e) {
		return g.shortCircuit(e, sense, func(e syntax.Expr, sense bool) []int {
			return g.jumpWithValue(e, sense, to)
		})
	}
	free := g.free
	if from := g.register(e); from == to {
		g.emit(lua.OP_TEST, from, 0, flag(sense))
	} else {
		g.emit(lua.OP_TESTSET, to, from, flag(sense))
	}
	g.free = free
	return []int{g.jump()}
}

// shortCircuit branches on "and" or "or", using branch for each operand that
// can be the outcome.
func (g *generator) shortCircuit(e *syntax.Binary, sense bool, branch func(syntax.Expr, bool) []int) []int {
	if sense == (e.Op == syntax.Or) {
		jumps := branch(e.Left, sense)
		return append(jumps, branch(e.Right, sense)...)
	}
	past := g.jumpIf(e.Left, !sense)
	jumps := branch(e.Right, sense)
	g.land(past...)
	return jumps
}

// compare returns the jump that is taken when a comparison's outcome is sense.
func (g *generator) compare(e *syntax.Binary, sense bool) int {
	free := g.free
	left := g.operand(e.Left)
	right := g.operand(e.Right)
	g.line, g.free = e.Line, free
	switch e.Op {
	case syntax.Less:
		g.emit(lua.OP_LT, flag(sense), left, right)
	case syntax.LessEqual:
		g.emit(lua.OP_LE, flag(sense), left, right)
	case syntax.Greater:
		g.emit(lua.OP_LT, flag(sense), right, left)
	case syntax.GreaterEqual:
		g.emit(lua.OP_LE, flag(sense), right, left)
	default:
		g.emit(lua.OP_EQ, flag(sense == (e.Op == syntax.Equal)), left, right)
	}
	note(g.at.Exprs, syntax.Expr(e), g.pc())
	return g.jump()
}
