package orc

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"tarn/dataframe/arrowio"
	"tarn/dataframe/sql"
	"tarn/dataframe/types"
)

// typeAttribute names the Spark type of a column that ORC holds as an integer.
// pyarrow carries a column's attributes in its field's metadata.
const typeAttribute = "spark.sql.catalyst.type"

// integerFor returns the Arrow type that Spark stores t as, or nil if ORC has a type for t.
func integerFor(t *types.Type) arrow.DataType {
	switch t.Kind {
	case types.KindTimestampNTZ, types.KindDayTimeInterval:
		return arrow.PrimitiveTypes.Int64
	case types.KindYearMonthInterval:
		return arrow.PrimitiveTypes.Int32
	}
	return nil
}

// attributes has the typeAttribute of a column and of its parts. They come
// beside the Arrow schema, since Arrow's Go reader drops a map's metadata.
type attributes struct {
	Type  string       `json:"type"`
	Parts []attributes `json:"parts"`
}

// storedType returns the Spark type of a column that Arrow would give type t.
func storedType(t *types.Type, a attributes) *types.Type {
	if named, err := sql.ParseType(a.Type); err == nil && t.IsIntegral() && arrow.TypeEqual(integerFor(named), arrowField("", t).Type) {
		return named
	}
	parts := slices.Clone(t.Children())
	for i := range parts {
		parts[i] = storedType(parts[i], a.Parts[i])
	}
	switch t.Kind {
	case types.KindTimestampNTZ:
		return types.Timestamp
	case types.KindArray:
		return types.Array(parts[0], true)
	case types.KindMap:
		return types.Map(parts[0], parts[1], true)
	case types.KindStruct:
		fields := make(types.Schema, len(parts))
		for i, f := range t.Fields {
			fields[i] = types.Field{Name: f.Name, Type: parts[i], Nullable: true}
		}
		return types.Struct(fields...)
	}
	return t
}

// arrowField returns the field that makes pyarrow write a column as Spark does.
func arrowField(name string, t *types.Type) arrow.Field {
	field := arrow.Field{Name: name, Nullable: true, Type: integerFor(t)}
	switch {
	case field.Type != nil:
		field.Metadata = arrow.NewMetadata([]string{typeAttribute}, []string{t.String()})
	case t.Kind == types.KindTimestamp:
		// With a zone it would be ORC's "timestamp with local time zone", which Spark cannot read.
		field.Type = &arrow.TimestampType{Unit: arrow.Microsecond}
	case t.Kind == types.KindStruct:
		field.Type = arrow.StructOf(arrowFields(t.Fields)...)
	case t.Kind == types.KindArray:
		field.Type = arrow.ListOfField(arrowField("element", t.Elem))
	case t.Kind == types.KindMap:
		key, value := arrowField("key", t.Key), arrowField("value", t.Elem)
		field.Type = arrow.MapOfWithMetadata(key.Type, key.Metadata, value.Type, value.Metadata)
	default:
		field.Type = arrowio.ToSchema(types.Schema{{Type: t}}).Field(0).Type
	}
	return field
}

func arrowFields(schema types.Schema) []arrow.Field {
	fields := make([]arrow.Field, len(schema))
	for i, f := range schema {
		fields[i] = arrowField(f.Name, f.Type)
	}
	return fields
}
