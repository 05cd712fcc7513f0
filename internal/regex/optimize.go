package regex

import (
	"strings"
	"unicode/utf8"
)

// optimize works out what can be known before a match: which bytes each choice
// may begin with, and where in a subject a match may begin.
func optimize(re *Regexp, t *tree) {
	const nearby = 48 // instructions looked at for one choice
	for pc := range re.prog {
		switch in := &re.prog[pc]; in.op {
		case opSplit:
			in.ahead = firstBytes(re.prog, in.next, nearby)
		case opBytes, opRunes:
			in.ahead = firstBytes(re.prog, pc+1, nearby)
			// Giving a character back is useless if what follows cannot take it.
			if in.min == in.max || in.ahead != nil && !in.ahead.meets(in.set) {
				in.mode = possessive
			}
		}
	}
	re.start = planStart(re, t)
}

// firstBytes returns the bytes that a match from pc can begin with. It returns
// nil if the match may be empty, or if fuel instructions did not tell.
func firstBytes(prog []inst, pc, fuel int) *byteSet {
	var set byteSet
	for todo := []int{pc}; len(todo) > 0; fuel-- {
		pc, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if fuel == 0 {
			return nil
		}
		switch in := &prog[pc]; in.op {
		case opText:
			set.add(in.text[0])
		case opByte, opRune:
			set.addAll(in.set)
		case opBytes, opRunes:
			set.addAll(in.set)
			if in.min == 0 {
				todo = append(todo, pc+1)
			}
		case opSplit, opLoop:
			todo = append(todo, in.next, in.other)
		case opJump:
			todo = append(todo, in.next)
		case opMark, opClose:
			todo = append(todo, pc+1)
		default:
			return nil
		}
	}
	return &set
}

// startPlan finds the positions at which a match is worth trying.
type startPlan struct {
	anchored bool     // only where the search starts
	utf      bool     // never inside a character
	prefix   string   // every match begins with it
	needed   string   // every match holds it
	bytes    *byteSet // every match begins with one of them
	// run is the set of a leading [...]+. An attempt that failed has already
	// tried every way to go on from within that run.
	run *byteSet
	// afterRun is the literal that follows run, which is quicker to look for.
	afterRun string
}

func planStart(re *Regexp, t *tree) startPlan {
	plan := startPlan{anchored: re.flags&Anchored != 0, utf: re.flags&UTF8 != 0}
	pc, asserted := 0, false
	for ; re.prog[pc].op == opMark || re.prog[pc].op == opAssert; pc++ {
		if in := &re.prog[pc]; in.op == opAssert {
			asserted = true
			plan.anchored = plan.anchored || in.assert == atStart || in.assert == atSearchStart
		}
	}
	switch in := &re.prog[pc]; {
	case in.op == opText:
		plan.prefix = in.text
		return plan
	case in.op == opBytes && in.max == unbounded && !asserted && len(t.refs) == 0:
		plan.run = in.set
		next := pc + 1
		for re.prog[next].op == opClose || re.prog[next].op == opMark {
			next++
		}
		plan.afterRun = re.prog[next].text
	}
	plan.bytes = firstBytes(re.prog, pc, 2*len(re.prog))
	if !plan.anchored {
		plan.needed = neededText(re.prog)
	}
	return plan
}

// neededText returns the longest literal before the program's first branch.
func neededText(prog []inst) string {
	longest := ""
	for pc := range prog {
		switch in := &prog[pc]; in.op {
		case opText:
			if len(in.text) > len(longest) {
				longest = in.text
			}
		case opByte, opRune, opBytes, opRunes, opMark, opClose, opAssert:
		default:
			return longest
		}
	}
	return longest
}

// first returns the first position to try, or -1.
func (p *startPlan) first(s string, pos int) int {
	switch {
	case p.anchored && strings.HasPrefix(s[pos:], p.prefix):
		return pos
	case p.anchored, !strings.Contains(s[pos:], p.needed):
		return -1
	}
	return p.seek(s, pos)
}

// retry returns the position to try after a failure at pos, or -1.
func (p *startPlan) retry(s string, pos int) int {
	if p.run != nil && !p.anchored {
		pos = p.run.span(s, pos)
	}
	if p.anchored || pos == len(s) {
		return -1
	}
	for pos++; p.utf && pos < len(s) && !utf8.RuneStart(s[pos]); {
		pos++
	}
	return p.seek(s, pos)
}

func (p *startPlan) seek(s string, pos int) int {
	switch {
	case p.prefix != "":
		if i := strings.Index(s[pos:], p.prefix); i >= 0 {
			return pos + i
		}
	case p.afterRun != "":
		if i := strings.Index(s[pos:], p.afterRun); i >= 0 {
			for i > 0 && p.run.has(s[pos+i-1]) {
				i--
			}
			return pos + i
		}
	case p.bytes != nil:
		for ; pos < len(s); pos++ {
			if p.bytes.has(s[pos]) {
				return pos
			}
		}
	default:
		return pos
	}
	return -1
}
