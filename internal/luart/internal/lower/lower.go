// Package lower turns Lua source into gopher-lua's bytecode, with LuaJIT's order
// of evaluation. It owns code generation and string.dump's format. It runs
// nothing, and knows no library, worker or request.
//
// It emits the bytecode itself instead of rewriting the tree for lua.Compile.
// Most of gopher-lua's wrong results come from that compiler's use of
// registers (a, b = b, a; x = y and z; a = (...); constructors), and each
// rewrite around one costs instructions and hides the variable that an error
// should name. Both tiers describe their place by an address in this bytecode.
package lower

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// Chunk is a compiled chunk, or a function inside one. It never changes, so all
// VMs may share it.
type Chunk struct {
	Proto *lua.FunctionProto
	// Inner lists the functions that OP_CLOSURE makes.
	Inner []*Chunk
	// Outer is the function that it is inside. So a file's chunk, which the workers share,
	// lives as long as any function of it.
	Outer    *Chunk
	Captures []lval.Capture
	// Templates and Fills are the operands of OP_NEWTABLE and OP_SETLIST, by address.
	Templates map[int]Template
	Fills     map[int]*Fill
	// HasLoop tells whether its own code can jump backwards, and UsesVarargs whether it reads "...".
	HasLoop, UsesVarargs bool
}

// Compile compiles source text, or what Dump returned. chunkName is Lua's:
// "@path" for a file, "=label", or else the text itself. The error's text is
// LuaJIT's message.
func Compile(source []byte, chunkName string) (*Chunk, error) {
	if IsDump(source) {
		return undump(string(source), chunkName)
	}
	// A name may be cut from a buffer that is reused.
	return compile(string(source), strings.Clone(chunkName))
}

func compile(source, chunkName string) (chunk *Chunk, err error) {
	tree, err := syntax.Parse(source, chunkName)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *syntax.Error:
			chunk, err = nil, r
		default:
			panic(r)
		}
	}()
	return generate(tree, chunkName, nil), nil
}

// Addresses says which instruction stands for each operation in a function's tree.
// An address is one more than the instruction's index, as in a running frame.
type Addresses struct {
	// Exprs has the operators, calls and reads, and the targets of assignments.
	Exprs map[syntax.Expr]int
	// Methods has the lookups of method calls.
	Methods map[*syntax.Call]int
	// Fields has the stores of a constructor's keyed fields.
	Fields map[*syntax.Field]int
	// Polls has the checkpoints of loops and backward jumps, and Heads the
	// instructions that check a numeric loop's values or call an iterator.
	Polls, Heads map[syntax.Stmt]int
	// Functions has the index in Chunk.Inner of each function.
	Functions map[*syntax.Function]int
	// starts has the line of each statement, by the index of its first instruction.
	starts map[int]int
}

// Tree parses the function again. Few functions are ever asked for their tree,
// and it is many times the size of their source.
func (c *Chunk) Tree() (*syntax.Function, *Addresses, error) {
	source, isChunk := sourceOf(c.Proto, false)
	tree, err := syntax.Parse(source, c.Proto.SourceName)
	if err != nil {
		return nil, nil, err
	}
	if !isChunk {
		tree = tree.Body[len(tree.Body)-1].(*syntax.Assign).Values[0].(*syntax.Function)
	}
	at := &Addresses{
		Exprs: map[syntax.Expr]int{}, Methods: map[*syntax.Call]int{}, Fields: map[*syntax.Field]int{},
		Polls: map[syntax.Stmt]int{}, Heads: map[syntax.Stmt]int{}, Functions: map[*syntax.Function]int{},
		starts: map[int]int{},
	}
	generate(tree, c.Proto.SourceName, at)
	return tree, at, nil
}

// note records an address, if addresses are wanted.
func note[Node comparable](addresses map[Node]int, node Node, address int) {
	if addresses != nil {
		addresses[node] = address
	}
}
