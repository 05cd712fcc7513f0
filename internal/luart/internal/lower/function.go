package lower

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

const (
	// maxRegisters leaves room in a byte for one that the code never uses.
	maxRegisters = 253
	// noRegister is an operand that a place does not have.
	noRegister = 255
)

// generator emits the code of one function. Locals live in the register of
// their slot, and temporaries above them, up to free.
type generator struct {
	chunk *Chunk
	proto *lua.FunctionProto
	// at has nil maps unless Chunk.Tree has asked for them.
	at Addresses
	// line is given to the instructions being emitted.
	line int
	free int

	constants map[lua.LValue]int
	// numbers are keyed by their bits, to tell -0 from 0 and to find NaN.
	numbers map[uint64]int
	locals  []activeLocal
	labels  map[*syntax.Label]*labelState
	loop    *loopState

	lastFields   []syntax.Field
	lastTemplate Template
}

type activeLocal struct {
	captured bool
	debug    *lua.DbgLocalInfo
}

// generate compiles f. Given at, it fills that in and leaves the inner functions out.
func generate(f *syntax.Function, chunkName string, at *Addresses) *Chunk {
	g := newGenerator(f, chunkName)
	if at != nil {
		g.at = *at
	}
	g.emit(lua.OP_NOP, 0, 0, 0) // where the call itself polls
	g.statements(f.Body)
	g.line = f.EndLine
	g.emit(lua.OP_RETURN, 0, 1, 0)
	g.deactivate(0)
	p := g.proto
	p.Constants = append(p.Constants, originOf(f))
	p.Code, p.DbgSourcePositions = slices.Clone(p.Code), slices.Clone(p.DbgSourcePositions)
	return g.chunk
}

func newGenerator(f *syntax.Function, chunkName string) *generator {
	p := &lua.FunctionProto{
		SourceName:      chunkName,
		LineDefined:     f.Line,
		LastLineDefined: f.EndLine,
		NumUpvalues:     uint8(len(f.Upvalues)),
		NumParameters:   uint8(len(f.Params)),
	}
	if f.IsVararg {
		p.IsVarArg = lua.VarArgIsVarArg
	}
	chunk := &Chunk{Proto: p}
	for _, upvalue := range f.Upvalues {
		p.DbgUpvalues = append(p.DbgUpvalues, upvalue.Name)
		switch outer := upvalue.Outer.(type) {
		case *syntax.Local:
			chunk.Captures = append(chunk.Captures, lval.Capture{InRegister: true, Index: outer.Slot})
		case *syntax.Upvalue:
			chunk.Captures = append(chunk.Captures, lval.Capture{Index: outer.Index})
		}
	}
	g := &generator{
		chunk:     chunk,
		proto:     p,
		line:      max(f.Line, 1),
		constants: map[lua.LValue]int{},
		numbers:   map[uint64]int{},
	}
	g.reserve(len(f.Params))
	g.activate(f.Params...)
	return g
}

// fail abandons the compilation; compile recovers the error.
func (g *generator) fail(message string) {
	panic(&syntax.Error{Chunk: lval.ChunkID(g.proto.SourceName), Line: g.line, Message: message})
}

func (g *generator) pc() int { return len(g.proto.Code) }

func (g *generator) add(in vmview.Instruction) {
	g.proto.Code = append(g.proto.Code, uint32(in))
	g.proto.DbgSourcePositions = append(g.proto.DbgSourcePositions, g.line)
}

func (g *generator) emit(op, a, b, c int) { g.add(vmview.ABC(op, a, b, c)) }

// need makes sure that the frame has n registers.
func (g *generator) need(n int) {
	if n > maxRegisters {
		g.fail("function or expression too complex")
	}
	g.proto.NumUsedRegisters = max(g.proto.NumUsedRegisters, uint8(n+1))
}

// reserve takes the next n registers and returns the first.
func (g *generator) reserve(n int) int {
	g.free += n
	g.need(g.free)
	return g.free - n
}

func (g *generator) constant(v lua.LValue) int {
	if n, ok := v.(lua.LNumber); ok {
		return intern(g, g.numbers, math.Float64bits(float64(n)), v)
	}
	return intern(g, g.constants, v, v)
}

func intern[K comparable](g *generator, known map[K]int, key K, v lua.LValue) int {
	index, ok := known[key]
	if !ok {
		index = len(g.proto.Constants)
		if index > vmview.MaxBx {
			g.fail("function has too many constants")
		}
		g.proto.Constants = append(g.proto.Constants, v)
		known[key] = index
	}
	return index
}

func (g *generator) loadConstant(register int, v lua.LValue) {
	g.add(vmview.ABx(lua.OP_LOADK, register, g.constant(v)))
}

func (g *generator) move(to, from int) {
	if to != from {
		g.emit(lua.OP_MOVE, to, from, 0)
	}
}

// jump emits a jump with no target yet, and returns its address.
func (g *generator) jump() int {
	g.emit(lua.OP_JMP, 0, 0, 0)
	return g.pc() - 1
}

// aim sets the target of jumps, or of a loop's instruction.
func (g *generator) aim(target int, jumps ...int) {
	for _, at := range jumps {
		distance := target - (at + 1)
		if distance > vmview.MaxJump || distance < -vmview.MaxJump {
			g.fail("control structure too long")
		}
		in := vmview.Instruction(g.proto.Code[at])
		g.proto.Code[at] = uint32(vmview.ABx(in.Op(), in.A(), distance+vmview.MaxJump))
	}
}

// land aims jumps at the next instruction.
func (g *generator) land(jumps ...int) { g.aim(g.pc(), jumps...) }

// activate brings locals, whose registers are reserved, into scope.
func (g *generator) activate(locals ...*syntax.Local) {
	for _, local := range locals {
		debug := &lua.DbgLocalInfo{Name: local.Name, StartPc: g.pc()}
		g.proto.DbgLocals = append(g.proto.DbgLocals, debug)
		g.locals = append(g.locals, activeLocal{local.Captured, debug})
	}
}

// deactivate ends the scope of all but the first keep locals.
func (g *generator) deactivate(keep int) {
	for _, local := range g.locals[keep:] {
		local.debug.EndPc = g.pc()
	}
	g.locals, g.free = g.locals[:keep], keep
}

func (g *generator) anyCaptured(from int) bool {
	return slices.ContainsFunc(g.locals[from:], func(l activeLocal) bool { return l.captured })
}

// closeFrom gives closures their own copy of the locals about to be left.
func (g *generator) closeFrom(from int) {
	if g.anyCaptured(from) {
		g.emit(lua.OP_CLOSE, from, 0, 0)
	}
}

func (g *generator) closure(f *syntax.Function, to int) {
	index := len(g.chunk.Inner)
	if index > vmview.MaxBx {
		g.fail("function has too many constants")
	}
	var inner *Chunk
	if g.at.Functions == nil {
		inner = generate(f, g.proto.SourceName, nil)
		inner.Outer = g.chunk
	}
	g.chunk.Inner = append(g.chunk.Inner, inner)
	note(g.at.Functions, f, index)
	g.line = f.EndLine
	g.add(vmview.ABx(lua.OP_CLOSURE, to, index))
}

// emitFor emits the instruction that stands for e.
func (g *generator) emitFor(e syntax.Expr, in vmview.Instruction) {
	g.add(in)
	note(g.at.Exprs, e, g.pc())
}
