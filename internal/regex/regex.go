// Package regex matches PCRE patterns against byte strings. It owns the pattern
// syntax, PCRE's error wording and the limits on a match. It knows nothing of
// Lua, HTTP or the configuration.
//
// A pattern is parsed into a tree, compiled into a small program and run by a
// backtracking machine directly on the subject's bytes. Libraries with PCRE's
// syntax work on runes, so they copy the subject and allocate on every match,
// and they can honour neither a step limit nor a request for the longest match.
//
// Backtracking verbs other than (*FAIL), callouts and \X are refused.
package regex

import (
	"strconv"
	"unicode/utf8"
)

// Flags change how a pattern is compiled.
type Flags uint16

// The flags, with the letter that ngx.re has for each.
const (
	Caseless   Flags = 1 << iota // i
	Multiline                    // m: ^ and $ also match at line breaks
	DotAll                       // s: . also matches a newline
	Extended                     // x: white space and # comments are skipped
	Anchored                     // a: a match begins at the start offset
	UTF8                         // u: pattern and subject are UTF-8
	DupNames                     // D: groups may share a name
	Longest                      // d: the longest match wins, and no group is set
	JavaScript                   // J: \uXXXX, [] and [^]; an unset group matches nothing
	Ungreedy                     // quantifiers are lazy unless followed by ?
)

const (
	// DefaultMatchLimit is how many choices a match may try from one starting
	// position. It is PCRE's default.
	DefaultMatchLimit = 10_000_000

	// searchLimit bounds the choices tried from all starting positions together.
	searchLimit = 10 * DefaultMatchLimit
	maxFrames   = 1 << 21 // choices pending at once: 48 MB
	maxCalls    = 5000    // depth of (?R) and its kin
	maxNesting  = 250     // depth of parentheses, as in PCRE
	maxProgram  = 1 << 17 // instructions, after counted groups are unrolled
	maxRepeat   = 65535
)

// SyntaxError reports a pattern that cannot be compiled.
type SyntaxError struct {
	Pattern string
	Reason  string // in PCRE's words
	Offset  int    // in bytes
}

// Error gives the message that nginx and ngx.re give.
func (e *SyntaxError) Error() string {
	msg := "pcre_compile() failed: " + e.Reason + ` in "` + e.Pattern + `"`
	if e.Offset < len(e.Pattern) {
		msg += ` at "` + e.Pattern[e.Offset:] + `"`
	}
	return msg
}

// MatchError reports a match that was given up. Its value is PCRE's error code.
type MatchError int

// The reasons for giving up.
const (
	ErrMatchLimit     MatchError = -8
	ErrBadUTF8        MatchError = -10
	ErrBadUTF8Offset  MatchError = -11
	ErrRecursionLimit MatchError = -21
)

// Error gives the message that nginx and ngx.re give.
func (e MatchError) Error() string { return "pcre_exec() failed: " + strconv.Itoa(int(e)) }

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	pattern string
	flags   Flags
	names   []string
	prog    []inst
	regs    int // the groups' offsets, then scratch registers
	start   startPlan
}

// Options tune one search.
type Options struct {
	// MatchLimit replaces DefaultMatchLimit when it is positive.
	MatchLimit int
	// NoUTF8Check skips validating the subject of a UTF8 pattern. A loop over one
	// subject sets it after the first search. Invalid bytes then match as U+FFFD.
	NoUTF8Check bool
}

// Compile parses a pattern. Its error is a *SyntaxError.
func Compile(pattern string, flags Flags) (re *Regexp, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *SyntaxError:
			re, err = nil, failure
		default:
			panic(failure)
		}
	}()
	return compile(parse(pattern, flags)), nil
}

// String returns the pattern.
func (re *Regexp) String() string { return re.pattern }

// Groups returns the number of capture groups, without group 0.
func (re *Regexp) Groups() int { return len(re.names) - 1 }

// Names returns the groups' names by number, "" for a group without one. The
// caller must not change the slice.
func (re *Regexp) Names() []string { return re.names }

// Match reports whether s holds a match.
func (re *Regexp) Match(s string) (bool, error) {
	m, err := re.search(s, 0, Options{})
	if m == nil {
		return false, err
	}
	m.release()
	return true, nil
}

// Find looks for the first match at or after the byte offset start. It appends
// to dst[:0] a pair of offsets for the match and for each group, -1 for a group
// that is unset, and returns nil if nothing matches. Its error is a MatchError.
func (re *Regexp) Find(s string, start int, dst []int) ([]int, error) {
	return re.FindWith(s, start, dst, Options{})
}

// FindWith is Find with options.
func (re *Regexp) FindWith(s string, start int, dst []int, opts Options) ([]int, error) {
	m, err := re.search(s, start, opts)
	if m == nil {
		return nil, err
	}
	dst = append(dst[:0], m.regs[:2*len(re.names)]...)
	m.release()
	return dst, nil
}

// search returns the machine that holds a match, for the caller to release.
func (re *Regexp) search(s string, start int, opts Options) (*machine, error) {
	if start < 0 || start > len(s) {
		return nil, nil
	}
	if re.flags&UTF8 != 0 && !opts.NoUTF8Check {
		if !utf8.ValidString(s) {
			return nil, ErrBadUTF8
		}
		if start < len(s) && !utf8.RuneStart(s[start]) {
			return nil, ErrBadUTF8Offset
		}
	}
	pos := re.start.first(s, start)
	if pos < 0 {
		return nil, nil
	}
	limit := DefaultMatchLimit
	if opts.MatchLimit > 0 {
		limit = opts.MatchLimit
	}
	m := acquire(re, s, start)
	for left := max(searchLimit, limit); pos >= 0; pos = re.start.retry(s, pos) {
		allowed := min(limit, left)
		m.budget = allowed
		if m.attempt(pos) {
			return m, nil
		}
		if m.err != 0 {
			err := m.err
			m.release()
			return nil, err
		}
		left -= allowed - m.budget
	}
	m.release()
	return nil, nil
}
