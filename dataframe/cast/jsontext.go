package cast

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"tarn/dataframe/calendar"
	"tarn/dataframe/decimal"
	"tarn/dataframe/variant"
)

// AppendVariant appends a variant as JSON, with its instants on the clock of zone.
func AppendVariant(dst []byte, v variant.Value, zone *calendar.Zone) []byte {
	switch v.Kind() {
	case variant.Null:
		return append(dst, "null"...)
	case variant.Boolean:
		return strconv.AppendBool(dst, v.Bool())
	case variant.Long:
		return strconv.AppendInt(dst, v.Int(), 10)
	case variant.Float:
		return AppendJSONFloat(dst, v.Float(), 32)
	case variant.Double:
		return AppendJSONFloat(dst, v.Float(), 64)
	case variant.Decimal:
		unscaled, scale := v.Decimal()
		return decimal.Append(dst, unscaled, scale)
	case variant.String:
		return AppendJSONString(dst, v.Bytes(), false)
	case variant.Array:
		return append(appendItems(append(dst, '['), v, zone), ']')
	case variant.Object:
		return append(appendItems(append(dst, '{'), v, zone), '}')
	default:
		return append(appendUnquoted(append(dst, '"'), v, zone), '"')
	}
}

func appendItems(dst []byte, v variant.Value, zone *calendar.Zone) []byte {
	items := v.Items()
	for i := range items.Len {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind() == variant.Object {
			dst = append(AppendJSONString(dst, items.Key(i), false), ':')
		}
		dst = AppendVariant(dst, items.At(i), zone)
	}
	return dst
}

// appendUnquoted writes the scalars that JSON has no form for.
func appendUnquoted(dst []byte, v variant.Value, zone *calendar.Zone) []byte {
	switch v.Kind() {
	case variant.Binary:
		return base64.StdEncoding.AppendEncode(dst, []byte(v.Bytes()))
	case variant.UUID:
		return v.AppendUUID(dst)
	case variant.Date:
		return calendar.AppendDate(dst, int32(v.Int()))
	case variant.TimestampNTZ:
		return calendar.AppendTimestamp(dst, v.Int())
	default:
		sign, minutes := '+', zone.Offset(v.Int())/calendar.Minute
		if minutes < 0 {
			sign, minutes = '-', -minutes
		}
		return fmt.Appendf(calendar.AppendTimestamp(dst, zone.Local(v.Int())), "%c%02d:%02d", sign, minutes/60, minutes%60)
	}
}

// AppendJSONFloat quotes NaN and the infinities, which JSON has no numbers for.
func AppendJSONFloat(dst []byte, f float64, bits int) []byte {
	if f-f != 0 {
		return append(AppendFloat(append(dst, '"'), f, bits), '"')
	}
	return AppendFloat(dst, f, bits)
}

// AppendJSONString appends text in quotes, with JSON's escapes.
func AppendJSONString(dst []byte, text string, asciiOnly bool) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		c := text[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size == 1 || asciiOnly {
			dst, start = appendEscaped(append(dst, text[start:i]...), r, asciiOnly), i+size
		}
		i += size
	}
	return append(append(dst, text[start:]...), '"')
}

func appendEscaped(dst []byte, r rune, asciiOnly bool) []byte {
	for i, special := range "\"\\\b\f\n\r\t" {
		if r == special {
			return append(dst, '\\', `"\bfnrt`[i])
		}
	}
	if r == utf8.RuneError && !asciiOnly {
		return utf8.AppendRune(dst, r)
	}
	const hex = "0123456789ABCDEF"
	var units [2]uint16
	for _, u := range utf16.AppendRune(units[:0], r) {
		dst = append(dst, '\\', 'u', hex[u>>12], hex[u>>8&15], hex[u>>4&15], hex[u&15])
	}
	return dst
}
