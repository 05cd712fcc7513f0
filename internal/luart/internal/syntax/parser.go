package syntax

import (
	"fmt"
	"strings"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/textfile"
)

// The first three limits are those of OpenResty's LuaJIT.
const (
	maxNesting  = 200
	maxLocals   = 200
	maxUpvalues = 120
	// maxHeight bounds chains such as a+b+c or a.b.c, which nest without
	// brackets, so that walking the tree cannot exhaust the Go stack.
	maxHeight = 40000
)

type parser struct {
	lexer
	token token
	// ahead is the token after token, if its kind is not empty.
	ahead token
	// lastLine and lastEnd locate the token before token.
	lastLine, lastEnd int

	scope   *functionScope
	nesting int
	// height is that of the tallest finished part of the current expression.
	height int
}

// Parse returns the tree of a chunk. chunkName is Lua's: "@path", "=label" or
// the text itself. Its error is an *Error.
func Parse(source, chunkName string) (chunk *Function, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			if strings.Contains(source, "\x00") {
				r.Message += " (the source has NUL bytes: is it saved as UTF-8?)"
			}
			chunk, err = nil, r
		default:
			panic(r)
		}
	}()
	source = textfile.Decode(source)
	p := &parser{lexer: lexer{chunk: lval.ChunkID(chunkName), source: source, line: 1}}
	p.skipPreamble()
	p.next()
	chunk = &Function{IsVararg: true, Text: source}
	p.openFunction(chunk)
	chunk.Body = p.statements()
	if p.token.kind != tokenEOF {
		p.failExpected(tokenEOF)
	}
	chunk.EndLine = p.line
	p.closeFunction()
	return chunk, nil
}

func (p *parser) next() {
	p.lastLine, p.lastEnd = p.line, p.token.end
	if p.ahead.kind != "" {
		p.token, p.ahead = p.ahead, token{}
	} else {
		p.token = p.scan()
	}
}

func (p *parser) lookahead() kind {
	if p.ahead.kind == "" {
		p.ahead = p.scan()
	}
	return p.ahead.kind
}

func (p *parser) accept(k kind) bool {
	if p.token.kind != k {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(k kind) {
	if !p.accept(k) {
		p.failExpected(k)
	}
}

// expectClosing is expect for the partner of a token on an earlier line.
func (p *parser) expectClosing(closing, opening kind, line int) {
	if p.token.kind != closing && line != p.line {
		p.failHere(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", closing, opening, line))
	}
	p.expect(closing)
}

func (p *parser) expectName() string {
	name := p.token.text
	p.expect(tokenName)
	return name
}

func (p *parser) failExpected(k kind) { p.failHere("'" + string(k) + "' expected") }

// failHere blames the current token.
func (p *parser) failHere(message string) {
	t := p.token
	text := string(t.kind)
	switch {
	case t.kind == tokenName || t.kind == tokenNumber:
		text = t.text
	case t.kind == tokenString && p.source[t.start] == '[':
		text = p.source[t.start:t.end]
	case t.kind == tokenString:
		quote := p.source[t.start : t.start+1]
		text = quote + t.text + quote
	case text[0] < ' ' || text[0] == 0x7f:
		text = fmt.Sprintf("char(%d)", text[0])
	}
	p.failNear(message, text)
}

func (p *parser) nest() {
	p.nesting++
	if p.nesting >= maxNesting {
		p.fail("chunk has too many syntax levels")
	}
}

// lengthen accounts for one more link of a chain.
func (p *parser) lengthen() {
	p.height++
	if p.height > maxHeight {
		p.fail("function or expression too complex")
	}
}
