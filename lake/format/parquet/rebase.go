package parquet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Spark 2 and Hive count days in a calendar that is Julian before October 1582,
// and know no local mean time before 1900. Rebasing keeps the date and time
// that a value spells, and changes its number.

type rebaseMode string

const (
	corrected rebaseMode = "CORRECTED"
	legacy    rebaseMode = "LEGACY"
	exception rebaseMode = "EXCEPTION"
)

// The first day and the first instant on which the calendars always agree.
const (
	firstSharedDay    = calendar.FirstGregorianDay
	firstSharedMicros = -25567 * calendar.Day
)

// chooseRebaseMode looks at the option called name, then at its setting and
// that setting's older spelling.
func chooseRebaseMode(options table.Options, settings *types.Settings, name, direction string) (rebaseMode, error) {
	value := options.String(name, cmp.Or(settings.Conf["spark.sql.legacy.parquet."+name+direction],
		settings.Conf["spark.sql.parquet."+name+direction], string(corrected)))
	mode := rebaseMode(strings.ToUpper(value))
	if !slices.Contains([]rebaseMode{corrected, legacy, exception}, mode) {
		return mode, table.BadOption(name, value, "CORRECTED, LEGACY or EXCEPTION")
	}
	return mode, nil
}

// rebaser is the calendar of some of a file's columns.
type rebaser struct {
	mode rebaseMode
	zone *time.Location
	// setting is the one that chose mode.
	setting string
}

type calendars struct {
	datetime, int96 rebaser
}

func (r *reader) calendarsOf(f *footer) calendars {
	zone := cmp.Or(r.settings.Zone, time.UTC)
	if name, found := f.lookup(keyTimeZone); found {
		if written, err := calendar.LoadLocation(name); err == nil {
			zone = written
		}
	}
	version, bySpark := f.lookup(keyVersion)
	choose := func(mode rebaseMode, name, firstCorrected, legacyKey string) rebaser {
		if _, marked := f.lookup(legacyKey); bySpark && (marked || version < firstCorrected) {
			mode = legacy
		} else if bySpark {
			mode = corrected
		}
		return rebaser{mode, zone, "spark.sql.parquet." + name + "RebaseModeInRead"}
	}
	return calendars{
		datetime: choose(r.datetimeMode, "datetime", "3.0.0", keyLegacyDateTime),
		int96:    choose(r.int96Mode, "int96", "3.1.0", keyLegacyInt96),
	}
}

// reading returns the change from stored days, or else microseconds, to want.
func (r rebaser) reading(want *types.Type, days bool) change {
	widens := days && want.Kind != types.KindDate
	if r.mode == corrected && !widens {
		return nil
	}
	return func(out, stored *vector.Vector) error {
		if err := r.rebase(stored, false); err != nil {
			return err
		}
		if !widens {
			out.AppendAll(stored)
			return nil
		}
		for _, day := range vector.Values[int32](stored) {
			vector.Append(out, int64(day)*calendar.Day)
		}
		return nil
	}
}

// rebase changes dates or timestamps in place, to the old calendar if writing.
func (r rebaser) rebase(v *vector.Vector, writing bool) error {
	if r.mode == corrected {
		return nil
	}
	isDate := v.Type.Kind == types.KindDate
	for i := range v.Len {
		switch n := v.Int(i); {
		case isDate && n >= firstSharedDay, !isDate && n >= firstSharedMicros:
		case r.mode == exception:
			return r.ambiguous(writing)
		case isDate && writing:
			vector.Values[int32](v)[i] = int32(calendar.DayToJulian(n))
		case isDate:
			vector.Values[int32](v)[i] = int32(calendar.DayFromJulian(n))
		case writing:
			vector.Values[int64](v)[i] = r.microsToJulian(n)
		default:
			vector.Values[int64](v)[i] = r.microsFromJulian(n)
		}
	}
	return nil
}

func (r rebaser) ambiguous(writing bool) error {
	class := "INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME"
	if writing {
		class = "INCONSISTENT_BEHAVIOR_CROSS_VERSION.WRITE_ANCIENT_DATETIME"
	}
	return fault.Upgrade.New(class, "A date before 1582-10-15 or a timestamp before 1900 means one thing to Spark 2 and Hive, "+
		"and another to newer programs. Set %s to LEGACY for the first, or CORRECTED for the second.", r.setting)
}

// standardOffset is what Java's old TimeZone uses before 1900: today's offset
// without daylight saving.
func (r rebaser) standardOffset() int64 {
	_, winter := time.Date(2037, time.January, 1, 0, 0, 0, 0, r.zone).Zone()
	_, summer := time.Date(2037, time.July, 1, 0, 0, 0, 0, r.zone).Zone()
	return int64(min(winter, summer)) * 1e6
}

func (r rebaser) microsFromJulian(micros int64) int64 {
	wall := micros + r.standardOffset()
	day := calendar.FloorDiv(wall, calendar.Day)
	clock := time.Duration(wall-day*calendar.Day) * time.Microsecond
	return time.Date(1970, time.January, 1+int(calendar.DayFromJulian(day)), 0, 0, 0, int(clock), r.zone).UnixMicro()
}

func (r rebaser) microsToJulian(micros int64) int64 {
	_, offset := time.UnixMicro(micros).In(r.zone).Zone()
	wall := micros + int64(offset)*1e6
	day := calendar.FloorDiv(wall, calendar.Day)
	return wall + (calendar.DayToJulian(day)-day)*calendar.Day - r.standardOffset()
}
