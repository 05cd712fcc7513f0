package nginxconf

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseNumber parses decimal digits, with no sign.
func ParseNumber(s string) (int64, bool) {
	n, err := strconv.ParseUint(s, 10, 63)
	return int64(n), err == nil
}

// ParseSize parses a number of bytes with an optional k, m or g.
func ParseSize(s string) (int64, bool) {
	shift := 0
	if s != "" {
		if unit := strings.IndexByte("kmg", s[len(s)-1]|0x20); unit >= 0 {
			shift, s = 10*(unit+1), s[:len(s)-1]
		}
	}
	n, ok := ParseNumber(s)
	return n << shift, ok && n <= math.MaxInt64>>shift
}

const day = 24 * time.Hour

var timeUnits = []struct {
	suffix string
	size   time.Duration
}{
	{"y", 365 * day}, {"M", 30 * day}, {"w", 7 * day}, {"d", day},
	{"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond},
}

// ParseDuration parses nginx's times, such as "90", "500ms" or "1h 30m". Units
// go from large to small, and a bare number is seconds.
func ParseDuration(s string) (time.Duration, bool) {
	var total time.Duration
	units := timeUnits
	for ok := false; !ok || s != ""; {
		afterDigits := strings.TrimLeft(s, "0123456789")
		var n int64
		n, ok = ParseNumber(s[:len(s)-len(afterDigits)])
		if !ok {
			return 0, false
		}
		rest := strings.TrimLeft(afterDigits, "yMwdhms")
		suffix := afterDigits[:len(afterDigits)-len(rest)]
		if suffix == "" {
			suffix = "s"
		}
		for len(units) > 0 && units[0].suffix != suffix {
			units = units[1:]
		}
		if len(units) == 0 || time.Duration(n) > (math.MaxInt64-total)/units[0].size {
			return 0, false
		}
		total += time.Duration(n) * units[0].size
		units, s = units[1:], strings.TrimLeft(rest, " ")
	}
	return total, true
}

// Flag parses argument i as on or off.
func (n *Node) Flag(i int) (bool, error) {
	switch strings.ToLower(n.Args[i]) {
	case "on":
		return true, nil
	case "off":
		return false, nil
	}
	return false, n.Errorf(`invalid value "%s" in "%s" directive, it must be "on" or "off"`, n.Args[i], n.Name)
}

// Number parses argument i as a count.
func (n *Node) Number(i int) (int, error) {
	value, ok := ParseNumber(n.Args[i])
	if !ok {
		return 0, n.Fails("invalid number")
	}
	return int(value), nil
}

// Size parses argument i as a number of bytes.
func (n *Node) Size(i int) (int64, error) {
	value, ok := ParseSize(n.Args[i])
	if !ok {
		return 0, n.Fails("invalid value")
	}
	return value, nil
}

// Duration parses argument i as a time.
func (n *Node) Duration(i int) (time.Duration, error) {
	value, ok := ParseDuration(n.Args[i])
	if !ok {
		return 0, n.Fails("invalid value")
	}
	return value, nil
}

// Choice returns the position of argument i among words.
func (n *Node) Choice(i int, words ...string) (int, error) {
	for position, word := range words {
		if strings.EqualFold(word, n.Args[i]) {
			return position, nil
		}
	}
	return 0, n.Errorf(`invalid value "%s"`, n.Args[i])
}
