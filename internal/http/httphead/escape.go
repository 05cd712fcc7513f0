package httphead

import (
	"strings"

	"gateway/internal/sys/ascii"
)

// EscapeName writes as %XX every byte that may not stand in a field's name.
func EscapeName(name string) string {
	return ascii.Escape(name, func(c byte) bool {
		return (c|0x20)-'a' >= 26 && c-'0' >= 10 && c != '-' && strings.IndexByte("_!#$%&'*+.^`|~", c) < 0
	})
}

// EscapeValue writes as %XX every control character but the tab, so that a
// value cannot end its line.
func EscapeValue(value string) string { return ascii.Escape(value, ascii.IsControl) }
