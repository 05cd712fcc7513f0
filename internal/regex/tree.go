package regex

type nodeKind uint8

const (
	nodeLiteral nodeKind = iota // char, exactly
	nodeClass                   // one character of class
	nodeConcat
	nodeAlternate
	nodeCapture
	nodeAtomic
	nodeRepeat
	nodeAssert
	nodeLook
	nodeBackref
	nodeCall
	nodeIf   // subs are the condition and the two branches
	nodeSet  // the condition that one of groups is set
	nodeKeep // \K
)

type repeatMode uint8

const (
	greedy repeatMode = iota
	lazy
	possessive
)

const unbounded = int(^uint(0) >> 1)

type assertion uint8

const (
	atStart assertion = iota
	atLineStart
	atEnd
	atFinalNewline
	atLineEnd
	atWordEdge
	atNoWordEdge
	atWordStart
	atWordEnd
	atSearchStart
	inCall
	never
)

// node is a piece of a parsed pattern. Inline flags are already applied.
type node struct {
	kind     nodeKind
	mode     repeatMode
	assert   assertion
	negated  bool // nodeLook
	behind   bool // nodeLook
	caseless bool // nodeBackref
	char     rune
	class    class
	subs     []*node
	min, max int
	groups   []int  // the group captured, or those referred to
	name     string // a reference that is resolved into groups once all are known
	offset   int    // where an error found after parsing is reported
}

// tree is a parsed pattern.
type tree struct {
	pattern  string
	flags    Flags
	root     *node
	names    []string
	captures []*node // by group number; 0 is the root
	refs     []*node // the nodes that refer to a group
}

func (t *tree) fail(reason string, offset int) {
	panic(&SyntaxError{Pattern: t.pattern, Reason: reason, Offset: min(offset, len(t.pattern))})
}

// resolve checks references, which may point forward.
func (t *tree) resolve() {
	for _, n := range t.refs {
		for number, name := range t.names {
			if n.name != "" && name == n.name {
				n.groups = append(n.groups, number)
			}
		}
		if len(n.groups) == 0 || n.groups[0] >= len(t.names) {
			t.fail("reference to non-existent subpattern", n.offset)
		}
	}
}

// width returns how many characters n always matches, or -1 if that varies.
// fuel bounds the walk, which may follow calls in a circle.
func (t *tree) width(n *node, fuel *int) int {
	*fuel--
	if *fuel < 0 {
		return -1
	}
	switch n.kind {
	case nodeLiteral, nodeClass:
		return 1
	case nodeAssert, nodeLook, nodeKeep:
		return 0
	case nodeConcat, nodeCapture, nodeAtomic:
		sum := 0
		for _, sub := range n.subs {
			w := t.width(sub, fuel)
			sum += w
			if w < 0 || sum > maxRepeat {
				return -1
			}
		}
		return sum
	case nodeAlternate:
		return t.commonWidth(n.subs, fuel)
	case nodeIf:
		return t.commonWidth(n.subs[1:], fuel)
	case nodeCall:
		return t.width(t.captures[n.groups[0]], fuel)
	case nodeRepeat:
		if w := t.width(n.subs[0], fuel); w >= 0 && n.min == n.max {
			return w * n.min
		}
	}
	return -1
}

func (t *tree) commonWidth(branches []*node, fuel *int) int {
	w := t.width(branches[0], fuel)
	for _, branch := range branches[1:] {
		if t.width(branch, fuel) != w {
			return -1
		}
	}
	return w
}

// consumes reports whether n is sure to match at least one character.
func (n *node) consumes() bool {
	switch n.kind {
	case nodeLiteral, nodeClass:
		return true
	case nodeConcat, nodeCapture, nodeAtomic:
		for _, sub := range n.subs {
			if sub.consumes() {
				return true
			}
		}
	case nodeAlternate:
		for _, sub := range n.subs {
			if !sub.consumes() {
				return false
			}
		}
		return true
	case nodeRepeat:
		return n.min > 0 && n.subs[0].consumes()
	}
	return false
}
