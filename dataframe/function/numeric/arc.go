package numeric

import "math"

// Java fixes the inverse trigonometric functions to the method of Sun's fdlibm, whose
// results are not always the nearest. The ranges, the coefficients and the order of
// the roundings here are that method's.

// piRest is what math.Pi loses as a double.
const piRest = math.Pi - 0x1.921fb54442d18p1

// atanNearZero returns x - atan(x), for an x below 7/16.
func atanNearZero(x float64) float64 {
	square := x * x
	fourth := square * square
	odd := times(square, 3.33333333333329318027e-01+horner(fourth, 1.42857142725034663711e-01, 9.09088713343650656196e-02,
		6.66107313738753120669e-02, 4.97687799461593236017e-02, 1.62858201153657823623e-02))
	even := horner(fourth, -1.99999999998764832476e-01, -1.11111104054623557880e-01, -7.69187620504482999495e-02,
		-5.83357013379057348645e-02, -3.65315727442169155270e-02)
	return times(x, odd+even)
}

func atan(x float64) float64 {
	// The angle is that of a known slope, plus that of a small one.
	var known pair
	var small float64
	switch size := math.Abs(x); {
	case size < 7.0/16:
		return math.Copysign(size-atanNearZero(size), x)
	case size < 11.0/16:
		known, small = pair{4.63647609000806093515e-01, 2.26987774529616870924e-17}, (2*size-1)/(2+size)
	case size < 19.0/16:
		known, small = pair{math.Pi / 4, piRest / 4}, (size-1)/(size+1)
	case size < 39.0/16:
		known, small = pair{9.82793723247329054082e-01, 1.39033110312309984516e-17}, (size-1.5)/(1+times(1.5, size))
	default:
		known, small = pair{math.Pi / 2, piRest / 2}, -1/size
	}
	return math.Copysign(known.hi-(atanNearZero(small)-known.lo-small), x)
}

func atan2(y, x float64) float64 {
	if x == 0 || y == 0 || !isFinite(x) || !isFinite(y) {
		return math.Atan2(y, x)
	}
	angle := atan(math.Abs(y / x))
	if x < 0 {
		angle = math.Pi - (angle - piRest)
	}
	return math.Copysign(angle, y)
}

// asinExcess returns asin(x)/x - 1, given x², for an x up to 1/2.
func asinExcess(square float64) float64 {
	return horner(square, 1.66666666666666657415e-01, -3.25565818622400915405e-01, 2.01212532134862925881e-01,
		-4.00555345006794114027e-02, 7.91534994289814532176e-04, 3.47933107596021167570e-05) /
		(1 + horner(square, -2.40339491173441421878e+00, 2.02094576023350569471e+00, -6.88283971605453293030e-01, 7.70381505559019352791e-02))
}

// halfAngle returns the sine of half of acos(|x|), as a double and as a pair, and its asinExcess.
func halfAngle(x float64) (sine float64, split pair, excess float64) {
	square := (1 - math.Abs(x)) / 2
	if sine = math.Sqrt(square); sine > 0 {
		split.hi = upperHalf(sine)
		split.lo = (square - split.hi*split.hi) / (sine + split.hi)
	}
	return sine, split, asinExcess(square)
}

func asin(x float64) float64 {
	if math.Abs(x) < 0.5 {
		return x + times(x, asinExcess(x*x))
	}
	sine, split, excess := halfAngle(x)
	if math.Abs(x) >= 0x1.f3333p-1 {
		return math.Copysign(math.Pi/2-(2*(sine+times(sine, excess))-piRest/2), x)
	}
	return math.Copysign(math.Pi/4-(times(2*sine, excess)-(piRest/2-2*split.lo)-(math.Pi/4-2*split.hi)), x)
}

func acos(x float64) float64 {
	if math.Abs(x) < 0.5 {
		return math.Pi/2 - (x - (piRest/2 - times(x, asinExcess(x*x))))
	}
	sine, split, excess := halfAngle(x)
	if x < 0 {
		return math.Pi - 2*(sine+(times(excess, sine)-piRest/2))
	}
	return 2 * (split.hi + (times(excess, sine) + split.lo))
}
