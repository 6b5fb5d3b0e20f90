package numeric

import "math"

// refinable reports whether two doubles' worth of π is enough to reduce the angle.
func refinable(x float64) bool { return x != 0 && math.Abs(x) < 1e9 }

// sinPair returns the sine of x plus some quarter turns.
func sinPair(x float64, quarters int) pair {
	turns, at, rest := reduce(pair{hi: x}, pair{math.Pi / 2, math.Pi/2 - 0x1.921fb54442d18p0})
	base, slope := at.sin, at.cos
	if turns += quarters; turns&1 != 0 {
		base, slope = slope, base.neg()
	}
	square := rest.hi * rest.hi
	even := square * (-1.0/2 + square*(1.0/24-square*(1.0/720)))
	odd := rest.hi * square * (-1.0/6 + square*(1.0/120-square*(1.0/5040)))
	result := along(base, slope, rest, base.hi*even+slope.hi*odd)
	if turns&2 != 0 {
		return result.neg()
	}
	return result
}

func sin(x float64) float64 {
	if !refinable(x) {
		return math.Sin(x)
	}
	return sinPair(x, 0).hi
}

func cos(x float64) float64 {
	if !refinable(x) {
		return math.Cos(x)
	}
	return sinPair(x, 1).hi
}

func tan(x float64) float64 {
	if !refinable(x) {
		return math.Tan(x)
	}
	return sinPair(x, 0).div(sinPair(x, 1)).hi
}

// angle refines Go's angle of the point (x, y) with one Newton step.
func angle(y, x pair) float64 {
	guess := math.Atan2(y.hi, x.hi)
	if size := math.Abs(x.hi) + math.Abs(y.hi); !refinable(guess) || !(size > 1e-280 && size < 1e300) {
		return guess
	}
	s, c := sinPair(guess, 0), sinPair(guess, 1)
	return guess + y.mul(c).add(x.mul(s).neg()).hi/(x.hi*c.hi+y.hi*s.hi)
}

func atan(x float64) float64 { return angle(pair{hi: x}, pair{hi: 1}) }

// atan2 rounds the slope first, as Java does.
func atan2(y, x float64) float64 {
	if x > 0 && x <= math.MaxFloat64 {
		return atan(y / x)
	}
	return angle(pair{hi: y}, pair{hi: x})
}

// otherLeg returns sqrt(1 - x²).
func otherLeg(x float64) pair {
	square := exactProduct(x, -x).add(pair{hi: 1})
	root := math.Sqrt(square.hi)
	if root == 0 {
		return pair{}
	}
	return pair{root, (math.FMA(root, -root, square.hi) + square.lo) / (2 * root)}
}

func asin(x float64) float64 { return angle(pair{hi: x}, otherLeg(x)) }

func acos(x float64) float64 { return angle(otherLeg(x), pair{hi: x}) }
