package cast

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// AppendFloat writes a number of 32 or 64 bits as Java 17 does, which is the
// runtime of Spark's pools: "1.0", "0.001", "1.0E7", "NaN". Its digits are not
// always the fewest that identify the number.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	if math.IsNaN(f) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	case f < 1e7 && f == math.Trunc(f):
		return append(strconv.AppendInt(dst, int64(f), 10), ".0"...)
	case f >= 1e-3 && f < 1e7:
		// Most doubles in tables are amounts, which need no search for the shortest digits.
		if cents := uint32(f*100 + 0.5); float64(cents)/100 == f && bitSize == 64 {
			dst = append(strconv.AppendUint(dst, uint64(cents/100), 10), '.', '0'+byte(cents/10%10), '0'+byte(cents%10))
			return bytes.TrimSuffix(dst, []byte("0"))
		}
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	}
	var buffer [32]byte
	digits, exponent := javaDigits(buffer[:0], f, bitSize)
	digits = bytes.TrimRight(digits, "0")
	if dst = append(append(dst, digits[0], '.'), digits[1:]...); len(digits) == 1 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}

// javaDigits returns the digits of a positive f, and the power of ten of the first.
func javaDigits(dst []byte, f float64, bitSize int) (digits []byte, exponent int) {
	precision, smallest := 53, -1074
	if bitSize == 32 {
		precision, smallest = 24, -149
	}
	fraction, top := math.Frexp(f)
	switch {
	case f < 1<<63 && f == math.Trunc(f):
		// A whole number keeps all but the digits below a quarter of the gap between floats.
		n, unit := uint64(f), uint64(1)
		for spare := bits.Len64(n) - precision - 2; spare > 1 && unit*10 <= 1<<spare; {
			unit *= 10
		}
		digits = strconv.AppendUint(dst, (n+unit/2)/unit*unit, 10)
		return digits, len(digits) - 1
	case f >= 1<<63 || fraction == 0.5 || top-precision < smallest:
		margin := max(top-precision, smallest) - 1
		if fraction == 0.5 {
			margin--
		}
		return digitsWithin(dst, f, margin)
	}
	digits, power, _ := bytes.Cut(strconv.AppendFloat(dst, f, 'e', -1, bitSize), []byte("e"))
	exponent, _ = strconv.Atoi(string(power))
	if len(digits) > 1 {
		digits[1] = digits[0]
		digits = digits[1:]
	}
	return digits, exponent
}

// digitsWithin returns the fewest digits, but at least two, that come strictly
// within 2^margin of f.
func digitsWithin(dst []byte, f float64, margin int) (digits []byte, exponent int) {
	exact := new(big.Rat).SetFloat64(f)
	limit, _ := new(big.Float).SetMantExp(big.NewFloat(1), margin).Rat(nil)
	// miss returns the sign of a numeral's distance from f, and whether that is within the margin.
	miss := func(text string) (sign int, near bool) {
		gap, _ := new(big.Rat).SetString(text)
		return gap.Sub(gap, exact).Sign(), gap.Abs(gap).Cmp(limit) < 0
	}
	// Java guesses the power of ten from a tangent of the logarithm. A guess that is too high stands if it is near.
	fraction, top := math.Frexp(f)
	guess := int(math.Floor((2*fraction-1.5)/(1.5*math.Ln10) + math.Log10(1.5) + float64(top-1)*math.Log10(2)))
	if sign, near := miss("1e" + strconv.Itoa(guess)); sign > 0 && near {
		return append(dst, '1'), guess
	}
	for places := 1; ; places++ {
		text := strconv.FormatFloat(f, 'e', places, 64)
		if _, near := miss(text); near {
			exponent, _ = strconv.Atoi(text[places+3:])
			return append(append(dst, text[0]), text[2:places+2]...), exponent
		}
	}
}
