package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// A leaf is a function, such as a predicate, that only tests and picks values. It
// cannot fail, call or loop, so it needs no poll, and nothing can see its frame: a
// run goes through it without one.

// pollInstruction begins every function but a leaf.
var pollInstruction = vmview.ABC(lua.OP_EQ, 0, probeOperand, nilOperand)

func isLeaf(p *lua.FunctionProto) bool { return p.Code[0] != uint32(pollInstruction) }

// fitsLeaf reports whether a function's body, after its first poll, is that of a leaf.
func fitsLeaf(body []uint32) bool {
	return !slices.ContainsFunc(body, func(word uint32) bool {
		switch in := vmview.Instruction(word); in.Op() {
		case lua.OP_MOVE, lua.OP_LOADK, lua.OP_LOADBOOL, lua.OP_LOADNIL, lua.OP_GETUPVAL,
			lua.OP_NOT, lua.OP_TEST, lua.OP_TESTSET, lua.OP_JMP:
			return false
		case lua.OP_EQ:
			return in == pollInstruction || in.C()&vmview.ConstantBit == 0
		case lua.OP_RETURN:
			return in.B() == 0
		}
		return true
	})
}

// passArguments readies the registers for the leaf in register at, if it is one and
// they have room. A negative count of arguments stands for all there are.
func passArguments(file *vmview.Registry, p *lua.FunctionProto, at, args int) bool {
	if !isLeaf(p) || at+int(p.NumUsedRegisters) >= len(file.Array) {
		return false
	}
	if args < 0 {
		args = file.Top - at - 1
	}
	for ; args < int(p.NumParameters); args++ {
		file.Array[at+1+args] = lua.LNil
	}
	file.Top = max(file.Top, at+1+args)
	return true
}
