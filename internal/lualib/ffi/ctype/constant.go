package ctype

import (
	"slices"
	"strconv"
	"strings"
)

// Wrap cuts n to the integer type t.
func (t *Type) Wrap(n int64) int64 {
	unused := 64 - 8*t.size
	if t.Unsigned {
		return int64(uint64(n) << unused >> unused)
	}
	return n << unused >> unused
}

// operators lists C's binary operators, from the loosest to the tightest.
var operators = [][]string{
	{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
}

// expression evaluates a constant expression of integers.
func (p *parser) expression() int64 {
	p.nest()
	defer p.unnest()
	condition := p.binary(0)
	if !p.accept("?") {
		return condition
	}
	yes := p.expression()
	p.expect(":")
	if no := p.expression(); condition == 0 {
		return no
	}
	return yes
}

func (p *parser) binary(level int) int64 {
	if level == len(operators) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for slices.Contains(operators[level], p.token.text) {
		operator := p.next()
		left = p.apply(operator, left, p.binary(level+1))
	}
	return left
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (p *parser) apply(operator string, a, b int64) int64 {
	switch operator {
	case "|":
		return a | b
	case "^":
		return a ^ b
	case "&":
		return a & b
	case "<<":
		return a << (b & 63)
	case ">>":
		return a >> (b & 63)
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/", "%":
		if b == 0 {
			p.failPlainly("invalid value")
		}
		if operator == "/" {
			return a / b
		}
		return a % b
	}
	return truth(map[string]bool{
		"||": a != 0 || b != 0, "&&": a != 0 && b != 0, "==": a == b, "!=": a != b, "<": a < b, ">": a > b, "<=": a <= b, ">=": a >= b,
	}[operator])
}

func (p *parser) unary() int64 {
	p.nest()
	defer p.unnest()
	switch {
	case p.accept("+"):
		return p.unary()
	case p.accept("-"):
		return -p.unary()
	case p.accept("~"):
		return ^p.unary()
	case p.accept("!"):
		return truth(p.unary() == 0)
	case p.accept("sizeof"):
		p.expect("(")
		size := int64(p.typeName().Size())
		p.needSize(size)
		p.expect(")")
		return size
	case p.accept("("):
		return p.parenthesis()
	case p.token.kind == tokenNumber:
		return p.number()
	}
	symbol, known := p.scope.symbols[p.token.text]
	if !known || symbol.Link != "" {
		p.fail("unexpected symbol")
	}
	p.next()
	return symbol.Value
}

// parenthesis reads a cast or an expression, after its opening.
func (p *parser) parenthesis() int64 {
	if !p.startsType() {
		n := p.expression()
		p.expect(")")
		return n
	}
	t := p.typeName()
	if t.Kind != Integer {
		p.fail("invalid value")
	}
	p.expect(")")
	return t.Wrap(p.unary())
}

func (p *parser) number() int64 {
	n, err := strconv.ParseInt(strings.TrimRight(p.token.text, "uUlL"), 0, 64)
	if character, bad := strconv.Unquote(p.token.text); bad == nil && len(character) == 1 {
		n, err = int64(character[0]), nil
	}
	if err != nil {
		p.fail("malformed number")
	}
	p.next()
	return n
}
