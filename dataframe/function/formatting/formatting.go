// Package formatting holds the functions that write and read values by a
// format: Java's Formatter and DecimalFormat, and SQL's number pictures. Start
// at Definitions.
package formatting

import (
	"strconv"
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/function"
)

// Definitions returns the family's functions.
func Definitions() []function.Definition {
	return []function.Definition{
		function.Define("format_string printf", "format, value, ...", "The values, laid out by a format of Java's Formatter.", bindFormatString),
		function.Define("format_number", "number, format", "A number with thousands marked and so many decimals, or by a pattern such as '#,##0.0'.", bindFormatNumber),
		function.Define("to_char to_varchar", "value, format", "A number by a picture such as '$9,999.00', a time by a date pattern, or a binary as 'hex', 'base64' or 'utf-8'.", bindToChar),
		function.Define("to_number", "str, format", "The decimal that a string holds, by a picture such as '$9,999.00'.", bindToNumber(false)),
		function.Define("try_to_number", "str, format", "to_number, with NULL for a string that does not fit.", bindToNumber(true)),
	}
}

// numeral is a number with no sign: 0.digits × 10^point. Its digits neither start nor end with 0.
type numeral struct {
	digits string
	point  int
}

// parseNumeral reads a number that strconv or package decimal wrote, and drops its sign.
func parseNumeral(text string) numeral {
	text, exponent, _ := strings.Cut(strings.TrimPrefix(text, "-"), "e")
	whole, fraction, _ := strings.Cut(text, ".")
	shift, _ := strconv.Atoi(exponent) // No exponent is 0.
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return numeral{}
	}
	return numeral{strings.TrimRight(digits, "0"), len(digits) - len(fraction) + shift}
}

// shortest returns the digits that Java writes for a finite f, which are nearly always the fewest that identify it.
func shortest(f float64) numeral {
	return parseNumeral(strings.ToLower(string(cast.AppendFloat(nil, f, 64))))
}

// round keeps the first digits. A tie goes up, or to the even digit.
func (n numeral) round(keep int, tieToEven bool) numeral {
	switch {
	case keep >= len(n.digits):
		return n
	case keep < 0:
		return numeral{}
	}
	kept := n.digits[:keep]
	isEven := keep == 0 || kept[keep-1]%2 == 0
	if n.digits[keep] < '5' || tieToEven && isEven && n.digits[keep:] == "5" {
		return numeral{strings.TrimRight(kept, "0"), n.point}
	}
	if kept = strings.TrimRight(kept, "9"); kept == "" {
		return numeral{"1", n.point + 1}
	}
	return numeral{kept[:len(kept)-1] + string(kept[len(kept)-1]+1), n.point}
}

func zeros(n int) string { return strings.Repeat("0", max(n, 0)) }

// parts returns the digits before and after the point, each padded to at least a length.
func (n numeral) parts(wholeDigits, fractionDigits int) (whole, fraction string) {
	if n.digits != "" {
		split := min(max(n.point, 0), len(n.digits))
		whole, fraction = n.digits[:split]+zeros(n.point-split), zeros(-n.point)+n.digits[split:]
	}
	return zeros(wholeDigits-len(whole)) + whole, fraction + zeros(fractionDigits-len(fraction))
}

// grouped puts a comma before each group of size digits. A size of 0 puts none.
func grouped(digits string, size int) string {
	if size == 0 || len(digits) <= size {
		return digits
	}
	var out strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%size == 0 {
			out.WriteByte(',')
		}
		out.WriteByte(digits[i])
	}
	return out.String()
}

func withFraction(whole, fraction string) string {
	if fraction == "" {
		return whole
	}
	return whole + "." + fraction
}
