package hot

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// operator is an array whose length is a syntax.Operator.
type operator interface {
	[syntax.Add]struct{} | [syntax.Sub]struct{} | [syntax.Mul]struct{} | [syntax.Div]struct{} | [syntax.Mod]struct{} |
		[syntax.Pow]struct{}
}

func (c *compiler) arithmetic(e *syntax.Binary) expr {
	p := c.pair(e.Left, e.Right, c.at.Exprs[e])
	switch e.Op {
	case syntax.Add:
		return arithmeticByLeft[[syntax.Add]struct{}](&p)
	case syntax.Sub:
		return arithmeticByLeft[[syntax.Sub]struct{}](&p)
	case syntax.Mul:
		return arithmeticByLeft[[syntax.Mul]struct{}](&p)
	case syntax.Div:
		return arithmeticByLeft[[syntax.Div]struct{}](&p)
	case syntax.Mod:
		return arithmeticByLeft[[syntax.Mod]struct{}](&p)
	}
	return arithmeticByLeft[[syntax.Pow]struct{}](&p)
}

func arithmeticByLeft[Op operator](p *pair) expr {
	switch p.left.from {
	case register:
		return arithmeticByRight[Op, inRegister](p)
	case constant:
		return arithmeticByRight[Op, isConstant](p)
	}
	return arithmeticByRight[Op, isComputed](p)
}

func arithmeticByRight[Op operator, Left source](p *pair) expr {
	switch p.right.from {
	case register:
		return arithmetic[Op, Left, inRegister](p)
	case constant:
		return arithmetic[Op, Left, isConstant](p)
	}
	return arithmetic[Op, Left, isComputed](p)
}

//go:noinline
func arithmetic[Op operator, Left, Right source](p *pair) expr {
	return func(a *frame) value {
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
		switch len(left) {
		case register:
			x = *a.R(int(p.left.index))
		case constant:
			x = p.left.value
		}
		if x.IsNumber() && y.IsNumber() {
			switch syntax.Operator(len(op)) {
			case syntax.Add:
				return lval.Num(x.Float() + y.Float())
			case syntax.Sub:
				return lval.Num(x.Float() - y.Float())
			case syntax.Mul:
				return lval.Num(x.Float() * y.Float())
			case syntax.Div:
				return lval.Num(x.Float() / y.Float())
			case syntax.Mod:
				return lval.Num(lval.Modulo(x.Float(), y.Float()))
			}
		}
		a.Pc = p.address
		return a.Arith(lua.OP_ADD+len(op), x, y)
	}
}
