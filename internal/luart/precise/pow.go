package precise

import "math"

// Pow returns a^b rounded to the nearest number, as C's pow does. math.Pow can
// be several units off, which makes 10^-5 differ from 1e-5.
func Pow(a, b float64) float64 {
	if b == 2 {
		return a * a
	}
	rough := math.Pow(a, b)
	size, base := math.Abs(rough), math.Abs(a)
	switch {
	case !(size > 0 && size <= math.MaxFloat64) || base == 1 || b == 0 || b == 0.5:
		return rough
	case b > 0 && b == math.Trunc(b) && a == math.Trunc(a) && size < 1<<53:
		return rough // exact
	case b == math.Trunc(b) && math.Abs(b) <= 1024 && size > 1e-290 && size < 1e290:
		return math.Copysign(integerPower(base, int(b)), rough)
	}
	// One step of Newton's method doubles the logarithm's precision.
	fraction, exponent := math.Frexp(base)
	guess := math.Log(fraction)
	inverse, scale := wide{-guess, 0}.exp()
	log := inverse.mul(wide{math.Ldexp(fraction, scale), 0}).add(wide{-1, 0}).add(wide{guess, 0})
	result, scale := log.add(ln2.mul(wide{float64(exponent), 0})).mul(wide{b, 0}).exp()
	return math.Copysign(math.Ldexp(result.high, scale), rough)
}

// exp returns e^x as a fraction times 2^scale.
func (x wide) exp() (fraction wide, scale int) {
	const halvings, terms = 8, 8
	twos := math.Round(x.high / math.Ln2)
	small := x.add(ln2.mul(wide{-twos, 0})).mul(wide{1.0 / (1 << halvings), 0})
	fraction = wide{1, 0}
	for n := float64(terms); n > 0; n-- {
		fraction = fraction.mul(small).div(wide{n, 0}).add(wide{1, 0})
	}
	for range halvings {
		fraction = fraction.mul(fraction)
	}
	return fraction, int(twos)
}

func integerPower(base float64, n int) float64 {
	result, square := wide{1, 0}, wide{base, 0}
	for bits := max(n, -n); bits > 0; bits >>= 1 {
		if bits&1 == 1 {
			result = result.mul(square)
		}
		square = square.mul(square)
	}
	if n < 0 {
		result = wide{1, 0}.div(result)
	}
	return result.high
}
