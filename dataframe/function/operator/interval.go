package operator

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

func negateInterval(v vector.CalendarInterval) vector.CalendarInterval {
	return vector.CalendarInterval{Months: -v.Months, Days: -v.Days, Micros: -v.Micros}
}

// intervalOverflow is an error even with ANSI off.
func (o operation) intervalOverflow() error {
	if o.try {
		return function.ErrNull
	}
	return fault.Arithmetic.New("INTERVAL_ARITHMETIC_OVERFLOW.WITH_SUGGESTION",
		"The interval %s is out of range. Use the operator's try_ function to get NULL instead.", o.Text())
}

// onIntervals binds + or - on two intervals of one kind. It returns nil for other operands.
func (o operation) onIntervals() *function.Scalar {
	t, ok := coerce.Tightest(o.Settings, o.Types()...)
	if !ok || !t.IsInterval() {
		return nil
	}
	overflow := func(int64, int64) error { return o.intervalOverflow() }
	switch t.Kind {
	case types.KindYearMonthInterval:
		return o.Scalar(t, exactly[int32](o.symbol, overflow), t, t)
	case types.KindDayTimeInterval:
		return o.Scalar(t, exactly[int64](o.symbol, overflow), t, t)
	default:
		return o.Scalar(t, function.Binary(func(a, b vector.CalendarInterval) vector.CalendarInterval {
			if o.symbol == "-" {
				b = negateInterval(b)
			}
			return vector.CalendarInterval{Months: a.Months + b.Months, Days: a.Days + b.Days, Micros: a.Micros + b.Micros}
		}), t, t)
	}
}

// scaleInterval binds * or / of the interval at argument i and a number.
func (o operation) scaleInterval(i int) (*function.Scalar, error) {
	t := o.Args[i].Type
	factor, err := o.Expect(1-i, coerce.Numeric)
	if err != nil {
		return nil, err
	}
	if factor.IsFloating() || t.Kind == types.KindCalendarInterval {
		factor = types.Double
	} else {
		factor = coerce.DecimalFor(factor)
	}
	var scalar *function.Scalar
	switch t.Kind {
	case types.KindYearMonthInterval:
		scalar = o.ordered(i, types.YearMonthInterval, scaled[int32](o, factor), t, factor)
	case types.KindDayTimeInterval:
		scalar = o.ordered(i, types.DayTimeInterval, scaled[int64](o, factor), t, factor)
	default:
		scalar = o.ordered(i, t, function.BinaryErr(o.scaleCalendarInterval).OrNull(), t, factor)
		scalar.Text = map[string]string{"*": "multiply", "/": "divide"}[o.symbol] + "_interval(" + o.Args[i].Text + ", " + o.Args[1-i].Text + ")"
		return scalar, nil
	}
	scalar.Text = "(" + o.Args[i].Text + " " + o.symbol + " " + o.Args[1-i].Text + ")"
	return scalar, nil
}

func (o operation) intervalByZero() error {
	if o.try {
		return function.ErrNull
	}
	return fault.Arithmetic.New("INTERVAL_DIVIDED_BY_ZERO", "An interval was divided by zero. Use try_divide to get NULL instead.")
}

// scaled rounds to the nearest month or microsecond, with halves away from zero.
func scaled[T int32 | int64](o operation, factor *types.Type) function.Body {
	divides := o.symbol == "/"
	fit := func(n int64, ok bool) (T, error) {
		if !ok || int64(T(n)) != n {
			return 0, o.intervalOverflow()
		}
		return T(n), nil
	}
	if factor.Kind == types.KindDouble {
		return function.BinaryErr(func(x T, f float64) (T, error) {
			if divides && f == 0 {
				return 0, o.intervalByZero()
			}
			f = math.Round(o.scale(float64(x), f))
			return fit(int64(f), f >= -1<<63 && f < 1<<63)
		})
	}
	apply := decimal.Mul
	if divides {
		apply = decimal.Div
	}
	return function.BinaryErr(func(x T, f vector.Decimal) (T, error) {
		if divides && decimal.IsZero(f) {
			return 0, o.intervalByZero()
		}
		d, ok := apply(vector.DecimalOf(int64(x)), f, factor.Scale)
		n, fits := decimal.Int64(d)
		return fit(n, ok && fits)
	})
}

func (o operation) scale(x, factor float64) float64 {
	if o.symbol == "/" {
		return x / factor
	}
	return x * factor
}

// scaleCalendarInterval drops a fraction of a month, and carries a fraction of a day into the time.
func (o operation) scaleCalendarInterval(v vector.CalendarInterval, factor float64) (vector.CalendarInterval, error) {
	if o.symbol == "/" && factor == 0 {
		if !o.raises() {
			return v, function.ErrNull
		}
		return v, o.intervalByZero()
	}
	exactDays := o.scale(float64(v.Days), factor)
	months, days := cast.Truncate(o.scale(float64(v.Months), factor)), cast.Truncate(exactDays)
	clamp := func(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }
	out := vector.CalendarInterval{Months: clamp(months), Days: clamp(days)}
	out.Micros = cast.Truncate(math.Floor(o.scale(float64(v.Micros), factor) + calendar.Day*(exactDays-float64(out.Days)) + 0.5))
	return out, o.inRange(!o.checked() || int64(out.Months) == months && int64(out.Days) == days)
}
