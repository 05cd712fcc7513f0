package httpcore

import (
	"errors"
	"fmt"
	"strings"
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
func (p *Part) Eval(r *Request) string {
	switch {
	case p.Var != nil:
		text, _ := p.Var.Get(r)
		return text
	case p.Capture != 0:
		text, _ := r.Capture(p.Capture)
		return text
	}
	return p.Text
}

// Eval returns the value. It allocates only to join several parts.
func (t *Template) Eval(r *Request) string {
	switch len(t.Parts) {
	case 0:
		return ""
	case 1:
		return t.Parts[0].Eval(r)
	}
	var storage [256]byte
	text := storage[:0]
	for i := range t.Parts {
		text = append(text, t.Parts[i].Eval(r)...)
	}
	return string(text)
}

// Append appends the value.
func (t *Template) Append(dst []byte, r *Request) []byte {
	for i := range t.Parts {
		if p := &t.Parts[i]; p.Var != nil {
			dst, _ = p.Var.Append(dst, r)
		} else {
			dst = append(dst, p.Eval(r)...)
		}
	}
	return dst
}

// AnyTrue reports whether some template is neither empty nor "0", as nginx's conditions test.
func AnyTrue(r *Request, conditions ...*Template) bool {
	for _, condition := range conditions {
		if value := condition.Eval(r); value != "" && value != "0" {
			return true
		}
	}
	return false
}
