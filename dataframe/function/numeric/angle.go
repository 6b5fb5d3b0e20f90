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
