package lower

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
)

// allValues stands for as many values as a call or "..." gives.
const allValues = lua.MultRet

// ConstantOf returns the value of a literal.
func ConstantOf(e syntax.Expr) (lua.LValue, bool) {
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Nil:
		return lua.LNil, true
	case *syntax.Bool:
		return lua.LBool(e.Value), true
	case *syntax.Number:
		return lua.LNumber(e.Value), true
	case *syntax.Wide:
		return e.Value.Box(), true
	case *syntax.String:
		return lua.LString(e.Value), true
	}
	return nil, false
}

// IsMultiple reports whether e gives any number of values at the end of a list.
func IsMultiple(e syntax.Expr) bool {
	switch e.(type) {
	case *syntax.Call, *syntax.Vararg:
		return true
	}
	return false
}

// push evaluates e into the next register, and reserves it.
func (g *generator) push(e syntax.Expr) int {
	g.value(e, g.free)
	return g.reserve(1)
}

// register returns a register that holds e. A local is used where it is, so
// that, as in LuaJIT, a later operand that assigns to it is seen.
func (g *generator) register(e syntax.Expr) int {
	if local, ok := syntax.Unwrap(e).(*syntax.Local); ok {
		return local.Slot
	}
	return g.push(e)
}

// operand is register, or the index of a constant if an operand can reach it.
func (g *generator) operand(e syntax.Expr) int {
	if v, ok := ConstantOf(e); ok {
		if index := g.constant(v); index < vmview.ConstantBit {
			return index | vmview.ConstantBit
		}
	}
	return g.register(e)
}

// value evaluates e into the register to, which is the next free one or a
// local's. It writes a local only once nothing more can read it or fail.
func (g *generator) value(e syntax.Expr, to int) {
	free := g.free
	switch e := syntax.Unwrap(e).(type) {
	case *syntax.Local:
		g.move(to, e.Slot)
	case *syntax.Upvalue:
		g.emit(lua.OP_GETUPVAL, to, e.Index, 0)
	case *syntax.Global:
		g.line = e.Line
		g.emitFor(e, vmview.ABx(lua.OP_GETGLOBAL, to, g.constant(lua.LString(e.Name))))
	case *syntax.Index:
		g.index(e, to)
	case *syntax.Call, *syntax.Vararg:
		g.pushMultiple(e, 1)
		g.move(to, free)
	case *syntax.Function:
		g.closure(e, to)
	case *syntax.Table:
		g.table(e)
		g.move(to, free)
	case *syntax.Unary:
		g.unary(e, to)
	case *syntax.Binary:
		g.binary(e, to)
	default:
		v, _ := ConstantOf(e)
		g.loadConstant(to, v)
	}
	g.free = free
}

func isName(key syntax.Expr) bool {
	_, ok := syntax.Unwrap(key).(*syntax.String)
	return ok
}

func (g *generator) index(e *syntax.Index, to int) {
	object := g.register(e.Object)
	key := g.operand(e.Key)
	g.line = e.Line
	op := lua.OP_GETTABLE
	if isName(e.Key) {
		op = lua.OP_GETTABLEKS
	}
	g.emitFor(e, vmview.ABC(op, to, object, key))
}

func (g *generator) unary(e *syntax.Unary, to int) {
	operand := g.register(e.Operand)
	g.line = e.Line
	switch e.Op {
	case syntax.Not:
		g.emit(lua.OP_NOT, to, operand, 0)
	case syntax.Length:
		g.emitFor(e, vmview.ABC(lua.OP_LEN, to, operand, 0))
	default:
		g.emitFor(e, vmview.ABC(lua.OP_UNM, to, operand, operand))
	}
}

func (g *generator) binary(e *syntax.Binary, to int) {
	switch {
	case e.Op <= syntax.Pow:
		left := g.operand(e.Left)
		right := g.operand(e.Right)
		g.line = e.Line
		g.emitFor(e, vmview.ABC(e.Op.Opcode(), to, left, right))
	case e.Op == syntax.Concat:
		g.concat(e, to)
	case isLogical(e) && !isBoolean(e, 4):
		done := g.jumpWithValue(e.Left, e.Op == syntax.Or, to)
		g.value(e.Right, to)
		g.land(done...)
	default:
		holds := g.jumpIf(e, true)
		g.emit(lua.OP_LOADBOOL, to, 0, 1)
		g.land(holds...)
		g.emit(lua.OP_LOADBOOL, to, 1, 0)
	}
}

// ConcatOperands flattens a chain of "..". last is its last operator.
func ConcatOperands(e *syntax.Binary) (operands []syntax.Expr, last *syntax.Binary) {
	for {
		operands = append(operands, e.Left)
		rest, ok := syntax.Unwrap(e.Right).(*syntax.Binary)
		if !ok || rest.Op != syntax.Concat {
			return append(operands, e.Right), e
		}
		e = rest
	}
}

func (g *generator) concat(e *syntax.Binary, to int) {
	first := g.free
	operands, last := ConcatOperands(e)
	for _, operand := range operands {
		g.push(operand)
	}
	g.line = last.Line
	g.emitFor(e, vmview.ABC(lua.OP_CONCAT, to, first, g.free-1))
}

// pushMultiple evaluates a call or "..." into the next want registers, and
// reserves them. With allValues, the top of the stack marks their end.
func (g *generator) pushMultiple(e syntax.Expr, want int) {
	if call, ok := e.(*syntax.Call); ok {
		g.call(call, lua.OP_CALL, want)
	} else {
		g.need(g.free + 1)
		g.chunk.UsesVarargs = true
		g.emit(lua.OP_VARARG, g.free, want+1, 0)
	}
	g.reserve(max(want, 0))
}

// pushAll evaluates a list into the next registers, and reports whether its
// last expression left any number of values.
func (g *generator) pushAll(list []syntax.Expr) (open bool) {
	for i, e := range list {
		if i == len(list)-1 && IsMultiple(e) {
			g.pushMultiple(e, allValues)
			return true
		}
		g.push(e)
	}
	return false
}

// pushExactly evaluates a list into the next want registers.
func (g *generator) pushExactly(list []syntax.Expr, want int) {
	end := g.free + want
	for i, e := range list {
		if i == len(list)-1 && IsMultiple(e) {
			g.pushMultiple(e, max(end-g.free, 0))
		} else {
			g.push(e)
		}
	}
	if g.free < end {
		g.emit(lua.OP_LOADNIL, g.reserve(end-g.free), end-1, 0)
	}
	g.free = end
}

// span encodes the registers from first to free as an instruction's count.
func (g *generator) span(first int, open bool) int {
	if open {
		return 0
	}
	return g.free - first + 1
}

// call leaves the results from the next register on, unreserved.
func (g *generator) call(e *syntax.Call, op, want int) {
	base := g.free
	if e.Method == "" {
		g.push(e.Callee)
	} else {
		object := g.register(e.Callee)
		key := g.operand(&syntax.String{Value: e.Method})
		g.line = e.MethodLine
		g.emit(lua.OP_SELF, base, object, key)
		note(g.at.Methods, e, g.pc())
		g.free = base
		g.reserve(2)
	}
	open := g.pushAll(e.Args)
	g.line = e.Line
	g.emitFor(e, vmview.ABC(op, base, g.span(base+1, open), want+1))
	g.free = base
}
