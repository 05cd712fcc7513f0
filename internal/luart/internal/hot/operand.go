package hot

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// Go compiles a generic function once for each array type, and there the array's
// length is a constant. So a closure that tests len of such a type parameter is
// compiled without the cases that it does not need.
type (
	inRegister = [register]struct{}
	isConstant = [constant]struct{}
	isComputed = [computed]struct{}
	inUpvalue  = [upvalue]struct{}

	source interface {
		inRegister | isConstant | isComputed | inUpvalue
	}
)

// The places that an operand comes from.
const (
	register = iota
	constant
	computed
	upvalue
)

// operand is a value that an operation needs. As in the bytecode, a local is read
// where it is, after the computed operands, which may assign to it.
type operand struct {
	from uint8
	// index is that of the register or the upvalue.
	index int32
	eval  expr
	value value
}

func (c *compiler) operand(e syntax.Expr) operand {
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Local:
		return operand{from: register, index: int32(e.Slot)}
	case *syntax.Upvalue:
		return operand{from: upvalue, index: int32(e.Index), eval: readUpvalue(e.Index)}
	}
	switch k, _ := lower.ConstantOf(e); k := k.(type) {
	case nil:
		return operand{from: computed, eval: c.expr(e)}
	case lua.LString:
		return operand{from: constant, value: lval.Intern(string(k))}
	default:
		return operand{from: constant, value: lval.Unbox(k)}
	}
}

// asExpr returns the closure that gives the operand's value.
//
//go:noinline
func (o operand) asExpr() expr {
	switch i, k := int(o.index), o.value; o.from {
	case register:
		return func(a *frame) value { return *a.R(i) }
	case constant:
		return func(*frame) value { return k }
	}
	return o.eval
}

//go:noinline
func readUpvalue(i int) expr { return func(a *frame) value { return *a.Upvalue(i) } }

// isPlain reports whether reading e runs no code.
func isPlain(e syntax.Expr) bool {
	switch syntax.Unwrap(e).(type) {
	case *syntax.Local, *syntax.Upvalue:
		return true
	}
	_, ok := lower.ConstantOf(e)
	return ok
}

// pair is the two operands of an operation.
type pair struct {
	left, right operand
	// keep is the register that holds the left value while the right one is computed.
	keep    int
	address int
}

func (c *compiler) pair(left, right syntax.Expr, address int) pair {
	p := pair{left: c.operand(left), address: address}
	p.keep = c.reserve(1)
	if p.left.eval == nil || isPlain(right) {
		c.free--
	}
	p.right = c.operand(right)
	return p
}

// push stores a list of operands in the registers from first on.
func push(a *frame, first int, list []operand) {
	for i := range list {
		var v value
		switch o := &list[i]; o.from {
		case register:
			v = *a.R(int(o.index))
		case constant:
			v = o.value
		case upvalue:
			v = *a.Upvalue(int(o.index))
		default:
			v = o.eval(a)
		}
		*a.R(first + i) = v
	}
}

// list is values to be put in consecutive registers.
type list struct {
	first int
	fixed []operand
	// rest, unless nil, puts any number more after them, and leaves that number in NRet.
	rest expr
}

// list compiles expressions for the next registers, and reserves those of the fixed ones.
func (c *compiler) list(values []syntax.Expr, open bool) list {
	l := list{first: c.free, fixed: make([]operand, 0, len(values))}
	for i, e := range values {
		if open && i == len(values)-1 && lower.IsMultiple(e) {
			l.rest = c.multiple(e)
			break
		}
		l.fixed = append(l.fixed, c.operand(e))
		c.reserve(1)
	}
	return l
}

// push evaluates the list, and returns its length.
func (l *list) push(a *frame) int {
	push(a, l.first, l.fixed)
	if l.rest == nil {
		return len(l.fixed)
	}
	l.rest(a)
	return len(l.fixed) + a.NRet
}
