package precise

import "math"

// Log returns the natural logarithm of x.
func Log(x float64) float64 { return logarithm(x, wide{1, 0}) }

// Log2 returns the binary logarithm of x.
func Log2(x float64) float64 { return logarithm(x, wide{math.Log2E, 2.0355273740931033e-17}) }

// Log10 returns the decimal logarithm of x. Scripts take its floor to count
// digits, and math.Log10(1000) is below 3.
func Log10(x float64) float64 { return logarithm(x, wide{math.Log10E, 1.098319650216765e-17}) }

// logarithm returns the natural logarithm of x times scale.
func logarithm(x float64, scale wide) float64 {
	if !(x > 0) || math.IsInf(x, 1) {
		return math.Log(x)
	}
	m, exp := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exp = m*2, exp-1
	}
	// ln m = 2s + 2s³/3 + 2s⁵/5 + ..., where s = (m-1)/(m+1).
	divisor := wide{m, 0}.add(wide{1, 0})
	q := (m - 1) / divisor.high
	s := wide{q, (math.FMA(-q, divisor.high, m-1) - q*divisor.low) / divisor.high}
	square := s.mul(s)
	tail := 0.0
	for k := 29.0; k >= 5; k -= 2 {
		tail = (tail + 2/k) * square.high
	}
	series := wide{2.0 / 3, 3.700743415417188e-17}.add(wide{tail, 0}).mul(square).add(wide{2, 0})
	ln := ln2.mul(wide{float64(exp), 0}).add(series.mul(s))
	result := ln.mul(scale)
	return result.high + result.low
}
