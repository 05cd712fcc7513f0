package nginxconf

import (
	"fmt"
	"strings"
)

// endOfFile stands for the end of the text where a terminator is expected.
const endOfFile = 0

// scanner cuts one file into statements.
type scanner struct {
	file string
	text string
	at   int
	line int
}

// statement is the words up to a ";", "{", "}" or the end of the file.
type statement struct {
	words []string
	lines []int
	end   byte
}

func (s *scanner) pos() Pos { return Pos{s.file, s.line} }

func (s *scanner) fail(message, hint string) error {
	return &Error{Pos: s.pos(), Message: message, Hint: hint}
}

func (s *scanner) advance(to int) {
	s.line += strings.Count(s.text[s.at:to], "\n")
	s.at = to
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// lineEnd returns the offset of the first newline at or after from.
func (s *scanner) lineEnd(from int) int {
	if n := strings.IndexByte(s.text[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(s.text)
}

func (s *scanner) statement() (statement, error) {
	var st statement
	for s.at < len(s.text) {
		switch c := s.text[s.at]; {
		case isSpace(c):
			s.advance(s.at + 1)
		case c == '#':
			s.at = s.lineEnd(s.at)
		case c == ';' || c == '{' || c == '}':
			s.at++
			st.end = c
			if c == '}' && len(st.words) > 0 {
				return st, s.fail(`unexpected "}"`, st.unterminated())
			}
			if c != '}' && len(st.words) == 0 {
				return st, s.fail(`unexpected "`+string(c)+`"`, "")
			}
			return st, nil
		default:
			st.lines = append(st.lines, s.line)
			word, err := s.word(len(st.words) == 0)
			if err != nil {
				return st, err
			}
			st.words = append(st.words, word)
		}
	}
	if len(st.words) > 0 {
		return st, s.cutShort(st.unterminated())
	}
	return st, nil
}

func (st statement) unterminated() string {
	last := len(st.words) - 1
	return missingSemicolon(st.words[last], st.lines[last])
}

func missingSemicolon(word string, line int) string {
	return fmt.Sprintf(`is a ";" missing after %.40q on line %d?`, word, line)
}

func (s *scanner) cutShort(hint string) error {
	if s.file == "" {
		return s.fail(`unexpected end of parameter, expecting ";"`, "")
	}
	return s.fail(`unexpected end of file, expecting ";" or "}"`, hint)
}

func (s *scanner) word(first bool) (string, error) {
	if c := s.text[s.at]; c == '"' || c == '\'' {
		return s.quoted(c)
	}
	// As in nginx, quotes, "#" and "}" mean nothing inside a word, nor does "{" after "$".
	end, afterDollar := s.at, false
	for ; end < len(s.text); end++ {
		c := s.text[end]
		if c == '{' && afterDollar {
			continue
		}
		if isSpace(c) || c == ';' || c == '{' {
			break
		}
		afterDollar = c == '$'
		if c == '\\' && end+1 < len(s.text) {
			end++
		}
	}
	raw := s.text[s.at:end]
	if problem, hint := lookalike(raw, first); problem != "" {
		return "", s.fail(problem, hint)
	}
	s.advance(end)
	return unescape(raw), nil
}

func (s *scanner) quoted(quote byte) (string, error) {
	start, opened := s.at+1, s.line
	end := start
	for ; end < len(s.text) && s.text[end] != quote; end++ {
		if s.text[end] == '\\' {
			end++
		}
	}
	s.advance(min(end+1, len(s.text)))
	unclosed := fmt.Sprintf("is the quote on line %d closed?", opened)
	if end >= len(s.text) {
		return "", s.cutShort(unclosed)
	}
	if rest := s.text[s.at:]; rest != "" && !isSpace(rest[0]) && !strings.Contains(";{)", rest[:1]) {
		if opened == s.line {
			unclosed = ""
		}
		return "", s.fail(`unexpected "`+firstCharacter(rest)+`"`, unclosed)
	}
	return unescape(s.text[start:end]), nil
}

// unescape leaves unknown escapes as they are, which regular expressions rely on.
var unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n").Replace
