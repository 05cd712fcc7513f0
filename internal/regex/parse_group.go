package regex

import "strings"

const maxNameLength = 32

// group parses what follows an opening parenthesis.
func (p *parser) group() *node {
	switch {
	case p.accept("*FAIL)"), p.accept("*F)"):
		return asserting(never)
	case p.peek(0) == '*' && isLetter(p.peek(1)):
		p.fail("(*VERB) other than (*FAIL) is not supported", p.pos)
	case !p.accept("?"):
		return p.capture("")
	case p.accept(":"):
		return enclosed(nodeConcat, p.body(p.mode, false))
	case p.accept("|"):
		return enclosed(nodeConcat, p.body(p.mode, true))
	case p.accept(">"):
		return enclosed(nodeAtomic, p.body(p.mode, false))
	case p.atLook():
		return p.look()
	case p.accept("("):
		return p.conditional()
	case p.accept("P="):
		return p.byName(nodeBackref, ')')
	case p.accept("P>"), p.accept("&"):
		return p.byName(nodeCall, ')')
	case p.accept("P<"):
		return p.capture(p.name('>'))
	case p.accept("P"):
		p.fail("unrecognized character after (?P", p.pos)
	case p.accept("<"):
		if !isWord(p.peek(0)) {
			p.fail("unrecognized character after (?<", p.pos)
		}
		return p.capture(p.name('>'))
	case p.accept("'"):
		return p.capture(p.name('\''))
	case p.accept("R)"):
		return p.byNumber(nodeCall, 0)
	case p.peek(0) == 'C':
		p.fail("callouts are not supported", p.pos)
	case p.peek(0) == 'R' || p.atGroupNumber():
		call := p.byNumber(nodeCall, p.groupNumber())
		if !p.accept(")") {
			p.fail("(?R or (?[+-]digits must be followed by )", p.pos)
		}
		return call
	}
	return p.flagGroup()
}

func enclosed(kind nodeKind, branches []*node) *node {
	return &node{kind: kind, subs: []*node{alternatives(branches)}}
}

// body parses a group's branches under mode, and its closing parenthesis.
func (p *parser) body(mode Flags, renumber bool) []*node {
	p.depth++
	if p.depth > maxNesting {
		p.fail("parentheses are too deeply nested", p.pos)
	}
	outer := p.mode
	p.mode = mode
	branches := p.branches(renumber)
	if !p.accept(")") {
		p.fail("missing )", p.pos)
	}
	p.mode = outer
	p.depth--
	return branches
}

func (p *parser) capture(name string) *node {
	p.lastGroup++
	number := p.lastGroup
	if number > maxRepeat {
		p.fail("regular expression is too large", p.pos)
	}
	n := &node{kind: nodeCapture, groups: []int{number}}
	if number == len(p.names) {
		p.names = append(p.names, "")
		p.captures = append(p.captures, n)
	}
	if name != "" {
		p.nameGroup(number, name)
	}
	n.subs = []*node{alternatives(p.body(p.mode, false))}
	return n
}

func (p *parser) nameGroup(number int, name string) {
	for other, taken := range p.names {
		if other == number && taken != "" && taken != name {
			p.fail("different names for subpatterns of the same number are not allowed", p.pos-1)
		}
		if other != number && taken == name && p.mode&DupNames == 0 {
			p.fail("two named subpatterns have the same name", p.pos-1)
		}
	}
	p.names[number] = name
}

// name reads a group's name and the byte that ends it.
func (p *parser) name(end byte) string {
	if isDigit(p.peek(0)) {
		p.fail("group name must start with a non-digit", p.pos)
	}
	begin := p.pos
	for isWord(p.peek(0)) {
		p.pos++
	}
	switch {
	case p.peek(0) != end:
		p.fail("syntax error in subpattern name (missing terminator)", p.pos)
	case p.pos == begin:
		p.fail("subpattern name expected", p.pos)
	case p.pos-begin > maxNameLength:
		p.fail("subpattern name is too long (maximum 32 characters)", p.pos)
	}
	p.pos++
	return p.pattern[begin : p.pos-1]
}

func (p *parser) reference(n *node) *node {
	n.caseless = p.mode&Caseless != 0
	p.refs = append(p.refs, n)
	return n
}

func (p *parser) byName(kind nodeKind, end byte) *node {
	name := p.name(end)
	return p.reference(&node{kind: kind, name: name, offset: p.pos - 1})
}

func (p *parser) byNumber(kind nodeKind, number int) *node {
	offset := p.pos
	if kind != nodeCall {
		offset = len(p.pattern)
	}
	return p.reference(&node{kind: kind, groups: []int{number}, offset: offset})
}

func (p *parser) atGroupNumber() bool {
	return isDigit(p.peek(0)) || (p.peek(0) == '+' || p.peek(0) == '-') && isDigit(p.peek(1))
}

// groupNumber reads an absolute or, with a sign, a relative group number.
func (p *parser) groupNumber() int {
	ahead, back := p.accept("+"), p.accept("-")
	n := p.number()
	switch {
	case (ahead || back) && n == 0:
		p.fail("a numbered reference must not be zero", p.pos)
	case ahead:
		return p.lastGroup + n
	case back && n > p.lastGroup:
		p.fail("reference to non-existent subpattern", p.pos)
	case back:
		return p.lastGroup - n + 1
	}
	return n
}

func (p *parser) atLook() bool {
	b := p.peek(0)
	if b == '<' {
		b = p.peek(1)
	}
	return b == '=' || b == '!'
}

func (p *parser) look() *node {
	n := &node{kind: nodeLook, behind: p.accept("<"), negated: p.peek(0) == '!'}
	p.pos++
	n.subs = p.body(p.mode, false)
	n.offset = p.pos - 1
	return n
}

func (p *parser) conditional() *node {
	p.depth++
	condition := p.condition()
	p.depth--
	branches := p.body(p.mode, false)
	if len(branches) > 2 {
		p.fail("conditional group contains more than two branches", p.pos-1)
	}
	if len(branches) == 1 {
		branches = append(branches, &node{kind: nodeConcat})
	}
	return &node{kind: nodeIf, subs: append([]*node{condition}, branches...)}
}

func (p *parser) condition() *node {
	var n *node
	switch {
	case p.accept("?"):
		if !p.atLook() {
			p.fail("assertion expected after (?( or (?(?C)", p.pos-1)
		}
		return p.look()
	case p.accept("DEFINE)"):
		return asserting(never)
	case p.accept("R)"):
		return asserting(inCall)
	case p.accept("<"):
		n = p.byName(nodeSet, '>')
	case p.accept("'"):
		n = p.byName(nodeSet, '\'')
	case p.atGroupNumber():
		n = p.byNumber(nodeSet, p.groupNumber())
		if n.groups[0] == 0 {
			p.fail("invalid condition (?(0)", p.pos)
		}
	case isWord(p.peek(0)):
		return p.byName(nodeSet, ')')
	}
	if n == nil || !p.accept(")") {
		p.fail("malformed number or name after (?(", p.pos)
	}
	return n
}

// flagGroup parses the rest of (?i-s) or (?i-s:...).
func (p *parser) flagGroup() *node {
	letters := [...]Flags{Caseless, Multiline, DotAll, Extended, DupNames, Ungreedy, 0}
	mode, clearing := p.mode, false
	for {
		switch i := strings.IndexByte("imsxJUX", p.peek(0)); {
		case p.accept(")"):
			p.mode = mode
			return nil
		case p.accept(":"):
			return enclosed(nodeConcat, p.body(mode, false))
		case p.peek(0) == '-':
			clearing = true
		case i < 0:
			p.fail("unrecognized character after (? or (?-", p.pos)
		case clearing:
			mode &^= letters[i]
		default:
			mode |= letters[i]
		}
		p.pos++
	}
}
