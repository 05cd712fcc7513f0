package ssi

import (
	"bytes"
	"fmt"
	"strings"
)

const (
	opening = "<!--#"
	// nginx's limits.
	maxName   = 32
	maxParams = 16
)

// command is what stands between "<!--#" and "-->". Values keep their backslashes.
type command struct {
	name   string
	params []param
	// problem says why it is malformed, or is "".
	problem string
}

type param struct{ name, value string }

func (c *command) lookup(name string) (string, bool) {
	for _, p := range c.params {
		if p.name == name {
			return p.value, true
		}
	}
	return "", false
}

func (c *command) get(name string) string {
	value, _ := c.lookup(name)
	return value
}

// String writes the command so that it scans the same.
func (c *command) String() string {
	text := opening + c.name
	for _, p := range c.params {
		quote := `"`
		if strings.Contains(strings.NewReplacer(`\\`, "", `\"`, "").Replace(p.value), quote) {
			quote = "'"
		}
		text += " " + p.name + "=" + quote + p.value + quote
	}
	return text + " -->"
}

type scanState uint8

const (
	inText scanState = iota
	beforeName
	inName
	beforeParam
	inParam
	beforeEquals
	beforeValue
	inValue
	inEscape
	afterValue
	inClosing
)

// scanner splits a body into text and commands, wherever its pieces end. It holds at most one command.
type scanner struct {
	valueLength int

	state scanState
	// matched is how much of the opening, or how many of the closing dashes, has been seen.
	matched int
	quote   byte
	word    []byte
	param   string
	command command
}

// next consumes the start of p, which is not empty. It returns text, a command or neither, and the rest.
func (s *scanner) next(p []byte) (text []byte, c *command, rest []byte) {
	if s.state == inText {
		text, rest = s.text(p)
		return text, nil, rest
	}
	for i, b := range p {
		s.step(b)
		if s.state == inText {
			return nil, &s.command, p[i+1:]
		}
	}
	return nil, nil, nil
}

func (s *scanner) text(p []byte) (text, rest []byte) {
	if s.matched == 0 {
		start := bytes.Index(p, []byte(opening))
		if start < 0 {
			// The end may be the start of an opening.
			tail := max(len(p)-len(opening), 0)
			start = tail + bytes.LastIndexByte(p[tail:], '<')
			if start < tail {
				return p, nil
			}
		}
		s.matched = 1
		return p[:start], p[start+1:]
	}
	for ; len(p) > 0 && s.matched < len(opening); p = p[1:] {
		if p[0] != opening[s.matched] {
			return s.release(), p
		}
		s.matched++
	}
	if s.matched == len(opening) {
		s.state, s.matched, s.command = beforeName, 0, command{}
	}
	return nil, p
}

// release returns the text that was held back as a possible opening.
func (s *scanner) release() []byte {
	if s.state != inText {
		return nil
	}
	held := opening[:s.matched]
	s.matched = 0
	return []byte(held)
}

func (s *scanner) step(b byte) {
	blank, c := b == ' ' || b == '\t' || b == '\r' || b == '\n', &s.command
	switch s.state {
	case beforeName:
		if !blank {
			s.state, s.word = inName, append(s.word[:0], b)
		}
	case inName:
		if blank || b == '-' {
			c.name, s.state = string(s.word), beforeParam
			s.step(b)
		} else if !s.add(b, maxName) {
			s.fail(b, `the "%s%c..." SSI command is too long`, s.word, b)
		}
	case beforeParam:
		if b == '-' {
			s.state, s.matched = inClosing, 1
		} else if !blank {
			s.state, s.word = inParam, append(s.word[:0], b)
		}
	case inParam:
		if blank || b == '=' || b == '-' {
			s.param, s.state = string(s.word), beforeEquals
			s.step(b)
		} else if !s.add(b, maxName) {
			s.fail(b, `too long "%s%c..." parameter in "%s" SSI command`, s.word, b, c.name)
		}
	case beforeEquals:
		if b == '=' {
			s.state = beforeValue
		} else if !blank {
			s.fail(b, `unexpected "%c" symbol after "%s" parameter in "%s" SSI command`, b, s.param, c.name)
		}
	case beforeValue:
		if b == '"' || b == '\'' {
			s.state, s.quote, s.word = inValue, b, s.word[:0]
		} else if !blank {
			s.fail(b, `unexpected "%c" symbol before value of "%s" parameter in "%s" SSI command`, b, s.param, c.name)
		}
	case inValue, inEscape:
		s.value(b)
	case afterValue:
		if blank || b == '-' {
			s.state = beforeParam
			s.step(b)
		} else {
			s.fail(b, `unexpected "%c" symbol after "%s" value of "%s" parameter in "%s" SSI command`, b, s.word, s.param, c.name)
		}
	case inClosing:
		s.closing(b)
	case inText:
	}
}

func (s *scanner) value(b byte) {
	switch c := &s.command; {
	case s.state == inValue && b == s.quote:
		s.state = afterValue
		if len(c.params) <= maxParams { // one more than may be, for the error
			c.params = append(c.params, param{s.param, string(s.word)})
		}
	case !s.add(b, s.valueLength):
		s.fail(0, `too long "%s%c..." value of "%s" parameter in "%s" SSI command`, s.word, b, s.param, c.name)
	case s.state == inValue && b == '\\':
		s.state = inEscape
	default:
		s.state = inValue
	}
}

// closing expects "-->", and in a malformed command looks for it.
func (s *scanner) closing(b byte) {
	switch {
	case b == "-->"[s.matched] && s.matched == 2:
		s.state, s.matched = inText, 0
	case b == "-->"[s.matched]:
		s.matched++
	case s.command.problem == "":
		s.fail(0, `unexpected "%c" symbol in "%s" SSI command`, b, s.command.name)
	default:
		s.matched = 0
	}
}

func (s *scanner) add(b byte, limit int) bool {
	if len(s.word) >= limit {
		return false
	}
	s.word = append(s.word, b)
	return true
}

// fail skips to the end of the command, of which b may be the start.
func (s *scanner) fail(b byte, format string, args ...any) {
	s.state, s.matched, s.command.problem = inClosing, 0, fmt.Sprintf(format, args...)
	if b == '-' {
		s.matched = 1
	}
}
