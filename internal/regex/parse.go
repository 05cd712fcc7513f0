package regex

import (
	"strings"
	"unicode/utf8"
)

// parser turns a pattern into a tree. It panics with a *SyntaxError.
type parser struct {
	*tree
	pos       int
	mode      Flags // the flags in force, as changed by (?i) and its kin
	lastGroup int
	depth     int
	quoted    bool // between \Q and \E
}

func parse(pattern string, flags Flags) *tree {
	p := parser{tree: &tree{pattern: pattern, names: []string{""}, captures: []*node{nil}}}
	if p.accept("(*UTF8)") || p.accept("(*UTF)") {
		flags |= UTF8
	}
	p.flags, p.mode = flags, flags
	if p.utf() {
		for i, char := range pattern {
			if char == utf8.RuneError && !strings.HasPrefix(pattern[i:], "\uFFFD") {
				p.fail("invalid UTF-8 string", i)
			}
		}
	}
	p.root = alternatives(p.branches(false))
	if p.more() {
		p.fail("unmatched parentheses", p.pos)
	}
	p.captures[0] = p.root
	p.resolve()
	return p.tree
}

func (p *parser) utf() bool    { return p.flags&UTF8 != 0 }
func (p *parser) more() bool   { return p.pos < len(p.pattern) }
func (p *parser) rest() string { return p.pattern[p.pos:] }

// peek returns the byte that lies ahead by n, or 0 past the end.
func (p *parser) peek(n int) byte {
	if p.pos+n < len(p.pattern) {
		return p.pattern[p.pos+n]
	}
	return 0
}

func (p *parser) accept(text string) bool {
	if !strings.HasPrefix(p.rest(), text) {
		return false
	}
	p.pos += len(text)
	return true
}

func (p *parser) nextChar() rune {
	char, size := rune(p.pattern[p.pos]), 1
	if p.utf() {
		char, size = utf8.DecodeRuneInString(p.rest())
	}
	p.pos += size
	return char
}

// number reads digits, saturating well above any number that is valid.
func (p *parser) number() int {
	n := 0
	for ; isDigit(p.peek(0)); p.pos++ {
		n = min(n*10+int(p.peek(0)-'0'), 1<<24)
	}
	return n
}

func alternatives(branches []*node) *node {
	if len(branches) == 1 {
		return branches[0]
	}
	return &node{kind: nodeAlternate, subs: branches}
}

// branches parses up to a closing parenthesis. With renumber, as in (?|...),
// every branch numbers its groups from the same point.
func (p *parser) branches(renumber bool) []*node {
	first, highest := p.lastGroup, p.lastGroup
	var list []*node
	for {
		list = append(list, p.sequence())
		highest = max(highest, p.lastGroup)
		if !p.accept("|") {
			p.lastGroup = highest
			return list
		}
		if renumber {
			p.lastGroup = first
		}
	}
}

func (p *parser) sequence() *node {
	seq := &node{kind: nodeConcat}
	for {
		p.skipIgnored()
		if !p.more() || !p.quoted && (p.peek(0) == '|' || p.peek(0) == ')') {
			return seq
		}
		if _, _, found := p.quantifier(); found {
			p.fail("nothing to repeat", p.pos-1)
		}
		atom := p.atom()
		if atom == nil {
			continue
		}
		if atom.kind != nodeAssert && atom.kind != nodeKeep {
			atom = p.repeated(atom)
		}
		seq.subs = append(seq.subs, atom)
	}
}

// skipQuoteMarks steps over \Q and \E, keeping track of which came last.
func (p *parser) skipQuoteMarks() {
	for {
		switch {
		case p.accept(`\E`):
			p.quoted = false
		case !p.quoted && p.accept(`\Q`):
			p.quoted = true
		default:
			return
		}
	}
}

func (p *parser) skipIgnored() {
	for p.skipQuoteMarks(); p.more() && !p.quoted; p.skipQuoteMarks() {
		switch b := p.peek(0); {
		case p.accept("(?#"):
			if !p.skipPast(')') {
				p.fail("missing ) after comment", p.pos)
			}
		case p.mode&Extended == 0:
			return
		case b == ' ' || '\t' <= b && b <= '\r':
			p.pos++
		case b == '#':
			p.skipPast('\n')
		default:
			return
		}
	}
}

func (p *parser) skipPast(end byte) bool {
	i := strings.IndexByte(p.rest(), end)
	if i < 0 {
		p.pos = len(p.pattern)
		return false
	}
	p.pos += i + 1
	return true
}

func (p *parser) quantifier() (least, most int, found bool) {
	switch {
	case p.quoted:
		return 0, 0, false
	case p.accept("*"):
		return 0, unbounded, true
	case p.accept("+"):
		return 1, unbounded, true
	case p.accept("?"):
		return 0, 1, true
	case !p.atCount():
		return 0, 0, false
	}
	p.pos++
	least = p.count()
	most = least
	if p.accept(",") {
		most = unbounded
		if p.peek(0) != '}' {
			most = p.count()
		}
	}
	if most < least {
		p.fail("numbers out of order in {} quantifier", p.pos)
	}
	p.pos++
	return least, most, true
}

// atCount tells {2,3} from a brace that stands for itself.
func (p *parser) atCount() bool {
	if p.peek(0) != '{' || !isDigit(p.peek(1)) {
		return false
	}
	const digits = "0123456789"
	rest := strings.TrimLeft(p.rest()[1:], digits)
	return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(rest, ","), digits), "}")
}

func (p *parser) count() int {
	n := p.number()
	if n > maxRepeat {
		p.fail("number too big in {} quantifier", p.pos)
	}
	return n
}

// repeated applies the quantifier that follows atom, if any.
func (p *parser) repeated(atom *node) *node {
	p.skipIgnored()
	least, most, found := p.quantifier()
	if !found {
		return atom
	}
	n := &node{kind: nodeRepeat, subs: []*node{atom}, min: least, max: most}
	p.skipIgnored()
	if !p.quoted && p.accept("+") {
		n.mode = possessive
	} else if inverted := !p.quoted && p.accept("?"); inverted != (p.mode&Ungreedy != 0) {
		n.mode = lazy
	}
	return n
}

// atom parses one item. It returns nil for one that only sets flags.
func (p *parser) atom() *node {
	switch {
	case p.quoted:
	case p.accept("("):
		return p.group()
	case p.accept(`\`):
		return p.escape()
	case p.accept("[[:<:]]"):
		return asserting(atWordStart)
	case p.accept("[[:>:]]"):
		return asserting(atWordEnd)
	case p.peek(0) == '[':
		return matching(p.bracket())
	case p.accept("."):
		if p.mode&DotAll != 0 {
			return matching(anyChar())
		}
		return matching(pairs("\n\n").negated())
	case p.accept("^"):
		if p.mode&Multiline != 0 {
			return asserting(atLineStart)
		}
		return asserting(atStart)
	case p.accept("$"):
		if p.mode&Multiline != 0 {
			return asserting(atLineEnd)
		}
		return asserting(atFinalNewline)
	}
	return p.literal(p.nextChar())
}

func asserting(a assertion) *node { return &node{kind: nodeAssert, assert: a} }
func matching(c class) *node      { return &node{kind: nodeClass, class: c} }

func (p *parser) literal(char rune) *node {
	if p.mode&Caseless != 0 {
		if c := (class{{char, char}}).folded(p.utf()); len(c) > 1 || c[0].lo != c[0].hi {
			return matching(c)
		}
	}
	return &node{kind: nodeLiteral, char: char}
}
