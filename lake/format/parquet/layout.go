package parquet

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
)

// layout says how one leaf column is stored.
type layout struct {
	typ *types.Type
	// path includes the wrapper groups of lists and maps.
	path             []string
	defined, repeats uint8
	physical         pq.Type
	// width is the length of a FIXED_LEN_BYTE_ARRAY.
	width  int
	millis bool
	// rebaser is set for dates and timestamps that may need it.
	rebaser *rebaser
}

// place is where a value goes in the schema that is being laid out.
type place struct {
	// fields names the struct fields down to it; groups names every Parquet group.
	fields, groups   []string
	defined, repeats uint8
}

// inside returns the place within a group of this name and repetition.
func (p place) inside(name string, repetition pq.FieldRepetitionType) place {
	p.groups = append(slices.Clip(p.groups), name)
	if repetition != pq.Required {
		p.defined++
	}
	if repetition == pq.Repeated {
		p.repeats++
	}
	return p
}

func (w *writer) layOut(schema types.Schema) (err error) {
	w.elements = []pq.SchemaElement{{Name: "spark_schema", NumChildren: thrift.New(int32(len(schema)))}}
	w.columns, err = w.layOutFields(schema, place{})
	return err
}

func (w *writer) layOutFields(fields types.Schema, at place) ([]*shredder, error) {
	if len(fields) == 0 {
		return nil, fault.Analysis.New("EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "Parquet cannot hold a table or a struct that has no columns.")
	}
	all := make([]*shredder, len(fields))
	for i, f := range fields {
		member := at
		member.fields = append(slices.Clip(at.fields), f.Name)
		first := len(w.elements)
		var err error
		if all[i], err = w.layOutValue(f.Name, f.Type, pq.Optional, member); err != nil {
			return nil, err
		}
		w.elements[first].FieldID = fieldID(f)
	}
	return all, nil
}

func (w *writer) layOutValue(name string, t *types.Type, repetition pq.FieldRepetitionType, at place) (*shredder, error) {
	at = at.inside(name, repetition)
	if len(at.groups) >= maxDepth {
		return nil, fault.NotSupported("Parquet schemas more than %d groups deep", maxDepth)
	}
	s := &shredder{typ: t, path: at.fields, optional: repetition == pq.Optional, repeats: at.repeats}
	e := pq.SchemaElement{Name: name, RepetitionType: thrift.New(repetition)}
	var err error
	switch t.Kind {
	case types.KindCalendarInterval:
		return nil, fault.Analysis.New("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
			"Parquet cannot hold the column %s, of type %s. Cast it to a day-time or year-month interval.", types.Quote(at.fields...), t.SQL())
	case types.KindStruct:
		e.NumChildren.Set(int32(len(t.Fields)))
		w.elements = append(w.elements, e)
		s.children, err = w.layOutFields(t.Fields, at)
	case types.KindVariant:
		e.LogicalType.Value = &pq.VariantType{SpecificationVersion: 1}
		e.NumChildren.Set(int32(len(variant.Parts.Fields)))
		w.elements = append(w.elements, e)
		for _, f := range variant.Parts.Fields {
			part, err := w.layOutValue(f.Name, f.Type, pq.Required, at)
			if err != nil {
				return nil, err
			}
			s.children = append(s.children, part)
		}
	case types.KindArray, types.KindMap:
		s.children, err = w.layOutRepeated(e, t, at)
	default:
		l := &layout{typ: t, path: at.groups, defined: at.defined, repeats: at.repeats}
		w.chooseStorage(l, &e)
		e.Type.Set(l.physical)
		s.leaf = len(w.leaves)
		w.elements, w.leaves = append(w.elements, e), append(w.leaves, l)
	}
	return s, err
}

func (w *writer) layOutRepeated(outer pq.SchemaElement, t *types.Type, at place) ([]*shredder, error) {
	inner := pq.SchemaElement{RepetitionType: thrift.New(pq.Repeated)}
	var names []string
	switch {
	case t.Kind == types.KindMap:
		annotate(&outer, &pq.MapType{}, deprecated.Map)
		inner.Name, names = "key_value", []string{"key", "value"}
		if w.legacyLayout {
			inner.ConvertedType.Set(deprecated.MapKeyValue)
		}
	case w.legacyLayout:
		annotate(&outer, &pq.ListType{}, deprecated.List)
		inner.Name, names = "bag", []string{"array"}
	default:
		annotate(&outer, &pq.ListType{}, deprecated.List)
		inner.Name, names = "list", []string{"element"}
	}
	outer.NumChildren.Set(1)
	inner.NumChildren.Set(int32(len(names)))
	w.elements = append(w.elements, outer, inner)
	children := make([]*shredder, len(names))
	for i, child := range t.Children() {
		repetition := pq.Optional
		if names[i] == "key" {
			repetition = pq.Required
		}
		var err error
		if children[i], err = w.layOutValue(names[i], child, repetition, at.inside(inner.Name, pq.Repeated)); err != nil {
			return nil, err
		}
	}
	return children, nil
}

// annotate gives both forms of a logical type, since old readers know only the second.
func annotate(e *pq.SchemaElement, logical pq.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.LogicalType.Value = logical
	e.ConvertedType.Set(converted)
}

func (w *writer) chooseStorage(l *layout, e *pq.SchemaElement) {
	l.physical = pq.Int32
	switch l.typ.Kind {
	case types.KindNull:
		e.LogicalType.Value = &pq.NullType{}
		l.physical = pq.Boolean
	case types.KindBoolean:
		l.physical = pq.Boolean
	case types.KindByte:
		annotate(e, &pq.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case types.KindShort:
		annotate(e, &pq.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case types.KindLong, types.KindDayTimeInterval:
		l.physical = pq.Int64
	case types.KindFloat:
		l.physical = pq.Float
	case types.KindDouble:
		l.physical = pq.Double
	case types.KindString:
		annotate(e, &pq.StringType{}, deprecated.UTF8)
		l.physical = pq.ByteArray
	case types.KindBinary:
		l.physical = pq.ByteArray
	case types.KindDate:
		annotate(e, &pq.DateType{}, deprecated.Date)
		l.rebaser = &w.calendars.datetime
	case types.KindTimestamp:
		w.chooseTimestamp(l, e)
	case types.KindTimestampNTZ:
		e.LogicalType.Value = &pq.TimestampType{Unit: pq.TimeUnit{Value: &pq.MicroSeconds{}}}
		l.physical = pq.Int64
	case types.KindDecimal:
		w.chooseDecimal(l, e)
	}
}

func (w *writer) chooseTimestamp(l *layout, e *pq.SchemaElement) {
	l.physical, l.rebaser = pq.Int64, &w.calendars.datetime
	switch w.timestampForm {
	case timestampInt96:
		l.physical, l.rebaser = pq.Int96, &w.calendars.int96
	case timestampMillis:
		annotate(e, &pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MilliSeconds{}}}, deprecated.TimestampMillis)
		l.millis = true
	default:
		annotate(e, &pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MicroSeconds{}}}, deprecated.TimestampMicros)
	}
}

func (w *writer) chooseDecimal(l *layout, e *pq.SchemaElement) {
	precision, scale := int32(l.typ.Precision), int32(l.typ.Scale)
	annotate(e, &pq.DecimalType{Precision: precision, Scale: scale}, deprecated.Decimal)
	e.Precision.Set(precision)
	e.Scale.Set(scale)
	switch {
	case precision > longDigits || w.legacyLayout:
		l.physical, l.width = pq.FixedLenByteArray, int(math.Ceil((float64(precision)*math.Log2(10)+1)/8))
		e.TypeLength.Set(int32(l.width))
	case precision > intDigits:
		l.physical = pq.Int64
	}
}

// The decimal digits that always fit in 32 and in 64 bits.
const intDigits, longDigits = 9, 18
