package pattern

import "strings"

// pollInterval is how many attempts and scanned bytes pass between calls of Matcher.Poller.
const pollInterval = 1 << 12

// Results of run that are not positions.
const (
	noMatch = -1
	failed  = -2 // Matcher.err says why
)

// Matcher searches one subject and holds the last match. It allocates nothing.
type Matcher struct {
	Pattern *Pattern
	Subject string
	// Poller, if set, is called now and then during a long search, which it may
	// end by panicking.
	Poller interface{ Poll() }
	// Start and End are the bounds of the last match.
	Start, End int

	bounds [MaxCaptures]struct{ start, end int32 }
	work   int
	err    Error
}

// Find looks for the first match at or after the offset from.
func (m *Matcher) Find(from int) (bool, error) {
	p, s := m.Pattern, m.Subject
	for at := from; at <= len(s); at++ {
		if p.first != nil && !p.anchored {
			for at < len(s) && !p.first.has(s[at]) {
				at++
			}
		}
		switch end := m.run(at, 0, 1); {
		case end >= 0:
			m.Start, m.End = at, end
			return true, nil
		case end == failed:
			return false, m.err
		case p.anchored:
			return false, nil
		}
	}
	return false, nil
}

// Capture returns capture i of the last match: its text, or for a position
// capture its position, counted from 1. In a pattern without captures, capture 0
// is the whole match.
func (m *Matcher) Capture(i int) (s string, pos int, err error) {
	kinds := m.Pattern.captures
	switch {
	case i == 0 && len(kinds) == 0:
		return m.Subject[m.Start:m.End], 0, nil
	case i >= len(kinds):
		return "", 0, ErrCaptureIndex
	case kinds[i] == unfinished:
		return "", 0, errUnfinished
	case kinds[i] == position:
		return "", int(m.bounds[i].start) + 1, nil
	}
	return m.Subject[m.bounds[i].start:m.bounds[i].end], 0, nil
}

// run matches the steps from pc on at the offset at, and returns where the match
// ends. depth counts the calls that LuaJIT's matcher would have open.
func (m *Matcher) run(at, pc, depth int) int {
	m.work++
	if m.work >= pollInterval && m.Poller != nil {
		m.work = 0
		m.Poller.Poll()
	}
	s, steps := m.Subject, m.Pattern.steps
	for ; depth <= maxDepth; pc++ {
		if pc == len(steps) {
			return at
		}
		st := &steps[pc]
		switch st.op {
		case opOne:
			if at == len(s) || !st.set.has(s[at]) {
				return noMatch
			}
			at++
		case opOptional:
			if at < len(s) && st.set.has(s[at]) {
				if end := m.run(at+1, pc+1, depth+1); end != noMatch {
					return end
				}
			}
		case opGreedy:
			least := at
			for at < len(s) && st.set.has(s[at]) {
				at++
			}
			m.work += at - least
			depth++
			for ; !st.final && at > least; at-- {
				if st.mayContinue(s, at) {
					if end := m.run(at, pc+1, depth); end != noMatch {
						return end
					}
				}
			}
		case opLazy:
			depth++
			for ; at < len(s) && st.set.has(s[at]); at++ {
				m.work++
				if st.mayContinue(s, at) {
					if end := m.run(at, pc+1, depth); end != noMatch {
						return end
					}
				}
			}
		case opOpen:
			m.bounds[st.a].start = int32(at)
			depth++
		case opClose:
			m.bounds[st.a].end = int32(at)
			depth++
		default:
			at = m.assert(st, at)
			if at < 0 {
				return at
			}
		}
	}
	m.err = errComplex
	return failed
}

func (st *step) mayContinue(s string, at int) bool {
	return st.follow == nil || at < len(s) && st.follow.has(s[at])
}

// assert runs one of the steps that never backtrack.
func (m *Matcher) assert(st *step, at int) int {
	s := m.Subject
	switch st.op {
	case opEnd:
		if at == len(s) {
			return at
		}
	case opBackref:
		if m.Pattern.captures[st.a] == text {
			b := m.bounds[st.a]
			m.work += int(b.end - b.start)
			if strings.HasPrefix(s[at:], s[b.start:b.end]) {
				return at + int(b.end-b.start)
			}
		}
	case opFrontier:
		if !st.set.has(byteAt(s, at-1)) && st.set.has(byteAt(s, at)) {
			return at
		}
	case opBalance:
		return m.balanced(at, st.a, st.b)
	default:
		m.err = m.Pattern.mistake
		return failed
	}
	return noMatch
}

// byteAt gives 0 outside s, which is what a frontier sees there.
func byteAt(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

func (m *Matcher) balanced(at int, opener, closer byte) int {
	s := m.Subject
	if at == len(s) || s[at] != opener {
		return noMatch
	}
	level := 1
	for at++; at < len(s); at++ {
		m.work++
		switch s[at] {
		case closer:
			level--
			if level == 0 {
				return at + 1
			}
		case opener:
			level++
		}
	}
	return noMatch
}
