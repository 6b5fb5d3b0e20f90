package parquet

import (
	"math"

	pq "github.com/parquet-go/parquet-go/format"

	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// change appends the values of stored, which has no NULLs and may be altered,
// to a vector of another type or calendar.
type change func(out, stored *vector.Vector) error

// conversion says how a leaf is read as want: its pages decode as stored, and
// then pass through convert unless that is nil. No conversion alters a value.
func (s *fileScan) conversion(n *node, want *types.Type) (stored *types.Type, convert change, fits bool) {
	stored = n.typ
	switch from, to := stored.Kind, want.Kind; {
	case from == types.KindDate && (to == types.KindDate || to == types.KindTimestampNTZ):
		return stored, s.calendars.datetime.reading(want, true), true
	case isTimestamp(stored) && to == types.KindTimestamp && n.leaf.physical == pq.Int96:
		return stored, s.calendars.int96.reading(want, false), true
	case isTimestamp(stored) && to == types.KindTimestamp:
		return stored, s.calendars.datetime.reading(want, false), true
	case isTimestamp(stored) && to == types.KindTimestampNTZ:
		return stored, nil, true
	case stored.IsDatetime() && n.leaf.width == vector.Width(want) && want.IsIntegral():
		return want, nil, true
	case from == types.KindDecimal && to == types.KindDecimal && stored.Scale == want.Scale && stored.Precision <= want.Precision,
		from == to && to != types.KindDecimal,
		isBytes(stored) && isBytes(want),
		from == types.KindInt && (to == types.KindDate || to == types.KindYearMonthInterval),
		from == types.KindLong && to == types.KindDayTimeInterval:
		return stored, nil, true
	case to == types.KindDecimal:
		return stored, rescale, stored.IsIntegral() || from == types.KindDecimal
	default:
		return stored, changeNumbers, stored.IsNumeric() && from != types.KindDecimal && want.IsNumeric()
	}
}

func isTimestamp(t *types.Type) bool { return t.IsDatetime() && t.Kind != types.KindDate }
func isBytes(t *types.Type) bool     { return t.Kind == types.KindString || t.Kind == types.KindBinary }

type number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

func changeNumbers(out, stored *vector.Vector) error {
	switch stored.Type.Kind {
	case types.KindByte:
		return appendNumbers[int8](out, stored)
	case types.KindShort:
		return appendNumbers[int16](out, stored)
	case types.KindInt:
		return appendNumbers[int32](out, stored)
	case types.KindLong:
		return appendNumbers[int64](out, stored)
	case types.KindFloat:
		return appendNumbers[float32](out, stored)
	default:
		return appendNumbers[float64](out, stored)
	}
}

func appendNumbers[From number](out, stored *vector.Vector) error {
	switch out.Type.Kind {
	case types.KindByte:
		return appendExactly[int8, From](out, stored)
	case types.KindShort:
		return appendExactly[int16, From](out, stored)
	case types.KindInt:
		return appendExactly[int32, From](out, stored)
	case types.KindLong:
		return appendExactly[int64, From](out, stored)
	case types.KindFloat:
		return appendExactly[float32, From](out, stored)
	default:
		return appendExactly[float64, From](out, stored)
	}
}

func appendExactly[To, From number](out, stored *vector.Vector) error {
	first := out.Len
	out.Grow(stored.Len)
	into := vector.Values[To](out)[first:]
	// Converting a float that is out of an integer's range is up to the
	// processor, and may come back unchanged; these are the two such values.
	edge := math.NaN()
	if stored.Type.IsFloating() != out.Type.IsFloating() {
		whole := out.Type
		if stored.Type.IsIntegral() {
			whole = stored.Type
		}
		edge = math.Ldexp(1, 8*vector.Width(whole)-1)
	}
	for i, value := range vector.Values[From](stored) {
		changed := To(value)
		bothNaN := math.IsNaN(float64(value)) && math.IsNaN(float64(changed))
		if From(changed) != value && !bothNaN || float64(value) == edge || float64(changed) == edge {
			return lossy(value, stored.Type, out.Type)
		}
		into[i] = changed
	}
	return nil
}

func rescale(out, stored *vector.Vector) error {
	from, to := stored.Type.Scale, out.Type.Scale
	for i := range stored.Len {
		var value vector.Decimal
		if stored.Type.IsIntegral() {
			value = vector.DecimalOf(stored.Int(i))
		} else {
			value = vector.Get[vector.Decimal](stored, i)
		}
		changed, fits := decimal.Rescale(value, from, to)
		if back, _ := decimal.Rescale(changed, to, from); !fits || back != value || !decimal.Fits(changed, out.Type.Precision) {
			return lossy(string(decimal.Append(nil, value, from)), stored.Type, out.Type)
		}
		vector.Append(out, changed)
	}
	return nil
}

func lossy(value any, stored, want *types.Type) error {
	return fault.Spark.New("FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH",
		"The file holds the %s %v, which %s cannot hold exactly. Give a schema with a wider type, or set mergeSchema=true.",
		stored.SQL(), value, want.SQL())
}
