// Package uri escapes, unescapes and normalises the parts of a URI by nginx's
// rules. It knows nothing of requests or Lua.
package uri

import (
	"strings"

	"gateway/internal/http/httphead"
)

// Mode is a set of bytes to escape.
type Mode uint8

// The modes. All of them escape spaces and control characters.
const (
	Path Mode = iota
	Args
	Component
	HTML
	Refresh
	Memcached
	MailAuth

	// The Lua module has its own, smaller sets.
	LuaPath
	LuaArgs
	LuaComponent
	LuaHTML
	LuaRefresh
	// SetMisc is that of set_escape_uri.
	SetMisc
)

var escaped = func() (table [SetMisc + 1][256]bool) {
	extra := [...]string{
		Path:      "\"#%<>?\\^`{|}",
		Args:      "\"#%&+;<>?\\^`{|}",
		Component: "!\"#$%&'()*+,/:;<=>?@[\\]^`{|}",
		HTML:      "\"#%'<>\\^`{|}",
		Refresh:   "\"'<>\\^`{|}",
		Memcached: "%",
		MailAuth:  "%",

		LuaPath:      "#%?",
		LuaArgs:      "#%+?",
		LuaComponent: "\"#$%&+,/:;<=>?@[\\]^`{|}",
		LuaHTML:      "\"#%'",
		SetMisc:      "\"#%&+/:;<=>?[\\]^{}",
		LuaRefresh:   "\"'",
	}
	for mode := range table {
		for c := range 256 {
			keepsHigh := Mode(mode) == Memcached || Mode(mode) == MailAuth
			table[mode][c] = c <= ' ' || c >= 0x7f && !keepsHigh || strings.IndexByte(extra[mode], byte(c)) >= 0
		}
	}
	return table
}()

// AppendEscaped appends s with the bytes of mode written as %XX.
func AppendEscaped(dst []byte, s string, mode Mode) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(s) {
		if c := s[i]; escaped[mode][c] {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// Escape is AppendEscaped as a string; it allocates only when something changes.
func Escape(s string, mode Mode) string {
	for i := range len(s) {
		if escaped[mode][s[i]] {
			return string(AppendEscaped(make([]byte, 0, len(s)+16), s, mode))
		}
	}
	return s
}

// hexPair decodes the two digits after the % at s[i].
func hexPair(s string, i int) (c byte, ok bool) {
	if i+2 >= len(s) {
		return 0, false
	}
	for _, digit := range []byte{s[i+1], s[i+2]} {
		switch {
		case digit-'0' < 10:
			c = c<<4 | (digit - '0')
		case (digit|0x20)-'a' < 6:
			c = c<<4 | ((digit | 0x20) - 'a' + 10)
		default:
			return 0, false
		}
	}
	return c, true
}

// Unescape decodes %XX and leaves a malformed escape as it is. With plus, "+" is a space.
func Unescape(s string, plus bool) string {
	if strings.IndexByte(s, '%') < 0 && (!plus || strings.IndexByte(s, '+') < 0) {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '+' && plus {
			c = ' '
		} else if c == '%' {
			if decoded, ok := hexPair(s, i); ok {
				c, i = decoded, i+2
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// Arg returns the raw value of the first argument called name, in any case, as $arg_name does.
func Arg(query, name string) (string, bool) {
	for pair := range strings.SplitSeq(query, "&") {
		if len(pair) > len(name) && pair[len(name)] == '=' && httphead.EqualFold(pair[:len(name)], name) {
			return pair[len(name)+1:], true
		}
	}
	return "", false
}

// Normalize turns the path of a request into $uri: it decodes escapes, resolves
// "." and "..", and merges slashes if asked. It refuses a malformed escape, a
// NUL, and a path that climbs above the root.
func Normalize(path string, mergeSlashes bool) (string, bool) {
	if strings.IndexByte(path, '%') >= 0 {
		for i := range len(path) {
			if path[i] == '%' {
				if c, ok := hexPair(path, i); !ok || c == 0 {
					return "", false
				}
			}
		}
		path = Unescape(path, false)
	}
	if !strings.Contains(path, "/.") && (!mergeSlashes || !strings.Contains(path, "//")) {
		return path, true
	}
	out := append(make([]byte, 0, len(path)), '/')
	for rest, more := path[1:], true; more; {
		var segment string
		segment, rest, more = strings.Cut(rest, "/")
		switch {
		case segment == "." || segment == "" && mergeSlashes:
		case segment == "..":
			if len(out) == 1 {
				return "", false
			}
			for out = out[:len(out)-1]; out[len(out)-1] != '/'; {
				out = out[:len(out)-1]
			}
		case more:
			out = append(append(out, segment...), '/')
		default:
			out = append(out, segment...)
		}
	}
	return string(out), true
}

// SplitInternal splits the target of an internal redirect or subrequest into a
// decoded path and a query. It refuses what nginx calls an unsafe URI: an empty
// path, a NUL, or a ".." segment.
func SplitInternal(target string) (path, query string, safe bool) {
	path, query, _ = strings.Cut(target, "?")
	path = Unescape(path, false)
	if path == "" || strings.IndexByte(path, 0) >= 0 {
		return "", "", false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == ".." {
			return "", "", false
		}
	}
	return path, query, true
}
