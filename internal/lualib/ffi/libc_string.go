package ffi

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"syscall"

	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

func stringFunctions() map[string]cFunction {
	same := func(s string) string { return s }
	toLong := cFunction{3, func(v *vm, a []word) word { return v.parseInteger(a[0].pointer, a[1].pointer, a[2].int(), false) }}
	toUnsigned := cFunction{3, func(v *vm, a []word) word { return v.parseInteger(a[0].pointer, a[1].pointer, a[2].int(), true) }}
	decimal := cFunction{1, func(v *vm, a []word) word { return v.parseInteger(a[0].pointer, pointer{}, 10, false) }}
	return map[string]cFunction{
		"strlen":  {1, func(v *vm, a []word) word { return intResult(len(v.textUpTo(a[0].pointer, -1))) }},
		"strnlen": {2, func(v *vm, a []word) word { return intResult(len(v.textUpTo(a[0].pointer, a[1].int()))) }},
		"strcmp":  comparison(2, same), "strncmp": comparison(3, same),
		"strcasecmp": comparison(2, ascii.Lower), "strncasecmp": comparison(3, ascii.Lower),
		"strchr": {2, func(v *vm, a []word) word {
			return found(a[0], strings.IndexByte(v.text(a[0].pointer)+"\x00", byte(a[1].bits)))
		}},
		"strrchr": {2, func(v *vm, a []word) word {
			return found(a[0], strings.LastIndexByte(v.text(a[0].pointer)+"\x00", byte(a[1].bits)))
		}},
		"strstr": {2, func(v *vm, a []word) word {
			return found(a[0], strings.Index(v.text(a[0].pointer), v.text(a[1].pointer)))
		}},
		"strcpy": {2, func(v *vm, a []word) word {
			v.putText(a[0].pointer, v.text(a[1].pointer))
			return a[0]
		}},
		"strncpy": {3, func(v *vm, a []word) word {
			to := v.writable(a[0].pointer, a[2].int())
			clear(to[copy(to, v.textUpTo(a[1].pointer, len(to))):])
			return a[0]
		}},
		"strdup": {1, func(v *vm, a []word) word {
			text := v.text(a[0].pointer)
			copied := v.malloc(1, uint64(len(text)+1))
			v.putText(copied.pointer, text)
			return copied
		}},
		"strerror": {1, func(_ *vm, a []word) word { return word{pointer: pointAt(errlog.Strerror(syscall.Errno(a[0].bits)))} }},
		"strtol":   toLong, "strtoll": toLong, "strtoul": toUnsigned, "strtoull": toUnsigned,
		"atoi": decimal, "atol": decimal, "atoll": decimal,
	}
}

// comparison makes strcmp or its like. A third parameter limits the length.
func comparison(arity int, fold func(string) string) cFunction {
	return cFunction{arity, func(v *vm, a []word) word {
		limit := -1
		if arity == 3 {
			limit = a[2].int()
		}
		return intResult(strings.Compare(fold(string(v.textUpTo(a[0].pointer, limit))), fold(string(v.textUpTo(a[1].pointer, limit)))))
	}}
}

// parseInteger is strtoll or strtoull.
func (v *vm) parseInteger(from, end pointer, base int, unsigned bool) word {
	if base < 0 || base == 1 || base > 36 {
		v.errno = int(syscall.EINVAL)
		return word{}
	}
	magnitude, negative, length, overflows := scanInteger(v.text(from), base)
	if !end.isNull() {
		v.storePointer(end, from.plus(length))
	}
	limit := uint64(math.MaxUint64)
	if !unsigned {
		limit = math.MaxInt64 + bitOf(negative)
	}
	switch {
	case overflows || magnitude > limit:
		v.errno = int(syscall.ERANGE)
		return word{bits: limit}
	case negative:
		return word{bits: -magnitude}
	}
	return word{bits: magnitude}
}

// scanInteger reads the number that text starts with. Its length is 0 if there is none.
func scanInteger(text string, base int) (magnitude uint64, negative bool, length int, overflows bool) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	rest, negative := strings.CutPrefix(ascii.Lower(strings.TrimLeft(text, " \t\n\v\f\r")), "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	switch {
	case (base == 0 || base == 16) && len(rest) > 2 && rest[:2] == "0x" && strings.Contains(digits[:16], rest[2:3]):
		rest, base = rest[2:], 16
	case base == 0 && strings.HasPrefix(rest, "0"):
		base = 8
	case base == 0:
		base = 10
	}
	after := strings.TrimLeft(rest, digits[:base])
	if after == rest {
		return 0, false, 0, false
	}
	magnitude, err := strconv.ParseUint(rest[:len(rest)-len(after)], base, 64)
	return magnitude, negative, len(text) - len(after), errors.Is(err, strconv.ErrRange)
}

func nginxFunctions() map[string]cFunction {
	parser := func(base int) cFunction {
		return cFunction{2, func(v *vm, a []word) word {
			n, err := strconv.ParseUint(string(v.readable(a[0].pointer, a[1].int())), base, 63)
			if err != nil {
				return intResult(-1)
			}
			return word{bits: n}
		}}
	}
	return map[string]cFunction{
		"ngx_atoi": parser(10), "ngx_hextoi": parser(16),
		"ngx_hex_dump": {3, func(v *vm, a []word) word {
			text := hex.EncodeToString(v.readable(a[1].pointer, a[2].int()))
			return word{pointer: a[0].plus(copy(v.writable(a[0].pointer, len(text)), text))}
		}},
		"ngx_strlow": {3, func(v *vm, a []word) word {
			copy(v.writable(a[0].pointer, a[2].int()), ascii.Lower(string(v.readable(a[1].pointer, a[2].int()))))
			return word{}
		}},
		"ngx_strcasecmp": comparison(2, ascii.Lower), "ngx_strncasecmp": comparison(3, ascii.Lower),
	}
}
