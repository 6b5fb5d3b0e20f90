package operator

import (
	"math"

	"tarn/dataframe/coerce"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// signed binds a function from a number or an interval to its own type.
func signed(c *function.Call, body func(*types.Type) function.Body, also ...*types.Type) (*function.Scalar, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	t, err := c.Expect(0, append([]*types.Type{coerce.Numeric, coerce.AnyDayTime, coerce.AnyYearMonth}, also...)...)
	if err != nil {
		return nil, err
	}
	return c.Scalar(t, body(t), t), nil
}

func bindPositive(c *function.Call) (*function.Scalar, error) {
	return signed(c, func(*types.Type) function.Body {
		return function.Whole(func(in *function.Input, _ *types.Type) (*vector.Vector, error) { return in.Args[0], nil })
	}, types.CalendarInterval)
}

// bindMinus tells -a from a - b. Spark names the former differently from negative(a).
func bindMinus(c *function.Call) (*function.Scalar, error) {
	if len(c.Args) == 1 {
		return function.Named(around("(- ", ")"), bindNegative)(c)
	}
	return arithmetic("-", bindSubtract)(c)
}

func bindNegative(c *function.Call) (*function.Scalar, error) {
	return signed(c, func(t *types.Type) function.Body {
		switch t.Kind {
		case types.KindFloat:
			return function.Unary(func(x float32) float32 { return -x })
		case types.KindDouble:
			return function.Unary(func(x float64) float64 { return -x })
		case types.KindDecimal:
			return function.Unary(decimal.Neg)
		case types.KindCalendarInterval:
			return function.Unary(negateInterval)
		default:
			return reverseSign(c, t, true)
		}
	}, types.CalendarInterval)
}

func bindAbs(c *function.Call) (*function.Scalar, error) {
	return signed(c, func(t *types.Type) function.Body {
		switch t.Kind {
		case types.KindFloat:
			return function.Unary(func(x float32) float32 { return float32(math.Abs(float64(x))) })
		case types.KindDouble:
			return function.Unary(math.Abs)
		case types.KindDecimal:
			return function.Unary(decimal.Abs)
		default:
			return reverseSign(c, t, false)
		}
	})
}

// reverseSign negates the negative integers of type t, or all of them.
func reverseSign(c *function.Call, t *types.Type, all bool) function.Body {
	switch vector.Width(t) {
	case 1:
		return negate[int8](c, t, all)
	case 2:
		return negate[int16](c, t, all)
	case 4:
		return negate[int32](c, t, all)
	default:
		return negate[int64](c, t, all)
	}
}

func negate[T integer](c *function.Call, t *types.Type, all bool) function.Body {
	checked := c.Settings.ANSI || t.IsInterval()
	return function.UnaryErr(func(x T) (T, error) {
		switch {
		case checked && x < 0 && -x < 0:
			return 0, fault.Arithmetic.New("ARITHMETIC_OVERFLOW", "The opposite of %d overflows %s. Cast it to a wider type first.", x, t.SQL())
		case all:
			return -x, nil
		default:
			return max(x, -x), nil
		}
	})
}
