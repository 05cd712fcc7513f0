package syntax

import (
	"strconv"
	"strings"

	"gateway/internal/luart/lval"
)

// kind is a token's spelling, or one of the classes below.
type kind string

const (
	tokenName   kind = "<name>"
	tokenString kind = "<string>"
	tokenNumber kind = "<number>"
	tokenEOF    kind = "<eof>"
)

type token struct {
	kind kind
	// text is a name, a string's value, or a numeral as written.
	text    string
	numeral Expr
	// start and end are offsets into the source.
	start, end int
}

// Error is a fault in source text.
type Error struct {
	// Chunk is the chunk's name as messages show it.
	Chunk   string
	Line    int
	Message string
}

func (e *Error) Error() string { return e.Chunk + ":" + strconv.Itoa(e.Line) + ": " + e.Message }

type lexer struct {
	chunk  string
	source string
	pos    int
	line   int
}

// fail abandons the parse; Parse recovers the error.
func (l *lexer) fail(message string) { l.failAt(l.line, message) }

func (l *lexer) failAt(line int, message string) {
	panic(&Error{Chunk: l.chunk, Line: line, Message: message})
}

func (l *lexer) failNear(message, text string) {
	text, _, _ = strings.Cut(text, "\x00")
	l.fail(message + " near '" + text + "'")
}

// peek returns the byte at an offset from the position, or 0 past the end.
func (l *lexer) peek(offset int) byte {
	if l.pos+offset < len(l.source) {
		return l.source[l.pos+offset]
	}
	return 0
}

func (l *lexer) atEnd() bool { return l.pos >= len(l.source) }

func isNewline(c byte) bool { return c == '\n' || c == '\r' }
func isSpace(c byte) bool   { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool   { return c >= '0' && c <= '9' }

func isNamePart(c byte) bool {
	return c == '_' || c >= 0x80 || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func isKeyword(name string) bool {
	switch name {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		return true
	}
	return false
}

// newline passes one line ending: LF, CR, CRLF or LFCR.
func (l *lexer) newline() {
	if next := l.peek(1); isNewline(next) && next != l.peek(0) {
		l.pos++
	}
	l.pos++
	l.line++
}

func (l *lexer) skipLine() {
	for !l.atEnd() && !isNewline(l.peek(0)) {
		l.pos++
	}
}

// skipPreamble passes a #! line.
func (l *lexer) skipPreamble() {
	if l.peek(0) == '#' {
		l.skipLine()
	}
}

func (l *lexer) skipSpace() {
	for {
		switch c := l.peek(0); {
		case isNewline(c):
			l.newline()
		case isSpace(c):
			l.pos++
		case c == '-' && l.peek(1) == '-':
			l.pos += 2
			if level, ok := l.longBracket('['); ok {
				l.longString(level, "comment")
			} else {
				l.skipLine()
			}
		default:
			return
		}
	}
}

func (l *lexer) scan() token {
	l.skipSpace()
	t := token{start: l.pos}
	switch c := l.peek(0); {
	case l.atEnd():
		t.kind = tokenEOF
	case isDigit(c) || c == '.' && isDigit(l.peek(1)):
		t.kind = tokenNumber
		t.text, t.numeral = l.numeral()
	case isNamePart(c):
		t.kind, t.text = tokenName, l.name()
		if isKeyword(t.text) {
			t.kind = kind(t.text)
		}
	case c == '"' || c == '\'':
		t.kind, t.text = tokenString, l.quotedString()
	case c == '[' && (l.peek(1) == '[' || l.peek(1) == '='):
		level, ok := l.longBracket('[')
		if !ok {
			l.failNear("invalid long string delimiter", l.source[l.pos:l.pos+1+level])
		}
		t.kind, t.text = tokenString, l.longString(level, "string")
	default:
		t.kind = l.symbol()
	}
	t.end = l.pos
	return t
}

func (l *lexer) symbol() kind {
	c, length := l.peek(0), 1
	switch next := l.peek(1); {
	case c == '.' && next == '.' && l.peek(2) == '.':
		length = 3
	case next == c && (c == '.' || c == ':'), next == '=' && strings.IndexByte("=<>~", c) >= 0:
		length = 2
	}
	l.pos += length
	return kind(l.source[l.pos-length : l.pos])
}

func (l *lexer) name() string {
	start := l.pos
	for isNamePart(l.peek(0)) {
		l.pos++
	}
	name := l.source[start:l.pos]
	// LuaJIT takes these for letters, so pasted text silently reads as nil.
	for _, quote := range [...]string{"“", "”", "‘", "’"} {
		if strings.Contains(name, quote) {
			l.failNear("curly quote where a straight quote is needed", name)
		}
	}
	return name
}

func (l *lexer) numeral() (text string, value Expr) {
	start, exponent := l.pos, byte('e')
	if l.peek(0) == '0' && l.peek(1)|0x20 == 'x' {
		exponent = 'p'
	}
	for c := l.peek(0); isNamePart(c) || c == '.' || (c == '-' || c == '+') && l.peek(-1)|0x20 == exponent; c = l.peek(0) {
		l.pos++
	}
	text = l.source[start:l.pos]
	if number, ok := lval.ParseNumber(text); ok {
		return text, &Number{Value: number}
	}
	if wide, ok := parseWide(strings.ToLower(text)); ok {
		return text, &Wide{Value: wide}
	}
	if _, ok := lval.ParseNumber(text[:len(text)-1]); ok && text[len(text)-1]|0x20 == 'i' {
		l.failNear("complex numbers are not supported", text)
	}
	l.failNear("malformed number", text)
	return "", nil
}

// parseWide reads a numeral in lower case that ends in ll, ull or llu.
func parseWide(text string) (w lval.Wide, ok bool) {
	digits := strings.TrimRight(text, "ul")
	suffix, base := text[len(digits):], 10
	if rest, found := strings.CutPrefix(digits, "0x"); found {
		digits, base = rest, 16
	} else if rest, found := strings.CutPrefix(digits, "0b"); found {
		digits, base = rest, 2
	}
	bits, err := strconv.ParseUint(digits, base, 64)
	return lval.Wide{Bits: bits, Unsigned: suffix != "ll"}, err == nil && (suffix == "ll" || suffix == "ull" || suffix == "llu")
}
