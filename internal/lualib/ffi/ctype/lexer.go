package ctype

import (
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenName
	tokenNumber
	tokenString
	tokenType
	tokenSymbol
)

type token struct {
	kind tokenKind
	text string
	// given is the type that a $ stands for.
	given *Type
}

type syntaxError string

func (e syntaxError) Error() string { return string(e) }

// Unsupported is the error for valid C that LuaJIT takes and this package does not.
type Unsupported string

func (e Unsupported) Error() string { return string(e) }

// lexer is a value, so that the parser can look ahead with a copy.
type lexer struct {
	source string
	params []Param
	line   int
	token  token
}

// fail abandons the parse, in LuaJIT's words.
func (l *lexer) fail(message string) {
	near := l.token.text
	if l.token.kind == tokenEnd {
		near = "<eof>"
	}
	l.failPlainly(message + " near '" + near + "'")
}

func (l *lexer) failPlainly(message string) { panic(syntaxError(l.placed(message))) }

func (l *lexer) refuse(message string) { panic(Unsupported(l.placed(message))) }

func (l *lexer) placed(message string) string {
	if l.line > 1 {
		message += " at line " + strconv.Itoa(l.line)
	}
	return message
}

func (l *lexer) take(n int) string {
	text := l.source[:n]
	l.source, l.line = l.source[n:], l.line+strings.Count(text, "\n")
	return text
}

// takeThrough passes the first end that follows an opening of n bytes, or all the rest.
func (l *lexer) takeThrough(n int, end string) string {
	if at := strings.Index(l.source[n:], end); at >= 0 {
		return l.take(n + at + len(end))
	}
	return l.take(len(l.source))
}

func (l *lexer) skipSpace() {
	for {
		l.take(len(l.source) - len(strings.TrimLeft(l.source, " \t\r\n\v\f")))
		switch {
		case strings.HasPrefix(l.source, "//"):
			l.takeThrough(2, "\n")
		case strings.HasPrefix(l.source, "/*"):
			l.takeThrough(2, "*/")
		default:
			return
		}
	}
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isNamePart(c byte) bool { return c == '_' || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' }

func wordToken(text string) token {
	if text != "" && (isDigit(text[0]) || text[0] == '-') {
		return token{kind: tokenNumber, text: text}
	}
	return token{kind: tokenName, text: text}
}

// next moves to the next token, and returns the text of the one that it passed.
func (l *lexer) next() (passed string) {
	passed = l.token.text
	l.skipSpace()
	switch s := l.source; {
	case s == "":
		l.token = token{}
	case isNamePart(s[0]):
		n := 1
		for n < len(s) && isNamePart(s[n]) {
			n++
		}
		l.token = wordToken(l.take(n))
	case s[0] == '"':
		l.token = token{kind: tokenString, text: l.takeThrough(1, `"`)}
	case s[0] == '\'':
		l.token = token{kind: tokenNumber, text: l.takeThrough(1, "'")}
	case s[0] == '$':
		l.take(1)
		l.substitute()
	default:
		n := 1
		for _, symbol := range [...]string{"...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"} {
			if strings.HasPrefix(s, symbol) {
				n = len(symbol)
			}
		}
		l.token = token{kind: tokenSymbol, text: l.take(n)}
	}
	return passed
}

func (l *lexer) substitute() {
	if len(l.params) == 0 {
		l.failPlainly("wrong number of type parameters")
	}
	l.token = wordToken(l.params[0].Text)
	if given := l.params[0].Type; given != nil {
		l.token = token{kind: tokenType, text: "$", given: given}
	}
	l.params = l.params[1:]
}

func (l *lexer) accept(text string) bool {
	if l.token.text != text {
		return false
	}
	l.next()
	return true
}

func (l *lexer) expect(text string) {
	if !l.accept(text) {
		l.fail("'" + text + "' expected")
	}
}

// skipBalanced passes tokens up to the closing that matches an opening already passed.
func (l *lexer) skipBalanced(opening, closing string) {
	for depth := 1; depth > 0; {
		if l.token.kind == tokenEnd {
			l.expect(closing)
		}
		switch l.next() {
		case opening:
			depth++
		case closing:
			depth--
		}
	}
}
