package cast

import (
	"math"

	"tarn/dataframe/calendar"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// secondScale is the scale at which microseconds are a decimal number of seconds.
const secondScale = 6

// OnWallClock is function.Loop for a body that wants the wall-clock times of
// an argument of type t, which is either kind of timestamp.
func OnWallClock[R vector.Fixed](t *types.Type, settings *types.Settings, loop func(out []R, local []int64)) function.Body {
	if offset, fixed := calendar.NewZone(settings.Zone).Fixed(); t.Kind == types.KindTimestampNTZ || fixed && offset == 0 {
		return function.Loop(loop)
	}
	toLocal := function.PerKernel(func() function.Body { return function.Unary(calendar.NewZone(settings.Zone).Local) })
	return function.Chain(toLocal, types.TimestampNTZ, function.Loop(loop))
}

func (c conversion) betweenDatetimes() function.Body {
	switch {
	case c.to.Kind == types.KindDate:
		return OnWallClock(c.from, c.settings, func(out []int32, local []int64) {
			for i, t := range local[:len(out)] {
				out[i] = calendar.DateOf(t)
			}
		})
	case c.from.Kind == types.KindTimestamp:
		return OnWallClock(c.from, c.settings, func(out, local []int64) { copy(out, local) })
	case c.from.Kind == types.KindTimestampNTZ:
		if offset, fixed := c.zone().Fixed(); fixed && offset == 0 {
			return relabel()
		}
		return function.PerKernel(func() function.Body { return function.Unary(c.zone().Instant) })
	}
	c.raises = c.mode != Try
	midnight := function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		const lastDay = math.MaxInt64 / calendar.Day
		out := in.Result(result)
		local := vector.Values[int64](out)
		for i, date := range vector.Values[int32](in.Mem.Flat(in.Args[0]))[:len(local)] {
			local[i] = int64(date) * calendar.Day
			if (date > lastDay || date < -lastDay) && !out.IsNull(i) {
				if c.raises {
					return nil, overflow(c, date)
				}
				out.SetNull(i)
			}
		}
		return out, nil
	})
	return function.Chain(midnight, types.TimestampNTZ, c.between(types.TimestampNTZ, c.to).body())
}

func secondsAsFloat[R float]() function.Body {
	return function.Loop(func(out []R, in []int64) {
		for i, t := range in[:len(out)] {
			out[i] = R(float64(t) / calendar.Second)
		}
	})
}

func (c conversion) fromTimestamp() function.Body {
	switch c.to.Kind {
	case types.KindBoolean:
		return toInexact[int64](c.to)
	case types.KindFloat:
		return secondsAsFloat[float32]()
	case types.KindDouble:
		return secondsAsFloat[float64]()
	case types.KindDecimal:
		return c.microsToDecimal()
	case types.KindLong:
		return function.Loop(func(out, in []int64) {
			for i, t := range in[:len(out)] {
				out[i] = calendar.FloorDiv(t, calendar.Second)
			}
		})
	default:
		c.exact = true
		return toInteger(c, func(t int64) (int64, bool) { return calendar.FloorDiv(t, calendar.Second), true })
	}
}

func (c conversion) microsToDecimal() function.Body {
	return toDecimal(c, func(t int64) (vector.Decimal, bool) {
		return decimal.Rescale(vector.DecimalOf(t), secondScale, c.to.Scale)
	})
}

func (c conversion) toTimestamp() function.Body {
	switch {
	case c.from.Kind == types.KindBoolean:
		return convert[int8, int64]()
	case c.from.Kind == types.KindDecimal:
		return function.Unary(func(d vector.Decimal) int64 {
			micros, _ := decimal.Round(d, c.from.Scale, secondScale, decimal.Down)
			return int64(micros.Lo)
		})
	case c.from.IsIntegral():
		return function.Chain(c.between(c.from, types.Long).body(), types.Long, function.Unary(func(seconds int64) int64 {
			if micros, ok := decimal.Int64(decimal.Mul64(seconds, calendar.Second)); ok {
				return micros
			}
			return math.MaxInt64 ^ seconds>>63
		}))
	}
	widen := c.between(c.from, types.Double).body()
	c.from = types.Double
	return function.Chain(widen, types.Double, function.UnaryErr(func(seconds float64) (int64, error) {
		micros := seconds * calendar.Second
		switch {
		case math.IsNaN(seconds) || math.IsInf(seconds, 0):
			return 0, c.malformed(fault.DateTime, string(AppendFloat(nil, seconds, 64)))
		case c.exact && math.Abs(micros) > 1<<63:
			return 0, overflow(c, seconds)
		}
		return Truncate(micros), nil
	}))
}

// interval casts to or from a year-month or day-time interval. A number counts
// the interval's last field. Overflow is an error even with ANSI off.
func (c conversion) interval() function.Body {
	c.exact, c.raises = true, c.mode != Try
	if c.from.Kind == types.KindYearMonthInterval {
		return fromInterval[int32](c)
	}
	if c.from.Kind == types.KindDayTimeInterval {
		return fromInterval[int64](c)
	}
	size := calendar.UnitSize(c.to.To)
	if c.from.Kind == types.KindDecimal {
		return toInteger(c, func(d vector.Decimal) (int64, bool) {
			scaled, fits := decimal.Mul(d, vector.DecimalOf(size), c.from.Scale)
			n, ok := decimal.Int64(scaled)
			// A fraction of the last field stays in the value, though it does not show.
			return n, ok && fits
		})
	}
	return function.Chain(c.between(c.from, types.Long).body(), types.Long,
		toInteger(c.between(types.Long, c.to), func(n int64) (int64, bool) { return decimal.Int64(decimal.Mul64(n, size)) }))
}

func fromInterval[A int32 | int64](c conversion) function.Body {
	size := calendar.UnitSize(c.from.To)
	switch {
	case c.to.IsInterval():
		if c.to.To == types.Second {
			return relabel()
		}
		size = calendar.UnitSize(c.to.To)
		return function.Unary(func(x A) A { return x - x%A(size) })
	case c.to.IsIntegral():
		return toInteger(c, func(x A) (int64, bool) { return int64(x) / size, true })
	case c.from.To == types.Second:
		return c.microsToDecimal()
	default:
		return toDecimal(c, func(x A) (vector.Decimal, bool) {
			return decimal.Rescale(vector.DecimalOf(int64(x)/size), 0, c.to.Scale)
		})
	}
}
