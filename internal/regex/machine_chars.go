package regex

import (
	"strings"
	"unicode/utf8"
)

// bytesPerChoice is how many bytes can be scanned in the time of one choice.
// Charging for them stops a pattern that is slow without ever backtracking.
const bytesPerChoice = 16

func (in *inst) mayGoOn(s string, pos int) bool {
	return in.ahead == nil || pos < len(s) && in.ahead.has(s[pos])
}

// step returns the position after the member at pos, or -1.
func (in *inst) step(s string, pos int) int {
	switch {
	case pos == len(s) || !in.set.has(s[pos]):
		return -1
	case s[pos] < utf8.RuneSelf || in.op == opBytes:
		return pos + 1
	}
	if char, size := utf8.DecodeRuneInString(s[pos:]); in.class.has(char) {
		return pos + size
	}
	return -1
}

// unstep returns the position one member before pos, which is above floor.
func (in *inst) unstep(s string, pos, floor int) int {
	for pos--; in.op == opRunes && pos > floor && !utf8.RuneStart(s[pos]); {
		pos--
	}
	return pos
}

// advance steps over at most most members.
func (in *inst) advance(s string, pos, most int) (end, count int) {
	if in.op == opBytes {
		end = in.set.span(s[:pos+min(most, len(s)-pos)], pos)
		return end, end - pos
	}
	for ; count < most; count++ {
		next := in.step(s, pos)
		if next < 0 {
			break
		}
		pos = next
	}
	return pos, count
}

// enterRun matches a repeated character, and leaves a frame for other lengths.
func (m *machine) enterRun(in *inst, pc, pos int) int {
	floor, count := in.advance(m.subject, pos, in.min)
	if count < in.min {
		return -1
	}
	if in.mode == lazy {
		return m.offerLazy(in, pc, floor, in.max-in.min)
	}
	end, _ := in.advance(m.subject, floor, in.max-in.min)
	m.budget -= (end - pos) / bytesPerChoice
	if in.mode == greedy {
		return m.offerGreedy(in, pc, end, floor)
	}
	if !m.spend() {
		return -1
	}
	return end
}

// offerGreedy returns the last end in [floor, pos] from which the match may go on.
func (m *machine) offerGreedy(in *inst, pc, pos, floor int) int {
	for !in.mayGoOn(m.subject, pos) {
		if pos == floor {
			return -1
		}
		pos = in.unstep(m.subject, pos, floor)
	}
	if !m.spend() {
		return -1
	}
	if pos > floor {
		m.push(frameGreedy, pc, pos, floor)
	}
	return pos
}

// offerLazy returns the first end, at most spare members after pos, from which
// the match may go on.
func (m *machine) offerLazy(in *inst, pc, pos, spare int) int {
	skipped := 0
	for ; pos >= 0 && skipped <= spare && !in.mayGoOn(m.subject, pos); skipped++ {
		pos = in.step(m.subject, pos)
	}
	m.budget -= skipped / (bytesPerChoice / 4)
	if !m.spend() || pos < 0 || skipped > spare {
		return -1
	}
	if skipped < spare {
		m.push(frameLazy, pc, pos, spare-skipped)
	}
	return pos
}

func (m *machine) stepBack(pos, chars int) int {
	if m.re.flags&UTF8 == 0 {
		return max(pos-chars, -1)
	}
	for range chars {
		if pos == 0 {
			return -1
		}
		_, size := utf8.DecodeLastRuneInString(m.subject[:pos])
		pos -= size
	}
	return pos
}

func (m *machine) holds(a assertion, pos int) bool {
	s := m.subject
	switch a {
	case atStart:
		return pos == 0
	case atLineStart:
		return pos == 0 || s[pos-1] == '\n' && pos < len(s)
	case atEnd:
		return pos == len(s)
	case atFinalNewline:
		return pos == len(s) || pos == len(s)-1 && s[pos] == '\n'
	case atLineEnd:
		return pos == len(s) || s[pos] == '\n'
	case atSearchStart:
		return pos == m.start
	case inCall:
		return m.calls > 0
	case never:
		return false
	}
	before, after := pos > 0 && isWord(s[pos-1]), pos < len(s) && isWord(s[pos])
	switch a {
	case atWordStart:
		return after && !before
	case atWordEnd:
		return before && !after
	}
	return (before != after) == (a == atWordEdge)
}

// firstSet returns the first of groups that has matched, or -1.
func (m *machine) firstSet(groups []int) int {
	for _, group := range groups {
		if m.regs[2*group+1] >= 0 {
			return group
		}
	}
	return -1
}

func (m *machine) backref(in *inst, pos int) int {
	group := m.firstSet(in.groups)
	if group < 0 {
		if m.re.flags&JavaScript != 0 {
			return pos
		}
		return -1
	}
	want := m.subject[m.regs[2*group]:m.regs[2*group+1]]
	if len(want) > len(m.subject)-pos {
		return -1
	}
	m.budget -= len(want) / bytesPerChoice
	got := m.subject[pos : pos+len(want)]
	if got == want || in.caseless && m.equalFold(got, want) {
		return pos + len(want)
	}
	return -1
}

func (m *machine) equalFold(a, b string) bool {
	if m.re.flags&UTF8 != 0 {
		return strings.EqualFold(a, b)
	}
	for i := range len(a) {
		if a[i] != b[i] && (!isLetter(a[i]) || a[i]|0x20 != b[i]|0x20) {
			return false
		}
	}
	return true
}
