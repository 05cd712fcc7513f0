package hot

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// expr compiles e, cut to one value. It may use the registers from c.free on.
func (c *compiler) expr(e syntax.Expr) expr {
	defer c.leave(c.free)
	if !c.enter() {
		return operand{from: constant}.asExpr()
	}
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Global:
		return c.path(e)
	case *syntax.Index:
		return c.index(e)
	case *syntax.Call:
		return orLoadedModule(e, makeCall[oneResult](c.call(e)))
	case *syntax.Vararg:
		return firstVararg
	case *syntax.Function:
		return newClosure(c.inner(c.at.Functions[e]))
	case *syntax.Table:
		return c.table(e)
	case *syntax.Unary:
		return c.unary(e)
	case *syntax.Binary:
		return c.binary(e)
	}
	return c.operand(e).asExpr()
}

func firstVararg(a *frame) value {
	if values := a.Varargs(); len(values) > 0 {
		return values[0]
	}
	return lval.Nil
}

//go:noinline
func newClosure(code *lval.Code) expr { return func(a *frame) value { return a.NewClosure(code) } }

func (c *compiler) unary(e *syntax.Unary) expr {
	switch e.Op {
	case syntax.Not:
		return truthOf(c.test(e, true))
	case syntax.Length:
		o := c.operand(e.Operand)
		if o.from == register {
			return length[inRegister](int(o.index), nil, c.at.Exprs[e])
		}
		return length[isComputed](0, o.asExpr(), c.at.Exprs[e])
	}
	return negate(c.expr(e.Operand), c.at.Exprs[e])
}

//go:noinline
func length[From source](index int, eval expr, address int) expr {
	return func(a *frame) value {
		var from From
		var v value
		if len(from) == register {
			v = *a.R(index)
		} else {
			v = eval(a)
		}
		switch {
		case v.IsString():
			return lval.Num(float64(len(v.Str())))
		case v.IsTable() && !v.Table().HasMetatable():
			return lval.Num(float64(v.Table().Len()))
		}
		a.Pc = address
		return a.Length(v)
	}
}

//go:noinline
func negate(eval expr, address int) expr {
	return func(a *frame) value {
		v := eval(a)
		if v.IsNumber() {
			return lval.Num(-v.Float())
		}
		a.Pc = address
		return a.Arith(lua.OP_UNM, v, v)
	}
}

func (c *compiler) binary(e *syntax.Binary) expr {
	switch {
	case e.Op <= syntax.Pow:
		return c.arithmetic(e)
	case e.Op == syntax.Concat:
		operands, _ := lower.ConcatOperands(e)
		return concat(c.list(operands, false), c.at.Exprs[e])
	case e.Op == syntax.Or:
		if left, ok := syntax.Unwrap(e.Left).(*syntax.Binary); ok && left.Op == syntax.And {
			return choice(c.test(left.Left, true), c.expr(left.Right), c.expr(e.Right))
		}
		return or(c.expr(e.Left), c.expr(e.Right))
	case e.Op == syntax.And:
		return and(c.expr(e.Left), c.expr(e.Right))
	}
	return truthOf(c.test(e, true))
}

//go:noinline
func concat(operands list, address int) expr {
	return func(a *frame) value {
		push(a, operands.first, operands.fixed)
		a.Pc = address
		return a.Concat(operands.first, len(operands.fixed))
	}
}

//go:noinline
func truthOf(holds test) expr { return func(a *frame) value { return lval.Truth(holds(a)) } }

//go:noinline
func and(left, right expr) expr {
	return func(a *frame) value {
		if v := left(a); !v.Truthy() {
			return v
		}
		return right(a)
	}
}

//go:noinline
func or(left, right expr) expr {
	return func(a *frame) value {
		if v := left(a); v.Truthy() {
			return v
		}
		return right(a)
	}
}

// choice is "holds and first or second".
//
//go:noinline
func choice(holds test, first, second expr) expr {
	return func(a *frame) value {
		if holds(a) {
			if v := first(a); v.Truthy() {
				return v
			}
		}
		return second(a)
	}
}
