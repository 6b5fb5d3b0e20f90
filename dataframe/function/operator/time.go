package operator

import (
	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// addTime binds + on dates, timestamps and intervals. It returns nil for other operands.
func (o operation) addTime() (*function.Scalar, error) {
	sides := o.Types()
	if scalar := o.onIntervals(); scalar != nil {
		return scalar, nil
	}
	for i, t := range sides {
		switch other := sides[1-i]; {
		case t.IsDatetime() && other.Kind == types.KindNull:
			return o.move(i, types.DayTimeInterval)
		case movesBy(t, other):
			return o.move(i, other)
		}
	}
	for i, t := range sides {
		if t.Kind == types.KindDate {
			return o.moveByDays(i)
		}
	}
	return nil, nil
}

// subtractTime is addTime for -.
func (o operation) subtractTime() (*function.Scalar, error) {
	a, b := o.Args[0].Type, o.Args[1].Type
	switch scalar := o.onIntervals(); {
	case scalar != nil:
		return scalar, nil
	case movesBy(a, b):
		return o.move(0, b)
	case coerce.Accepts(coerce.AnyTimestamp, a) || coerce.Accepts(coerce.AnyTimestamp, b):
		return o.betweenTimestamps()
	case b.Kind == types.KindDate, a.Kind == types.KindDate && o.passesForTime(b):
		return o.Bind(types.Interval(types.Day, types.Day), function.BinaryErr(func(x, y int32) (int64, error) {
			days := int64(x) - int64(y)
			micros, ok := calendar.Combine(int32(days), 0)
			return micros, o.inRange(ok && days == int64(int32(days)))
		}), types.Date, types.Date)
	case a.Kind == types.KindDate:
		return o.moveByDays(0)
	}
	return nil, nil
}

// passesForTime reports whether an operand of type t can be subtracted from a date or timestamp as one.
func (o operation) passesForTime(t *types.Type) bool {
	return t.IsDatetime() || t.Kind == types.KindNull || t.Kind == types.KindString && o.Settings.ANSI
}

// movesBy reports whether Spark reads the operands as a time and a distance.
func movesBy(t, by *types.Type) bool {
	return by.IsInterval() && (t.IsDatetime() || by.Kind != types.KindYearMonthInterval)
}

// inRange is the outcome of time arithmetic, which fails on overflow even with ANSI off.
func (o operation) inRange(ok bool) error {
	switch {
	case ok:
		return nil
	case o.try:
		return function.ErrNull
	default:
		return fault.Arithmetic.New("ARITHMETIC_OVERFLOW", "The result of %s is out of range. Use the operator's try_ function to get NULL instead.", o.Text())
	}
}

// ordered binds a body that takes argument first before the other.
func (o operation) ordered(first int, result *types.Type, body function.Body, a, b *types.Type) *function.Scalar {
	if first == 0 {
		return o.Scalar(result, body, a, b)
	}
	return o.Scalar(result, function.Rearrange(body, 1, 0), b, a)
}

func (o operation) direction() int32 {
	if o.symbol == "-" {
		return -1
	}
	return 1
}

func (o operation) moveByDays(date int) (*function.Scalar, error) {
	days := o.Args[1-date]
	if !days.Type.IsIntegral() || days.Type.Kind == types.KindLong {
		return nil, o.WrongType(1-date, "INT or an interval")
	}
	scalar := o.ordered(date, types.Date, wrapping[int32](o.symbol), types.Date, types.Int)
	name := map[string]string{"+": "date_add(", "-": "date_sub("}[o.symbol]
	scalar.Text = name + o.Args[date].Text + ", " + days.Text + ")"
	return scalar, nil
}

// move binds a date, a timestamp or the text of one, at argument i, moved by an interval.
func (o operation) move(i int, by *types.Type) (*function.Scalar, error) {
	t, start, distance := o.Args[i].Type, o.Args[i].Text, o.Args[1-i].Text
	text := start + " " + o.symbol + " " + distance
	var scalar *function.Scalar
	switch {
	case t.Kind == types.KindDate && by.Kind == types.KindDayTimeInterval && by.To == types.Day:
		scalar = o.ordered(i, t, function.Binary(func(date int32, micros int64) int32 {
			return date + o.direction()*int32(micros/calendar.Day)
		}), t, by)
		if distance = "extractansiintervaldays(" + distance + ")"; o.symbol == "-" {
			distance = "(- " + distance + ")"
		}
		text = "date_add(" + start + ", " + distance + ")"
	case t.Kind == types.KindDate && by.Kind == types.KindYearMonthInterval:
		scalar = o.ordered(i, t, function.BinaryErr(func(date, months int32) (int32, error) {
			date, ok := calendar.AddMonths(date, o.direction()*months)
			return date, o.inRange(ok)
		}), t, by)
	case t.Kind == types.KindDate && by.Kind == types.KindCalendarInterval:
		scalar = o.ordered(i, t, function.BinaryErr(o.moveDate), t, by)
	case t.Kind == types.KindString:
		toText, err := cast.Bind(types.Timestamp, t, cast.Default, o.Settings)
		if err != nil {
			return nil, err
		}
		scalar = o.ordered(i, t, function.Chain(o.moveTimestamp(types.Timestamp, by), types.Timestamp, toText.Body()), types.Timestamp, by)
	default:
		t, err := o.Expect(i, coerce.AnyTimestamp)
		if err != nil {
			return nil, err
		}
		scalar = o.ordered(i, t, o.moveTimestamp(t, by), t, by)
	}
	scalar.Text = text
	return scalar, nil
}

func (o operation) moveDate(date int32, by vector.CalendarInterval) (int32, error) {
	if by.Micros != 0 && o.raises() {
		return 0, fault.IllegalArgument.New("INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
			"An interval with hours, minutes or seconds cannot be added to a date. Cast the date to TIMESTAMP first.")
	}
	if o.symbol == "-" {
		by = negateInterval(by)
	}
	date, ok := calendar.AddMonths(date, by.Months)
	return date + by.Days + calendar.DateOf(by.Micros), o.inRange(ok)
}

func (o operation) moveTimestamp(t, by *types.Type) function.Body {
	sign := o.direction()
	return function.PerKernel(func() function.Body {
		zone := calendar.ZoneOf(t, o.Settings)
		shift := func(instant int64, months, days int32, micros int64) (int64, error) {
			instant, ok := zone.Shift(instant, sign*months, sign*days, int64(sign)*micros)
			return instant, o.inRange(ok)
		}
		switch _, fixed := zone.Fixed(); {
		case by.Kind == types.KindYearMonthInterval:
			return function.BinaryErr(func(instant int64, months int32) (int64, error) { return shift(instant, months, 0, 0) })
		case by.Kind == types.KindCalendarInterval:
			return function.BinaryErr(func(instant int64, v vector.CalendarInterval) (int64, error) {
				return shift(instant, v.Months, v.Days, v.Micros)
			})
		case fixed:
			return exactly[int64](o.symbol, func(int64, int64) error { return o.inRange(false) })
		default:
			return function.BinaryErr(func(instant, micros int64) (int64, error) {
				return shift(instant, 0, int32(micros/calendar.Day), micros%calendar.Day)
			})
		}
	})
}

// betweenTimestamps subtracts wall-clock times, so that noon to noon is always one day.
func (o operation) betweenTimestamps() (*function.Scalar, error) {
	t := types.TimestampNTZ
	for i, side := range o.Types() {
		switch {
		case side.Kind == types.KindTimestamp:
			t = side
		case !o.passesForTime(side):
			return nil, o.WrongType(i, "a date, a timestamp or an interval")
		}
	}
	return o.Scalar(types.DayTimeInterval, function.PerKernel(func() function.Body {
		ends, starts := calendar.ZoneOf(t, o.Settings), calendar.ZoneOf(t, o.Settings)
		if _, fixed := ends.Fixed(); fixed {
			return exactly[int64]("-", func(int64, int64) error { return o.inRange(false) })
		}
		return function.Binary(func(end, start int64) int64 { return ends.Local(end) - starts.Local(start) })
	}), t, t), nil
}
