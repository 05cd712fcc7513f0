package nginxconf

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"gateway/internal/sys/textfile"
)

// tidy undoes what editors do to a file.
func tidy(text string) string {
	text = textfile.Decode(text)
	// The first line shows the file's convention. In other files a CR is data.
	switch first := strings.IndexByte(text, '\n'); {
	case first < 0:
		return strings.ReplaceAll(text, "\r", "\n")
	case first > 0 && text[first-1] == '\r':
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}

// lookalike reports a character in a bare word that looks like syntax and is not.
// Within an argument, the spaces of other scripts may be meant.
func lookalike(word string, isName bool) (problem, hint string) {
	for i, r := range word {
		switch {
		case isName && r < ' ' && !isSpace(byte(r)):
			return fmt.Sprintf("unexpected control character %U", r), "the file must be plain text in UTF-8"
		case r < utf8.RuneSelf:
		case i == 0 && strings.ContainsRune("“”„‘’‚", r):
			return fmt.Sprintf("unexpected curly quote %c", r), `use a straight " or '`
		case unicode.IsSpace(r) && (i == 0 || isName), r == '\u00a0', r == '\u200b', r == '\ufeff':
			return fmt.Sprintf("unexpected invisible character %U", r), "use a plain space, or quotes if it is meant"
		}
	}
	return "", ""
}

func firstCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

// RunOn returns a hint if one of the node's arguments starts a line and is the
// name of a directive, as happens when a ";" is missing. Otherwise it returns "".
func (n *Node) RunOn(isDirective func(name string) bool) string {
	previous := n.Name
	for i, arg := range n.Args {
		if i+1 < len(n.Lines) && n.Lines[i+1] > n.Lines[i] && isDirective(arg) {
			return missingSemicolon(previous, n.Lines[i])
		}
		previous = arg
	}
	return ""
}
