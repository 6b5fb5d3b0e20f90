package datetime

import (
	"slices"

	"tarn/dataframe/calendar"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func noSuchTime(c *function.Call, format string, fields ...any) error {
	if !raises(c) {
		return function.ErrNull
	}
	return fault.DateTime.New("DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION",
		"There is no "+format+". Set spark.sql.ansi.enabled to false to get NULL instead.", fields...)
}

func makeDate(c *function.Call, year, month, day int32) (int32, error) {
	date, ok := calendar.MakeDate(year, month, day)
	// The calendar repeats every 400 years. Java's has a billion on each side, more than a DATE holds.
	if _, exists := calendar.MakeDate(year%400, month, day); !ok && exists && year > -1e9 && year < 1e9 {
		return 0, inRange(false, c.Name)
	}
	if !ok {
		return 0, noSuchTime(c, "date with year %d, month %d and day %d", year, month, day)
	}
	return date, nil
}

func bindMakeDate(c *function.Call) (*function.Scalar, error) {
	body := function.TernaryErr(func(year, month, day int32) (int32, error) { return makeDate(c, year, month, day) })
	return c.Bind(types.Date, nullUnlessRaised(c, body), types.Int, types.Int, types.Int)
}

func ints(count int) []*types.Type { return slices.Repeat([]*types.Type{types.Int}, count) }

// microsOf reads a count of seconds with six places and at most 18 digits.
func microsOf(seconds *vector.Vector, row int) int64 {
	return int64(vector.Get[vector.Decimal](seconds, row).Lo)
}

func makeTimestamp(target *types.Type) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		t := orDefault(target, c.Settings)
		if len(c.Args) == 1 && target == nil {
			body, err := casting(c, types.Date, t)
			if err != nil {
				return nil, err
			}
			return c.Bind(t, body, types.Date)
		}
		params := append(ints(5), types.Decimal(16, 6))
		if len(c.Args) > len(params) && target != types.TimestampNTZ {
			params = append(params, types.String)
		}
		return c.Bind(t, nullUnlessRaised(c, function.PerKernel(func() function.Body {
			session, find := calendar.ZoneOf(t, c.Settings), zoneFinder()
			return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
				local, err := makeLocal(c, args, row)
				zone := session
				if err == nil && len(args) == 7 && t.Kind == types.KindTimestamp {
					zone, err = find(args[6].Str(row))
				}
				if err == nil {
					vector.Append(out, zone.Instant(local))
				}
				return err
			})
		})), params...)
	}
}

// withoutZone is Spark's generated name for try_make_timestamp.
func withoutZone(c *function.Call) string {
	short := *c
	short.Args = c.Args[:min(len(c.Args), 6)]
	return short.Text()
}

func makeLocal(c *function.Call, args []*vector.Vector, row int) (int64, error) {
	field := func(i int) int32 { return vector.Get[int32](args[i], row) }
	hour, minute, micros := int64(field(3)), int64(field(4)), microsOf(args[5], row)
	// Exactly 60 seconds is a leap second, and means the next minute.
	if micros > calendar.Minute && micros < calendar.Minute+calendar.Second && raises(c) {
		return 0, fault.DateTime.New("INVALID_FRACTION_OF_SECOND", "Second 60 cannot have a fraction.")
	}
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || micros < 0 || micros > calendar.Minute {
		return 0, noSuchTime(c, "time with hour %d, minute %d and second %d", hour, minute, calendar.FloorDiv(micros, calendar.Second))
	}
	date, err := makeDate(c, field(0), field(1), field(2))
	if err != nil {
		return 0, err
	}
	local, ok := calendar.Combine(date, hour*calendar.Hour+minute*calendar.Minute+micros)
	return local, inRange(ok, c.Name)
}

var intervalSeconds = types.Decimal(18, 6)

// padded fills a call of an interval's constructor with zeros, up to count arguments.
func padded(count int, endsInSeconds bool, bind function.Binder) function.Binder {
	zeros := slices.Repeat([]*vector.Vector{vector.Of[int32](types.Int, 0)}, count)
	if endsInSeconds {
		zeros[count-1] = vector.Of(intervalSeconds, vector.Decimal{})
	}
	return function.Optional(count, bind, zeros...)
}

// total sums, from start, each of the first len(sizes) arguments times its size.
// It reports whether the sum fits T.
func total[T int32 | int64](start int64, args []*vector.Vector, row int, sizes ...int64) (T, bool) {
	sum := vector.DecimalOf(start)
	for i, size := range sizes {
		sum, _ = decimal.Add(sum, decimal.Mul64(args[i].Int(row), size))
	}
	return T(sum.Lo), sum == vector.DecimalOf(int64(T(sum.Lo)))
}

func intervalOverflow(c *function.Call, class string) error {
	return fault.Arithmetic.New(class, "The result of %s is too long for an interval.", c.Name)
}

const ansiIntervalOverflow = "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION"

func bindMakeYearMonth(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.YearMonthInterval, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		months, ok := total[int32](0, args, row, 12, 1)
		if vector.Append(out, months); !ok {
			return intervalOverflow(c, ansiIntervalOverflow)
		}
		return nil
	}), ints(2)...)
}

func bindMakeDayTime(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.DayTimeInterval, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		micros, ok := total[int64](microsOf(args[3], row), args, row, calendar.Day, calendar.Hour, calendar.Minute)
		if vector.Append(out, micros); !ok {
			return intervalOverflow(c, ansiIntervalOverflow)
		}
		return nil
	}), append(ints(3), intervalSeconds)...)
}

func bindMakeInterval(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.CalendarInterval, nullUnlessRaised(c, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		months, monthsFit := total[int32](0, args, row, 12, 1)
		days, daysFit := total[int32](0, args[2:], row, 7, 1)
		micros, microsFit := total[int64](microsOf(args[6], row), args[4:], row, calendar.Hour, calendar.Minute)
		switch {
		case monthsFit && daysFit && microsFit:
			vector.Append(out, vector.CalendarInterval{Months: months, Days: days, Micros: micros})
			return nil
		case raises(c):
			return intervalOverflow(c, "ARITHMETIC_OVERFLOW")
		default:
			return function.ErrNull
		}
	})), append(ints(6), intervalSeconds)...)
}
