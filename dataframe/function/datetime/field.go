package datetime

import (
	"strings"
	"sync"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// fields holds the binder for each field of a date or timestamp, by the name that extract takes.
type fields map[string]function.Binder

func newFields() fields {
	return fields{
		"year":       dateField(calendar.Year),
		"yearofweek": dateField(func(d int32) int32 { year, _ := calendar.ISOWeek(d); return year }),
		"quarter":    dateField(func(d int32) int32 { return (calendar.Month(d) + 2) / 3 }),
		"month":      dateField(calendar.Month),
		"week":       dateField(func(d int32) int32 { _, week := calendar.ISOWeek(d); return week }),
		"day":        dateField(calendar.DayOfMonth),
		"dow":        dateField(func(d int32) int32 { return (calendar.Weekday(d)+1)%7 + 1 }),
		"dow_iso":    dateField(func(d int32) int32 { return calendar.Weekday(d) + 1 }),
		"doy":        dateField(calendar.DayOfYear),
		"hour":       clockField(types.Int, hours),
		"minute":     clockField(types.Int, minutes),
		"second":     clockField(secondsType, exactSeconds),
	}
}

var secondsType = types.Decimal(8, 6)

// fieldAliases maps the other spellings of a field to its name.
var fieldAliases = map[string]string{
	"y": "year", "years": "year", "yr": "year", "yrs": "year", "qtr": "quarter", "mon": "month", "mons": "month", "months": "month",
	"w": "week", "weeks": "week", "d": "day", "days": "day", "dayofweek": "dow", "dayofweek_iso": "dow_iso",
	"h": "hour", "hours": "hour", "hr": "hour", "hrs": "hour", "m": "minute", "min": "minute", "mins": "minute", "minutes": "minute",
	"s": "second", "sec": "second", "seconds": "second", "secs": "second",
}

// tabulatedDays covers 1970 to 2149. A lookup is several times faster than the
// divisions, and a column touches only a small part of the table.
const tabulatedDays = 1 << 16

func dateField(field func(date int32) int32) function.Binder {
	tabulate := sync.OnceValue(func() *[tabulatedDays]int16 {
		table := new([tabulatedDays]int16)
		for date := range table {
			table[date] = int16(field(int32(date)))
		}
		return table
	})
	return function.Fixed(types.Int, function.Loop(func(out, in []int32) {
		table := tabulate()
		for i, date := range in[:len(out)] {
			if uint32(date) < tabulatedDays {
				out[i] = int32(table[date])
			} else {
				out[i] = field(date)
			}
		}
	}), types.Date)
}

func clockField[R vector.Fixed](result *types.Type, loop func(out []R, local []int64)) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		t := types.Timestamp
		if len(c.Args) == 1 && coerce.Accepts(types.TimestampNTZ, c.Args[0].Type) {
			t = types.TimestampNTZ
		}
		return c.Bind(result, cast.OnWallClock(t, c.Settings, loop), t)
	}
}

func hours(out []int32, local []int64) {
	for i, t := range local[:len(out)] {
		out[i] = int32(uint64(calendar.TimeOf(t)) / calendar.Hour)
	}
}

func minutes(out []int32, local []int64) {
	for i, t := range local[:len(out)] {
		out[i] = int32(uint32(calendar.FloorMod(t, calendar.Hour)) / calendar.Minute)
	}
}

func wholeSeconds(out []int32, local []int64) {
	for i, t := range local[:len(out)] {
		out[i] = int32(uint32(calendar.FloorMod(t, calendar.Minute)) / calendar.Second)
	}
}

func exactSeconds(out []vector.Decimal, local []int64) {
	for i, t := range local[:len(out)] {
		out[i] = vector.DecimalOf(calendar.FloorMod(t, calendar.Minute))
	}
}

func (f fields) extract(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(2, 2); err != nil {
		return nil, err
	}
	field, source := c.Args[0], c.Args[1]
	switch {
	case field.Value == nil:
		return nil, fault.Analysis.New("NON_FOLDABLE_ARGUMENT", "The field of %s must be a constant string.", c.Text())
	case field.Value.IsNull(0):
		return c.Scalar(types.Double, function.Constant(vector.Null(types.Double)).OrNull()), nil
	case field.Type.Kind != types.KindString:
		return nil, c.WrongType(0, "STRING")
	}
	name := strings.ToLower(field.Value.Str(0))
	if full, ok := fieldAliases[name]; ok {
		name = full
	}
	bind := f[name]
	if source.Type != nil && source.Type.IsInterval() {
		bind = intervalField(name, source.Type)
	}
	if bind == nil {
		return nil, fault.Analysis.New("INVALID_EXTRACT_FIELD", "%q has no field %s to extract.", source.Text, types.Quote(field.Text))
	}
	inner := *c
	inner.Args = c.Args[1:]
	scalar, err := bind(&inner)
	if err != nil {
		return nil, err
	}
	scalar = c.Scalar(scalar.Type, function.Rearrange(scalar.Body(), 1), nil, scalar.ArgTypes[0])
	if c.Name != "date_part" {
		scalar.Text = c.Name + "(" + field.Text + " FROM " + source.Text + ")"
	}
	return scalar, nil
}

// intervalField returns nil if intervals of type t have no such field.
func intervalField(name string, t *types.Type) function.Binder {
	unit := types.Year
	for unit <= types.Second && unit.String() != name {
		unit++
	}
	legacy := t.Kind == types.KindCalendarInterval
	if unit > types.Second || !legacy && (unit < t.From || unit > t.To) {
		return nil
	}
	result := [...]*types.Type{types.Int, types.Byte, types.Int, types.Byte, types.Byte, secondsType}[unit]
	return function.Fixed(result, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		var n, days int64
		if !legacy {
			n = args[0].Int(row)
		} else if v := vector.Get[vector.CalendarInterval](args[0], row); unit <= types.Month {
			n = int64(v.Months)
		} else {
			n, days = v.Micros, int64(v.Days)
		}
		switch size := calendar.UnitSize(unit); unit {
		case types.Year, types.Day:
			out.AppendInt(n/size + days)
		case types.Second:
			vector.Append(out, vector.DecimalOf(n%calendar.Minute))
		default:
			out.AppendInt(n % calendar.UnitSize(unit-1) / size)
		}
		return nil
	}), t)
}
