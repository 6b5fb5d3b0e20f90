package numeric

import "math"

// expPair returns e^x as a mantissa and a power of two.
func expPair(x pair) (mantissa pair, power int) {
	power, at, rest := reduce(x, pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1})
	h := rest.hi
	curve := h * h * (1.0/2 + h*(1.0/6+h*(1.0/24+h*(1.0/120+h*(1.0/720+h*(1.0/5040))))))
	return along(at.exp, at.exp, rest, at.exp.hi*(curve+h*rest.lo)), power
}

// logPair refines Go's logarithm of a positive, finite x with one Newton step.
func logPair(x float64) pair {
	guess := math.Log(x)
	inverse, power := expPair(pair{hi: -guess})
	one := inverse.mul(pair{hi: math.Ldexp(x, power)})
	return exactSum(guess, one.hi-1+one.lo)
}

// maxExponent is past the powers of e that overflow and underflow.
const maxExponent = 750

func exp(x float64) float64 {
	if !(math.Abs(x) < maxExponent) {
		return math.Exp(x)
	}
	mantissa, power := expPair(pair{hi: x})
	return math.Ldexp(mantissa.hi, power)
}

func log10(x float64) float64 {
	if !(x < math.MaxFloat64) {
		return math.Log10(x)
	}
	return logPair(x).mul(pair{math.Log10E, math.Log10E - 0x1.bcb7b1526e50ep-2}).hi
}

func pow(x, y float64) float64 {
	switch size := math.Abs(x); {
	case y == 2:
		return x * x
	case math.IsNaN(y), size == 1 && math.IsInf(y, 0):
		return math.NaN()
	case size == 0, !(size <= math.MaxFloat64), y == 0.5, x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	}
	exponent := logPair(math.Abs(x)).mul(pair{hi: y})
	if !(math.Abs(exponent.hi) < maxExponent) {
		return math.Pow(x, y)
	}
	mantissa, power := expPair(exponent)
	if x < 0 && math.Mod(y, 2) != 0 {
		mantissa = mantissa.neg()
	}
	return math.Ldexp(mantissa.hi, power)
}

func hypot(x, y float64) float64 {
	guess := math.Hypot(x, y)
	if !(guess > 1e-140 && guess < 1e140) {
		return guess
	}
	return guess + exactProduct(x, x).add(exactProduct(y, y)).add(exactProduct(guess, -guess)).hi/(2*guess)
}

// Past this, e^-x is lost beside e^x.
const lopsided = 22

// halfExp returns e^x / 2, which is finite a little beyond where e^x is.
func halfExp(x float64) float64 {
	if x < 709 {
		return exp(x) / 2
	}
	root := exp(x / 2)
	return root / 2 * root
}

func sinh(x float64) float64 {
	size := math.Abs(x)
	t := math.Expm1(size)
	switch {
	case size < 1:
		return math.Copysign(2*t-t*t/(t+1), x) / 2
	case size < lopsided:
		return math.Copysign(t+t/(t+1), x) / 2
	default:
		return math.Copysign(halfExp(size), x)
	}
}

func cosh(x float64) float64 {
	switch x = math.Abs(x); {
	case x < math.Ln2/2:
		t := math.Expm1(x)
		return 1 + t*t/(2*(1+t))
	case x < lopsided:
		t := exp(x)
		return t/2 + 0.5/t
	default:
		return halfExp(x)
	}
}

func tanh(x float64) float64 {
	size := math.Abs(x)
	if size >= 1 {
		return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
	}
	t := math.Expm1(-2 * size)
	return math.Copysign(t/(t+2), x)
}

// Spark computes the inverse hyperbolic functions by their textbook formulas.

func asinh(x float64) float64 {
	if math.IsInf(x, -1) {
		return x
	}
	return math.Log(x + math.Sqrt(float64(x*x)+1))
}

func acosh(x float64) float64 { return math.Log(x + math.Sqrt(float64(x*x)-1)) }

func atanh(x float64) float64 { return 0.5 * (math.Log1p(x) - math.Log1p(-x)) }
