package vmview

// Instruction is one word of gopher-lua's bytecode.
type Instruction uint32

// The ranges of an instruction's operands.
const (
	// ConstantBit marks a B or C operand as an index into the constants.
	ConstantBit = 1 << 8
	// MaxBx is the largest Bx operand.
	MaxBx = 1<<18 - 1
	// MaxJump is the longest jump, in either direction.
	MaxJump = MaxBx >> 1
)

// ABC encodes an instruction with three operands.
func ABC(op, a, b, c int) Instruction { return Instruction(op<<26 | a<<18 | c<<9 | b) }

// ABx encodes an instruction with one wide operand.
func ABx(op, a, bx int) Instruction { return Instruction(op<<26 | a<<18 | bx) }

// Op returns the opcode, one of lua.OP_*.
func (i Instruction) Op() int { return int(i >> 26) }

// A returns the first operand.
func (i Instruction) A() int { return int(i>>18) & 0xff }

// B returns the second operand.
func (i Instruction) B() int { return int(i & 0x1ff) }

// C returns the third operand.
func (i Instruction) C() int { return int(i>>9) & 0x1ff }

// Bx returns the wide operand.
func (i Instruction) Bx() int { return int(i & MaxBx) }

// Jump returns the wide operand as a distance from the next instruction.
func (i Instruction) Jump() int { return i.Bx() - MaxJump }

// Current returns the instruction that a frame of a Lua function is executing.
func (f *Frame) Current() Instruction { return Instruction(f.Fn.Proto.Code[max(f.Pc-1, 0)]) }
