package regex

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"
)

type charRange struct{ lo, hi rune }

// class is a set of characters. Once normal, its ranges are sorted and apart.
type class []charRange

// pairs builds a class from the ends of its ranges.
func pairs(ends string) class {
	var c class
	for r := []rune(ends); len(r) > 0; r = r[2:] {
		c = append(c, charRange{r[0], r[1]})
	}
	return c
}

func anyChar() class { return class{{0, unicode.MaxRune}} }

func (c class) normal() class {
	slices.SortFunc(c, func(a, b charRange) int { return cmp.Compare(a.lo, b.lo) })
	out := c[:0]
	for _, r := range c {
		if last := len(out) - 1; last >= 0 && r.lo <= out[last].hi+1 {
			out[last].hi = max(out[last].hi, r.hi)
		} else {
			out = append(out, r)
		}
	}
	return out
}

func (c class) negated() class {
	var out class
	next := rune(0)
	for _, r := range c.normal() {
		if r.lo > next {
			out = append(out, charRange{next, r.lo - 1})
		}
		next = r.hi + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, charRange{next, unicode.MaxRune})
	}
	return out
}

// folded adds each member's other cases. Bytes above ASCII have none.
func (c class) folded(utf bool) class {
	last := rune('z')
	if utf {
		last = rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	c = c.normal()
	out := slices.Clone(c)
	for _, r := range c {
		for char := max(r.lo, 'A'); char <= min(r.hi, last); char++ {
			for other := unicode.SimpleFold(char); other != char; other = unicode.SimpleFold(other) {
				if other <= last && (other < r.lo || other > r.hi) {
					out = append(out, charRange{other, other})
				}
			}
		}
	}
	return out.normal()
}

func (c class) has(char rune) bool {
	lo, hi := 0, len(c)
	for lo < hi {
		switch mid := (lo + hi) / 2; {
		case char < c[mid].lo:
			hi = mid
		case char > c[mid].hi:
			lo = mid + 1
		default:
			return true
		}
	}
	return false
}

func (c class) isASCII() bool { return len(c) == 0 || c[len(c)-1].hi < utf8.RuneSelf }

// posixClass returns the class [:name:], or nil. As in PCRE, it is ASCII only.
func posixClass(name string) class {
	return pairs(posixRanges[name])
}

var posixRanges = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "ascii": "\x00\x7f", "blank": "\t\t  ",
	"cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~", "lower": "az",
	"print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ",
	"word": "09AZ__az", "xdigit": "09AFaf",
}

// escapeClass returns the class of \d, \D and their kin, or nil.
func escapeClass(letter byte) class {
	var c class
	switch letter | 0x20 {
	case 'd':
		c = posixClass("digit")
	case 's':
		c = posixClass("space")
	case 'w':
		c = posixClass("word")
	case 'h':
		c = pairs("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000")
	case 'v':
		c = pairs("\n\r\u0085\u0085\u2028\u2029")
	default:
		return nil
	}
	if letter < 'a' {
		return c.negated()
	}
	return c
}

// propertyClass returns the class \p{name}, or nil.
func propertyClass(name string) class {
	switch name {
	case "Any":
		return anyChar()
	case "L&":
		return fromTables(nil, unicode.Lu, unicode.Ll, unicode.Lt)
	case "Xan":
		return fromTables(nil, unicode.L, unicode.N)
	case "Xwd":
		return fromTables(pairs("__"), unicode.L, unicode.N)
	case "Xsp", "Xps":
		return fromTables(pairs("\t\r\u0085\u0085"), unicode.Z)
	}
	if table := cmp.Or(unicode.Categories[name], unicode.Scripts[name]); table != nil {
		return fromTables(nil, table)
	}
	return nil
}

func fromTables(c class, tables ...*unicode.RangeTable) class {
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			c = append(c, charRange{lo, hi})
			return
		}
		for ; lo <= hi; lo += stride {
			c = append(c, charRange{lo, lo})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return c.normal()
}

// byteSet is a set of bytes.
type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }
func (s *byteSet) add(b byte)      { s[b>>6] |= 1 << (b & 63) }

func (s *byteSet) addAll(other *byteSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *byteSet) meets(other *byteSet) bool {
	return s[0]&other[0]|s[1]&other[1]|s[2]&other[2]|s[3]&other[3] != 0
}

// span returns the end of the run of members that begins at text[pos].
func (s *byteSet) span(text string, pos int) int {
	for pos < len(text) && s.has(text[pos]) {
		pos++
	}
	return pos
}

// firstBytes returns the bytes that a member may begin with.
func (c class) firstBytes(utf bool) *byteSet {
	var s byteSet
	for _, r := range c {
		for char := r.lo; char <= min(r.hi, 0xff); char++ {
			s.add(byte(char))
		}
	}
	if utf && !c.isASCII() {
		s[2], s[3] = ^uint64(0), ^uint64(0)
	}
	return &s
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isWord(b byte) bool   { return isLetter(b) || isDigit(b) || b == '_' }
