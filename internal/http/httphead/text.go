package httphead

import (
	"strings"

	"gateway/internal/sys/ascii"
)

// EqualFold compares without regard to ASCII case. Unlike strings.EqualFold it
// never lets a non-ASCII letter stand in for an ASCII one.
func EqualFold(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	// Names of one length tend to share a prefix, so they differ soonest from the end.
	for i := len(a) - 1; i >= 0; i-- {
		if a[i] != b[i] && ascii.LowerByte(a[i]) != ascii.LowerByte(b[i]) {
			return false
		}
	}
	return true
}

// HasPrefixFold is strings.HasPrefix without regard to ASCII case.
func HasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && EqualFold(s[:len(prefix)], prefix)
}

// ContainsFold is strings.Contains without regard to ASCII case.
func ContainsFold(s, part string) bool {
	for i := 0; i+len(part) <= len(s); i++ {
		if EqualFold(s[i:i+len(part)], part) {
			return true
		}
	}
	return false
}

// MatchesVariable reports whether a field name is the one that a variable such
// as $http_x_real_ip means by its lower-case suffix "x_real_ip".
func MatchesVariable(name, suffix string) bool {
	if len(name) != len(suffix) {
		return false
	}
	for i := len(name) - 1; i >= 0; i-- {
		c := ascii.LowerByte(name[i])
		if c == '-' {
			c = '_'
		}
		if c != suffix[i] {
			return false
		}
	}
	return true
}

// Variable returns the first field that a variable's suffix names.
func (f Fields) Variable(suffix string) (string, bool) {
	for i := range f {
		if MatchesVariable(f[i].Name, suffix) {
			return f[i].Value, true
		}
	}
	return "", false
}

// Cookie finds a cookie by name in the Cookie fields, by nginx's rules: names
// ignore case, and a comma also ends a pair that is being skipped.
func (f Fields) Cookie(name string) (string, bool) {
	for _, field := range f {
		if !EqualFold(field.Name, "Cookie") {
			continue
		}
		for rest := field.Value; rest != ""; {
			if value, ok := leadingCookie(rest, name); ok {
				return value, true
			}
			next := strings.IndexAny(rest, ";,")
			if next < 0 {
				break
			}
			rest = strings.TrimLeft(rest[next+1:], " ")
		}
	}
	return "", false
}

// SetCookie returns the value that the first Set-Cookie field for name gives it.
func (f Fields) SetCookie(name string) (string, bool) {
	for _, field := range f {
		if value, ok := leadingCookie(field.Value, name); ok && EqualFold(field.Name, "Set-Cookie") {
			return value, true
		}
	}
	return "", false
}

// leadingCookie returns the value of the pair that text starts with, if it has that name.
func leadingCookie(text, name string) (string, bool) {
	if !HasPrefixFold(text, name) {
		return "", false
	}
	value, ok := strings.CutPrefix(strings.TrimLeft(text[len(name):], " "), "=")
	value, _, _ = strings.Cut(strings.TrimLeft(value, " "), ";")
	return value, ok
}

// ParseLength parses a Content-Length value: decimal digits and nothing else.
func ParseLength(s string) (int64, bool) {
	const limit = 1<<63 - 1
	var n int64
	for i := range len(s) {
		digit := int64(s[i] - '0')
		if digit > 9 || n > (limit-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, s != ""
}
