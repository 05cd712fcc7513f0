package hot

import (
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// What a call does with its results.
type (
	// oneResult gives the first.
	oneResult = [one]struct{}
	// allResults leaves them all in the registers, and their number in NRet.
	allResults = [all]struct{}
	// noCall leaves the function and its arguments in the registers, and the number
	// of those in NRet. If a shortcut has made the call, NRet is ^n for n results.
	noCall = [none]struct{}
)

const (
	one = iota
	all
	none
)

// call is a place that calls a function, which goes in register at. It is one cache line.
type call struct {
	// from, index and eval are the operand that gives the function, or the method's object.
	from                   uint8
	index, at              int16
	address, methodAddress int32
	eval                   expr
	method                 *lval.Field
	// args go after the function and the object, and rest is as in a list.
	args []operand
	rest expr
}

func (c *compiler) call(e *syntax.Call) *call {
	at, callee := c.free, c.operand(e.Callee)
	if callee.from == constant {
		callee.eval = callee.asExpr()
	}
	site := &call{from: callee.from, index: int16(callee.index), eval: callee.eval, at: int16(at), address: int32(c.at.Exprs[e])}
	c.reserve(1)
	if e.Method != "" {
		site.method, site.methodAddress = new(lval.NewField(e.Method)), int32(c.at.Methods[e])
		c.reserve(1)
	}
	args := c.list(e.Args, true)
	site.args, site.rest, c.free = args.fixed, args.rest, at
	return site
}

// multiple compiles a call or "..." as the rest of a list, from the next register on.
func (c *compiler) multiple(e syntax.Expr) expr {
	defer c.leave(c.free)
	if call, ok := e.(*syntax.Call); c.enter() && ok {
		return makeCall[allResults](c.call(call))
	}
	return allVarargs(c.reserve(1))
}

//go:noinline
func allVarargs(at int) expr {
	return func(a *frame) value {
		a.NRet = a.PushVarargs(at)
		return lval.Nil
	}
}

//go:noinline
func makeCall[Results oneResult | allResults | noCall](s *call) expr {
	return func(a *frame) value {
		var results Results
		var callee value
		switch s.from {
		case register:
			callee = *a.R(int(s.index))
		case upvalue:
			callee = *a.Upvalue(int(s.index))
		default:
			callee = s.eval(a)
		}
		end := int(s.at) + 1
		if s.method != nil {
			*a.R(end) = callee
			end++
			a.Pc = int(s.methodAddress)
			callee = s.method.Get(a, callee)
		}
		*a.R(int(s.at)) = callee
		for i := range s.args {
			var v value
			switch o := &s.args[i]; o.from {
			case register:
				v = *a.R(int(o.index))
			case constant:
				v = o.value
			case upvalue:
				v = *a.Upvalue(int(o.index))
			default:
				v = o.eval(a)
			}
			*a.R(end) = v
			end++
		}
		if s.rest != nil {
			s.rest(a)
			end += a.NRet
		}
		at := int(s.at)
		nargs := end - at - 1
		if callee.Kind() != lval.Ordinary {
			if first, n := callee.Shortcut()(a, a.Window(at+1, nargs)); n != lval.Declined {
				switch len(results) {
				case all:
					*a.R(at), a.NRet = first, n
				case none:
					*a.R(at), a.NRet = first, ^n
				}
				return first
			}
		}
		a.Pc = int(s.address)
		switch len(results) {
		case one:
			if a.Call(at, nargs) > 0 {
				return *a.R(int(s.at))
			}
		case all:
			a.NRet = a.Call(at, nargs)
		default:
			a.NRet = nargs
		}
		return lval.Nil
	}
}

func (c *compiler) returnStatement(s *syntax.Return) stmt {
	if len(s.Values) != 1 {
		return returnList(c.list(s.Values, true))
	}
	switch e := s.Values[0].(type) {
	case *syntax.Call:
		return tailCall(c.free, makeCall[noCall](c.call(e)))
	case *syntax.Vararg:
		return returnList(c.list(s.Values, true))
	}
	o := c.operand(s.Values[0])
	switch {
	case c.anyCaptured(0):
		return returnList(list{first: c.reserve(1), fixed: []operand{o}})
	case o.from == register:
		return returnLocal(int(o.index))
	}
	return returnOne(o.asExpr())
}

//go:noinline
func returnLocal(slot int) stmt {
	return func(a *frame) signal {
		*a.R(-1) = *a.R(slot)
		return lval.Returned(1)
	}
}

//go:noinline
func returnOne(eval expr) stmt {
	return func(a *frame) signal {
		v := eval(a)
		*a.R(-1) = v
		return lval.Returned(1)
	}
}

//go:noinline
func returnList(values list) stmt {
	l := &values
	return func(a *frame) signal { return a.Return(l.first, l.push(a)) }
}

//go:noinline
func tailCall(at int, prepare expr) stmt {
	return func(a *frame) signal {
		prepare(a)
		if a.NRet < 0 {
			return a.Return(at, ^a.NRet)
		}
		return a.TailCall(at, a.NRet)
	}
}
