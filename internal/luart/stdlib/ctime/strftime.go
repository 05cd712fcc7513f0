// Package ctime provides C's strftime and mktime for the C locale, with glibc's
// extensions. It knows nothing of Lua.
//
// The Go strftime libraries each differ from glibc in flags, widths or the E and O
// modifiers, and os.date must print what it prints on LuaJIT.
package ctime

import (
	"strconv"
	"strings"
	"time"
)

// maxWidth caps a field width, which is otherwise an allocation of any size.
const maxWidth = 1024

// moment is a time with its calendar fields worked out once.
type moment struct {
	time.Time
	year, day, hour, minute, second int
	month                           time.Month
}

// modifiers is what may stand between % and the conversion.
type modifiers struct {
	pad         byte // one of _ - 0, or zero
	upper, swap bool
	width       int
}

// Append appends t, formatted as by strftime, to dst.
func Append(dst []byte, format string, t time.Time) []byte {
	m := moment{Time: t}
	m.year, m.month, m.day = t.Date()
	m.hour, m.minute, m.second = t.Clock()
	return m.format(dst, format)
}

func (m *moment) format(dst []byte, format string) []byte {
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			dst = append(dst, format[i])
			continue
		}
		mod, end := parseModifiers(format, i+1)
		if end == len(format) {
			return append(dst, format[i:]...)
		}
		c := format[end]
		if n, width, pad, ok := m.number(c); ok {
			dst = mod.appendNumber(dst, n, width, pad)
		} else if c == 'z' {
			dst = m.appendOffset(dst)
		} else if layout := composite(c); layout != "" {
			start := len(dst)
			dst = mod.finish(m.format(dst, layout), start)
		} else {
			word := m.word(c, &mod)
			if word == "" {
				word = format[i : end+1] // unknown conversions stay as they are
			}
			dst = mod.finish(append(dst, word...), len(dst))
		}
		i = end
	}
	return dst
}

func parseModifiers(format string, i int) (modifiers, int) {
	var mod modifiers
flags:
	for ; i < len(format); i++ {
		switch c := format[i]; c {
		case '_', '-', '0':
			mod.pad = c
		case '^':
			mod.upper = true
		case '#':
			mod.swap = true
		default:
			break flags
		}
	}
	for ; i < len(format) && '0' <= format[i] && format[i] <= '9'; i++ {
		mod.width = min(mod.width*10+int(format[i]-'0'), maxWidth)
	}
	// The C locale has no alternative eras or digits.
	if i < len(format) && (format[i] == 'E' || format[i] == 'O') {
		i++
	}
	return mod, i
}

// number returns a numeric field with its usual width and padding.
func (m *moment) number(c byte) (n, width int, pad byte, ok bool) {
	width, pad = 2, '0'
	switch c {
	case 'Y':
		n, width = m.year, 1
	case 'm':
		n = int(m.month)
	case 'd':
		n = m.day
	case 'H':
		n = m.hour
	case 'M':
		n = m.minute
	case 'S':
		n = m.second
	case 'e':
		n, pad = m.day, '_'
	case 'k':
		n, pad = m.hour, '_'
	case 'I':
		n = (m.hour+11)%12 + 1
	case 'l':
		n, pad = (m.hour+11)%12+1, '_'
	case 'y':
		n = lastTwoDigits(m.year)
	case 'C':
		n = (m.year - lastTwoDigits(m.year)) / 100
	case 'j':
		n, width = m.YearDay(), 3
	case 's':
		n, width, pad = int(m.Unix()), 1, '_'
	case 'u':
		n, width = (int(m.Weekday())+6)%7+1, 1
	case 'w':
		n, width = int(m.Weekday()), 1
	case 'U':
		n = (m.YearDay() + 6 - int(m.Weekday())) / 7
	case 'W':
		n = (m.YearDay() + 6 - (int(m.Weekday())+6)%7) / 7
	case 'V':
		_, n = m.ISOWeek()
	case 'G':
		n, _ = m.ISOWeek()
		width = 1
	case 'g':
		n, _ = m.ISOWeek()
		n = lastTwoDigits(n)
	default:
		return 0, 0, 0, false
	}
	return n, width, pad, true
}

func lastTwoDigits(year int) int { return (year%100 + 100) % 100 }

func composite(c byte) string {
	switch c {
	case 'c':
		return "%a %b %e %H:%M:%S %Y"
	case 'D', 'x':
		return "%m/%d/%y"
	case 'F':
		return "%Y-%m-%d"
	case 'r':
		return "%I:%M:%S %p"
	case 'R':
		return "%H:%M"
	case 'T', 'X':
		return "%H:%M:%S"
	}
	return ""
}

// word returns a textual field, or "" if c is not one. It turns the # flag into
// the case that it means for that field.
func (m *moment) word(c byte, mod *modifiers) string {
	var name string
	switch c {
	case 'a':
		name = m.Weekday().String()[:3]
	case 'A':
		name = m.Weekday().String()
	case 'b', 'h':
		name = m.month.String()[:3]
	case 'B':
		name = m.month.String()
	case 'p', 'P', 'Z':
		name = [...]string{"AM", "PM"}[m.hour/12]
		if c == 'Z' {
			name, _ = m.Zone()
		}
		if c == 'P' || mod.swap {
			mod.upper = false
			return strings.ToLower(name)
		}
	case 'n':
		return "\n"
	case 't':
		return "\t"
	case '%':
		return "%"
	default:
		return ""
	}
	mod.upper = mod.upper || mod.swap
	return name
}

func (m *moment) appendOffset(dst []byte) []byte {
	_, offset := m.Zone()
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	return modifiers{}.appendNumber(append(dst, sign), offset/3600*100+offset/60%60, 4, '0')
}

func (mod modifiers) appendNumber(dst []byte, n, width int, pad byte) []byte {
	if mod.pad == 0 {
		mod.pad = pad
	}
	if mod.pad != '-' {
		mod.width = max(mod.width, width)
	}
	if mod.width == 2 && mod.pad == '0' && 0 <= n && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	if n < 0 && mod.pad == '0' {
		dst, n = append(dst, '-'), -n
		mod.width--
	}
	return mod.finish(strconv.AppendInt(dst, int64(n), 10), len(dst))
}

// finish applies the case and the width to the field at dst[start:].
func (mod modifiers) finish(dst []byte, start int) []byte {
	if mod.upper {
		dst = append(dst[:start], strings.ToUpper(string(dst[start:]))...)
	}
	missing := mod.width - (len(dst) - start)
	if missing <= 0 {
		return dst
	}
	fill := byte(' ')
	if mod.pad == '0' {
		fill = '0'
	}
	dst = append(dst, make([]byte, missing)...)
	copy(dst[start+missing:], dst[start:])
	for i := range missing {
		dst[start+i] = fill
	}
	return dst
}
