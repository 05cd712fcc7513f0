package httphead

import "strings"

// EscapeName writes as %XX every byte that may not stand in a field's name.
func EscapeName(name string) string {
	return escape(name, func(c byte) bool {
		return (c|0x20)-'a' >= 26 && c-'0' >= 10 && c != '-' && strings.IndexByte("_!#$%&'*+.^`|~", c) < 0
	})
}

// EscapeValue writes as %XX every control character but the tab, so that a
// value cannot end its line.
func EscapeValue(value string) string { return escape(value, IsControl) }

// IsControl reports whether c is a control character other than the tab.
func IsControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

func escape(s string, unsafe func(byte) bool) string {
	const hex = "0123456789ABCDEF"
	clean := 0
	for clean < len(s) && !unsafe(s[clean]) {
		clean++
	}
	if clean == len(s) {
		return s
	}
	escaped := []byte(s[:clean])
	for _, c := range []byte(s[clean:]) {
		if unsafe(c) {
			escaped = append(escaped, '%', hex[c>>4], hex[c&15])
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
