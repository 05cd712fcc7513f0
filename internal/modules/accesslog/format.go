package accesslog

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

type escaping uint8

const (
	escapeDefault escaping = iota
	escapeJSON
	escapeNone
)

// format is a compiled log_format.
type format struct {
	parts    []config.Part
	escaping escaping
}

func setFormat(l *config.Loader, n *conf.Node) error {
	formats, name, pieces := stateOf(l).formats, formatName{l.Scope.Protocol, n.Args[0]}, n.Args[1:]
	if formats[name] != nil {
		return n.Errorf(`duplicate "log_format" name "%s"`, n.Args[0])
	}
	f := new(format)
	if word, ok := strings.CutPrefix(pieces[0], "escape="); ok {
		styles := map[string]escaping{"default": escapeDefault, "json": escapeJSON, "none": escapeNone}
		f.escaping, ok = styles[word]
		if !ok {
			return n.Errorf(`unknown log format escaping "%s"`, word)
		}
		pieces = pieces[1:]
	}
	// Each piece is compiled alone, so that a variable's name ends with its piece.
	for _, piece := range pieces {
		text, err := l.Template(piece)
		if err != nil {
			return err
		}
		f.parts = append(f.parts, text.Parts...)
	}
	formats[name] = f
	return nil
}

func (f *format) appendLine(line []byte, s config.Session) []byte {
	for i := range f.parts {
		part := &f.parts[i]
		if part.Text != "" {
			line = append(line, part.Text...)
			continue
		}
		start, found := len(line), true
		if part.Var != nil {
			line, found = part.Var.Append(line, s)
		} else {
			line = append(line, part.Eval(s)...)
		}
		if found {
			line = f.escaping.apply(line, start)
		} else if f.escaping == escapeDefault {
			line = append(line, '-')
		}
	}
	return append(line, '\n')
}

func (e escaping) needed(c byte) bool {
	return c < ' ' || c == '"' || c == '\\' || c > '~' && e == escapeDefault
}

// suspect marks the bytes that some escaping needs to change.
var suspect = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = escapeDefault.needed(byte(c))
	}
	return marks
}()

// apply escapes line[start:]. Most values need nothing, and are not moved.
func (e escaping) apply(line []byte, start int) []byte {
	if e == escapeNone {
		return line
	}
	for _, c := range line[start:] {
		if suspect[c] {
			break
		}
		start++
	}
	if start == len(line) {
		return line
	}
	// The escaped text is built after the raw text, and then moved over it.
	const hex = "0123456789ABCDEF"
	end := len(line)
	for _, c := range line[start:end] {
		switch short := strings.IndexByte("\"\\\n\r\t\b\f", c); {
		case !e.needed(c):
			line = append(line, c)
		case e == escapeDefault:
			line = append(line, '\\', 'x', hex[c>>4], hex[c&15])
		case short >= 0:
			line = append(line, '\\', `"\nrtbf`[short])
		default:
			line = append(line, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(line[:start], line[end:]...)
}
