package cast

import (
	"math"
	"unsafe"

	"tarn/dataframe/coerce"
	"tarn/dataframe/decimal"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

type (
	integer interface{ int8 | int16 | int32 | int64 }
	float   interface{ float32 | float64 }
	number  interface{ integer | float }
)

// number casts among booleans and numbers, and from integers to binary.
func (c conversion) number() function.Body {
	switch c.from.Kind {
	case types.KindBoolean, types.KindByte:
		// A boolean is stored as the byte 0 or 1.
		return fromInteger[int8](c)
	case types.KindShort:
		return fromInteger[int16](c)
	case types.KindInt:
		return fromInteger[int32](c)
	case types.KindLong:
		return fromInteger[int64](c)
	case types.KindFloat:
		return fromFloat[float32](c)
	case types.KindDouble:
		return fromFloat[float64](c)
	default:
		return c.fromDecimal()
	}
}

func convert[A, R number]() function.Body {
	return function.Loop(func(out []R, in []A) {
		for i, x := range in[:len(out)] {
			out[i] = R(x)
		}
	})
}

// toInexact covers the casts that no value can fail.
func toInexact[A number](to *types.Type) function.Body {
	switch to.Kind {
	case types.KindFloat:
		return convert[A, float32]()
	case types.KindDouble:
		return convert[A, float64]()
	default:
		return function.Unary(func(x A) bool { return x != 0 })
	}
}

func fromInteger[A integer](c conversion) function.Body {
	switch c.to.Kind {
	case types.KindByte:
		return integerToInteger[A, int8](c)
	case types.KindShort:
		return integerToInteger[A, int16](c)
	case types.KindInt:
		return integerToInteger[A, int32](c)
	case types.KindLong:
		return convert[A, int64]()
	case types.KindDecimal:
		if factor, small := decimal.Int64(decimal.Pow10(c.to.Scale)); small && !coerce.MayGiveNull(c.from, c.to) {
			return function.Loop(func(out []vector.Decimal, in []A) {
				for i, x := range in[:len(out)] {
					out[i] = decimal.Mul64(int64(x), factor)
				}
			})
		}
		return toDecimal(c, func(x A) (vector.Decimal, bool) { return decimal.Rescale(vector.DecimalOf(int64(x)), 0, c.to.Scale) })
	case types.KindBinary:
		return function.UnaryText(func(dst []byte, x A) ([]byte, error) {
			for i := int(unsafe.Sizeof(x)) - 1; i >= 0; i-- {
				dst = append(dst, byte(x>>(8*i)))
			}
			return dst, nil
		})
	default:
		return toInexact[A](c.to)
	}
}

func integerToInteger[A, R integer](c conversion) function.Body {
	if !c.exact || unsafe.Sizeof(A(0)) <= unsafe.Sizeof(R(0)) {
		return convert[A, R]()
	}
	return function.UnaryErr(func(x A) (R, error) {
		if A(R(x)) != x {
			return 0, overflow(c, x)
		}
		return R(x), nil
	})
}

// toInteger casts by way of whole, which gives a value's low 64 bits and
// whether that is all of it.
func toInteger[A vector.Fixed](c conversion, whole func(A) (int64, bool)) function.Body {
	switch c.to.Kind {
	case types.KindByte:
		return narrow[A, int8](c, whole)
	case types.KindShort:
		return narrow[A, int16](c, whole)
	case types.KindInt, types.KindYearMonthInterval:
		return narrow[A, int32](c, whole)
	default:
		return narrow[A, int64](c, whole)
	}
}

func narrow[A vector.Fixed, R integer](c conversion, whole func(A) (int64, bool)) function.Body {
	return function.UnaryErr(func(x A) (R, error) {
		n, ok := whole(x)
		if c.exact && (!ok || int64(R(n)) != n) {
			return 0, overflow(c, x)
		}
		return R(n), nil
	})
}

func toDecimal[A vector.Fixed](c conversion, scaled func(A) (vector.Decimal, bool)) function.Body {
	return function.UnaryErr(func(x A) (vector.Decimal, error) {
		d, ok := scaled(x)
		if !ok || !decimal.Fits(d, c.to.Precision) {
			return d, tooManyDigits(c, x)
		}
		return d, nil
	})
}

// Truncate converts as Java does: toward zero, stopping at the ends of the
// range, with NaN as 0. Go leaves those cases to the processor.
func Truncate(f float64) int64 {
	switch {
	case f >= 1<<63:
		return math.MaxInt64
	case f >= -1<<63:
		return int64(f)
	case f < 0:
		return math.MinInt64
	default:
		return 0
	}
}

func fromFloat[A float](c conversion) function.Body {
	switch {
	case c.to.Kind == types.KindDecimal:
		// NaN and the infinities give NULL even with ANSI on.
		finite := function.UnaryErr(func(x A) (A, error) {
			if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
				return 0, function.ErrNull
			}
			return x, nil
		})
		return function.Chain(finite, c.from, toDecimal(c, func(x A) (vector.Decimal, bool) { return floatToDecimal(float64(x), c.to.Scale) }))
	case !c.to.IsIntegral():
		return toInexact[A](c.to)
	case c.exact:
		return toInteger(c, func(x A) (int64, bool) { return Truncate(float64(x)), math.Abs(float64(x)) <= 1<<63 })
	case c.to.Kind == types.KindLong:
		return function.Loop(func(out []int64, in []A) {
			for i, x := range in[:len(out)] {
				out[i] = Truncate(float64(x))
			}
		})
	default:
		// Java reaches the narrow types by way of int.
		toInt := function.Loop(func(out []int32, in []A) {
			for i, x := range in[:len(out)] {
				out[i] = int32(min(max(Truncate(float64(x)), math.MinInt32), math.MaxInt32))
			}
		})
		return function.Chain(toInt, types.Int, c.between(types.Int, c.to).body())
	}
}

// floatToDecimal goes by Java's text, which for a large number has more digits than the shortest.
func floatToDecimal(f float64, scale int) (vector.Decimal, bool) {
	if math.Abs(f) < 1<<53 {
		return decimal.FromFloat(f, scale)
	}
	var buffer [32]byte
	d, err := decimal.Parse(string(AppendFloat(buffer[:0], f, 64)), scale)
	return d, err == nil
}

func (c conversion) fromDecimal() function.Body {
	scale := c.from.Scale
	switch c.to.Kind {
	case types.KindBoolean:
		return function.Unary(func(d vector.Decimal) bool { return !decimal.IsZero(d) })
	case types.KindFloat:
		return function.Unary(func(d vector.Decimal) float32 { return decimal.Float32(d, scale) })
	case types.KindDouble:
		return function.Unary(func(d vector.Decimal) float64 { return decimal.Float(d, scale) })
	case types.KindDecimal:
		if c.to.Scale == scale && c.to.Precision >= c.from.Precision {
			return relabel()
		}
		return toDecimal(c, func(d vector.Decimal) (vector.Decimal, bool) { return decimal.Rescale(d, scale, c.to.Scale) })
	default:
		return toInteger(c, func(d vector.Decimal) (int64, bool) {
			whole, _ := decimal.Round(d, scale, 0, decimal.Down)
			return decimal.Int64(whole)
		})
	}
}
