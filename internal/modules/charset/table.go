package charset

import (
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// table recodes in one direction: from UTF-8 by runes, or else by bytes.
type table struct {
	bytes         [256]string
	runes         map[rune]byte
	changesLength bool
}

// newTable leaves ASCII alone, and knows no other byte.
func newTable(changesLength bool) *table {
	t := &table{changesLength: changesLength}
	for b := range t.bytes {
		t.bytes[b] = "?"
		if b < utf8.RuneSelf {
			t.bytes[b] = string(rune(b))
		}
	}
	return t
}

// parseTables reads the lines of a charset_map.
func parseTables(lines []*conf.Node, toUTF8 bool) (forth, back *table, _ error) {
	forth, back = newTable(toUTF8), newTable(toUTF8)
	if toUTF8 {
		back.runes = map[rune]byte{}
	}
	for _, line := range lines {
		if line.HasBlock || len(line.Args) != 1 {
			return forth, back, line.Errorf("invalid parameters number")
		}
		from, err := strconv.ParseUint(line.Name, 16, 8)
		if err != nil {
			return forth, back, line.Errorf(`invalid value "%s"`, line.Name)
		}
		to, ok := parseTarget(line.Args[0], toUTF8)
		if !ok {
			return forth, back, line.Errorf(`invalid value "%s"`, line.Args[0])
		}
		forth.bytes[from] = string(to)
		if toUTF8 {
			character, _ := utf8.DecodeRune(to)
			back.runes[character] = byte(from)
		} else {
			back.bytes[to[0]] = string([]byte{byte(from)})
		}
	}
	return forth, back, nil
}

func parseTarget(text string, isUTF8 bool) ([]byte, bool) {
	if !isUTF8 {
		b, err := strconv.ParseUint(text, 16, 8)
		return []byte{byte(b)}, err == nil
	}
	encoded, err := hex.DecodeString(text)
	return encoded, err == nil && len(encoded) > 0 && utf8.Valid(encoded)
}

// recoder recodes one body.
type recoder struct {
	*table
	// partial is the start of a character that the last piece cut.
	partial, output []byte
}

// FilterBody implements httpcore.BodyFilter.
func (c *recoder) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	return next.Write(c.recode(p, flags&httpcore.Last != 0), flags)
}

// recode writes a character that the table lacks as an HTML reference, and a malformed one as "?".
func (c *recoder) recode(p []byte, last bool) []byte {
	c.output = c.output[:0]
	if c.runes == nil {
		for _, b := range p {
			c.output = append(c.output, c.bytes[b]...)
		}
		return c.output
	}
	if len(c.partial) > 0 {
		p = append(c.partial, p...)
	}
	for len(p) > 0 && (last || utf8.FullRune(p)) {
		character, size := utf8.DecodeRune(p)
		if size == 1 {
			c.output = append(c.output, c.bytes[p[0]]...)
		} else if b, known := c.runes[character]; known {
			c.output = append(c.output, b)
		} else {
			c.output = append(strconv.AppendInt(append(c.output, "&#"...), int64(character), 10), ';')
		}
		p = p[size:]
	}
	c.partial = append([]byte(nil), p...)
	return c.output
}
