package regex

import (
	"slices"
	"strings"
	"sync"
)

type frameKind uint8

const (
	frameUndo   frameKind = iota // put pos back into register pc
	frameChoice                  // go on at pc and pos
	frameGreedy                  // the run at pc ends at pos, and may shrink to bound
	frameLazy                    // the run at pc ends at pos, and may grow bound times more
)

// frame is what to do when matching fails.
type frame struct {
	kind       frameKind
	pc         int32
	pos, bound int
}

// machine holds the state of one search.
type machine struct {
	re      *Regexp
	subject string
	start   int
	regs    []int
	stack   []frame
	calls   int
	budget  int
	longest int // the best end so far, for Longest
	err     MatchError
}

var machines = sync.Pool{New: func() any { return new(machine) }}

func acquire(re *Regexp, subject string, start int) *machine {
	m := machines.Get().(*machine)
	m.re, m.subject, m.start, m.err = re, subject, start, 0
	m.regs = slices.Grow(m.regs[:0], re.regs)[:re.regs]
	for i := range m.regs {
		m.regs[i] = -1
	}
	return m
}

func (m *machine) release() {
	const keptFrames = 1 << 14
	if cap(m.stack) > keptFrames {
		return
	}
	m.re, m.subject, m.stack = nil, "", m.stack[:0]
	machines.Put(m)
}

// attempt tries a match that begins at pos. A failure leaves every group unset.
func (m *machine) attempt(pos int) bool {
	m.regs[0], m.longest = pos, -1
	end := max(m.run(0, pos), m.longest)
	if end < 0 || m.err != 0 {
		return false
	}
	// \K in a lookahead can put the beginning after the end.
	m.regs[0], m.regs[1] = min(m.regs[0], end), end
	return true
}

func (m *machine) push(kind frameKind, pc, pos, bound int) {
	m.stack = append(m.stack, frame{kind, int32(pc), pos, bound})
}

func (m *machine) store(reg, value int) {
	m.push(frameUndo, reg, m.regs[reg], 0)
	m.regs[reg] = value
}

// spend counts one choice, and reports whether the match may go on.
func (m *machine) spend() bool {
	m.budget--
	switch {
	case m.budget < 0:
		m.err = ErrMatchLimit
	case len(m.stack) > maxFrames:
		m.err = ErrRecursionLimit
	}
	return m.err == 0
}

// run matches from pc to an opMatch or opReturn, and returns the position there
// or -1. A success leaves its frames on the stack.
func (m *machine) run(pc, pos int) int {
	prog, s, base := m.re.prog, m.subject, len(m.stack)
	for {
		in := &prog[pc]
		pc++
		switch in.op {
		case opMatch:
			if m.re.flags&Longest == 0 || pos == len(s) && m.re.Groups() == 0 {
				return pos
			}
			m.longest, pos = max(m.longest, pos), -1
		case opReturn:
			return pos
		case opText:
			if strings.HasPrefix(s[pos:], in.text) {
				pos += len(in.text)
				continue
			}
			pos = -1
		case opByte:
			if pos < len(s) && in.set.has(s[pos]) {
				pos++
				continue
			}
			pos = -1
		case opRune:
			pos = in.step(s, pos)
		case opBytes, opRunes:
			pos = m.enterRun(in, pc-1, pos)
		case opSplit:
			if !in.mayGoOn(s, pos) {
				pc = in.other
				continue
			}
			if !m.spend() {
				return -1
			}
			m.push(frameChoice, in.other, pos, 0)
			pc = in.next
		case opJump:
			pc = in.next
		case opMark:
			m.store(in.arg, pos)
		case opLoop:
			pc = in.choose(m.regs[in.arg] != pos)
		case opClose:
			m.store(2*in.arg, m.regs[in.other])
			m.store(2*in.arg+1, pos)
		case opAssert:
			if !m.holds(in.assert, pos) {
				pos = -1
			}
		default:
			pc, pos = m.runRare(in, pc, pos)
		}
		if pos < 0 {
			pc, pos = m.backtrack(base)
			if pos < 0 {
				return -1
			}
		}
	}
}

// runRare runs the instructions that few patterns have. pc is that of the
// following one.
func (m *machine) runRare(in *inst, pc, pos int) (int, int) {
	if !m.spend() {
		return pc, -1
	}
	base := len(m.stack)
	switch in.op {
	case opBack:
		pos = m.stepBack(pos, in.arg)
	case opAtomic:
		pc, pos = in.next, m.run(pc, pos)
		m.commit(base)
	case opLook:
		pc = in.choose(m.run(pc, pos) >= 0)
		m.commit(base)
	case opDiscards:
		pc = in.choose(m.run(pc, pos) >= 0)
		m.unwind(base)
	case opIfSet:
		pc = in.choose(m.firstSet(in.groups) >= 0)
	case opIfHolds:
		pc = in.choose(m.holds(in.assert, pos))
	case opBackref:
		pos = m.backref(in, pos)
	case opCall:
		pos = m.call(in.next, pos)
	}
	if pc == nowhere || m.err != 0 {
		return pc, -1
	}
	return pc, pos
}

func (in *inst) choose(yes bool) int {
	if yes {
		return in.next
	}
	return in.other
}

// backtrack resumes the latest choice above base. Its position is -1 if there
// is none.
func (m *machine) backtrack(base int) (pc, pos int) {
	for len(m.stack) > base && m.err == 0 {
		f := m.stack[len(m.stack)-1]
		m.stack = m.stack[:len(m.stack)-1]
		pc = int(f.pc)
		switch f.kind {
		case frameUndo:
			m.regs[pc] = f.pos
			continue
		case frameChoice:
			return pc, f.pos
		case frameGreedy:
			in := &m.re.prog[pc]
			pos = m.offerGreedy(in, pc, in.unstep(m.subject, f.pos, f.bound), f.bound)
		case frameLazy:
			in := &m.re.prog[pc]
			pos = m.offerLazy(in, pc, in.step(m.subject, f.pos), f.bound-1)
		}
		if pos >= 0 {
			return pc + 1, pos
		}
	}
	return 0, -1
}

// commit forgets the choices above base, and keeps the means to undo them.
func (m *machine) commit(base int) {
	kept := m.stack[:base]
	for _, f := range m.stack[base:] {
		if f.kind == frameUndo {
			kept = append(kept, f)
		}
	}
	m.stack = kept
}

// unwind undoes everything above base.
func (m *machine) unwind(base int) {
	for _, f := range slices.Backward(m.stack[base:]) {
		if f.kind == frameUndo {
			m.regs[f.pc] = f.pos
		}
	}
	m.stack = m.stack[:base]
}

// call runs a group as a subroutine. As in PCRE, it is atomic, and the groups
// that it sets are restored afterwards.
func (m *machine) call(pc, pos int) int {
	if m.calls == maxCalls {
		m.err = ErrRecursionLimit
		return -1
	}
	base := len(m.stack)
	m.calls++
	pos = m.run(pc, pos)
	m.calls--
	m.unwind(base)
	return pos
}
