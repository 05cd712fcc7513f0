package ssi

import (
	"fmt"
	"strings"

	"gateway/internal/sys/ascii"
)

const (
	nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	// maxExpansion stops a page that doubles a variable again and again.
	maxExpansion = 16 << 20
)

type lookup func(name string) (string, bool)

// expand replaces $name and ${name}. A backslash protects a quote, a dollar or itself, and otherwise stays.
func expand(text string, variable lookup) (string, error) {
	var out []byte
	for rest := text; rest != ""; {
		b := rest[0]
		rest = rest[1:]
		switch {
		case b == '\\' && rest == "":
		case b == '\\':
			if !strings.Contains(`\'"$`, rest[:1]) {
				out = append(out, b)
			}
			out, rest = append(out, rest[0]), rest[1:]
		case b == '$':
			after, braced := strings.CutPrefix(rest, "{")
			rest = strings.TrimLeft(after, nameBytes)
			name, closed := after[:len(after)-len(rest)], true
			if braced {
				rest, closed = strings.CutPrefix(rest, "}")
			}
			if !closed && after != "" {
				return "", fmt.Errorf(`the closing bracket in "%s" variable is missing`, name)
			}
			if name == "" {
				return "", fmt.Errorf(`invalid variable name in "%s"`, text)
			}
			value, _ := variable(name)
			if len(out)+len(value) > maxExpansion {
				return "", fmt.Errorf(`too long value of "%s"`, text)
			}
			out = append(out, value...)
		default:
			out = append(out, b)
		}
	}
	return string(out), nil
}

// evaluate judges "$name", or its comparison by = or != with text or a /pattern/.
func (p *page) evaluate(expression string, variable lookup) (bool, error) {
	invalid := func() error { return fmt.Errorf(`invalid expression in "%s"`, expression) }
	rest := strings.TrimLeft(expression, nameBytes+`${}"'`)
	left, err := expand(ascii.Lower(expression[:len(expression)-len(rest)]), variable)
	rest = strings.TrimLeft(rest, " ")
	if err != nil || rest == "" {
		return left != "", err
	}
	rest, negated := strings.CutPrefix(rest, "!")
	rest, compares := strings.CutPrefix(rest, "=")
	rest = strings.TrimLeft(rest, " ")
	isPattern := len(rest) > 1 && rest[0] == '/'
	switch {
	case !compares, isPattern && !strings.HasSuffix(rest, "/"):
		return false, invalid()
	case isPattern:
		rest = rest[1 : len(rest)-1]
	case strings.HasPrefix(rest, `\/`):
		rest = rest[1:]
	}
	right, err := expand(rest, variable)
	holds := left == right
	if err == nil && isPattern {
		holds, err = p.match(right, left)
	}
	return holds != negated, err
}
