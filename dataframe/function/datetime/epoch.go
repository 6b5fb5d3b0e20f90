package datetime

import (
	"math"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func current(t *types.Type) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		return c.Bind(t, function.Constant(cast.Special("now", t, c.Settings, calendar.NewZone(c.Settings.Zone))))
	}
}

// orNow gives the Unix time of the query's start for a call with no arguments.
func orNow(bind function.Binder) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		if len(c.Args) > 0 {
			return bind(c)
		}
		scalar := c.Scalar(types.Long, nullUnlessRaised(c, function.Constant(vector.Of(types.Long, c.Settings.Now.Unix()))))
		scalar.Text = c.Name + "(current_timestamp(), yyyy-MM-dd HH:mm:ss)"
		return scalar, nil
	}
}

func toUnits(size int64) function.Binder {
	body := function.Unary(func(instant int64) int64 { return calendar.FloorDiv(instant, size) })
	return function.Uncast(function.Fixed(types.Long, body, types.Timestamp))
}

func fromUnits(size int64) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		// The first binding only checks that the count is a whole number.
		if _, err := c.Bind(types.Timestamp, function.Body{}, coerce.Integral); err != nil {
			return nil, err
		}
		return c.Scalar(types.Timestamp, function.UnaryErr(func(count int64) (int64, error) {
			instant, ok := decimal.Int64(decimal.Mul64(count, size))
			return instant, inRange(ok, c.Name)
		}), types.Long), nil
	}
}

func bindTimestampSeconds(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	switch t := c.Args[0].Type; {
	case coerce.Accepts(coerce.AnyDecimal, t):
		return c.Bind(types.Timestamp, function.UnaryErr(func(seconds vector.Decimal) (int64, error) {
			micros, fits := decimal.Rescale(seconds, t.Scale, 6)
			if back, _ := decimal.Rescale(micros, 6, t.Scale); fits && back != seconds {
				return 0, fault.Arithmetic.New("", "%s seconds is finer than the microsecond that a timestamp holds. Round it first.", decimal.Append(nil, seconds, t.Scale))
			}
			instant, ok := decimal.Int64(micros)
			return instant, inRange(ok && fits, c.Name)
		}), t)
	case t.IsFloating():
		return c.Bind(types.Timestamp, function.UnaryErr(func(seconds float64) (int64, error) {
			if math.IsNaN(seconds) || math.IsInf(seconds, 0) {
				return 0, function.ErrNull
			}
			return cast.Truncate(seconds * calendar.Second), nil
		}).OrNull(), types.Double)
	default:
		return fromUnits(calendar.Second)(c)
	}
}
