package lpeg

type opcode uint8

const (
	opEnd    opcode = iota
	opText          // match node.text
	opSet           // match a byte of node.first
	opSpan          // pass over all bytes of node.first
	opSkip          // pass over arg bytes
	opRunes         // match a character of the node's range
	opBack          // step back arg bytes
	opTest          // go to arg unless the next byte is in node.first
	opJump          // go to arg
	opChoice        // note that a failure goes on at arg
	opCommit        // drop the last choice, and go to arg
	opRenew         // move the last choice up to here, and go to arg
	opRewind        // drop the last choice, return to its place in the subject, and go to arg
	opRefuse        // drop the last choice, and fail
	opFail
	opCall
	opReturn
	opOpen  // begin the node's capture, whose value is at arg
	opClose // end a capture
	opMatchTime
)

type instruction struct {
	op   opcode
	arg  int
	node *node
}

type compiler struct {
	code []instruction
	// Of the innermost grammar: where its values begin, and its calls, whose arg is a rule as yet.
	grammar *grammar
	base    int
	calls   []int
}

// compile translates a tree that is not open.
func compile(root *node) []instruction {
	var c compiler
	c.node(root, 0)
	c.emit(opEnd, 0, nil)
	// A rule that ends with a call needs no stack, so a search may recurse once for each byte.
	for i, in := range c.code {
		if in.op == opCall && c.code[i+1].op == opReturn {
			c.code[i].op = opJump
		}
	}
	return c.code
}

func (c *compiler) emit(op opcode, arg int, n *node) int {
	c.code = append(c.code, instruction{op, arg, n})
	return len(c.code) - 1
}

// land points instructions at the next one to be emitted.
func (c *compiler) land(jumps ...int) {
	for _, at := range jumps {
		c.code[at].arg = len(c.code)
	}
}

// attempt emits n under a choice, and returns the instructions that leave when it fails.
func (c *compiler) attempt(n *node, base int) (exits []int) {
	if n.first != nil {
		exits = append(exits, c.emit(opTest, 0, n))
	}
	exits = append(exits, c.emit(opChoice, 0, nil))
	c.node(n, base)
	return exits
}

func (c *compiler) node(n *node, base int) {
	switch n.kind {
	case kindText:
		if n.text != "" {
			c.emit(opText, 0, n)
		}
	case kindSet:
		c.emit(opSet, 0, n)
	case kindSkip:
		c.emit(opSkip, n.n, nil)
	case kindRunes:
		c.emit(opRunes, 0, n)
	case kindSequence:
		c.node(n.left, base)
		c.node(n.right, base+n.offset)
	case kindChoice:
		c.land(c.alternatives(n, base, true)...)
	case kindAtLeast:
		c.atLeast(n, base)
	case kindAtMost:
		var exits []int
		for range n.n {
			exits = append(exits, c.attempt(n.left, base)...)
			c.emit(opCommit, len(c.code)+1, nil)
		}
		c.land(exits...)
	case kindAhead:
		exits := c.attempt(n.left, base)
		c.emit(opRewind, len(c.code)+2, nil)
		c.land(exits...)
		c.emit(opFail, 0, nil)
	case kindNot:
		exits := c.attempt(n.left, base)
		c.emit(opRefuse, 0, nil)
		c.land(exits...)
	case kindBehind:
		c.emit(opBack, n.left.length, nil)
		c.node(n.left, base)
	case kindReference:
		c.calls = append(c.calls, c.emit(opCall, c.grammar.targets[base-c.base], nil))
	case kindGrammar:
		c.rules(n.grammar, base)
	case kindCapture:
		c.emit(opOpen, base+n.offset, n)
		c.node(n.left, base)
		if n.capture == captureMatchTime {
			c.emit(opMatchTime, 0, nil)
		} else {
			c.emit(opClose, 0, nil)
		}
	}
}

// alternatives lays out nested choices in a row, and returns the instructions that leave on a match.
func (c *compiler) alternatives(n *node, base int, last bool) (matched []int) {
	switch {
	case n.kind == kindChoice:
		matched = c.alternatives(n.left, base, false)
		return append(matched, c.alternatives(n.right, base+n.offset, last)...)
	case last:
		c.node(n, base)
		return nil
	}
	exits := c.attempt(n, base)
	matched = []int{c.emit(opCommit, 0, nil)}
	c.land(exits...)
	return matched
}

func (c *compiler) atLeast(n *node, base int) {
	for range n.n {
		c.node(n.left, base)
	}
	if n.left.oneByte() {
		c.emit(opSpan, 0, n.left)
		return
	}
	exit := c.emit(opChoice, 0, nil)
	c.node(n.left, base)
	c.emit(opRenew, exit+1, nil)
	c.land(exit)
}

func (c *compiler) rules(g *grammar, base int) {
	outer := *c
	c.grammar, c.base, c.calls = g, base, []int{c.emit(opCall, 0, nil)}
	end, starts := c.emit(opJump, 0, nil), make([]int, len(g.rules))
	for i, r := range g.rules {
		starts[i] = len(c.code)
		c.node(r.body, base+r.offset)
		c.emit(opReturn, 0, nil)
	}
	c.land(end)
	for _, at := range c.calls {
		c.code[at].arg = starts[c.code[at].arg]
	}
	c.grammar, c.base, c.calls = outer.grammar, outer.base, outer.calls
}
