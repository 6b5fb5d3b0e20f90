package analyze

import (
	"slices"

	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// maxOverlap bounds the sliding windows that one row can fall in.
const maxOverlap = 100_000

// timeWindow multiplies the input's rows by their windows, under the hidden name `window`.
func timeWindow(b *binder, _, _ string, args []value) (value, error) {
	time, err := b.eventTime(args[0])
	if err != nil {
		return time, err
	}
	lengths, err := each(args[1:], b.duration)
	if err != nil {
		return time, err
	}
	if len(lengths) == 1 {
		lengths = append(lengths, lengths[0])
	}
	lengths = append(lengths, 0)
	duration, slide, offset := lengths[0], lengths[1], lengths[2]
	if slide <= 0 || slide > duration || max(offset, -offset) >= slide || duration/slide > maxOverlap {
		return time, fault.Analysis.New("DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION",
			"A window needs |start| < slide <= duration, and at most %d slides to a duration.", maxOverlap)
	}
	window := newAttr(types.Field{Name: "window", Type: types.Struct(
		types.Field{Name: "start", Type: time.Type(), Nullable: true}, types.Field{Name: "end", Type: time.Type(), Nullable: true}), Nullable: slide < duration})
	node := &plan.Generate{
		Input:   b.input.node,
		Func:    windowGenerator(window.field(), duration, slide, offset),
		Args:    []plan.Expr{time.expr, &plan.Literal{Value: vector.Of(types.Long, duration)}, &plan.Literal{Value: vector.Of(types.Long, slide)}, &plan.Literal{Value: vector.Of(types.Long, offset)}},
		Columns: []*plan.Column{window.column},
	}
	// The select list and GROUP BY may each spell out the same window.
	if last, ok := b.input.node.(*plan.Generate); ok && last.Func.Name == node.Func.Name && slices.EqualFunc(last.Args, node.Args, plan.Equal) {
		window.column, window.id = last.Columns[0], last.Columns[0]
		return window.value(), nil
	}
	b.input.node = node
	b.input.hidden = append(slices.DeleteFunc(slices.Clone(b.input.hidden), func(a attr) bool { return a.name == window.name }), window)
	return window.value(), nil
}

// eventTime accepts a time, or the window of an earlier aggregation.
func (b *binder) eventTime(v value) (value, error) {
	switch v.Type().Kind {
	case types.KindStruct:
		return windowTime(b, "", v.text, []value{v})
	case types.KindTimestampNTZ:
		return v, nil
	}
	return b.cast(v, types.Timestamp, cast.Default)
}

// duration reads a constant such as '10 minutes' as microseconds.
func (s scope) duration(v value) (int64, error) {
	if v.Type().Kind == types.KindString {
		v, _ = s.cast(v, types.CalendarInterval, cast.Try)
	}
	if c := v.constant(); c != nil && !c.IsNull(0) {
		if c.Type.IsIntegral() || c.Type.Kind == types.KindDayTimeInterval {
			return c.Int(0), nil
		}
		if c.Type.Kind == types.KindCalendarInterval {
			if span := vector.Get[vector.CalendarInterval](c, 0); span.Months == 0 {
				return int64(span.Days)*24*3600*1e6 + span.Micros, nil
			}
		}
	}
	return 0, fault.Analysis.New("CANNOT_PARSE_INTERVAL", "%q is not a window's length. Write a constant in weeks or less, such as '10 minutes'.", v.text)
}

func windowGenerator(window types.Field, duration, slide, offset int64) *function.Generator {
	row := types.Struct(window)
	kernel := func(in *function.Input) (*vector.Vector, error) {
		out, times := in.Mem.Empty(types.Array(row, false)), in.Args[0]
		rows := out.Children[0]
		windows := rows.Children[0]
		for i := range in.Len {
			if !times.IsNull(i) {
				time := vector.Get[int64](times, i)
				for start := time - ((time-offset)%slide+slide)%slide; start+duration > time; start -= slide {
					vector.Append(windows.Children[0], start)
					vector.Append(windows.Children[1], start+duration)
					windows.EndRow()
					rows.EndRow()
				}
			}
			out.EndRow()
		}
		return out, nil
	}
	return &function.Generator{Signature: function.Signature{Name: "window", Type: row}, Generate: func() function.Kernel { return kernel }}
}

func windowTime(b *binder, _, text string, args []value) (value, error) {
	end := &syntax.Extract{Value: asSyntax(args[0]), Key: syntax.String("end")}
	return b.rewritten(text, syntax.Func("-", end, &syntax.Literal{Value: vector.Of(types.DayTimeInterval, int64(1))}))
}
