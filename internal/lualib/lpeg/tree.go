// Package lpeg is LPeg: parsing expression grammars, compiled to a small machine.
// Trees and programs are immutable and hold no Lua value, so workers share them.
// They name Lua values by position in a list that each pattern object keeps.
package lpeg

const (
	// maxSize bounds a pattern's nodes once its repetitions are written out.
	maxSize = 1 << 20
	// maxDepth bounds the recursion over a tree.
	maxDepth = 50_000
	// variable is the length of a pattern whose matches differ in length.
	variable = -1
)

type charset [4]uint64

func (s *charset) add(c byte)      { s[c>>6] |= 1 << (c & 63) }
func (s *charset) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *charset) union(t *charset) *charset {
	return &charset{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func (s *charset) without(t *charset) *charset {
	return &charset{s[0] &^ t[0], s[1] &^ t[1], s[2] &^ t[2], s[3] &^ t[3]}
}

// addRange adds the bytes from ends[0] to ends[1].
func (s *charset) addRange(ends string) {
	for c := int(ends[0]); c <= int(ends[1]); c++ {
		s.add(byte(c))
	}
}

type kind uint8

const (
	kindText      kind = iota // the bytes of text
	kindSet                   // one byte of first
	kindSkip                  // any n bytes
	kindRunes                 // one UTF-8 character from n to high
	kindSequence              // left, then right
	kindChoice                // left, or else right
	kindAtLeast               // left, n times or more
	kindAtMost                // left, up to n times
	kindAhead                 // left, consuming nothing
	kindNot                   // anything but left, consuming nothing
	kindBehind                // left, ending here
	kindReference             // the rule whose key is value 0
	kindGrammar
	kindCapture // left, as a capture of the kind capture
)

type node struct {
	kind        kind
	capture     captureKind
	left, right *node
	text        string
	n, high     int
	// offset is how many values belong to left. After them come right's, or a capture's own.
	offset  int
	grammar *grammar

	size, depth int
	length      int
	// first has the bytes that a match can begin with. It is nil if that is not known.
	first *charset
	// open is set if a reference awaits its grammar. nullable counts that as consuming input.
	open, nullable, captures bool
}

func textNode(text string) *node {
	n := &node{kind: kindText, text: text, size: 1, length: len(text), nullable: text == ""}
	if text != "" {
		n.first = new(charset)
		n.first.add(text[0])
	}
	return n
}

func setNode(s *charset) *node { return &node{kind: kindSet, first: s, size: 1, length: 1} }

func skipNode(count int) *node {
	switch count {
	case 0:
		return textNode("")
	case 1:
		return setNode(&charset{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1})
	}
	return &node{kind: kindSkip, n: count, size: 1, length: count}
}

// oneByte reports whether n matches exactly the bytes of n.first.
func (n *node) oneByte() bool { return n.kind == kindSet || n.kind == kindText && len(n.text) == 1 }

// around returns a node that matches what inner does.
func around(k kind, inner *node) *node {
	return &node{
		kind: k, left: inner, size: inner.size + 1, depth: inner.depth + 1, length: inner.length,
		first: inner.first, open: inner.open, nullable: inner.nullable, captures: inner.captures,
	}
}

func predicate(k kind, inner *node) *node {
	n := around(k, inner)
	n.length, n.first, n.nullable = 0, nil, true
	return n
}

func repetition(k kind, inner *node, count int) *node {
	n := around(k, inner)
	n.n, n.length, n.size = count, variable, (inner.size+1)*(min(count, maxSize)+1)
	if k == kindAtMost || count == 0 {
		n.first, n.nullable = nil, true
	}
	return n
}

func pair(k kind, left, right *node, offset int) *node {
	return &node{
		kind: k, left: left, right: right, offset: offset, length: variable,
		size: left.size + right.size + 1, depth: max(left.depth, right.depth) + 1,
		open: left.open || right.open, captures: left.captures || right.captures,
	}
}

func sequence(left, right *node, offset int) *node {
	n := pair(kindSequence, left, right, offset)
	n.nullable, n.first = left.nullable && right.nullable, left.first
	if left.length != variable && right.length != variable {
		n.length = left.length + right.length
	}
	return n
}

func choice(left, right *node, offset int) *node {
	if left.oneByte() && right.oneByte() {
		return setNode(left.first.union(right.first))
	}
	n := pair(kindChoice, left, right, offset)
	n.nullable = left.nullable || right.nullable
	if left.first != nil && right.first != nil {
		n.first = left.first.union(right.first)
	}
	if left.length == right.length {
		n.length = left.length
	}
	return n
}
