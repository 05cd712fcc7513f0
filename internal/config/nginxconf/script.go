package nginxconf

import (
	"fmt"
	"strings"
)

// opensScript says whether the block after these words holds Lua. It is generous,
// so that a misspelt name or a ";" missing before it is reported as such, and not
// as some fault in Lua read as directives.
func (st statement) opensScript() bool {
	for i, word := range st.words {
		if i == 0 && strings.Contains(word, "_lua") ||
			i > 0 && st.lines[i] > st.lines[i-1] && strings.HasSuffix(word, "_by_lua_block") {
			return true
		}
	}
	return false
}

// script reads Lua up to the "}" that closes its block. Braces in strings and
// comments do not count. Any other fault is left for the Lua compiler to word.
func (s *scanner) script() (string, error) {
	text, start, opened := s.text, s.at, s.line
	// How far each kind of quote is known to have no partner, which keeps this linear.
	unpaired := map[byte]int{}
	for i, depth := start, 1; i < len(text); i++ {
		switch c := text[i]; c {
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				s.advance(i + 1)
				return text[start:i], nil
			}
		case '"', '\'':
			if i < unpaired[c] {
				continue
			}
			if end, closed := shortString(text, i); closed {
				i = end
			} else {
				unpaired[c] = end
			}
		case '-', '[':
			comment := strings.HasPrefix(text[i:], "--")
			if comment {
				i += 2
			}
			if closer := longBracket(text[i:]); closer != "" {
				n := strings.Index(text[i+len(closer):], closer)
				if n < 0 {
					s.advance(i)
					return "", s.fail(fmt.Sprintf(`Lua code block missing the closing long bracket "%s", the inlined Lua code may be too long`, closer), "")
				}
				i += n + 2*len(closer) - 1
			} else if comment {
				i = s.lineEnd(i)
			}
		}
	}
	s.advance(len(text))
	return "", s.fail("unexpected end of file, expecting terminating characters for lua code block",
		fmt.Sprintf("the block opens on line %d", opened))
}

// shortString returns where the string that opens at start stops, and whether a quote closes it.
func shortString(text string, start int) (end int, closed bool) {
	for end = start + 1; end < len(text) && text[end] != '\n'; end++ {
		switch {
		case text[end] == text[start]:
			return end, true
		case strings.HasPrefix(text[end:], `\z`):
			for end++; end+1 < len(text) && isSpace(text[end+1]); {
				end++
			}
		case text[end] == '\\':
			end++
		}
	}
	return end, false
}

// longBracket returns the "]==]" that matches a "[==[" at the start of text, or "".
func longBracket(text string) string {
	rest, ok := strings.CutPrefix(text, "[")
	if !ok {
		return ""
	}
	after := strings.TrimLeft(rest, "=")
	if !strings.HasPrefix(after, "[") {
		return ""
	}
	return "]" + rest[:len(rest)-len(after)] + "]"
}
