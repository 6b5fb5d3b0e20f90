package jsoncodec

import (
	"strconv"
	"strings"

	"tarn/dataframe/decimal"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// NewVariantBuilder returns a builder that treats repeated keys as the session says.
func NewVariantBuilder(settings *types.Settings) variant.Builder {
	return variant.Builder{LastKeyWins: settings.Enabled("spark.sql.variant.allowDuplicateKeys")}
}

// Variant reads the next value and appends it to a VARIANT vector, unless it fails.
func (s *Scanner) Variant(b *variant.Builder, out *vector.Vector) error {
	if s.build(b); s.Err != nil {
		b.Reset()
		return s.Err
	}
	return b.Finish(out)
}

func (s *Scanner) build(b *variant.Builder) {
	switch s.Next() {
	case Null:
		s.Literal()
		b.Null()
	case Bool:
		b.Bool(s.Literal() == "true")
	case Number:
		if text, whole := s.Number(); s.Err == nil {
			buildNumber(b, text, whole)
		}
	case String:
		b.String(s.String())
	case Array:
		mark := b.Open()
		for s.Open(); s.Element(); s.build(b) {
			b.Element()
		}
		b.Close(mark, variant.Array)
	case Object:
		mark := b.Open()
		s.Open()
		for name, found := s.Member(); found; name, found = s.Member() {
			b.Key(name)
			s.build(b)
		}
		b.Close(mark, variant.Object)
	}
}

// buildNumber keeps a number exact unless it has an exponent or more than 38 digits.
func buildNumber(b *variant.Builder, text string, whole bool) {
	if whole {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			b.Long(n)
			return
		}
	}
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) <= types.MaxPrecision && !strings.ContainsAny(text, "eEIN") {
		if unscaled, err := decimal.Parse(text, len(fraction)); err == nil && decimal.Fits(unscaled, types.MaxPrecision) {
			b.Decimal(unscaled, len(fraction))
			return
		}
	}
	b.Double(parseFloat(text, 64))
}
