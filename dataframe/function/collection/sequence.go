package collection

import (
	"cmp"
	"slices"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func sequenceFunctions() []function.Definition {
	return []function.Definition{
		function.Define("sequence", "start, stop[, step]", "The integers, dates or timestamps from start to stop; the step is 1, or a day, unless given.", bindSequence),
	}
}

func bindSequence(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(2, 3); err != nil {
		return nil, err
	}
	bounds := c.Types()
	byInterval := len(bounds) == 3 && bounds[2].IsInterval()
	if byInterval {
		bounds = bounds[:2]
	}
	t, ok := coerce.Common(c.Settings, bounds...)
	var body function.Body
	switch {
	case ok && t.IsIntegral() && !byInterval:
		body = function.Rows(integerSequence)
	case ok && t.IsDatetime() && len(bounds) == 2:
		location := time.UTC
		if t.Kind == types.KindTimestamp {
			location = c.Settings.Zone
		}
		body = function.PerKernel(func() function.Body { return timeSequence(calendar.NewZone(location), t.Kind == types.KindDate) })
	default:
		return nil, c.Mismatch("SEQUENCE_WRONG_INPUT_TYPES", "it takes integers, or dates or timestamps with an interval as the step")
	}
	return c.Scalar(types.Array(t, false), body, slices.Repeat([]*types.Type{t}, len(bounds))...), nil
}

// countSteps returns how many whole steps fit from start to stop.
func countSteps(start, stop, step int64) (uint64, error) {
	var steps uint64
	switch {
	case start == stop:
	case cmp.Compare(stop, start) != cmp.Compare(step, 0):
		return 0, fault.IllegalArgument.New("", "A sequence never reaches its stop: the step is zero, or leads away from it.")
	case step > 0:
		steps = uint64(stop-start) / uint64(step)
	default:
		steps = uint64(start-stop) / uint64(-step)
	}
	return steps, checkLength(steps)
}

func integerSequence(out *vector.Vector, args []*vector.Vector, row int) error {
	start, stop := args[0].Int(row), args[1].Int(row)
	step := int64(cmp.Compare(stop, start))
	if len(args) == 3 {
		step = args[2].Int(row)
	}
	steps, err := countSteps(start, stop, step)
	if err != nil {
		return err
	}
	for i := range int64(steps) + 1 {
		out.Children[0].AppendInt(start + i*step)
	}
	out.EndRow()
	return nil
}

// stepOf reads an interval of any type. Whole days move the wall clock, as in Spark.
func stepOf(v *vector.Vector, row int) vector.CalendarInterval {
	switch day := calendar.UnitSize(types.Day); v.Type.Kind {
	case types.KindYearMonthInterval:
		return vector.CalendarInterval{Months: int32(v.Int(row))}
	case types.KindDayTimeInterval:
		return vector.CalendarInterval{Days: int32(v.Int(row) / day), Micros: v.Int(row) % day}
	default:
		return vector.Get[vector.CalendarInterval](v, row)
	}
}

func timeSequence(zone *calendar.Zone, dates bool) function.Body {
	day, unit := calendar.UnitSize(types.Day), int64(1)
	if dates {
		unit = day
	}
	return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		start, stop := args[0].Int(row)*unit, args[1].Int(row)*unit
		direction := cmp.Compare(stop, start)
		step := vector.CalendarInterval{Days: int32(direction)}
		if len(args) == 3 {
			if step = stepOf(args[2], row); dates && step.Months == 0 && step.Days == 0 {
				return fault.IllegalArgument.New("", "A sequence of dates needs a step of a day or more.")
			}
		}
		// No step is much shorter than this estimate, so twice the count bounds the loop.
		steps, err := countSteps(start, stop, (28*int64(step.Months)+int64(step.Days))*day+step.Micros)
		if err != nil {
			return err
		}
		local := zone.Local(start)
		for i, at := int32(1), start; uint64(i) <= 2*steps+2 && cmp.Compare(at, stop)*direction <= 0; i++ {
			out.Children[0].AppendInt(calendar.FloorDiv(at, unit))
			date, ok := calendar.AddMonths(calendar.DateOf(local), i*step.Months)
			next, fits := calendar.Combine(date+i*step.Days, calendar.TimeOf(local))
			if direction == 0 || !ok || !fits {
				break
			}
			at = zone.InstantNear(next, start) + int64(i)*step.Micros
		}
		out.EndRow()
		return nil
	})
}
