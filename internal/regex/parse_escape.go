package regex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape parses what follows a backslash outside brackets.
func (p *parser) escape() *node {
	letter := p.peek(0)
	if i := strings.IndexByte("AzZbBG", letter); i >= 0 {
		p.pos++
		return asserting([...]assertion{atStart, atEnd, atFinalNewline, atWordEdge, atNoWordEdge, atSearchStart}[i])
	}
	switch {
	case p.accept("K"):
		return &node{kind: nodeKeep}
	case p.accept("R"):
		crlf := &node{kind: nodeConcat, subs: []*node{p.literal('\r'), p.literal('\n')}}
		return enclosed(nodeAtomic, []*node{crlf, matching(escapeClass('v'))})
	case letter == 'N':
		p.pos++
		if p.peek(0) == '{' && !p.atCount() {
			p.fail(perlOnly, p.pos-1)
		}
		return matching(pairs("\n\n").negated())
	case letter == 'X', letter == 'C' && p.utf():
		p.fail(`\`+string(rune(letter))+" is not supported", p.pos)
	case p.accept("C"):
		return matching(anyChar())
	case p.accept("g"):
		return p.numberedOrNamed()
	case p.accept("k"):
		end := p.openDelimiter()
		if end == 0 {
			p.fail(`\k is not followed by a braced, angle-bracketed, or quoted name`, p.pos-1)
		}
		return p.byName(nodeBackref, end)
	case '1' <= letter && letter <= '9':
		// A larger number is a reference only if that many groups came before.
		begin := p.pos
		if n := p.number(); n < 8 || n <= p.lastGroup {
			return p.byNumber(nodeBackref, n)
		}
		p.pos = begin
	}
	if c := p.classEscape(); c != nil {
		return matching(c)
	}
	return p.literal(p.charEscape())
}

const perlOnly = `PCRE does not support \L, \l, \N{name}, \U, or \u`

// openDelimiter reads { < or ' and returns its partner, or 0.
func (p *parser) openDelimiter() byte {
	i := strings.IndexByte("{<'", p.peek(0))
	if i < 0 {
		return 0
	}
	p.pos++
	return "}>'"[i]
}

// numberedOrNamed parses the rest of \g1, \g{-1}, \g{name} or \g<name>.
func (p *parser) numberedOrNamed() *node {
	const malformed = `\g is not followed by a braced, angle-bracketed, or quoted name/number or by a plain number`
	kind, end := nodeCall, p.openDelimiter()
	if end == 0 || end == '}' {
		kind = nodeBackref
	}
	if !p.atGroupNumber() {
		if end == 0 {
			p.fail(malformed, p.pos-1)
		}
		return p.byName(kind, end)
	}
	n := p.byNumber(kind, p.groupNumber())
	if end != 0 && !p.accept(string(rune(end))) {
		p.fail(malformed, p.pos)
	}
	if kind == nodeBackref && n.groups[0] == 0 {
		p.fail("a numbered reference must not be zero", p.pos-1)
	}
	return n
}

// classEscape parses an escape that stands for a class, or returns nil.
func (p *parser) classEscape() class {
	letter := p.peek(0)
	if c := escapeClass(letter); c != nil {
		p.pos++
		return c
	}
	if letter != 'p' && letter != 'P' {
		return nil
	}
	p.pos++
	begin, negated := p.pos, letter == 'P'
	var name string
	switch {
	case !p.more():
		p.fail(`malformed \P or \p sequence`, p.pos)
	case p.accept("{"):
		if !p.skipPast('}') {
			p.fail(`malformed \P or \p sequence`, p.pos)
		}
		var caret bool
		name, caret = strings.CutPrefix(p.pattern[begin+1:p.pos-1], "^")
		negated = negated != caret
	default:
		name = string(p.nextChar())
	}
	c := propertyClass(name)
	if c == nil {
		p.fail(`unknown property name after \P or \p`, p.pos-1)
	}
	if negated {
		return append(class{}, c.negated()...) // \P{Any} is empty, yet not nil
	}
	return c
}

// charEscape parses an escape that stands for one character.
func (p *parser) charEscape() rune {
	if !p.more() {
		p.fail(`\ at end of pattern`, p.pos)
	}
	if i := strings.IndexByte("abefnrt", p.peek(0)); i >= 0 {
		p.pos++
		return rune("\a\b\x1b\f\n\r\t"[i])
	}
	script := p.flags&JavaScript != 0
	switch char := p.nextChar(); {
	case '0' <= char && char <= '7':
		p.pos--
		value, _ := p.digits(8, 3)
		if value > 0xff && !p.utf() {
			p.fail(`octal value is greater than \377 in 8-bit non-UTF-8 mode`, p.pos-1)
		}
		return value
	case script && char == 'u':
		return p.exactHex(4, char)
	case script && char == 'x':
		return p.exactHex(2, char)
	case char == 'x' && p.accept("{"):
		return p.braced(16, `non-hex character in \x{} (closing brace missing?)`)
	case char == 'x':
		value, _ := p.digits(16, 2)
		return value
	case char == 'o':
		if !p.accept("{") {
			p.fail(`missing opening brace after \o`, p.pos-1)
		}
		return p.braced(8, `non-octal character in \o{} (closing brace missing?)`)
	case char == 'c':
		if !p.more() {
			p.fail(`\c at end of pattern`, p.pos)
		}
		if p.peek(0) > unicode.MaxASCII {
			p.fail(`\c must be followed by an ASCII character`, p.pos)
		}
		return unicode.ToUpper(p.nextChar()) ^ 0x40
	case char == 'l', char == 'L', char == 'u', char == 'U' && !script:
		p.fail(perlOnly, p.pos-1)
		return 0
	default:
		return char
	}
}

// digits reads up to most digits, saturating above the last character.
func (p *parser) digits(base, most int) (value rune, count int) {
	for ; count < most && p.more(); count++ {
		digit, err := strconv.ParseUint(p.rest()[:1], base, 8)
		if err != nil {
			break
		}
		value = min(value*rune(base)+rune(digit), unicode.MaxRune+1)
		p.pos++
	}
	return value, count
}

// exactHex reads JavaScript's \xHH or \uHHHH. With fewer digits, the letter
// stands for itself.
func (p *parser) exactHex(want int, letter rune) rune {
	value, count := p.digits(16, want)
	if count < want {
		p.pos -= count
		return letter
	}
	p.checkCodePoint(value, `character value in \u.... sequence is too large`)
	return value
}

func (p *parser) braced(base int, malformed string) rune {
	if p.peek(0) == '}' {
		p.fail(`digits missing in \x{} or \o{}`, p.pos)
	}
	value, _ := p.digits(base, unbounded)
	p.checkCodePoint(value, `character value in \x{} or \o{} is too large`)
	if !p.accept("}") {
		p.fail(malformed, p.pos)
	}
	return value
}

func (p *parser) checkCodePoint(value rune, tooLarge string) {
	if value > unicode.MaxRune || value > 0xff && !p.utf() {
		p.fail(tooLarge, p.pos)
	}
	if utf16.IsSurrogate(value) {
		p.fail("disallowed Unicode code point (>= 0xd800 && <= 0xdfff)", p.pos)
	}
}
