package httpcore

import (
	"gateway/internal/http/httphead"
	"gateway/internal/regex"
	"gateway/internal/sys/errlog"
)

// Regex is a pattern of the configuration, whose captures become variables.
type Regex struct {
	*regex.Regexp
	named []namedCapture
}

type namedCapture struct {
	group int
	v     Var
}

// Regex compiles a pattern and defines a variable for each named group.
func (l *Loader) Regex(pattern string, caseless bool) (*Regex, error) {
	var flags regex.Flags
	if caseless {
		flags = regex.Caseless
	}
	compiled, err := regex.Compile(pattern, flags)
	if err != nil {
		return nil, err
	}
	re := &Regex{Regexp: compiled}
	for group, name := range compiled.Names() {
		if name == "" {
			continue
		}
		v, err := l.Define(Variable{Name: name, Weak: true})
		if err != nil {
			return nil, err
		}
		re.named = append(re.named, namedCapture{group, v})
	}
	return re, nil
}

// Exec matches subject. A match, even with no groups, replaces the captures
// of r, which may be nil. A runaway match is logged, and is the error.
func (re *Regex) Exec(r *Request, subject string) (matched bool, err error) {
	if r == nil {
		return re.Match(subject)
	}
	if re.Groups() == 0 {
		matched, err = re.Match(subject)
		if matched {
			r.ClearCaptures()
		}
	} else {
		var offsets []int
		offsets, err = re.Find(subject, 0, r.spareCaptures)
		if offsets != nil {
			r.captures, r.spareCaptures, r.captured, matched = offsets, r.captures, subject, true
			for _, named := range re.named {
				text, _ := r.Capture(named.group)
				named.v.Set(r, text)
			}
		}
	}
	if err != nil {
		r.Logf(errlog.Alert, `%v on "%s" using "%s"`, err, httphead.EscapeValue(subject), re)
	}
	return matched, err
}

// Capture returns group n of the last match, and whether the pattern had that group.
func (r *Request) Capture(n int) (string, bool) {
	if 2*n >= len(r.captures) {
		return "", false
	}
	if r.captures[2*n] < 0 {
		return "", true
	}
	return r.captured[r.captures[2*n]:r.captures[2*n+1]], true
}

// ClearCaptures forgets $1 to $9, as a rewrite or an if that does not match does.
func (r *Request) ClearCaptures() { r.captures = r.captures[:0] }
