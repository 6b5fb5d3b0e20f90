package cast

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tarn/dataframe/calendar"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// AppendText writes a row of v, in any encoding, as a cast to STRING does with
// ANSI off. A NULL reads "null". Only a TIMESTAMP needs the zone.
func AppendText(dst []byte, v *vector.Vector, row int, zone *calendar.Zone) []byte {
	return printer{zone: zone}.value(dst, v, row)
}

// AppendShown is AppendText for show(): NULL is in capitals, bytes are in
// hexadecimal and a decimal never has an exponent.
func AppendShown(dst []byte, v *vector.Vector, row int, zone *calendar.Zone) []byte {
	return printer{zone: zone, shown: true, plainDecimals: true}.value(dst, v, row)
}

type printer struct {
	zone                 *calendar.Zone
	shown, plainDecimals bool
}

func (p printer) value(dst []byte, v *vector.Vector, row int) []byte {
	v, row = v.At(row)
	if v.IsNull(row) {
		if p.shown {
			return append(dst, "NULL"...)
		}
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case types.KindBoolean:
		return strconv.AppendBool(dst, vector.Get[bool](v, row))
	case types.KindFloat:
		return AppendFloat(dst, float64(vector.Get[float32](v, row)), 32)
	case types.KindDouble:
		return AppendFloat(dst, vector.Get[float64](v, row), 64)
	case types.KindDecimal:
		if p.plainDecimals {
			return decimal.Append(dst, vector.Get[vector.Decimal](v, row), v.Type.Scale)
		}
		return decimal.AppendScientific(dst, vector.Get[vector.Decimal](v, row), v.Type.Scale)
	case types.KindString, types.KindBinary:
		if p.shown && v.Type.Kind == types.KindBinary {
			return appendHex(dst, v.Bytes(row))
		}
		return append(dst, v.Bytes(row)...)
	case types.KindVariant:
		// Spark shows the instants in a variant in UTC, whatever the session's zone.
		return AppendVariant(dst, variant.Of(v.Str(row)), calendar.NewZone(time.UTC))
	case types.KindDate:
		return calendar.AppendDate(dst, vector.Get[int32](v, row))
	case types.KindTimestamp:
		return calendar.AppendTimestamp(dst, p.zone.Local(vector.Get[int64](v, row)))
	case types.KindTimestampNTZ:
		return calendar.AppendTimestamp(dst, vector.Get[int64](v, row))
	case types.KindYearMonthInterval, types.KindDayTimeInterval:
		return calendar.AppendInterval(dst, v.Int(row), v.Type)
	case types.KindCalendarInterval:
		return calendar.AppendCalendarInterval(dst, vector.Get[vector.CalendarInterval](v, row))
	case types.KindArray:
		return append(p.entries(append(dst, '['), v, row), ']')
	case types.KindMap:
		return append(p.entries(append(dst, '{'), v, row), '}')
	case types.KindStruct:
		return append(p.children(append(dst, '{'), v, row, ", "), '}')
	default:
		return strconv.AppendInt(dst, v.Int(row), 10)
	}
}

func (p printer) entries(dst []byte, v *vector.Vector, row int) []byte {
	start, end := v.Span(row)
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ", "...)
		}
		dst = p.children(dst, v, i, " -> ")
	}
	return dst
}

func (p printer) children(dst []byte, v *vector.Vector, row int, separator string) []byte {
	for i, child := range v.Children {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = p.value(dst, child, row)
	}
	return dst
}

func appendHex(dst, data []byte) []byte {
	const digits = "0123456789ABCDEF"
	dst = append(dst, '[')
	for i, b := range data {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(dst, digits[b>>4], digits[b&15])
	}
	return append(dst, ']')
}

func (c conversion) toString() function.Body {
	body := relabel()
	if c.from.Kind == types.KindVariant {
		body = c.fromVariant()
	} else if c.from.Kind != types.KindString && c.from.Kind != types.KindBinary {
		body = function.PerKernel(func() function.Body {
			p := printer{zone: c.zone(), plainDecimals: c.exact}
			return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
				out.AppendData(p.value(out.Data, args[0], row))
				return nil
			})
		})
	}
	if c.to.Length > 0 {
		return function.Chain(body, types.String, function.UnaryText(c.fitLength))
	}
	return body
}

// fitLength pads a CHAR, and drops the spaces that take a text past its type's length.
func (c conversion) fitLength(dst []byte, text string) ([]byte, error) {
	excess := utf8.RuneCountInString(text) - c.to.Length
	if excess > len(text)-len(strings.TrimRight(text, " ")) {
		return nil, fault.Runtime.New("EXCEED_LIMIT_LENGTH",
			"A text of %d characters does not fit a column of type %s.", c.to.Length+excess, c.to.SQL())
	}
	dst = append(dst, text[:len(text)-max(excess, 0)]...)
	for ; c.to.Padded && excess < 0; excess++ {
		dst = append(dst, ' ')
	}
	return dst, nil
}
