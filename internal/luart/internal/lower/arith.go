package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// arithmetic does not trust the VM, which turns a result of -0 into 0, computes
// % and ^ with other roundings than LuaJIT, and passes __unm one argument instead
// of two. So /, %, ^ and negation always go to a run, and +, - and * when an
// operand is zero.
func (g *generator) arithmetic(e *syntax.Binary, to int) {
	left := g.operand(e.Left)
	right := g.operand(e.Right)
	g.line = e.Line
	if e.Op > syntax.Mul || g.stretch.running {
		g.assisted(e.Op.Opcode(), to, left, right)
		return
	}
	suspects := slices.Compact(slices.DeleteFunc([]int{left, right}, g.isNonZero))
	if e.Op != syntax.Mul {
		// A sum or a difference is -0 only if both operands are zero.
		if suspects = nil; !g.isNonZero(left) && !g.isNonZero(right) {
			suspects = []int{min(left, right)}
		}
	}
	var jumps []int
	for _, operand := range suspects {
		g.emit(lua.OP_EQ, 1, operand, zeroOperand)
		jumps = append(jumps, g.jump())
	}
	if len(jumps) > 0 {
		g.addDetour(runHelper, g.free, jumps...)
	}
	g.emit(e.Op.Opcode(), to, left, right)
}

func (g *generator) isNonZero(operand int) bool {
	if operand&vmview.ConstantBit == 0 {
		return false
	}
	n, ok := g.proto.Constants[operand&^vmview.ConstantBit].(lua.LNumber)
	return !ok || n != 0
}

// addStringArithmetic gives strings the metamethods of the operators that the
// VM runs itself. It looks for those before it converts a string, and would
// read "010" as 8 and "1_0" as 10.
func addStringArithmetic(meta *lua.LTable) {
	for _, op := range [...]int{lua.OP_ADD, lua.OP_SUB, lua.OP_MUL} {
		lval.SetString(meta, lval.ArithEvent(op), lval.NewHelper(func(L *lua.LState) int {
			L.Push(lval.Arith(L, op, L.Get(1), L.Get(2)))
			return 1
		}))
	}
}
