package regex

import "unicode/utf8"

type opcode uint8

const (
	opMatch    opcode = iota // the whole pattern has matched
	opReturn                 // the body of an opLook, opAtomic or opCall has matched
	opText                   // text
	opByte                   // one byte of set
	opRune                   // one UTF-8 character of class
	opBytes                  // min to max bytes of set
	opRunes                  // min to max UTF-8 characters of class
	opSplit                  // go to next; on failure, to other
	opJump                   // go to next
	opMark                   // store the position in register arg
	opLoop                   // go to next, unless nothing was consumed since the opMark of arg
	opClose                  // set group arg, which began at register other
	opAssert                 // test assert
	opBack                   // step back arg characters
	opAtomic                 // run the body that follows, then go to next
	opLook                   // try the body that follows; go to next if it matches, else to other
	opIfSet                  // go to next if one of groups is set, else to other
	opIfHolds                // go to next if assert holds, else to other
	opBackref                // the text of the first of groups that is set
	opCall                   // run the body at next
	opDiscards               // as opLook, but groups set in the body are unset again
)

// nowhere is the target of a branch that fails.
const nowhere = -1

// inst is one instruction. Unless its opcode says otherwise, the following one
// runs after it.
type inst struct {
	op          opcode
	mode        repeatMode
	assert      assertion
	caseless    bool
	next, other int
	arg         int
	min, max    int
	set         *byteSet
	// ahead holds the bytes with which what comes next can begin; nil if unknown.
	ahead  *byteSet
	text   string
	class  class
	groups []int
}

type compiler struct {
	*tree
	prog  []inst
	regs  int
	nodes int // compiled so far; unrolling may visit many and emit nothing
	calls []int
}

func compile(t *tree) *Regexp {
	c := compiler{tree: t, regs: 2 * len(t.names)}
	c.node(t.root)
	c.emit(inst{op: opMatch})
	// A group that is called gets a copy of its own, which ends by returning.
	entries := map[int]int{}
	for i := 0; i < len(c.calls); i++ {
		group := c.prog[c.calls[i]].arg
		if _, done := entries[group]; !done {
			entries[group] = len(c.prog)
			c.node(t.captures[group])
			c.emit(inst{op: opReturn})
		}
		c.prog[c.calls[i]].next = entries[group]
	}
	re := &Regexp{pattern: t.pattern, flags: t.flags, names: t.names, prog: c.prog, regs: c.regs}
	optimize(re, t)
	return re
}

func (c *compiler) emit(in inst) int {
	c.prog = append(c.prog, in)
	return len(c.prog) - 1
}

func (c *compiler) register() int {
	c.regs++
	return c.regs - 1
}

func (c *compiler) node(n *node) {
	c.nodes++
	if len(c.prog) > maxProgram || c.nodes > 4*maxProgram {
		c.fail("regular expression is too large", len(c.pattern))
	}
	switch n.kind {
	case nodeLiteral:
		c.sequence([]*node{n})
	case nodeClass:
		c.emit(c.characters(n, opByte, opRune))
	case nodeConcat:
		c.sequence(n.subs)
	case nodeAlternate:
		c.alternate(n.subs, c.node)
	case nodeCapture:
		begin := c.register()
		c.emit(inst{op: opMark, arg: begin})
		c.node(n.subs[0])
		c.emit(inst{op: opClose, arg: n.groups[0], other: begin})
	case nodeAtomic:
		c.atomic(func() { c.node(n.subs[0]) })
	case nodeRepeat:
		c.repeat(n)
	case nodeAssert:
		c.emit(inst{op: opAssert, assert: n.assert})
	case nodeLook:
		c.branch(n, nil, nil)
	case nodeIf:
		c.branch(n.subs[0], n.subs[1], n.subs[2])
	case nodeBackref:
		c.emit(inst{op: opBackref, groups: n.groups, caseless: n.caseless})
	case nodeCall:
		c.calls = append(c.calls, c.emit(inst{op: opCall, arg: n.groups[0]}))
	case nodeKeep:
		c.emit(inst{op: opMark, arg: 0})
	}
}

// sequence compiles nodes in order, joining neighbouring literals.
func (c *compiler) sequence(nodes []*node) {
	for len(nodes) > 0 {
		var text []byte
		for ; len(nodes) > 0 && nodes[0].kind == nodeLiteral; nodes = nodes[1:] {
			if c.flags&UTF8 != 0 {
				text = utf8.AppendRune(text, nodes[0].char)
			} else {
				text = append(text, byte(nodes[0].char))
			}
		}
		if text != nil {
			c.nodes += len(text) / 16
			c.emit(inst{op: opText, text: string(text)})
			continue
		}
		c.node(nodes[0])
		nodes = nodes[1:]
	}
}

// characters returns the instruction for a literal or class, in its form for
// single bytes wherever that is enough.
func (c *compiler) characters(n *node, narrow, wide opcode) inst {
	members, utf := n.class, c.flags&UTF8 != 0
	if n.kind == nodeLiteral {
		members = class{{n.char, n.char}}
	}
	if utf && !members.isASCII() {
		return inst{op: wide, set: members.firstBytes(true), class: members}
	}
	return inst{op: narrow, set: members.firstBytes(false)}
}

func (c *compiler) alternate(branches []*node, compileBranch func(*node)) {
	var exits []int
	for _, branch := range branches[:len(branches)-1] {
		split := c.emit(inst{op: opSplit, next: len(c.prog) + 1})
		compileBranch(branch)
		exits = append(exits, c.emit(inst{op: opJump}))
		c.prog[split].other = len(c.prog)
	}
	compileBranch(branches[len(branches)-1])
	for _, exit := range exits {
		c.prog[exit].next = len(c.prog)
	}
}

func (c *compiler) atomic(compileBody func()) {
	head := c.emit(inst{op: opAtomic})
	compileBody()
	c.emit(inst{op: opReturn})
	c.prog[head].next = len(c.prog)
}

// branch compiles a test and its outcomes. Without outcomes it is an assertion.
func (c *compiler) branch(test, yes, no *node) {
	head := len(c.prog)
	switch test.kind {
	case nodeSet:
		c.emit(inst{op: opIfSet, groups: test.groups})
	case nodeAssert:
		c.emit(inst{op: opIfHolds, assert: test.assert})
	default:
		c.look(test)
	}
	held, failed := len(c.prog), nowhere
	if yes != nil {
		c.node(yes)
		exit := c.emit(inst{op: opJump})
		failed = len(c.prog)
		c.node(no)
		c.prog[exit].next = len(c.prog)
	}
	if test.negated {
		held, failed = failed, held
	}
	c.prog[head].next, c.prog[head].other = held, failed
}

func (c *compiler) look(n *node) {
	op := opLook
	if n.negated {
		op = opDiscards
	}
	c.emit(inst{op: op})
	c.alternate(n.subs, func(branch *node) {
		if n.behind {
			fuel := 2*len(c.pattern) + 1000
			width := c.width(branch, &fuel)
			if width < 0 {
				c.fail("lookbehind assertion is not fixed length", n.offset)
			}
			c.emit(inst{op: opBack, arg: width})
		}
		c.node(branch)
	})
	c.emit(inst{op: opReturn})
}

func (c *compiler) repeat(n *node) {
	body := n.subs[0]
	for body.kind == nodeConcat && len(body.subs) == 1 {
		body = body.subs[0]
	}
	switch {
	case body.kind == nodeLiteral || body.kind == nodeClass:
		in := c.characters(body, opBytes, opRunes)
		in.min, in.max, in.mode = n.min, n.max, n.mode
		c.emit(in)
	case n.mode == possessive:
		c.atomic(func() { c.unroll(n, body) })
	default:
		c.unroll(n, body)
	}
}

// unroll compiles a repeated group as copies of it, as PCRE does.
func (c *compiler) unroll(n, body *node) {
	copies := n.min
	if n.max == unbounded {
		copies--
	}
	for range copies {
		c.node(body)
	}
	var skips []int
	if n.max != unbounded {
		for range n.max - n.min {
			skips = append(skips, c.emit(inst{op: opSplit}))
			c.node(body)
		}
	} else {
		if n.min == 0 {
			skips = append(skips, c.emit(inst{op: opSplit}))
		}
		c.loop(body, n.mode)
	}
	for _, skip := range skips {
		c.aim(skip, skip+1, len(c.prog), n.mode)
	}
}

// loop compiles body+. A round that consumes nothing is the last.
func (c *compiler) loop(body *node, mode repeatMode) {
	head := len(c.prog)
	if body.consumes() {
		c.node(body)
	} else {
		mark := c.register()
		c.emit(inst{op: opMark, arg: mark})
		c.node(body)
		c.emit(inst{op: opLoop, arg: mark, next: len(c.prog) + 1, other: len(c.prog) + 2})
	}
	split := c.emit(inst{op: opSplit})
	c.aim(split, head, split+1, mode)
}

func (c *compiler) aim(split, again, leave int, mode repeatMode) {
	if mode == lazy {
		again, leave = leave, again
	}
	c.prog[split].next, c.prog[split].other = again, leave
}
