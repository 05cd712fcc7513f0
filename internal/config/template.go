package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Template is a string with $variables and $1 captures, compiled at load.
type Template struct {
	// Source is the text as written.
	Source string
	Parts  []Part
}

// Part is a piece of a template: a variable, a capture from 1 to 9, or else text.
type Part struct {
	Text    string
	Var     *Var
	Capture int
}

func isNameByte(c byte) bool { return c == '_' || c-'0' < 10 || (c|0x20)-'a' < 26 }

// Template compiles text.
func (l *Loader) Template(text string) (*Template, error) {
	t := &Template{Source: text}
	for text != "" {
		literal, rest, found := strings.Cut(text, "$")
		if literal != "" {
			t.Parts = append(t.Parts, Part{Text: literal})
		}
		if !found {
			break
		}
		if rest != "" && rest[0]-'1' < 9 {
			t.Parts, text = append(t.Parts, Part{Capture: int(rest[0] - '0')}), rest[1:]
			continue
		}
		rest, braced := strings.CutPrefix(rest, "{")
		end := 0
		for end < len(rest) && isNameByte(rest[end]) {
			end++
		}
		name, closed := rest[:end], true
		text = rest[end:]
		if braced {
			text, closed = strings.CutPrefix(text, "}")
		}
		if !closed {
			return nil, fmt.Errorf(`the closing bracket in "%s" variable is missing`, name)
		}
		if name == "" {
			return nil, errors.New("invalid variable name")
		}
		t.Parts = append(t.Parts, Part{Var: l.Var(name)})
	}
	return t, nil
}

// Constant returns the text, and whether it has no variables.
func (t *Template) Constant() (string, bool) {
	return t.Source, len(t.Parts) == 0 || len(t.Parts) == 1 && t.Parts[0].Text != ""
}

// Eval returns the part's value.
func (p *Part) Eval(s Session) string {
	switch {
	case p.Var != nil:
		text, _ := p.Var.Get(s)
		return text
	case p.Capture != 0:
		text, _ := s.values().Capture(p.Capture)
		return text
	}
	return p.Text
}

// Eval returns the value. It allocates only to join several parts.
func (t *Template) Eval(s Session) string {
	switch len(t.Parts) {
	case 0:
		return ""
	case 1:
		return t.Parts[0].Eval(s)
	}
	var storage [256]byte
	text := storage[:0]
	for i := range t.Parts {
		text = append(text, t.Parts[i].Eval(s)...)
	}
	return string(text)
}

// Append appends the value.
func (t *Template) Append(dst []byte, s Session) []byte {
	for i := range t.Parts {
		if p := &t.Parts[i]; p.Var != nil {
			dst, _ = p.Var.Append(dst, s)
		} else {
			dst = append(dst, p.Eval(s)...)
		}
	}
	return dst
}

// AnyTrue reports whether some template is neither empty nor "0", as nginx's conditions test.
func AnyTrue(s Session, conditions ...*Template) bool {
	for _, condition := range conditions {
		if value := condition.Eval(s); value != "" && value != "0" {
			return true
		}
	}
	return false
}

// AppendSeconds appends a time as nginx's logs give it: seconds with three decimals.
func AppendSeconds(dst []byte, d time.Duration) []byte {
	ms := max(d.Milliseconds(), 0)
	return append(strconv.AppendInt(dst, ms/1000, 10), '.', byte('0'+ms/100%10), byte('0'+ms/10%10), byte('0'+ms%10))
}
