package calendar

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// UnitSize returns the length of an interval's field: in months for a year or
// a month, and in microseconds for the rest.
func UnitSize(unit types.Unit) int64 { return [...]int64{12, 1, Day, Hour, Minute, Second}[unit] }

// separators holds what comes before each field that is not the first.
const separators = " -  ::"

var unitWords = [...]string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}

// AppendInterval writes a year-month or day-time interval of type t as a
// literal: INTERVAL '1 02:03' DAY TO MINUTE.
func AppendInterval(dst []byte, value int64, t *types.Type) []byte {
	dst = append(dst, "INTERVAL '"...)
	rest := uint64(value)
	if value < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	for unit := t.From; unit <= t.To; unit++ {
		if unit > t.From {
			dst = append(dst, separators[unit])
		}
		size, width := uint64(UnitSize(unit)), 1
		if unit > types.Day {
			width = 2
		}
		dst = appendPadded(dst, int64(rest/size), width)
		rest %= size
	}
	if t.To == types.Second {
		dst = appendFraction(dst, int64(rest))
	}
	dst = append(append(dst, "' "...), unitWords[t.From]...)
	if t.To != t.From {
		dst = append(append(dst, " TO "...), unitWords[t.To]...)
	}
	return dst
}

// ParseIntervalOf reads a year-month or day-time interval of type t, either as
// its fields alone, such as "-1 02:03", or as AppendInterval writes it.
func ParseIntervalOf(text string, t *types.Type) (int64, bool) {
	s := scanner{text: Trim(text)}
	if !s.takeWord("interval") {
		value, ok := s.intervalFields(1, t)
		return value, ok && s.done()
	}
	ok := s.skipBlanks()
	sign := s.sign()
	if !ok || !s.take('\'') {
		return 0, false
	}
	value, ok := s.intervalFields(sign, t)
	ok = ok && s.take('\'') && s.skipBlanks() && s.takeWord(unitWords[t.From])
	if t.To != t.From {
		ok = ok && s.skipBlanks() && s.takeWord("to") && s.skipBlanks() && s.takeWord(unitWords[t.To])
	}
	return value, ok && s.done()
}

func (s *scanner) intervalFields(sign int64, t *types.Type) (int64, bool) {
	sign *= s.sign()
	var total uint64
	for unit := t.From; unit <= t.To; unit++ {
		if unit > t.From && !s.take(separators[unit]) {
			return 0, false
		}
		value, digits := s.number(18)
		over, part := bits.Mul64(uint64(value), uint64(UnitSize(unit)))
		if digits == 0 || over != 0 || part > 1<<63 || unit > t.From && part >= uint64(UnitSize(unit-1)) {
			return 0, false
		}
		total += part
	}
	if t.To == types.Second && s.take('.') {
		micros, digits := s.fraction(9)
		if digits == 0 {
			return 0, false
		}
		total += uint64(micros)
	}
	limit := uint64(math.MaxInt64)
	if t.Kind == types.KindYearMonthInterval {
		limit = math.MaxInt32
	}
	if sign < 0 {
		limit++
	}
	return sign * int64(total), total <= limit
}

// AppendCalendarInterval writes a value of the legacy type: "1 years 2 days 0.5 seconds".
func AppendCalendarInterval(dst []byte, v vector.CalendarInterval) []byte {
	if v == (vector.CalendarInterval{}) {
		return append(dst, "0 seconds"...)
	}
	names := [...]string{" years ", " months ", " days ", " hours ", " minutes "}
	for i, n := range [...]int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days), v.Micros / Hour, v.Micros % Hour / Minute} {
		if n != 0 {
			dst = append(strconv.AppendInt(dst, n, 10), names[i]...)
		}
	}
	micros := v.Micros % Minute
	if micros == 0 {
		return dst[:len(dst)-1]
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	return append(appendFraction(strconv.AppendInt(dst, micros/Second, 10), micros%Second), " seconds"...)
}

// intervalUnits gives the length of each unit in months, days or microseconds.
var intervalUnits = map[string]struct {
	part int
	size int64
}{
	"year": {0, 12}, "month": {0, 1}, "week": {1, 7}, "day": {1, 1},
	"hour": {2, Hour}, "minute": {2, Minute}, "second": {2, Second}, "millisecond": {2, Millisecond}, "microsecond": {2, 1},
}

// ParseInterval reads a list of amounts and units, such as "1 day -2.5 seconds",
// which may start with the word "interval".
func ParseInterval(text string) (vector.CalendarInterval, bool) {
	s := scanner{text: strings.ToLower(Trim(text))}
	if s.takeWord("interval") && !s.skipBlanks() || s.done() {
		return vector.CalendarInterval{}, false
	}
	var parts [3]int64
	for !s.done() {
		if !s.addAmount(&parts) {
			return vector.CalendarInterval{}, false
		}
	}
	v := vector.CalendarInterval{Months: int32(parts[0]), Days: int32(parts[1]), Micros: parts[2]}
	return v, int64(v.Months) == parts[0] && int64(v.Days) == parts[1]
}

func (s *scanner) addAmount(parts *[3]int64) bool {
	sign := s.sign()
	s.skipBlanks()
	value, digits := s.number(19)
	var micros int64
	var places int
	fractional := s.take('.')
	if fractional {
		micros, places = s.fraction(9)
	}
	if value < 0 || digits+places == 0 || !s.skipBlanks() {
		return false
	}
	start := s.at
	for !s.done() && s.text[s.at] > ' ' {
		s.at++
	}
	unit, known := intervalUnits[strings.TrimSuffix(s.text[start:s.at], "s")]
	s.skipBlanks()
	if !known || fractional && unit.size != Second || value > (math.MaxInt64-micros)/unit.size {
		return false
	}
	amount, before := sign*(value*unit.size+micros), parts[unit.part]
	parts[unit.part] += amount
	return parts[unit.part] > before == (amount > 0)
}
