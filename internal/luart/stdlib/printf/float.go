package printf

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// exactDigits is enough significant digits to print any float64 without rounding.
const exactDigits = 767

// AppendFloat renders %e, %f, %g, %a and their capitals. Like LuaJIT, and unlike
// C and strconv, it rounds an exact tie away from zero.
func (s Spec) AppendFloat(dst []byte, x float64) []byte {
	var scratch [48]byte
	body, prefix := scratch[:0], s.sign(math.Signbit(x))
	x = math.Abs(x)
	precision := s.Precision
	if precision < 0 {
		precision = 6
	}
	switch verb := s.Verb | 0x20; {
	case math.IsNaN(x):
		s.Plus, s.Zero = false, false
		body, prefix = append(body, "nan"...), s.sign(false)
	case math.IsInf(x, 0):
		s.Zero = false
		body = append(body, "inf"...)
	case verb == 'f':
		body = s.point(fixed(body, x, precision), 'e')
	case verb == 'e':
		body, _ = scientific(body, x, precision)
		body = s.point(body, 'e')
	case verb == 'g':
		body = s.general(body, x, max(precision, 1))
	default:
		prefix += string([]byte{'0', s.Verb - 'a' + 'x'})
		body = s.point(hexadecimal(body, x, s.Precision), 'p')
	}
	if s.Verb < 'a' {
		upper(body)
	}
	return s.field(dst, prefix, 0, body)
}

// point adds the decimal point that the # flag asks for, before any exponent.
func (s Spec) point(b []byte, exponent byte) []byte {
	if !s.Alt || bytes.IndexByte(b, '.') >= 0 {
		return b
	}
	if i := bytes.IndexByte(b, exponent); i >= 0 {
		return slices.Insert(b, i, '.')
	}
	return append(b, '.')
}

// lowestBit returns the e for which x is an odd number times 2**e. Rounding at
// 10**q can only meet a tie if e is q-1.
func lowestBit(x float64) int {
	fraction, exp := math.Frexp(x)
	return exp - 53 + bits.TrailingZeros64(uint64(fraction*(1<<53)))
}

// increment adds one to the last digit of a decimal number.
func increment(b []byte) []byte {
	for i := len(b) - 1; i >= 0; i-- {
		switch b[i] {
		case '.':
		case '9':
			b[i] = '0'
		default:
			b[i]++
			return b
		}
	}
	return slices.Insert(b, 0, '1')
}

// fixed, scientific, general and hexadecimal write x, which is finite and not
// negative, into the empty buffer b.
func fixed(b []byte, x float64, precision int) []byte {
	if lowestBit(x) != -precision-1 {
		return strconv.AppendFloat(b, x, 'f', precision, 64)
	}
	b = strconv.AppendFloat(b, x, 'f', precision+1, 64) // exact, ending in 5
	return increment(bytes.TrimSuffix(b[:len(b)-1], []byte(".")))
}

func scientific(b []byte, x float64, precision int) (text []byte, exp int) {
	b = strconv.AppendFloat(b, x, 'e', precision, 64)
	e := bytes.LastIndexByte(b, 'e')
	for _, c := range b[e+2:] {
		exp = exp*10 + int(c-'0')
	}
	if b[e+1] == '-' {
		exp = -exp
	}
	if x != 0 && lowestBit(x) == exp-precision-1 {
		exact := strconv.AppendFloat(nil, x, 'e', exactDigits, 64)
		// A tie that strconv rounded down left an even digit, so nothing carries.
		if exact[precision+2] == '5' && bytes.HasPrefix(exact, b[:e]) {
			b[e-1]++
		}
	}
	return b, exp
}

func (s Spec) general(b []byte, x float64, digits int) []byte {
	b, exp := scientific(b, x, digits-1)
	if -4 <= exp && exp < digits {
		b = fixed(b[:0], x, digits-1-exp)
	}
	if s.Alt || bytes.IndexByte(b, '.') < 0 {
		return s.point(b, 'e')
	}
	end := bytes.IndexByte(b, 'e')
	if end < 0 {
		end = len(b)
	}
	kept := bytes.TrimSuffix(bytes.TrimRight(b[:end], "0"), []byte("."))
	return append(kept, b[end:]...)
}

func hexadecimal(b []byte, x float64, precision int) []byte {
	const fractionDigits = 13
	fraction, exp := math.Frexp(x)
	mantissa := uint64(fraction * (1 << 53))
	if x != 0 {
		exp--
	}
	if precision < 0 {
		precision = max(fractionDigits-bits.TrailingZeros64(mantissa)/4, 0)
	} else if precision < fractionDigits {
		mantissa += 1 << (51 - 4*precision)
	}
	b = append(b, '0'+byte(mantissa>>52))
	if precision > 0 {
		b = append(b, '.')
	}
	for i := range min(precision, fractionDigits) {
		b = append(b, "0123456789abcdef"[mantissa>>(48-4*i)&15])
	}
	b = append(repeat(b, '0', precision-fractionDigits), 'p')
	if exp >= 0 {
		b = append(b, '+')
	}
	return strconv.AppendInt(b, int64(exp), 10)
}
