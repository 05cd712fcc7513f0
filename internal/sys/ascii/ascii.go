// Package ascii treats text as nginx does: as bytes, of which only ASCII letters
// have a case. It knows no protocol.
package ascii

// IsControl reports whether c is a control character other than the tab.
func IsControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

// Escape writes the unsafe bytes as %XX. It allocates only if there is one.
func Escape(s string, unsafe func(byte) bool) string {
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

// LowerByte lowers an ASCII letter.
func LowerByte(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

// Lower lowers ASCII letters and leaves every other byte alone. It allocates
// only when something changes.
func Lower(s string) string {
	for i := range len(s) {
		if LowerByte(s[i]) != s[i] {
			out := []byte(s)
			for ; i < len(out); i++ {
				out[i] = LowerByte(out[i])
			}
			return string(out)
		}
	}
	return s
}
