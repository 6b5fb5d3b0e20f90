package coerce

import (
	"slices"
	"strings"

	"tarn/dataframe/types"
)

// Families stand for any of several types where a function says what it takes.
// They are told apart by address, and are never the type of a value. Each reads
// as the member that an untyped NULL becomes.
var (
	Numeric      = &types.Type{Kind: types.KindDouble}
	Integral     = &types.Type{Kind: types.KindInt}
	AnyDecimal   = types.Decimal(types.MaxPrecision, 18)
	AnyTimestamp = &types.Type{Kind: types.KindTimestamp}
	AnyYearMonth = types.Interval(types.Year, types.Month)
	AnyDayTime   = types.Interval(types.Day, types.Second)
	AnyArray     = types.Array(types.Null, true)
	AnyMap       = types.Map(types.Null, types.Null, true)
	AnyStruct    = types.Struct()
)

// familyName returns the name of a family, or "" for a plain type.
func familyName(t *types.Type) string {
	switch t {
	case Numeric:
		return "NUMERIC"
	case Integral:
		return "INTEGRAL"
	case AnyDecimal:
		return "DECIMAL"
	case AnyTimestamp:
		return "TIMESTAMP or TIMESTAMP_NTZ"
	case AnyYearMonth, AnyDayTime:
		return t.SQL()
	case AnyArray:
		return "ARRAY"
	case AnyMap:
		return "MAP"
	case AnyStruct:
		return "STRUCT"
	}
	return ""
}

// Describe names the types or families for an error message.
func Describe(wanted ...*types.Type) string {
	names := make([]string, len(wanted))
	for i, t := range wanted {
		if names[i] = familyName(t); names[i] == "" {
			names[i] = t.SQL()
		}
	}
	return strings.Join(names, " or ")
}

// Accepts reports whether t is the wanted type, or of the wanted family, as it
// stands. A nil wanted takes anything.
func Accepts(wanted, t *types.Type) bool {
	switch {
	case wanted == nil:
		return true
	case wanted == Numeric:
		return t.IsNumeric()
	case wanted == Integral:
		return t.IsIntegral()
	case wanted == AnyTimestamp:
		return t.Kind == types.KindTimestamp || t.Kind == types.KindTimestampNTZ
	case familyName(wanted) != "", wanted.Kind == types.KindString:
		return t.Kind == wanted.Kind
	default:
		return t.Equal(wanted)
	}
}

// Implicit returns the type that a value of type from takes as the argument of
// a function that wants one of these types or families. One that accepts it as
// it stands wins; else the first that it casts to.
func Implicit(s *types.Settings, from *types.Type, wanted ...*types.Type) (*types.Type, bool) {
	if slices.ContainsFunc(wanted, func(w *types.Type) bool { return Accepts(w, from) }) {
		return from, true
	}
	for _, w := range wanted {
		if to := implicit(s, from, w); to != nil {
			if familyName(to) != "" {
				member := *to
				to = &member
			}
			return to, true
		}
	}
	return nil, false
}

func implicit(s *types.Settings, from, to *types.Type) *types.Type {
	text := from.Kind == types.KindString
	switch {
	case Accepts(to, from):
		return from
	case from.Kind == types.KindNull:
		return to
	case to == Integral, to == AnyYearMonth, to == AnyDayTime, to == AnyArray, to == AnyMap, to == AnyStruct:
		return nil
	case to == AnyDecimal && from.IsNumeric():
		return DecimalFor(from)
	case to.IsNumeric() && (text || from.IsNumeric()),
		to.IsDatetime() && (text || from.IsDatetime()),
		text && (to.Kind == types.KindBinary || s.ANSI && isAtomic(to)),
		to.Kind == types.KindString && isAtomic(from),
		from.IsInterval() && from.Kind == to.Kind:
		return to
	case from.Kind == types.KindArray && to.Kind == types.KindArray:
		if elem := implicit(s, from.Elem, to.Elem); elem != nil {
			return types.Array(elem, from.ElemNullable || to.ElemNullable || MayGiveNull(from.Elem, elem))
		}
	case from.Kind == types.KindMap && to.Kind == types.KindMap:
		key, value := implicit(s, from.Key, to.Key), implicit(s, from.Elem, to.Elem)
		if key != nil && value != nil && !MayGiveNull(from.Key, key) {
			return types.Map(key, value, from.ElemNullable || to.ElemNullable || MayGiveNull(from.Elem, value))
		}
	}
	return nil
}

// MayGiveNull reports whether Spark marks a cast between the types as nullable
// even when its input is not.
func MayGiveNull(from, to *types.Type) bool {
	switch {
	case from.Kind == types.KindVariant:
		return to.Kind != types.KindVariant
	case from.Kind == types.KindNull, from.Equal(to), to.Kind == types.KindString:
		return false
	case from.Kind == types.KindString:
		return to.Kind != types.KindBinary
	case from.Kind == types.KindTimestamp && to.IsIntegral():
		return to.Kind != types.KindLong
	case from.IsFloating() && (to.Kind == types.KindTimestamp || to.IsIntegral()):
		return true
	case to.Kind == types.KindDate:
		return from.Kind != types.KindTimestamp
	case from.Kind == types.KindDate:
		return to.Kind != types.KindTimestamp
	case to.Kind == types.KindCalendarInterval:
		return true
	case to.Kind == types.KindDecimal:
		if from.Kind > types.KindDecimal {
			return true
		}
		d := DecimalFor(from)
		spare := (to.Precision - to.Scale) - (d.Precision - d.Scale)
		return spare < 0 || spare == 0 && to.Scale < d.Scale
	default:
		return from.Kind == types.KindDecimal && to.IsIntegral()
	}
}

// Orderable reports whether values of t can be compared and sorted.
func Orderable(t *types.Type) bool {
	return !t.Contains(types.KindMap) && !t.Contains(types.KindCalendarInterval) && !t.Contains(types.KindVariant)
}
