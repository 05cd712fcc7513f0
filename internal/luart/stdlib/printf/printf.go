// Package printf parses and renders the directives of string.format as LuaJIT
// does. It knows nothing of Lua values.
package printf

import (
	"strconv"
	"strings"
)

// Spec is one directive.
type Spec struct {
	Verb                         byte
	Left, Plus, Space, Zero, Alt bool
	Width                        int
	Precision                    int // negative if not given
}

// Parse reads the directive that s starts with, from its %, and returns its
// length. If it is invalid, Verb is zero and s[:n] is the text to complain of.
func Parse(s string) (spec Spec, n int) {
	spec.Precision = -1
flags:
	for n = 1; n < len(s); n++ {
		switch s[n] {
		case '-':
			spec.Left = true
		case '+':
			spec.Plus = true
		case ' ':
			spec.Space = true
		case '0':
			spec.Zero = true
		case '#':
			spec.Alt = true
		default:
			break flags
		}
	}
	spec.Width, n = twoDigits(s, n)
	if n < len(s) && s[n] == '.' {
		spec.Precision, n = twoDigits(s, n+1)
	}
	if n == len(s) || s[n] < ' ' {
		return spec, n
	}
	if strings.IndexByte("sdxfgqcXiuoeEFGaAp", s[n]) >= 0 {
		spec.Verb = s[n]
	}
	return spec, n + 1
}

func twoDigits(s string, i int) (value, next int) {
	for end := min(i+2, len(s)); i < end && isDigit(s[i]); i++ {
		value = value*10 + int(s[i]-'0')
	}
	return value, i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func repeat(dst []byte, c byte, n int) []byte {
	for ; n > 0; n-- {
		dst = append(dst, c)
	}
	return dst
}

// AppendString renders %s.
func (s Spec) AppendString(dst []byte, text string) []byte {
	if s.Precision >= 0 && len(text) > s.Precision {
		text = text[:s.Precision]
	}
	if s.Left {
		return repeat(append(dst, text...), ' ', s.Width-len(text))
	}
	return append(repeat(dst, ' ', s.Width-len(text)), text...)
}

// AppendChar renders %c.
func (s Spec) AppendChar(dst []byte, c byte) []byte {
	s.Zero = false
	return s.field(dst, "", 0, []byte{c})
}

// AppendInt renders %d, %i, %u, %o, %x and %X.
func (s Spec) AppendInt(dst []byte, n int64) []byte {
	magnitude, base, prefix := uint64(n), 10, ""
	switch s.Verb {
	case 'd', 'i':
		prefix = s.sign(n < 0)
		if n < 0 {
			magnitude = -magnitude
		}
	case 'o':
		base = 8
	case 'x':
		base, prefix = 16, "0x"
	case 'X':
		base, prefix = 16, "0X"
	}
	if base == 16 && (!s.Alt || n == 0) {
		prefix = ""
	}
	var scratch [24]byte
	digits := scratch[:0]
	if base == 8 && s.Alt {
		digits = append(digits, '0')
	}
	if n != 0 || s.Precision != 0 && len(digits) == 0 {
		digits = strconv.AppendUint(digits, magnitude, base)
	}
	if s.Verb == 'X' {
		upper(digits)
	}
	s.Zero = s.Zero && s.Precision < 0
	return s.field(dst, prefix, max(s.Precision-len(digits), 0), digits)
}

func (s Spec) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case s.Plus:
		return "+"
	case s.Space:
		return " "
	}
	return ""
}

// field appends prefix, zeros and body, padded to the width.
func (s Spec) field(dst []byte, prefix string, zeros int, body []byte) []byte {
	missing := max(s.Width-len(prefix)-zeros-len(body), 0)
	switch {
	case s.Left:
	case s.Zero:
		zeros, missing = zeros+missing, 0
	default:
		dst, missing = repeat(dst, ' ', missing), 0
	}
	dst = repeat(append(dst, prefix...), '0', zeros)
	return repeat(append(dst, body...), ' ', missing)
}

func upper(b []byte) {
	for i, c := range b {
		if 'a' <= c && c <= 'z' {
			b[i] = c - 'a' + 'A'
		}
	}
}

// AppendQuoted renders %q.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\' || c == '\n':
			dst = append(dst, '\\', c)
		case c >= ' ' && c != 0x7f:
			dst = append(dst, c)
		case i+1 < len(s) && isDigit(s[i+1]):
			dst = append(dst, '\\', '0'+c/100, '0'+c/10%10, '0'+c%10)
		default:
			dst = strconv.AppendUint(append(dst, '\\'), uint64(c), 10)
		}
	}
	return append(dst, '"')
}
