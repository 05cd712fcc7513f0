// Package syntax parses Lua 5.1 with LuaJIT's extensions into a tree whose
// names and labels are resolved. It refuses what LuaJIT refuses, in its words,
// and bounds the tree's depth. It generates no code and touches no VM.
//
// A Line in the tree is the line that LuaJIT reports when that operation
// fails, which is mostly the line of its last token.
package syntax

import "gateway/internal/luart/lval"

// Expr is an expression.
type Expr interface{ expr() }

// Stmt is a statement.
type Stmt interface{ stmt() *isStmt }

type isExpr struct{}

func (isExpr) expr() {}

type isStmt struct{ start int }

func (s *isStmt) stmt() *isStmt { return s }

// StartOf returns the line on which a statement other than a label begins.
func StartOf(s Stmt) int { return s.stmt().start }

// Local is a local variable, and also the expression that reads it in the
// function that declares it.
type Local struct {
	isExpr
	Name string
	// Slot is the number of the function's locals that are in scope before it.
	Slot int
	// Captured tells whether a nested function uses it.
	Captured bool
}

// Operator is a unary or binary operator.
type Operator uint8

// The operators.
const (
	Add Operator = iota
	Sub
	Mul
	Div
	Mod
	Pow
	Negate
	Not
	Length
	Concat
	Equal
	NotEqual
	Less
	LessEqual
	Greater
	GreaterEqual
	And
	Or
)

// The expressions.
type (
	// Nil is nil.
	Nil struct{ isExpr }
	// Bool is true or false.
	Bool struct {
		isExpr
		Value bool
	}
	// Number is a numeral, or arithmetic on numerals.
	Number struct {
		isExpr
		Value float64
	}
	// Wide is a numeral that ends in LL or ULL.
	Wide struct {
		isExpr
		Value lval.Wide
	}
	// String is a string literal, or a field's name.
	String struct {
		isExpr
		Value string
	}
	// Vararg is "...".
	Vararg struct{ isExpr }
	// Upvalue is a local of an enclosing function.
	Upvalue struct {
		isExpr
		Name string
		// Index is its place among this function's upvalues.
		Index int
		// Outer is what the enclosing function knows it as: *Local or *Upvalue.
		Outer Expr
	}
	// Global is a name that no local has.
	Global struct {
		isExpr
		Name string
		Line int
	}
	// Index is Object[Key].
	Index struct {
		isExpr
		Object, Key Expr
		Line        int
	}
	// Call is Callee(Args), or Callee:Method(Args) if Method is not empty.
	Call struct {
		isExpr
		Callee           Expr
		Method           string
		Args             []Expr
		Line, MethodLine int
	}
	// Paren is an expression cut to one value, which cannot be assigned to.
	Paren struct {
		isExpr
		Inner Expr
	}
	// Unary is Op Operand.
	Unary struct {
		isExpr
		Op      Operator
		Operand Expr
		Line    int
	}
	// Binary is Left Op Right.
	Binary struct {
		isExpr
		Op          Operator
		Left, Right Expr
		Line        int
	}
	// Table is a table constructor.
	Table struct {
		isExpr
		Fields []Field
	}
	// Function is a function's definition, or a whole chunk.
	Function struct {
		isExpr
		Params   []*Local
		IsVararg bool
		IsMethod bool
		Upvalues []*Upvalue
		Body     []Stmt
		// Line is 0 for a chunk.
		Line, EndLine int
		// Text is the source after the opening parenthesis, which is on TextLine.
		Text     string
		TextLine int
	}
)

// Field is one entry of a constructor. Key is nil for a positional item.
type Field struct {
	Key, Value Expr
	Line       int
}

// Clause is one condition of an if statement, with its block.
type Clause struct {
	Cond Expr
	Body []Stmt
	Line int
}

// The statements.
type (
	// Declare is "local Names = Values".
	Declare struct {
		isStmt
		Names  []*Local
		Values []Expr
		Line   int
	}
	// LocalFunction is "local function Name".
	LocalFunction struct {
		isStmt
		Name     *Local
		Function *Function
	}
	// Assign is "Targets = Values", or a function statement.
	Assign struct {
		isStmt
		Targets, Values []Expr
		Line            int
	}
	// CallStmt is a call whose results are dropped.
	CallStmt struct {
		isStmt
		Call *Call
	}
	// Do is a block.
	Do struct {
		isStmt
		Body []Stmt
	}
	// If is an if statement.
	If struct {
		isStmt
		Clauses []Clause
		Else    []Stmt
	}
	// While is a while loop.
	While struct {
		isStmt
		Cond Expr
		Body []Stmt
		Line int
	}
	// Repeat is a repeat loop. Cond sees the locals of Body.
	Repeat struct {
		isStmt
		Body []Stmt
		Cond Expr
		Line int
	}
	// For is a numeric or generic for loop. Names begins with the loop's three
	// hidden variables. A numeric loop has exactly three Values.
	For struct {
		isStmt
		Numeric        bool
		Names          []*Local
		Values         []Expr
		Body           []Stmt
		Line, HeadLine int
	}
	// Return is a return statement.
	Return struct {
		isStmt
		Values []Expr
		Line   int
	}
	// Break leaves the innermost loop.
	Break struct{ isStmt }
	// Goto jumps to Label.
	Goto struct {
		isStmt
		Label *Label
		Line  int
	}
	// Label is "::Name::".
	Label struct {
		isStmt
		Name string
		// Locals is how many of the function's locals are in scope at it.
		Locals int
	}
)
