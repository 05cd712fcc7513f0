package cjson

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httphead"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
)

// token is what an error message calls a token, or the fault found in its place.
type token string

const (
	tokenObjectBegin token = "T_OBJ_BEGIN"
	tokenObjectEnd   token = "T_OBJ_END"
	tokenArrayBegin  token = "T_ARR_BEGIN"
	tokenArrayEnd    token = "T_ARR_END"
	tokenString      token = "T_STRING"
	tokenNumber      token = "T_NUMBER"
	tokenBoolean     token = "T_BOOLEAN"
	tokenNull        token = "T_NULL"
	tokenColon       token = "T_COLON"
	tokenComma       token = "T_COMMA"
	tokenEnd         token = "T_END"
)

var punctuation = [256]token{
	'{': tokenObjectBegin, '}': tokenObjectEnd, '[': tokenArrayBegin, ']': tokenArrayEnd,
	':': tokenColon, ',': tokenComma,
}

type scanner struct {
	*options
	src   string
	pos   int
	start int        // of the last token, or of its fault
	value lua.LValue // of the last token, if it has one
	// recent holds short strings by a hash, since the records of an array repeat their keys.
	recent [32]lua.LValue
}

// at returns the byte at i, or 0 past the end.
func (s *scanner) at(i int) byte {
	if i < len(s.src) {
		return s.src[i]
	}
	return 0
}

func (s *scanner) next() token {
	closed := s.skipSpace()
	s.start = s.pos
	switch c := s.at(s.pos); {
	case !closed:
		return "unclosed multi-line comment"
	case c == '"':
		return s.text()
	case punctuation[c] != "":
		s.pos++
		return punctuation[c]
	case c == 0:
		return tokenEnd
	case c == '-' || isDigit(c):
		return s.number()
	case s.word("true", lua.LTrue), s.word("false", lua.LFalse):
		return tokenBoolean
	case s.word("null", luart.Null):
		return tokenNull
	case s.decodeInvalid && isLooseNumber(s.src[s.pos:]):
		return s.number()
	}
	return "invalid token"
}

// skipSpace reports false if the text ends inside a comment.
func (s *scanner) skipSpace() bool {
	for {
		switch c := s.at(s.pos); {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
			s.pos++
		case c != '/' || !s.allowComments:
			return true
		case s.at(s.pos+1) == '/':
			s.skipComment("\n")
		case s.at(s.pos+1) != '*':
			return true
		case !s.skipComment("*/"):
			return false
		}
	}
}

func (s *scanner) skipComment(closer string) bool {
	_, rest, closed := strings.Cut(s.src[s.pos+2:], closer)
	s.pos = len(s.src) - len(rest)
	return closed
}

func (s *scanner) word(word string, value lua.LValue) bool {
	if !strings.HasPrefix(s.src[s.pos:], word) {
		return false
	}
	s.pos, s.value = s.pos+len(word), value
	return true
}

func (s *scanner) text() token {
	var room [64]byte
	decoded, copied := room[:0], s.pos+1
	for i := copied; i < len(s.src); {
		switch s.src[i] {
		case '"':
			if len(decoded) == 0 {
				s.value = s.box(s.src[copied:i])
			} else {
				s.value = lua.LString(append(decoded, s.src[copied:i]...))
			}
			s.pos = i + 1
			return tokenString
		case '\\':
			r, size, fault := s.escape(i)
			if fault != "" {
				s.start = i
				return fault
			}
			decoded = utf8.AppendRune(append(decoded, s.src[copied:i]...), r)
			i += size
			copied = i
		default:
			i++
		}
	}
	s.start = len(s.src)
	return "unexpected end of string"
}

// box returns a part of the source as a Lua string.
func (s *scanner) box(text string) lua.LValue {
	if len(text) < 2 || len(text) > 32 {
		return stdlib.Substring(text, s.src)
	}
	slot := &s.recent[(len(text)+7*int(text[0])+3*int(text[len(text)-1]))%len(s.recent)]
	if known, _ := (*slot).(lua.LString); string(known) != text {
		*slot = stdlib.Substring(text, s.src)
	}
	return *slot
}

// escape decodes the escape at i.
func (s *scanner) escape(i int) (r rune, size int, fault token) {
	if n := strings.IndexByte(`"\/btnfr`, s.at(i+1)); n >= 0 {
		return rune("\"\\/\b\t\n\f\r"[n]), 2, ""
	}
	if s.at(i+1) != 'u' {
		return 0, 0, "invalid escape code"
	}
	r = s.codeUnit(i)
	if r >= 0 && !utf16.IsSurrogate(r) {
		return r, 6, ""
	}
	r = utf16.DecodeRune(r, s.codeUnit(i+6))
	if r != utf8.RuneError {
		return r, 12, ""
	}
	return 0, 0, "invalid unicode escape code"
}

// codeUnit returns the value of the \uXXXX at i, or -1.
func (s *scanner) codeUnit(i int) rune {
	if i+6 <= len(s.src) && s.src[i:i+2] == `\u` {
		if n, err := strconv.ParseUint(s.src[i+2:i+6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}

func isDigit(c byte) bool { return c-'0' < 10 }

func isHexDigit(c byte) bool { return isDigit(c) || c|0x20-'a' < 6 }

// isLooseNumber reports the forms that C's strtod takes and JSON does not: a plus
// sign, leading zeros, hexadecimal, and the names of infinity and NaN.
func isLooseNumber(text string) bool {
	if text[0] == '+' {
		return true
	}
	text = strings.TrimPrefix(text, "-")
	return len(text) > 1 && text[0] == '0' && (isDigit(text[1]) || text[1]|0x20 == 'x') ||
		httphead.HasPrefixFold(text, "inf") || httphead.HasPrefixFold(text, "nan")
}

// number reads as much as strtod would.
func (s *scanner) number() token {
	if !s.decodeInvalid && isLooseNumber(s.src[s.pos:]) {
		return "invalid number"
	}
	digits := s.pos
	if !isDigit(s.at(digits)) && strings.IndexByte("+-", s.at(digits)) >= 0 {
		digits++
	}
	x, end := s.magnitude(digits)
	if end == digits {
		return "invalid number"
	}
	if s.at(s.pos) == '-' {
		x = -x
	}
	s.pos, s.value = end, lval.Number(x)
	return tokenNumber
}

func (s *scanner) magnitude(i int) (x float64, end int) {
	switch rest := s.src[i:]; {
	case isDigit(s.at(i)) || s.at(i) == '.':
	case httphead.HasPrefixFold(rest, "infinity"):
		return math.Inf(1), i + len("infinity")
	case httphead.HasPrefixFold(rest, "inf"):
		return math.Inf(1), i + len("inf")
	case httphead.HasPrefixFold(rest, "nan"):
		return math.NaN(), i + len("nan")
	}
	end = s.numeralEnd(i, isDigit, 'e')
	if s.src[i:end] == "0" && s.at(end)|0x20 == 'x' {
		if hexEnd := s.numeralEnd(i+2, isHexDigit, 'p'); hexEnd > i+2 {
			end = hexEnd
		}
	}
	x, _ = lval.ParseNumber(s.src[i:end]) // fails only if there is nothing, and then end is i
	return x, end
}

// numeralEnd returns the end of the digits, fraction and exponent at start.
func (s *scanner) numeralEnd(start int, digit func(byte) bool, exponent byte) int {
	skip := func(i int, is func(byte) bool) int {
		for is(s.at(i)) {
			i++
		}
		return i
	}
	end := skip(start, digit)
	if s.at(end) == '.' && (end > start || digit(s.at(end+1))) {
		end = skip(end+1, digit)
	}
	if end > start && s.at(end)|0x20 == exponent {
		power := end + 1
		if c := s.at(power); c == '+' || c == '-' {
			power++
		}
		if isDigit(s.at(power)) {
			end = skip(power, isDigit)
		}
	}
	return end
}
