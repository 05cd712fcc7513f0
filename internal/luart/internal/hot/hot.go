// Package hot compiles a function's tree to Go closures. A closure does the
// commonest case of its operation itself, such as adding two numbers or reading a
// field where it last was. For any other case it notes the operation's address in
// the bytecode and calls lval, as the interpreter does, so errors, tracebacks and
// the debug library cannot tell the tiers apart.
//
// Locals live in the registers that the bytecode gives them. A closure keeps no
// other value than a number in a Go variable while Lua code may run, so the
// registers hold all that a function can still reach.
//
// The closures repeat the few lines that fetch operands and run a block, because Go
// cannot inline a function that calls a closure, and a call costs as much as the rest.
// Functions that return a closure are marked noinline: Go inlines nothing into a
// closure whose maker was itself inlined.
package hot

import (
	"math"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

type (
	frame  = lval.Activation
	value  = lval.Value
	signal = lval.Signal

	// expr gives one value.
	expr = func(*frame) value
	// test gives the truth of a value.
	test = func(*frame) bool
	// stmt runs a statement.
	stmt = func(*frame) signal
)

// maxDepth bounds the nesting of closures, and so the Go stack that one Lua call
// takes. Only a chain of hundreds of operators goes deeper.
const maxDepth = 256

// compiler compiles one function. Its registers are those of the locals, and then
// temporaries up to free.
type compiler struct {
	chunk *lower.Chunk
	at    *lower.Addresses
	inner func(int) *lval.Code

	free, registers int
	// captured has an entry for each local in scope.
	captured []bool
	// loopLocals is how many locals are in scope outside the innermost loop.
	loopLocals int
	labels     map[*syntax.Label]signal
	// steps is the block being compiled.
	steps   steps
	depth   int
	tooDeep bool
}

// Compile returns the body of a function, for one VM, and how many registers it uses.
// inner returns the code of one of chunk.Inner. ok is false if it nests too deeply.
func Compile(chunk *lower.Chunk, inner func(int) *lval.Code) (body stmt, registers int, ok bool) {
	tree, at, err := chunk.Tree()
	if err != nil {
		return nil, 0, false
	}
	c := &compiler{chunk: chunk, at: at, inner: inner, labels: map[*syntax.Label]signal{}}
	c.reserve(len(tree.Params))
	body = c.scope(tree.Body, tree.Params...).single()
	return body, c.registers, !c.tooDeep && c.registers <= math.MaxInt16
}

// reserve takes the next n registers and returns the first.
func (c *compiler) reserve(n int) int {
	c.free += n
	c.registers = max(c.registers, c.free)
	return c.free - n
}

// enter counts a level of nesting, and reports whether it is worth compiling.
func (c *compiler) enter() bool {
	c.depth++
	c.tooDeep = c.tooDeep || c.depth > maxDepth
	return !c.tooDeep
}

// leave ends what enter began, and frees the temporaries from free on.
func (c *compiler) leave(free int) {
	c.depth--
	c.free = free
}
