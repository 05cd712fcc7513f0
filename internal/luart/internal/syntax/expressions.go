package syntax

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const unaryPriority = 8

// binaryOperator gives how tightly a token binds to its left and right, or 0.
func binaryOperator(k kind) (op Operator, left, right int) {
	switch k {
	case "or":
		return Or, 1, 1
	case "and":
		return And, 2, 2
	case "==":
		return Equal, 3, 3
	case "~=":
		return NotEqual, 3, 3
	case "<":
		return Less, 3, 3
	case "<=":
		return LessEqual, 3, 3
	case ">":
		return Greater, 3, 3
	case ">=":
		return GreaterEqual, 3, 3
	case "..":
		return Concat, 5, 4
	case "+":
		return Add, 6, 6
	case "-":
		return Sub, 6, 6
	case "*":
		return Mul, 7, 7
	case "/":
		return Div, 7, 7
	case "%":
		return Mod, 7, 7
	case "^":
		return Pow, 10, 9
	}
	return 0, 0, 0
}

// Opcode returns gopher-lua's opcode for one of Add to Negate.
func (op Operator) Opcode() int { return lua.OP_ADD + int(op-Add) }

// Unwrap returns e without its parentheses.
func Unwrap(e Expr) Expr {
	if paren, ok := e.(*Paren); ok {
		return paren.Inner
	}
	return e
}

// Truth reports whether e is a constant, and if so whether it counts as true.
func Truth(e Expr) (truth, isConstant bool) {
	switch e := Unwrap(e).(type) {
	case *Nil:
		return false, true
	case *Bool:
		return e.Value, true
	case *Number, *Wide, *String:
		return true, true
	}
	return false, false
}

func parenthesised(e Expr) Expr { return &Paren{Inner: Unwrap(e)} }

// settle moves a lookup to the line of the token just passed. LuaJIT delays a
// lookup until it sees what the value is for, and reports that line.
func (p *parser) settle(e Expr) {
	switch e := e.(type) {
	case *Index:
		e.Line = p.lastLine
	case *Global:
		e.Line = p.lastLine
	}
}

func (p *parser) expressions() []Expr {
	list := []Expr{p.expression()}
	for p.accept(",") {
		p.settle(list[len(list)-1])
		list = append(list, p.expression())
	}
	return list
}

func (p *parser) expression() Expr { return p.operators(0) }

// operators parses an expression whose operators bind tighter than limit.
func (p *parser) operators(limit int) Expr {
	p.nest()
	outer := p.height
	p.height = 0
	e := p.unary()
	for {
		op, left, right := binaryOperator(p.token.kind)
		if left <= limit {
			break
		}
		p.next()
		p.settle(e)
		operand := p.operators(right)
		e = foldBinary(&Binary{Op: op, Left: e, Right: operand, Line: p.lastLine})
		p.lengthen()
	}
	p.height = max(p.height, outer)
	p.nesting--
	return e
}

func foldBinary(e *Binary) Expr {
	if truth, ok := Truth(e.Left); ok && (e.Op == And && truth || e.Op == Or && !truth) {
		return parenthesised(e.Right)
	}
	a, okA := Unwrap(e.Left).(*Number)
	b, okB := Unwrap(e.Right).(*Number)
	if okA && okB && e.Op <= Pow {
		return &Number{Value: lval.Compute(e.Op.Opcode(), a.Value, b.Value)}
	}
	return e
}

func (p *parser) unary() Expr {
	var op Operator
	switch {
	case p.accept("not"):
		op = Not
	case p.accept("-"):
		op = Negate
	case p.accept("#"):
		op = Length
	default:
		return p.simple()
	}
	operand := p.operators(unaryPriority)
	if n, ok := Unwrap(operand).(*Number); ok && op == Negate {
		return &Number{Value: -n.Value}
	}
	if truth, ok := Truth(operand); ok && op == Not {
		return &Bool{Value: !truth}
	}
	return &Unary{Op: op, Operand: operand, Line: p.lastLine}
}

func (p *parser) simple() Expr {
	var e Expr
	switch p.token.kind {
	case tokenNumber:
		e = p.token.numeral
	case tokenString:
		e = &String{Value: p.token.text}
	case "nil":
		e = &Nil{}
	case "true", "false":
		e = &Bool{Value: p.token.kind == "true"}
	case "...":
		if !p.scope.function.IsVararg {
			p.failHere("cannot use '...' outside a vararg function")
		}
		e = &Vararg{}
	case "{":
		return p.table()
	case "function":
		p.next()
		return p.functionBody(p.line, false)
	default:
		return p.suffixed()
	}
	p.next()
	return e
}

func (p *parser) primary() Expr {
	if line := p.line; p.accept("(") {
		e := p.expression()
		p.expectClosing(")", "(", line)
		p.settle(e)
		return parenthesised(e)
	}
	if p.token.kind != tokenName {
		p.failHere("unexpected symbol")
	}
	return p.variable(p.expectName())
}

// suffixed parses a name or a parenthesis with its fields, indexes and calls.
func (p *parser) suffixed() Expr {
	outer := p.height
	p.height = 0
	for e := p.primary(); ; p.lengthen() {
		switch p.token.kind {
		case ".":
			e = p.field(e)
		case "[":
			key := p.bracketed()
			e = &Index{Object: e, Key: key, Line: p.lastLine}
		case ":":
			p.next()
			method := p.expectName()
			p.settle(e)
			e = p.arguments(&Call{Callee: e, Method: method, MethodLine: p.lastLine})
		case "(", "{", tokenString:
			e = p.arguments(&Call{Callee: e})
		default:
			p.height = max(p.height, outer)
			return e
		}
	}
}

func (p *parser) field(object Expr) Expr {
	p.next()
	key := &String{Value: p.expectName()}
	return &Index{Object: object, Key: key, Line: p.lastLine}
}

func (p *parser) bracketed() Expr {
	p.next()
	key := p.expression()
	p.expect("]")
	return key
}

func (p *parser) arguments(call *Call) Expr {
	call.Line = p.line
	switch {
	case p.token.kind == "{" || p.token.kind == tokenString:
		call.Args = []Expr{p.simple()}
	case !p.accept("("):
		p.failHere("function arguments expected")
	case !p.accept(")"):
		call.Args = p.expressions()
		p.expectClosing(")", "(", call.Line)
		p.settle(call.Args[len(call.Args)-1])
	}
	return call
}

func (p *parser) table() Expr {
	line, t := p.line, &Table{}
	p.next()
	for more := true; more && p.token.kind != "}"; more = p.accept(",") || p.accept(";") {
		var f Field
		if p.token.kind == "[" {
			f.Key = p.bracketed()
			p.expect("=")
		} else if p.token.kind == tokenName && p.lookahead() == "=" {
			f.Key = &String{Value: p.expectName()}
			p.next()
		}
		f.Value = p.expression()
		f.Line = p.lastLine
		t.Fields = append(t.Fields, f)
	}
	p.expectClosing("}", "{", line)
	return t
}
