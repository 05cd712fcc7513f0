// Package http1 holds the HTTP/1 wire formats, read by nginx's rules, that clients'
// and upstreams' connections share. It does no I/O.
//
// A head is parsed from one string, and every name and value is a part of it, so a
// whole head costs one allocation.
package http1

import (
	"bytes"
	"strings"

	"gateway/internal/http/httphead"
)

// HeadLength returns the length of the head at the start of buf, with its empty line,
// or -1 if that has not arrived. The first searched bytes were given before, and are
// not searched again. buf starts with the request or status line.
func HeadLength(buf []byte, searched int) int {
	for at := max(searched-2, 0); ; {
		i := bytes.IndexByte(buf[at:], '\n')
		if i < 0 {
			return -1
		}
		at += i + 1
		if at < len(buf) && buf[at] == '\n' {
			return at + 1
		}
		if at+1 < len(buf) && buf[at] == '\r' && buf[at+1] == '\n' {
			return at + 2
		}
	}
}

// Line is the kind of line that NextField found.
type Line uint8

// The kinds of line. The first three carry a field.
const (
	// Plain has a name of letters, digits and hyphens.
	Plain Line = iota
	// Underscored also has "_" in its name, which takes underscores_in_headers.
	Underscored
	// Odd has other visible bytes in its name, and falls to ignore_invalid_headers.
	Odd
	// Invalid is refused: a folded line, an empty name, a space or control byte in the
	// name, a NUL or a lone CR.
	Invalid
	// Incomplete has no end yet, and no fault so far.
	Incomplete
	// End is the empty line.
	End
)

// nameBytes gives the kind of line that each byte of a name makes.
var nameBytes = func() (kinds [256]Line) {
	for c := range kinds {
		switch {
		case c <= ' ' || c == 0x7f || c == ':':
			kinds[c] = Invalid
		case c == '_':
			kinds[c] = Underscored
		case c != '-' && byte(c-'0') > 9 && byte(c|0x20-'a') > 25:
			kinds[c] = Odd
		}
	}
	return kinds
}()

// NextField parses the header line at the start of s, and returns what follows it.
// As in nginx, a bare LF ends a line, a line with no colon has an empty value, and
// spaces around a value are dropped but tabs are not. After Invalid and Incomplete,
// rest is s.
func NextField(s string) (field httphead.Field, rest string, kind Line) {
	line, rest, whole := strings.Cut(s, "\n")
	switch {
	case (line == "" || line == "\r") && whole:
		return field, rest, End
	case line == "" || line == "\r":
		return field, s, Incomplete
	}
	for line != "" && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	n := 0
	for ; n < len(line) && nameBytes[line[n]] != Invalid; n++ {
		kind = max(kind, nameBytes[line[n]])
	}
	if n == 0 || (n < len(line) && line[n] != ':') {
		return field, s, Invalid
	}
	value := line[min(n+1, len(line)):]
	if strings.IndexByte(value, '\r') >= 0 || strings.IndexByte(value, 0) >= 0 {
		return field, s, Invalid
	}
	if !whole {
		return field, s, Incomplete
	}
	return httphead.Field{Name: line[:n], Value: trimSpaces(value)}, rest, kind
}

func trimSpaces(s string) string {
	for s != "" && s[0] == ' ' {
		s = s[1:]
	}
	for s != "" && s[len(s)-1] == ' ' {
		s = s[:len(s)-1]
	}
	return s
}

// ParseFields appends the fields of s to dst, odd names too, until a line that is
// Invalid, Incomplete or the End. It returns that kind, and rest as NextField does.
func ParseFields(dst *httphead.Fields, s string) (rest string, kind Line) {
	for {
		var field httphead.Field
		field, s, kind = NextField(s)
		if kind >= Invalid {
			return s, kind
		}
		*dst = append(*dst, field)
	}
}

// QuoteInvalid shows the Invalid line at the start of s as nginx logs it: the text
// before the fault, then the byte at fault, as in `X-A\x20...`.
func QuoteInvalid(s string) string {
	n := 0
	for n < len(s) && nameBytes[s[n]] != Invalid {
		n++
	}
	if n > 0 && n < len(s) && s[n] == ':' {
		n += max(strings.IndexAny(s[n:], "\r\x00"), 0)
	}
	if n == len(s) {
		return s
	}
	return s[:n] + `\x` + string([]byte{hexDigits[s[n]>>4], hexDigits[s[n]&15]}) + "..."
}

const hexDigits = "0123456789abcdef"

// AppendField appends one header line.
func AppendField(dst []byte, name, value string) []byte {
	dst = append(append(dst, name...), ':', ' ')
	return append(append(dst, value...), '\r', '\n')
}
