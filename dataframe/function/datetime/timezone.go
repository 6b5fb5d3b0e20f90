package datetime

import (
	"cmp"

	"tarn/dataframe/calendar"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func bindCurrentTimezone(c *function.Call) (*function.Scalar, error) {
	name := cmp.Or(c.Settings.Conf["spark.sql.session.timeZone"], c.Settings.Zone.String())
	return c.Bind(types.String, function.Constant(vector.OfStrings(name)))
}

// zoneFinder returns a function, for one goroutine, from a zone's name to the zone.
func zoneFinder() func(name string) (*calendar.Zone, error) {
	return function.Compiled(func(name string) (*calendar.Zone, error) {
		location, err := calendar.LoadLocation(name)
		return calendar.NewZone(location), err
	})
}

// rezoning applies convert in the zone that the second argument names.
func rezoning(convert func(*calendar.Zone, int64) int64) function.Body {
	return function.PerKernel(func() function.Body {
		find := zoneFinder()
		return function.BinaryErr(func(t int64, name string) (int64, error) {
			zone, err := find(name)
			if err != nil {
				return 0, err
			}
			return convert(zone, t), nil
		})
	})
}

func rezone(convert func(*calendar.Zone, int64) int64) function.Binder {
	return function.Fixed(types.Timestamp, rezoning(convert), types.Timestamp, types.String)
}

func bindConvertTimezone(c *function.Call) (*function.Scalar, error) {
	if len(c.Args) == 2 {
		body := inZone(c, func(source *calendar.Zone) function.Body {
			return rezoning(func(target *calendar.Zone, local int64) int64 { return target.Local(source.Instant(local)) })
		})
		scalar, err := c.Bind(types.TimestampNTZ, function.Rearrange(body, 1, 0), types.String, types.TimestampNTZ)
		if err == nil {
			scalar.Text = c.Name + "(current_timezone(), " + c.Args[0].Text + ", " + c.Args[1].Text + ")"
		}
		return scalar, err
	}
	return c.Bind(types.TimestampNTZ, function.PerKernel(func() function.Body {
		findSource, findTarget := zoneFinder(), zoneFinder()
		return function.TernaryErr(func(from, to string, local int64) (int64, error) {
			source, sourceErr := findSource(from)
			target, targetErr := findTarget(to)
			if err := cmp.Or(sourceErr, targetErr); err != nil {
				return 0, err
			}
			return target.Local(source.Instant(local)), nil
		})
	}), types.String, types.String, types.TimestampNTZ)
}
