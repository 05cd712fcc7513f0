package regex

import "strings"

// bracket parses [...].
func (p *parser) bracket() class {
	if p.posixEnd() > 0 {
		p.refuseCollating()
		p.fail("POSIX named classes are supported only within a class", p.pos)
	}
	p.pos++
	p.skipQuoteMarks()
	negated := !p.quoted && p.accept("^")
	// Only characters that were spelt out take part in caseless matching.
	var spelt, named class
	for first := p.flags&JavaScript == 0; ; first = false {
		p.skipQuoteMarks()
		if !first && !p.quoted && p.accept("]") {
			break
		}
		lo, set := p.member()
		if set != nil {
			named = append(named, set...)
			continue
		}
		spelt = append(spelt, charRange{lo, p.rangeEnd(lo)})
	}
	if p.mode&Caseless != 0 {
		spelt = spelt.folded(p.utf())
	}
	all := append(spelt, named...)
	if negated {
		return all.negated()
	}
	return all.normal()
}

// rangeEnd reads the "-z" of a range. A hyphen that no character follows is
// left to stand for itself.
func (p *parser) rangeEnd(lo rune) rune {
	p.skipQuoteMarks()
	hyphen := p.pos
	if p.quoted || !p.accept("-") {
		return lo
	}
	p.skipQuoteMarks()
	if p.quoted || p.peek(0) != ']' {
		if hi, set := p.member(); set == nil {
			if hi < lo {
				p.fail("range out of order in character class", p.pos-1)
			}
			return hi
		}
	}
	p.pos, p.quoted = hyphen, false
	return lo
}

// member reads a character, or a class such as \d or [:alpha:].
func (p *parser) member() (rune, class) {
	switch {
	case !p.more():
		p.fail("missing terminating ] for character class", p.pos)
	case p.quoted:
	case p.posixEnd() > 0:
		return 0, p.posix()
	case p.accept(`\`):
		if p.peek(0) == 'N' {
			p.fail(`\N is not supported in a class`, p.pos)
		}
		if strings.IndexByte("AzZG", p.peek(0)) >= 0 {
			p.fail("invalid escape sequence in character class", p.pos)
		}
		if c := p.classEscape(); c != nil {
			return 0, c
		}
		return p.charEscape(), nil
	}
	return p.nextChar(), nil
}

// posixEnd returns the length of the [:name:], [.x.] or [=x=] ahead, or 0.
func (p *parser) posixEnd() int {
	mark := p.peek(1)
	if p.peek(0) != '[' || mark != ':' && mark != '.' && mark != '=' {
		return 0
	}
	for i := 2; p.pos+i < len(p.pattern); i++ {
		switch b, next := p.peek(i), p.peek(i+1); {
		case b == '\\' && (next == ']' || next == '\\'):
			i++
		case b == ']', b == '[' && next == mark:
			return 0
		case b == mark && next == ']':
			return i + 2
		}
	}
	return 0
}

func (p *parser) refuseCollating() {
	if p.peek(1) != ':' {
		p.fail("POSIX collating elements are not supported", p.pos)
	}
}

func (p *parser) posix() class {
	p.refuseCollating()
	end := p.pos + p.posixEnd()
	p.pos += 2
	negated := p.accept("^")
	c := posixClass(p.pattern[p.pos : end-2])
	if c == nil {
		p.fail("unknown POSIX class name", p.pos)
	}
	p.pos = end
	if p.mode&Caseless != 0 {
		c = c.folded(false)
	}
	if negated {
		return c.negated()
	}
	return c
}
