package datetime

import (
	"errors"
	"strings"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
)

// patterns returns a function, for one goroutine, that compiles a pattern.
func patterns(c *function.Call, use calendar.Use) func(string) (*calendar.Pattern, error) {
	return function.Compiled(func(source string) (*calendar.Pattern, error) { return calendar.Compile(source, use, c.Settings) })
}

// formatting writes a count of units since 1970 by a pattern.
func formatting(c *function.Call, unitSize int64) function.Body {
	return inZone(c, func(zone *calendar.Zone) function.Body {
		compile := patterns(c, calendar.Formatting)
		return function.BinaryText(func(dst []byte, count int64, source string) ([]byte, error) {
			pattern, err := compile(source)
			if err != nil {
				return nil, err
			}
			return pattern.AppendTimestamp(dst, count*unitSize, zone), nil
		})
	})
}

func bindDateFormat(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.String, formatting(c, 1), types.Timestamp, types.String)
}

func bindFromUnixtime(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.String, formatting(c, calendar.Second).OrNull(), types.Long, types.String)
}

// byPattern reads text by a pattern, as a value of t, which is either kind of timestamp.
func byPattern(c *function.Call, t *types.Type) function.Body {
	parse := (*calendar.Pattern).ParseTimestamp
	if t.Kind == types.KindTimestampNTZ {
		parse = (*calendar.Pattern).ParseLocal
	}
	return nullUnlessRaised(c, inZone(c, func(zone *calendar.Zone) function.Body {
		compile := patterns(c, calendar.Parsing)
		return function.BinaryErr(func(text, source string) (int64, error) {
			pattern, err := compile(source)
			if err != nil {
				return 0, err
			}
			switch value, err := parse(pattern, text, zone); {
			case !errors.Is(err, calendar.ErrMismatch):
				return value, err
			case raises(c):
				return 0, fault.DateTime.New("CANNOT_PARSE_TIMESTAMP",
					"%q is not a time in the pattern %q. Use try_to_timestamp or try_to_date to get NULL instead.", text, source)
			default:
				return 0, function.ErrNull
			}
		})
	}))
}

// casting returns the body that casts the first argument.
func casting(c *function.Call, from, to *types.Type) (function.Body, error) {
	mode := cast.Default
	if strings.HasPrefix(c.Name, "try_") {
		mode = cast.Try
	}
	scalar, err := cast.Bind(from, to, mode, c.Settings)
	if err != nil {
		return function.Body{}, err
	}
	return scalar.Body(), nil
}

// parsing binds to_date and its kin. A value that is not text is cast, whatever the pattern.
func parsing(target *types.Type) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		if err := c.Arity(1, 2); err != nil {
			return nil, err
		}
		to := orDefault(target, c.Settings)
		wanted := []*types.Type{types.String, types.Date, types.Timestamp, types.TimestampNTZ}
		if t := c.Args[0].Type; to.Kind == types.KindTimestamp && len(c.Args) == 1 && t != nil && t.IsNumeric() {
			wanted = append(wanted, t)
		}
		from, err := c.Expect(0, wanted...)
		if err != nil {
			return nil, err
		}
		middle := from
		if len(c.Args) == 2 && from.Kind == types.KindString {
			if middle = to; to.Kind == types.KindDate {
				middle = types.Timestamp
			}
		}
		body, err := casting(c, middle, to)
		switch {
		case err != nil:
			return nil, err
		case len(c.Args) == 1:
			return c.Bind(to, body, from)
		case from.Kind == types.KindString:
			body = function.Chain(byPattern(c, middle), middle, body)
		default:
			body = nullUnlessRaised(c, function.Rearrange(body, 0))
			body.SeesNulls = true
		}
		return c.Bind(to, body, from, types.String)
	}
}

func bindUnixTime(c *function.Call) (*function.Scalar, error) {
	from, err := c.Expect(0, types.String, types.Date, types.Timestamp, types.TimestampNTZ)
	if err != nil {
		return nil, err
	}
	if given := c.Args[0].Type; given.Kind != from.Kind && given.Kind != types.KindNull {
		return nil, c.WrongType(0, "STRING, DATE or a timestamp")
	}
	seconds := function.Loop(func(out, in []int64) {
		for i, t := range in[:len(out)] {
			out[i] = t / calendar.Second
		}
	})
	if from.Kind == types.KindString {
		return c.Bind(types.Long, function.Chain(byPattern(c, types.Timestamp), types.Timestamp, seconds), from, types.String)
	}
	if from.Kind == types.KindDate {
		from = types.Timestamp
	}
	body := nullUnlessRaised(c, function.Rearrange(seconds, 0))
	body.SeesNulls = true
	return c.Bind(types.Long, body, from, types.String)
}
