package pattern

// byteSet has one bit for each byte value.
type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c>>6]>>(c&63)&1 != 0 }

func (s *byteSet) addRange(lo, hi byte) {
	for c := int(lo); c <= int(hi); c++ {
		s[c>>6] |= 1 << (c & 63)
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

func (s *byteSet) meets(o *byteSet) bool {
	return s[0]&o[0]|s[1]&o[1]|s[2]&o[2]|s[3]&o[3] != 0
}

// classRanges lists the classes of the C locale as pairs of bounds.
var classRanges = [...]string{
	'a': "azAZ",
	'c': "\x00\x1f\x7f\x7f",
	'd': "09",
	'g': "!~",
	'l': "az",
	'p': "!/:@[`{~",
	's': "\t\r  ",
	'u': "AZ",
	'w': "azAZ09",
	'x': "afAF09",
	'z': "\x00\x00",
}

// addEscape adds what % and c stand for: a class, its complement, or c itself.
func (s *byteSet) addEscape(c byte) {
	lower := c | 0x20
	if lower < 'a' || lower > 'z' || classRanges[lower] == "" {
		s.addRange(c, c)
		return
	}
	var class byteSet
	for r := classRanges[lower]; r != ""; r = r[2:] {
		class.addRange(r[0], r[1])
	}
	if c != lower {
		class.invert()
	}
	for i := range s {
		s[i] |= class[i]
	}
}

// parseSet reads the single-byte item that src starts with.
func parseSet(src string) (set byteSet, rest string, err Error) {
	switch src[0] {
	case '.':
		set.invert()
	case '%':
		if len(src) == 1 {
			return set, "", errEscape
		}
		set.addEscape(src[1])
		return set, src[2:], ""
	case '[':
		return parseBracket(src[1:])
	default:
		set.addRange(src[0], src[0])
	}
	return set, src[1:], ""
}

func parseBracket(src string) (set byteSet, rest string, err Error) {
	negated := src != "" && src[0] == '^'
	if negated {
		src = src[1:]
	}
	// The first character never closes the set, so []] holds a bracket.
	end := 0
	for end < len(src) && (end == 0 || src[end] != ']') {
		if src[end] == '%' {
			end++
		}
		end++
	}
	if end >= len(src) {
		return set, "", errBracket
	}
	for i := 0; i < end; i++ {
		switch {
		case src[i] == '%':
			i++
			set.addEscape(src[i])
		case i+2 < end && src[i+1] == '-':
			set.addRange(src[i], src[i+2])
			i += 2
		default:
			set.addRange(src[i], src[i])
		}
	}
	if negated {
		set.invert()
	}
	return set, src[end+1:], ""
}
