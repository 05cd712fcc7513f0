package syntax

import (
	"strings"
	"unicode/utf8"
)

// longBracket counts the equals signs after the bracket at the position, and
// reports whether a second bracket follows them.
func (l *lexer) longBracket(bracket byte) (level int, ok bool) {
	if l.peek(0) != bracket {
		return 0, false
	}
	for l.peek(1+level) == '=' {
		level++
	}
	return level, l.peek(1+level) == bracket
}

func (l *lexer) longString(level int, what string) string {
	l.pos += level + 2
	if isNewline(l.peek(0)) {
		l.newline()
	}
	var out strings.Builder
	for !l.atEnd() {
		if n, ok := l.longBracket(']'); ok && n == level {
			l.pos += level + 2
			return out.String()
		}
		if c := l.peek(0); isNewline(c) {
			l.newline()
			out.WriteByte('\n')
		} else {
			l.pos++
			out.WriteByte(c)
		}
	}
	l.failNear("unfinished long "+what, string(tokenEOF))
	return ""
}

func (l *lexer) quotedString() string {
	quote := l.peek(0)
	// Messages show the opening quote and the value so far.
	out := []byte{quote}
	for l.pos++; ; {
		switch c := l.peek(0); {
		case l.atEnd():
			l.failNear("unfinished string", string(tokenEOF))
		case isNewline(c):
			l.failNear("unfinished string", string(out))
		case c == quote:
			l.pos++
			return string(out[1:])
		case c == '\\':
			l.pos++
			var ok bool
			out, ok = l.escape(out)
			if !ok {
				l.failNear("invalid escape sequence", string(out))
			}
		default:
			l.pos++
			out = append(out, c)
		}
	}
}

func hexValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case c|0x20 >= 'a' && c|0x20 <= 'f':
		return int(c|0x20-'a') + 10
	}
	return -1
}

// escape appends what the text after a backslash stands for.
func (l *lexer) escape(out []byte) ([]byte, bool) {
	const letters, values = "abfnrtv\\\"'", "\a\b\f\n\r\t\v\\\"'"
	switch c := l.peek(0); {
	case l.atEnd():
		return out, true
	case isNewline(c):
		l.newline()
		return append(out, '\n'), true
	case strings.IndexByte(letters, c) >= 0:
		l.pos++
		return append(out, values[strings.IndexByte(letters, c)]), true
	case c == 'x' && hexValue(l.peek(1)) >= 0 && hexValue(l.peek(2)) >= 0:
		l.pos += 3
		return append(out, byte(hexValue(l.peek(-2))<<4|hexValue(l.peek(-1)))), true
	case c == 'u' && l.peek(1) == '{':
		return l.unicodeEscape(out)
	case c == 'z':
		for l.pos++; isSpace(l.peek(0)); {
			if isNewline(l.peek(0)) {
				l.newline()
			} else {
				l.pos++
			}
		}
		return out, true
	case isDigit(c):
		value := 0
		for n := 0; n < 3 && isDigit(l.peek(0)); n++ {
			value = value*10 + int(l.peek(0)-'0')
			l.pos++
		}
		if value <= 255 {
			return append(out, byte(value)), true
		}
	}
	return out, false
}

func (l *lexer) unicodeEscape(out []byte) ([]byte, bool) {
	l.pos += 2
	code := 0
	for first := true; first || l.peek(0) != '}'; first = false {
		digit := hexValue(l.peek(0))
		code = code<<4 | digit
		if digit < 0 || code > utf8.MaxRune {
			return out, false
		}
		l.pos++
	}
	l.pos++
	if !utf8.ValidRune(rune(code)) {
		return out, false
	}
	return utf8.AppendRune(out, rune(code)), true
}
