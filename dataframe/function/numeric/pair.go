package numeric

import "math"

// pair is a number held as the sum of two doubles, which gives about 32 digits.
//
// Go's sine, cosine and tangent are often a digit or two off in the last place,
// where Java's are nearly always the nearest double.
// Working in pairs, and rounding once at the end, gives what Spark shows.
type pair struct{ hi, lo float64 }

func exactSum(a, b float64) pair {
	sum := a + b
	part := sum - a
	return pair{sum, a - (sum - part) + (b - part)}
}

func exactProduct(a, b float64) pair {
	product := float64(a * b)
	return pair{product, math.FMA(a, b, -product)}
}

func (p pair) neg() pair { return pair{-p.hi, -p.lo} }

func (p pair) add(q pair) pair {
	sum := exactSum(p.hi, q.hi)
	return exactSum(sum.hi, sum.lo+p.lo+q.lo)
}

func (p pair) mul(q pair) pair {
	product := exactProduct(p.hi, q.hi)
	return exactSum(product.hi, product.lo+p.hi*q.lo+p.lo*q.hi)
}

func (p pair) div(q pair) pair {
	first := p.hi / q.hi
	return exactSum(first, p.add(q.mul(pair{hi: -first})).hi/q.hi)
}

// tableStep is the distance between the points at which the functions are tabulated.
const tableStep = 1.0 / 64

// taylor returns the sums of the terms x^n / n!, by n modulo 4. They make up sin and cos.
func taylor(x float64) (sums [4]pair) {
	term := pair{hi: 1}
	for n := range 28 {
		sums[n%4] = sums[n%4].add(term)
		term = term.mul(pair{hi: x}).div(pair{hi: float64(n + 1)})
	}
	return sums
}

// point is the sine and cosine at a multiple of tableStep.
type point struct{ sin, cos pair }

// points reaches a little past π/4 on both sides of zero. Nothing writes to it.
var points = func() (table [2*51 + 1]point) {
	for i := range table {
		s := taylor(float64(i-len(table)/2) * tableStep)
		table[i] = point{sin: s[1].add(s[3].neg()), cos: s[0].add(s[2].neg())}
	}
	return table
}()

// reduce writes x as count periods, plus a tabulated point, plus a small rest.
func reduce(x, period pair) (count int, at *point, rest pair) {
	periods := math.RoundToEven(x.hi * (1 / period.hi))
	whole := exactProduct(periods, period.hi)
	near, tail := x.hi-whole.hi, x.lo-whole.lo-periods*period.lo
	steps := math.RoundToEven(near / tableStep)
	return int(periods), &points[int(steps)+len(points)/2], exactSum(near-steps*tableStep, tail)
}

// along returns base + slope*h + small, where h is tiny and small is tinier.
func along(base, slope, h pair, small float64) pair {
	step := exactProduct(slope.hi, h.hi)
	sum := exactSum(base.hi, step.hi)
	return exactSum(sum.hi, sum.lo+(step.lo+base.lo+slope.hi*h.lo+slope.lo*h.hi+small))
}
