// Package pattern compiles and matches Lua patterns as LuaJIT does. It knows
// nothing of Lua values.
//
// LuaJIT interprets a pattern as it goes, so it reports a malformed one only if
// matching gets as far as the mistake. Compile therefore never fails: a mistake
// becomes a step that fails when it is reached.
package pattern

import "strings"

// Limits, the same as LuaJIT's.
const (
	MaxCaptures = 32
	maxDepth    = 200
)

// Error is a mistake in a pattern, in LuaJIT's words.
type Error string

func (e Error) Error() string { return string(e) }

// The mistakes that a pattern can hold.
const (
	ErrCaptureIndex Error = "invalid capture index"
	errUnfinished   Error = "unfinished capture"
	errStrayClose   Error = "invalid pattern capture"
	errCaptures     Error = "too many captures"
	errEscape       Error = "malformed pattern (ends with '%')"
	errBracket      Error = "malformed pattern (missing ']')"
	errFrontier     Error = "missing '[' after '%f' in pattern"
	errBalance      Error = "unbalanced pattern"
	errComplex      Error = "pattern too complex"
)

type op uint8

const (
	opOne      op = iota // one byte of set
	opOptional           // set?
	opGreedy             // set*
	opLazy               // set-
	opOpen
	opClose
	opBackref
	opBalance
	opFrontier
	opEnd
	opMistake // fails with Pattern.mistake
)

type step struct {
	op   op
	a, b byte // a capture's index, or the delimiters of %b
	// final marks a repetition that gains nothing by giving bytes back.
	final bool
	set   byteSet
	// follow holds every byte that the rest of the pattern can start with. It is
	// nil if the rest may match the empty string or report a mistake.
	follow *byteSet
}

type captureKind uint8

const (
	unfinished captureKind = iota
	text
	position
)

// Pattern is a compiled pattern. It is immutable.
type Pattern struct {
	steps    []step
	captures []captureKind
	mistake  Error
	anchored bool
	first    *byteSet // as step.follow, for the whole pattern
}

// Compile compiles src, in which a leading ^ is an anchor.
func Compile(src string) *Pattern {
	rest, anchored := strings.CutPrefix(src, "^")
	p := CompileUnanchored(rest)
	p.anchored = anchored
	return p
}

// CompileUnanchored compiles src for gmatch, where a leading ^ is plain text.
func CompileUnanchored(src string) *Pattern {
	src, _, _ = strings.Cut(src, "\x00") // LuaJIT reads a pattern as a C string
	p := &Pattern{}
	for src != "" && p.mistake == "" {
		src = p.parse(src)
	}
	// A shortcut would hide the depth at which a very long pattern is refused.
	if len(p.steps) < maxDepth {
		p.lookAhead()
	}
	return p
}

// IsPlain reports whether src has no special characters.
func IsPlain(src string) bool { return !strings.ContainsAny(src, "^$*+?.([%-") }

// Anchored reports whether the pattern is tried at one position only.
func (p *Pattern) Anchored() bool { return p.anchored }

// Captures returns the number of captures.
func (p *Pattern) Captures() int { return len(p.captures) }

func (p *Pattern) add(s step) { p.steps = append(p.steps, s) }

func (p *Pattern) fail(e Error) string {
	p.mistake = e
	p.add(step{op: opMistake})
	return ""
}

// parse compiles the item that src starts with and returns the rest.
func (p *Pattern) parse(src string) string {
	switch {
	case src[0] == '(':
		return p.open(src[1:])
	case src[0] == ')':
		return p.close(src[1:])
	case src == "$":
		p.add(step{op: opEnd})
		return ""
	case strings.HasPrefix(src, "%b"):
		if len(src) < 4 {
			return p.fail(errBalance)
		}
		p.add(step{op: opBalance, a: src[2], b: src[3]})
		return src[4:]
	case strings.HasPrefix(src, "%f"):
		if !strings.HasPrefix(src[2:], "[") {
			return p.fail(errFrontier)
		}
		set, rest, err := parseSet(src[2:])
		if err != "" {
			return p.fail(err)
		}
		p.add(step{op: opFrontier, set: set})
		return rest
	case len(src) > 1 && src[0] == '%' && '0' <= src[1] && src[1] <= '9':
		n := int(src[1]) - '1'
		if n < 0 || n >= len(p.captures) || p.captures[n] == unfinished {
			return p.fail(ErrCaptureIndex)
		}
		p.add(step{op: opBackref, a: byte(n)})
		return src[2:]
	}
	return p.repetition(src)
}

func (p *Pattern) open(rest string) string {
	if len(p.captures) == MaxCaptures {
		return p.fail(errCaptures)
	}
	p.add(step{op: opOpen, a: byte(len(p.captures))})
	kind := unfinished
	if strings.HasPrefix(rest, ")") {
		kind, rest = position, rest[1:]
	}
	p.captures = append(p.captures, kind)
	return rest
}

func (p *Pattern) close(rest string) string {
	for i := len(p.captures) - 1; i >= 0; i-- {
		if p.captures[i] == unfinished {
			p.captures[i] = text
			p.add(step{op: opClose, a: byte(i)})
			return rest
		}
	}
	return p.fail(errStrayClose)
}

func (p *Pattern) repetition(src string) string {
	set, rest, err := parseSet(src)
	if err != "" {
		return p.fail(err)
	}
	kind := opOne
	if rest != "" {
		switch rest[0] {
		case '?':
			kind = opOptional
		case '+':
			p.add(step{op: opOne, set: set})
			kind = opGreedy
		case '*':
			kind = opGreedy
		case '-':
			kind = opLazy
		}
	}
	p.add(step{op: kind, set: set})
	if kind == opOne {
		return rest
	}
	return rest[1:]
}

// lookAhead works out, from the end backwards, what each step must be followed by.
func (p *Pattern) lookAhead() {
	var next *byteSet
	settled := true // the rest matches anywhere, or only at the subject's end
	for i := len(p.steps) - 1; i >= 0; i-- {
		s := &p.steps[i]
		s.follow = next
		s.final = settled || next != nil && !next.meets(&s.set)
		switch s.op {
		case opOpen, opClose:
		case opOne:
			next, settled = &s.set, false
		case opEnd:
			next = nil
		default:
			next, settled = nil, false
		}
	}
	p.first = next
}
