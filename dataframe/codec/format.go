package codec

import (
	"strconv"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Formatter appends the text of a row of a flat vector. The row is not NULL.
type Formatter func(dst []byte, v *vector.Vector, row int) []byte

// NewFormatter returns a Formatter of a type that is not nested, for one
// goroutine. What it writes is not yet quoted.
func (o *Options) NewFormatter(t *types.Type) Formatter {
	zone := calendar.NewZone(o.Zone)
	switch {
	case t.IsIntegral():
		return func(dst []byte, v *vector.Vector, row int) []byte { return strconv.AppendInt(dst, v.Int(row), 10) }
	case t.Kind == types.KindDouble:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return cast.AppendFloat(dst, vector.Values[float64](v)[row], 64)
		}
	case t.Kind == types.KindDate && o.Date != nil:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return o.Date.AppendDate(dst, vector.Values[int32](v)[row])
		}
	case t.Kind == types.KindTimestamp && o.Timestamp != nil:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return o.Timestamp.AppendTimestamp(dst, vector.Values[int64](v)[row], zone)
		}
	case t.Kind == types.KindTimestampNTZ && o.TimestampNTZ != nil:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return o.TimestampNTZ.AppendLocal(dst, vector.Values[int64](v)[row])
		}
	case t.Kind == types.KindTimestamp:
		var clock isoClock
		return func(dst []byte, v *vector.Vector, row int) []byte {
			instant := vector.Values[int64](v)[row]
			offset := zone.Offset(instant)
			return appendOffset(clock.append(dst, instant+offset), offset)
		}
	case t.Kind == types.KindTimestampNTZ:
		var clock isoClock
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return clock.append(dst, vector.Values[int64](v)[row])
		}
	case t.Kind == types.KindBinary:
		return func(dst []byte, v *vector.Vector, row int) []byte { return cast.AppendShown(dst, v, row, zone) }
	}
	return func(dst []byte, v *vector.Vector, row int) []byte { return cast.AppendText(dst, v, row, zone) }
}

// isoClock writes yyyy-MM-dd'T'HH:mm:ss.SSS. Rows that are near in a file tend
// to be near in time, so it keeps the text of recent dates.
type isoClock [64]struct {
	date int32
	text []byte
}

func (clock *isoClock) append(dst []byte, local int64) []byte {
	date := calendar.DateOf(local)
	c := &clock[uint32(date)%uint32(len(clock))]
	if date != c.date || c.text == nil {
		c.date, c.text = date, calendar.AppendDate(c.text[:0], date)
	}
	millis := uint32((local - int64(date)*calendar.Day) / 1000)
	hour, minute, second := millis/3_600_000, millis/60_000%60, millis/1000%60
	return append(append(dst, c.text...), 'T', digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':',
		digit(second/10), digit(second), '.', digit(millis/100), digit(millis/10), digit(millis))
}

func digit(n uint32) byte { return '0' + byte(n%10) }

func appendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	minutes := uint32(offset / calendar.Minute)
	if minutes == 0 {
		return append(dst, 'Z')
	}
	dst = append(dst, sign, digit(minutes/600), digit(minutes/60), ':', digit(minutes%60/10), digit(minutes))
	// Local mean time, before a region took up standard time, is off by seconds too.
	if seconds := uint32(offset % calendar.Minute / calendar.Second); seconds != 0 {
		dst = append(dst, ':', digit(seconds/10), digit(seconds))
	}
	return dst
}
