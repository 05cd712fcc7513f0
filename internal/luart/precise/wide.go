// Package precise has the functions whose last bit Go's math package often gets
// wrong, and C's does not. They are worked out in twice the precision and
// rounded once. It knows nothing of Lua.
package precise

import "math"

// wide is a number of about 106 bits: the sum of its two parts.
type wide struct{ high, low float64 }

var ln2 = wide{math.Ln2, 2.3190468138462996e-17}

func normalised(high, low float64) wide {
	sum := high + low
	return wide{sum, low - (sum - high)}
}

func (x wide) add(y wide) wide {
	sum := x.high + y.high
	part := sum - x.high
	return normalised(sum, (x.high-(sum-part))+(y.high-part)+x.low+y.low)
}

func (x wide) mul(y wide) wide {
	product := float64(x.high * y.high) // the conversion forbids fusing it
	return normalised(product, math.FMA(x.high, y.high, -product)+x.high*y.low+x.low*y.high)
}

func (x wide) div(y wide) wide {
	quotient := x.high / y.high
	return normalised(quotient, x.add(y.mul(wide{-quotient, 0})).high/y.high)
}
