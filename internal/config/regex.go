package config

import (
	"gateway/internal/regex"
	"gateway/internal/sys/ascii"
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
		v, err := l.Define(Variable[Session]{Name: name, Weak: true})
		if err != nil {
			return nil, err
		}
		re.named = append(re.named, namedCapture{group, v})
	}
	return re, nil
}

// Exec matches subject. A match, even with no groups, replaces the captures
// of s. A runaway match is logged, and is the error.
func (re *Regex) Exec(s Session, subject string) (matched bool, err error) {
	values := s.values()
	if re.Groups() == 0 {
		matched, err = re.Match(subject)
		if matched {
			values.ClearCaptures()
		}
	} else {
		var offsets []int
		offsets, err = re.Find(subject, 0, values.spareCaptures)
		if offsets != nil {
			values.captures, values.spareCaptures, values.captured, matched = offsets, values.captures, subject, true
			for _, named := range re.named {
				text, _ := values.Capture(named.group)
				named.v.Set(s, text)
			}
		}
	}
	if err != nil {
		s.Logf(errlog.Alert, `%v on "%s" using "%s"`, err, ascii.Escape(subject, ascii.IsControl), re)
	}
	return matched, err
}
