package calendar

import (
	"math"
	"strings"
	"time"
	_ "time/tzdata" // The host may have no zone database.

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
)

// Zone converts between instants and a place's wall clock. It remembers the
// offsets that it has looked up, so it belongs to one goroutine.
type Zone struct {
	Location *time.Location
	span
	// seen holds earlier spans by fortnight, for a column that is not in order of time.
	seen *[seenSpans]span
	// named caches the zones that values have named.
	named map[string]*Zone
}

// span is an offset that holds for the instants from start to end, inclusive.
type span struct{ start, end, offset int64 }

const (
	seenSpans = 1024
	// fortnightBits makes a bucket of 12.7 days, so that 35 years fit with no clash.
	fortnightBits = 40
)

// NewZone returns a Zone for one goroutine. A nil location is UTC.
func NewZone(location *time.Location) *Zone {
	if location == nil {
		location = time.UTC
	}
	return &Zone{Location: location, span: spanAt(0, location)}
}

func spanAt(instant int64, location *time.Location) span {
	t := time.UnixMicro(instant).In(location)
	_, seconds := t.Zone()
	s := span{math.MinInt64, math.MaxInt64, int64(seconds) * Second}
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		s.start = start.UnixMicro()
	}
	if !end.IsZero() {
		s.end = end.UnixMicro() - 1
	}
	return s
}

func (z *Zone) seek(instant int64) {
	if z.seen == nil {
		z.seen = new([seenSpans]span)
	}
	slot := &z.seen[instant>>fortnightBits&(seenSpans-1)]
	if instant < slot.start || instant >= slot.end {
		*slot = spanAt(instant, z.Location)
	}
	z.span = *slot
}

// Fixed returns the zone's offset in microseconds, and whether it never changes.
func (z *Zone) Fixed() (offset int64, fixed bool) {
	return z.offset, z.start == math.MinInt64 && z.end == math.MaxInt64
}

// Offset returns how far the wall clock is ahead of UTC at an instant, in microseconds.
func (z *Zone) Offset(instant int64) int64 {
	if instant < z.start || instant > z.end {
		z.seek(instant)
	}
	return z.offset
}

// Local returns what the wall clock reads at an instant.
func (z *Zone) Local(instant int64) int64 { return instant + z.Offset(instant) }

// Instant returns when the wall clock reads local. As in Java, a time that
// happens twice is the earlier, and one that is skipped moves on by the gap.
func (z *Zone) Instant(local int64) int64 {
	before := z.Offset(local - Day)
	if z.Offset(local-before) == before {
		return local - before
	}
	if after := z.Offset(local + Day); z.Offset(local-after) == after {
		return local - after
	}
	return local - before
}

// InstantNear is Instant, but keeps the offset of another instant if that fits.
func (z *Zone) InstantNear(local, other int64) int64 {
	if offset := z.Offset(other); z.Offset(local-offset) == offset {
		return local - offset
	}
	return z.Instant(local)
}

// Shift moves an instant by months and then days of the wall clock, and then by
// elapsed time. It reports false if the result is out of range.
func (z *Zone) Shift(instant int64, months, days int32, micros int64) (int64, bool) {
	if months != 0 {
		local := z.Local(instant)
		date, ok := AddMonths(DateOf(local), months)
		local, fits := Combine(date, TimeOf(local))
		if !ok || !fits {
			return 0, false
		}
		instant = z.InstantNear(local, instant)
	}
	if days != 0 {
		local := z.Local(instant)
		date := int64(DateOf(local)) + int64(days)
		local, fits := Combine(int32(date), TimeOf(local))
		if !fits || date != int64(int32(date)) {
			return 0, false
		}
		instant = z.InstantNear(local, instant)
	}
	return instant + micros, instant+micros > instant == (micros > 0)
}

// ZoneOf returns the zone in which values of a date or timestamp type are read.
func ZoneOf(t *types.Type, settings *types.Settings) *Zone {
	if t.Kind == types.KindTimestamp {
		return NewZone(settings.Zone)
	}
	return NewZone(time.UTC)
}

// maxNamedZones bounds the cache against a column of endless spellings.
const maxNamedZones = 256

// Named returns the zone with this name, or nil. It keeps what it loads.
func (z *Zone) Named(name string) *Zone {
	found, known := z.named[name]
	if known {
		return found
	}
	name = strings.Clone(name)
	if location, err := LoadLocation(name); err == nil {
		found = NewZone(location)
	}
	if z.named == nil || len(z.named) >= maxNamedZones {
		z.named = map[string]*Zone{}
	}
	z.named[name] = found
	return found
}

// shortIDs are the three-letter names that Java takes for zones.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "EST": "-05:00", "HST": "-10:00", //nolint:misspell // A zone's name.
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia",
	"MST": "-07:00", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles",
	"SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// LoadLocation finds a zone by any name that Spark takes: "Europe/Paris", "PST",
// "Z", "+05:30" or "GMT-8".
func LoadLocation(name string) (*time.Location, error) {
	if long, ok := shortIDs[name]; ok {
		name = long
	}
	if name == "Z" {
		return time.FixedZone(name, 0), nil
	}
	for _, prefix := range []string{"", "UTC", "GMT", "UT"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if seconds, ok := parseOffset(rest); ok || rest == "" && prefix == "UT" {
				if seconds != 0 || prefix == "" {
					prefix = string(appendOffset([]byte(prefix), seconds, 5, "Z"))
				}
				return time.FixedZone(prefix, int(seconds)), nil
			}
		}
	}
	// Go reads "" as UTC and "Local" as the host's zone, and a host may hold "localtime".
	if name != "" && name != "Local" && name[0] >= 'A' && name[0] <= 'Z' {
		if location, err := time.LoadLocation(name); err == nil {
			return location, nil
		}
	}
	return nil, fault.DateTime.New("INVALID_TIMEZONE",
		"%q is not a time zone. Use a region such as \"Europe/Paris\", or an offset from -18:00 to +18:00.", name)
}

// parseOffset reads a whole text of the form ±h, ±hh, ±h:m, ±hhmm, ±hh:mm:ss or ±hhmmss.
func parseOffset(text string) (seconds int32, ok bool) {
	s := scanner{text: text}
	sign := s.sign()
	if s.at == 0 {
		return 0, false
	}
	value, digits := s.number(6)
	var hour, minute, second int64
	switch digits {
	case 1, 2:
		hour = value
		if s.take(':') {
			if minute, digits = s.number(2); digits == 2 && s.take(':') {
				second, digits = s.number(2)
				digits &^= 1
			}
		}
	case 4:
		hour, minute = value/100, value%100
	case 6:
		hour, minute, second = value/10000, value/100%100, value%100
	default:
		return 0, false
	}
	total := hour*3600 + minute*60 + second
	return int32(sign * total), digits > 0 && s.done() && minute < 60 && second < 60 && total <= 18*3600
}

// appendOffset writes an offset as the pattern letter X does when it is repeated width times.
func appendOffset(dst []byte, seconds int32, width int, zero string) []byte {
	if seconds == 0 && zero != "" {
		return append(dst, zero...)
	}
	sign, n := byte('+'), int64(seconds)
	if n < 0 {
		sign, n = '-', -n
	}
	dst = appendPadded(append(dst, sign), n/3600, 2)
	for i, part := range [2]int64{n / 60 % 60, n % 60} {
		if i == 0 && width == 1 && part == 0 || i == 1 && (width < 4 || part == 0) {
			break
		}
		if width == 3 || width == 5 {
			dst = append(dst, ':')
		}
		dst = appendPadded(dst, part, 2)
	}
	return dst
}
