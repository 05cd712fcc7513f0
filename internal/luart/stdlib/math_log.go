package stdlib

import "math"

// Scripts take the floor of a logarithm to count digits or bits, so the last bit
// matters, and Go's is often off: its Log10(1000) is below 3. These are worked
// out in twice the precision and rounded once.

// wide is the unevaluated sum of two numbers, the second far smaller.
type wide struct{ hi, lo float64 }

func (a wide) plus(b wide) wide {
	sum := a.hi + b.hi
	part := sum - a.hi
	return wide{sum, (a.hi - (sum - part)) + (b.hi - part) + a.lo + b.lo}
}

func (a wide) times(b wide) wide {
	product := float64(a.hi * b.hi)
	return wide{product, math.FMA(a.hi, b.hi, -product) + a.hi*b.lo + a.lo*b.hi}
}

func log2(x float64) float64 { return logarithm(x, wide{math.Log2E, 2.0355273740931033e-17}) }

func log10(x float64) float64 { return logarithm(x, wide{math.Log10E, 1.098319650216765e-17}) }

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
	divisor := wide{m, 0}.plus(wide{1, 0})
	q := (m - 1) / divisor.hi
	s := wide{q, (math.FMA(-q, divisor.hi, m-1) - q*divisor.lo) / divisor.hi}
	square := s.times(s)
	tail := 0.0
	for k := 29.0; k >= 5; k -= 2 {
		tail = (tail + 2/k) * square.hi
	}
	series := wide{2.0 / 3, 3.700743415417188e-17}.plus(wide{tail, 0}).times(square).plus(wide{2, 0})
	ln := wide{math.Ln2, 2.3190468138462996e-17}.times(wide{float64(exp), 0}).plus(series.times(s))
	result := ln.times(scale)
	return result.hi + result.lo
}
