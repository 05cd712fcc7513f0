package hot

import (
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// test compiles a closure that reports whether the truth of e is sense.
func (c *compiler) test(e syntax.Expr, sense bool) test {
	defer c.leave(c.free)
	if !c.enter() {
		return nil
	}
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Local:
		return localTruth(e.Slot, sense)
	case *syntax.Unary:
		if e.Op == syntax.Not {
			return c.test(e.Operand, !sense)
		}
	case *syntax.Binary:
		switch {
		case e.Op >= syntax.And && sense == (e.Op == syntax.And):
			return both(c.test(e.Left, sense), c.test(e.Right, sense))
		case e.Op >= syntax.And:
			return either(c.test(e.Left, sense), c.test(e.Right, sense))
		case e.Op >= syntax.Equal:
			return c.comparison(e, sense)
		}
	}
	return truth(c.expr(e), sense)
}

//go:noinline
func localTruth(slot int, sense bool) test {
	return func(a *frame) bool { return a.R(slot).Truthy() == sense }
}

//go:noinline
func truth(eval expr, sense bool) test {
	return func(a *frame) bool { return eval(a).Truthy() == sense }
}

//go:noinline
func both(left, right test) test { return func(a *frame) bool { return left(a) && right(a) } }

//go:noinline
func either(left, right test) test { return func(a *frame) bool { return left(a) || right(a) } }

// relation is an array whose length is a syntax.Operator.
type relation interface {
	[syntax.Equal]struct{} | [syntax.Less]struct{} | [syntax.LessEqual]struct{} | [syntax.Greater]struct{} |
		[syntax.GreaterEqual]struct{}
}

type comparison struct {
	pair
	sense bool
}

func (c *compiler) comparison(e *syntax.Binary, sense bool) test {
	p := &comparison{c.pair(e.Left, e.Right, c.at.Exprs[e]), sense != (e.Op == syntax.NotEqual)}
	switch e.Op {
	case syntax.Less:
		return compareByLeft[[syntax.Less]struct{}](p)
	case syntax.LessEqual:
		return compareByLeft[[syntax.LessEqual]struct{}](p)
	case syntax.Greater:
		return compareByLeft[[syntax.Greater]struct{}](p)
	case syntax.GreaterEqual:
		return compareByLeft[[syntax.GreaterEqual]struct{}](p)
	}
	return compareByLeft[[syntax.Equal]struct{}](p)
}

func compareByLeft[Op relation](p *comparison) test {
	if p.left.from == register {
		return compareByRight[Op, inRegister](p)
	}
	p.left.eval = p.left.asExpr()
	return compareByRight[Op, isComputed](p)
}

func compareByRight[Op relation, Left source](p *comparison) test {
	switch p.right.from {
	case register:
		return compare[Op, Left, inRegister](p)
	case constant:
		return compare[Op, Left, isConstant](p)
	}
	return compare[Op, Left, isComputed](p)
}

//go:noinline
func compare[Op relation, Left, Right source](p *comparison) test {
	return func(a *frame) bool {
		var (
			op    Op
			left  Left
			right Right
			x, y  value
		)
		if len(left) == computed {
			x = p.left.eval(a)
		}
		switch len(right) {
		case register:
			y = *a.R(int(p.right.index))
		case constant:
			y = p.right.value
		default:
			if len(left) == computed && !x.IsNumber() {
				*a.R(p.keep) = x
			}
			y = p.right.eval(a)
		}
		if len(left) == register {
			x = *a.R(int(p.left.index))
		}
		switch syntax.Operator(len(op)) {
		case syntax.Equal:
			if equal, known := lval.EqualAtSight(x, y); known {
				return equal == p.sense
			} else if x.IsString() && y.IsString() {
				return (x.Str() == y.Str()) == p.sense
			}
			a.Pc = p.address
			return a.Equal(x, y) == p.sense
		case syntax.Greater, syntax.GreaterEqual:
			x, y = y, x
		}
		numbers := x.IsNumber() && y.IsNumber()
		if syntax.Operator(len(op)) == syntax.Less || syntax.Operator(len(op)) == syntax.Greater {
			if numbers {
				return (x.Float() < y.Float()) == p.sense
			}
			a.Pc = p.address
			return a.Less(x, y) == p.sense
		}
		if numbers {
			return (x.Float() <= y.Float()) == p.sense
		}
		a.Pc = p.address
		return a.AtMost(x, y) == p.sense
	}
}
