// Package types describes Spark's data types and schemas, and their text and
// JSON forms. Start at Type.
package types

import "slices"

// Kind is a data type without its parameters.
type Kind uint8

// The kinds. Numeric kinds from KindByte to KindDouble are in widening order.
const (
	KindNull Kind = iota
	KindBoolean
	KindByte
	KindShort
	KindInt
	KindLong
	KindDecimal
	KindFloat
	KindDouble
	KindString
	KindBinary
	KindVariant           // bytes, which package variant reads
	KindDate              // days since 1970-01-01
	KindTimestamp         // microseconds since the epoch, an instant
	KindTimestampNTZ      // microseconds since the epoch, on a wall clock
	KindYearMonthInterval // months
	KindDayTimeInterval   // microseconds
	KindCalendarInterval  // months, days and microseconds
	KindArray
	KindMap
	KindStruct
)

// Unit is a field of an interval type.
type Unit uint8

// The interval fields, largest first.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// Type is a Spark data type. A Type is never changed once made; compare with Equal.
type Type struct {
	Kind Kind
	// Precision and Scale describe a decimal.
	Precision, Scale int
	// Length, when positive, makes a string VARCHAR(Length), or CHAR(Length) if Padded.
	Length int
	Padded bool
	// From and To bound the fields of an interval.
	From, To Unit
	// Key is the key of a map. Elem is the element of an array or the value of a map.
	Key, Elem *Type
	// ElemNullable says whether Elem may be NULL.
	ElemNullable bool
	// Fields are the fields of a struct.
	Fields Schema
}

// The types that have no parameters, and the widest intervals.
var (
	Null              = &Type{Kind: KindNull}
	Boolean           = &Type{Kind: KindBoolean}
	Byte              = &Type{Kind: KindByte}
	Short             = &Type{Kind: KindShort}
	Int               = &Type{Kind: KindInt}
	Long              = &Type{Kind: KindLong}
	Float             = &Type{Kind: KindFloat}
	Double            = &Type{Kind: KindDouble}
	String            = &Type{Kind: KindString}
	Binary            = &Type{Kind: KindBinary}
	Variant           = &Type{Kind: KindVariant}
	Date              = &Type{Kind: KindDate}
	Timestamp         = &Type{Kind: KindTimestamp}
	TimestampNTZ      = &Type{Kind: KindTimestampNTZ}
	CalendarInterval  = &Type{Kind: KindCalendarInterval}
	YearMonthInterval = Interval(Year, Month)
	DayTimeInterval   = Interval(Day, Second)
)

// Decimal returns DECIMAL(precision, scale).
func Decimal(precision, scale int) *Type {
	return &Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// Varchar returns VARCHAR(length).
func Varchar(length int) *Type { return &Type{Kind: KindString, Length: length} }

// Char returns CHAR(length).
func Char(length int) *Type { return &Type{Kind: KindString, Length: length, Padded: true} }

// Interval returns the year-month or day-time interval that spans the two units.
func Interval(from, to Unit) *Type {
	if from <= Month {
		return &Type{Kind: KindYearMonthInterval, From: from, To: to}
	}
	return &Type{Kind: KindDayTimeInterval, From: from, To: to}
}

// Array returns ARRAY<elem>.
func Array(elem *Type, elemNullable bool) *Type {
	return &Type{Kind: KindArray, Elem: elem, ElemNullable: elemNullable}
}

// Map returns MAP<key, value>.
func Map(key, value *Type, valueNullable bool) *Type {
	return &Type{Kind: KindMap, Key: key, Elem: value, ElemNullable: valueNullable}
}

// Struct returns STRUCT<fields>.
func Struct(fields ...Field) *Type { return &Type{Kind: KindStruct, Fields: fields} }

// IsIntegral reports whether t is TINYINT, SMALLINT, INT or BIGINT.
func (t *Type) IsIntegral() bool { return t.Kind >= KindByte && t.Kind <= KindLong }

// IsFloating reports whether t is FLOAT or DOUBLE.
func (t *Type) IsFloating() bool { return t.Kind == KindFloat || t.Kind == KindDouble }

// IsNumeric reports whether t is integral, floating or decimal.
func (t *Type) IsNumeric() bool { return t.Kind >= KindByte && t.Kind <= KindDouble }

// IsDatetime reports whether t is a date or either timestamp.
func (t *Type) IsDatetime() bool { return t.Kind >= KindDate && t.Kind <= KindTimestampNTZ }

// IsInterval reports whether t is any of the three intervals.
func (t *Type) IsInterval() bool {
	return t.Kind >= KindYearMonthInterval && t.Kind <= KindCalendarInterval
}

// IsNested reports whether t is an array, a map or a struct.
func (t *Type) IsNested() bool { return t.Kind >= KindArray }

// Children returns the types directly inside t: the element of an array, the
// key and value of a map, or the fields of a struct.
func (t *Type) Children() []*Type {
	switch t.Kind {
	case KindArray:
		return []*Type{t.Elem}
	case KindMap:
		return []*Type{t.Key, t.Elem}
	default:
		return t.Fields.Types()
	}
}

// Contains reports whether t, or a type at any depth inside it, has the kind.
func (t *Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Children(), func(c *Type) bool { return c.Contains(kind) })
}

// Equal reports whether the types match, ignoring nullability and metadata.
func (t *Type) Equal(other *Type) bool {
	if t == other {
		return true
	}
	if t.Kind != other.Kind || t.Precision != other.Precision || t.Scale != other.Scale ||
		t.Length != other.Length || t.Padded != other.Padded || t.From != other.From || t.To != other.To {
		return false
	}
	return slices.Equal(t.Fields.Names(), other.Fields.Names()) &&
		slices.EqualFunc(t.Children(), other.Children(), (*Type).Equal)
}

// Rewrite returns t with change applied to every type in it, innermost first.
// A nested type is handed to change as a fresh copy, which it may alter.
func (t *Type) Rewrite(change func(*Type) *Type) *Type {
	if !t.IsNested() {
		return change(t)
	}
	out := *t
	if t.Key != nil {
		out.Key = t.Key.Rewrite(change)
	}
	if t.Elem != nil {
		out.Elem = t.Elem.Rewrite(change)
	}
	out.Fields = slices.Clone(t.Fields)
	for i := range out.Fields {
		out.Fields[i].Type = out.Fields[i].Type.Rewrite(change)
	}
	return change(&out)
}

// AsNullable returns t with every element, value and field allowed to be NULL.
func (t *Type) AsNullable() *Type {
	return t.Rewrite(func(t *Type) *Type {
		if t.Elem != nil {
			t.ElemNullable = true
		}
		for i := range t.Fields {
			t.Fields[i].Nullable = true
		}
		return t
	})
}

// WithoutLengths returns t with CHAR and VARCHAR turned into STRING, which is
// all that a query sees of them.
func (t *Type) WithoutLengths() *Type {
	return t.Rewrite(func(t *Type) *Type {
		if t.Kind == KindString {
			return String
		}
		return t
	})
}
