package orc

import (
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

// storedType returns the Spark type of a column that pyarrow has read.
func storedType(field arrow.Field) (*types.Type, error) {
	if text, found := field.Metadata.GetValue(typeAttribute); found {
		if t, err := sql.ParseType(text); err == nil && integerFor(t) != nil && arrow.TypeEqual(integerFor(t), field.Type) {
			return t, nil
		}
	}
	switch t := field.Type.(type) {
	case *arrow.TimestampType:
		return types.Timestamp, nil
	case *arrow.StructType:
		fields, err := storedFields(t.Fields()...)
		return types.Struct(fields...), err
	case *arrow.MapType:
		entry, err := storedFields(t.KeyField(), t.ItemField())
		if err != nil {
			return nil, err
		}
		return types.Map(entry[0].Type, entry[1].Type, true), nil
	case *arrow.ListType:
		element, err := storedType(t.ElemField())
		return types.Array(element, true), err
	}
	schema, err := arrowio.FromSchema(arrow.NewSchema([]arrow.Field{field}, nil))
	if err != nil {
		return nil, err
	}
	return schema[0].Type, nil
}

func storedFields(fields ...arrow.Field) (types.Schema, error) {
	schema := make(types.Schema, len(fields))
	for i, field := range fields {
		t, err := storedType(field)
		if err != nil {
			return nil, err
		}
		schema[i] = types.Field{Name: field.Name, Type: t, Nullable: true}
	}
	return schema, nil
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
