package numeric

import (
	"math"
	"math/big"
	"sync"
)

func refinable(x float64) bool { return x != 0 && isFinite(x) }

// turnBits is enough to place the largest double within one turn, with two doubles' digits to spare.
const turnBits = 1280

// fullTurn is 2π, by Machin's formula: π/4 is 4 atan(1/5) - atan(1/239).
var fullTurn = sync.OnceValue(func() *big.Float {
	sum := new(big.Float).SetPrec(turnBits)
	for _, part := range [][2]float64{{32, 5}, {-8, 239}} {
		term := new(big.Float).SetPrec(turnBits).Quo(big.NewFloat(part[0]), big.NewFloat(part[1]))
		for n := 1.0; term.MantExp(nil) > -turnBits; n += 2 {
			sum.Add(sum, new(big.Float).Quo(term, big.NewFloat(n)))
			term.Quo(term, big.NewFloat(-part[1]*part[1]))
		}
	}
	return sum
})

// unwound takes the whole turns out of an angle that is too large for two doubles' worth of π.
func unwound(x float64) pair {
	if math.Abs(x) < 1e9 {
		return pair{hi: x}
	}
	rest := new(big.Float).Quo(big.NewFloat(x), fullTurn())
	whole, _ := rest.Int(nil)
	rest.Sub(rest, new(big.Float).SetInt(whole)).Mul(rest, fullTurn())
	hi, _ := rest.Float64()
	lo, _ := rest.Sub(rest, big.NewFloat(hi)).Float64()
	return pair{hi, lo}
}

// sinPair returns the sine of x plus some quarter turns.
func sinPair(x float64, quarters int) pair {
	turns, at, rest := reduce(unwound(x), pair{math.Pi / 2, math.Pi/2 - 0x1.921fb54442d18p0})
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
