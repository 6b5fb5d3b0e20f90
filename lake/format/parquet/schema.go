package parquet

import (
	"math"

	"github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
)

// node is a column, or a part of one, as Spark sees it: the wrapper groups of
// lists and maps are folded away.
type node struct {
	name string
	id   int32
	typ  *types.Type
	// defined is the lowest definition level at which the value is not NULL. An
	// array or a map has an element one level higher.
	defined int32
	// repeats is the repetition level of an array's or a map's elements, and
	// for any other node that of the nearest array or map around it.
	repeats  int32
	children []*node
	// leaf is nil for a nested type.
	leaf *leaf
}

// leaf is a column that has pages.
type leaf struct {
	// index is its place among a row group's chunks.
	index    int
	physical pq.Type
	// width is the bytes of a plain value; 0 for booleans and byte arrays.
	width   int
	logical pq.LogicalTypeValue
	// foreign names an annotation that Spark has no type for. Such a column can
	// still be read as its physical type, under a schema that the user gives.
	foreign string
}

// element is a node of the schema as the file spells it.
type element struct {
	*pq.SchemaElement
	children []*element
}

func (e *element) isGroup() bool    { return len(e.children) > 0 || !e.Type.Valid }
func (e *element) isRepeated() bool { return e.RepetitionType.V == pq.Repeated }

type schemaParser struct {
	elements []pq.SchemaElement
	settings *types.Settings
	leaves   int
}

func (p *schemaParser) parse() (*node, error) {
	root, err := p.nest(0)
	if err != nil {
		return nil, err
	}
	return p.group(root, &node{})
}

// nest turns the footer's depth-first list into a tree.
func (p *schemaParser) nest(depth int) (*element, error) {
	if len(p.elements) == 0 {
		return nil, badFooter("its schema ends early")
	}
	if depth > maxDepth {
		return nil, fault.NotSupported("Parquet schemas more than %d groups deep", maxDepth)
	}
	e := &element{SchemaElement: &p.elements[0]}
	p.elements = p.elements[1:]
	for range e.NumChildren.V {
		child, err := p.nest(depth + 1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	return e, nil
}

// field reads e as a member of a group that exists at these levels.
func (p *schemaParser) field(e *element, defined, repeats int32) (*node, error) {
	if e.isRepeated() {
		// With no LIST around it, a repeated field is a list that is never NULL.
		item, err := p.value(e, defined+1, repeats+1)
		return listOf(&node{name: e.Name, id: e.FieldID, defined: defined, repeats: repeats + 1}, item, err)
	}
	if e.RepetitionType.V == pq.Optional {
		defined++
	}
	return p.value(e, defined, repeats)
}

// value reads e without regard to its own repetition, which the levels include.
func (p *schemaParser) value(e *element, defined, repeats int32) (*node, error) {
	n := &node{name: e.Name, id: e.FieldID, defined: defined, repeats: repeats}
	if !e.isGroup() {
		return n, p.primitive(e, n)
	}
	if len(e.children) == 0 {
		return nil, badFooter("the group %q has no fields", e.Name)
	}
	switch annotation(e.SchemaElement).(type) {
	case *pq.ListType:
		return p.list(e, n)
	case *pq.MapType:
		return p.mapping(e, n)
	case *pq.VariantType:
		_, err := p.group(e, n)
		n.typ = types.Variant
		return n, err
	default:
		return p.group(e, n)
	}
}

func (p *schemaParser) group(e *element, n *node) (*node, error) {
	fields := make(types.Schema, len(e.children))
	for i, member := range e.children {
		child, err := p.field(member, n.defined, n.repeats)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
		fields[i] = types.Field{Name: child.name, Type: child.typ, Nullable: true}
	}
	n.typ = types.Struct(fields...)
	return n, nil
}

func (p *schemaParser) list(e *element, n *node) (*node, error) {
	inner := e.children[0]
	if len(e.children) != 1 || !inner.isRepeated() {
		return nil, badFooter("the list %q does not hold one repeated field", e.Name)
	}
	n.repeats++
	// In the older, two-level forms the repeated field is the element itself.
	if len(inner.children) != 1 || inner.children[0].isRepeated() || inner.Name == "array" || inner.Name == e.Name+"_tuple" {
		item, err := p.value(inner, n.defined+1, n.repeats)
		return listOf(n, item, err)
	}
	item, err := p.field(inner.children[0], n.defined+1, n.repeats)
	return listOf(n, item, err)
}

func listOf(n, item *node, err error) (*node, error) {
	if err != nil {
		return nil, err
	}
	n.children, n.typ = []*node{item}, types.Array(item.typ, true)
	return n, nil
}

func (p *schemaParser) mapping(e *element, n *node) (*node, error) {
	pair := e.children[0]
	if len(e.children) != 1 || !pair.isRepeated() || len(pair.children) == 0 || len(pair.children) > 2 {
		return nil, badFooter("the map %q does not hold a repeated key and value", e.Name)
	}
	n.repeats++
	for _, member := range pair.children {
		child, err := p.field(member, n.defined+1, n.repeats)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if len(n.children) == 1 {
		// Parquet lets a map leave out its values; that is a list of keys.
		return listOf(n, n.children[0], nil)
	}
	n.typ = types.Map(n.children[0].typ, n.children[1].typ, true)
	return n, nil
}

func (p *schemaParser) primitive(e *element, n *node) error {
	l := &leaf{index: p.leaves, physical: e.Type.V, logical: annotation(e.SchemaElement)}
	p.leaves++
	n.leaf = l
	switch l.physical {
	case pq.Boolean:
		n.typ = types.Boolean
	case pq.Int32:
		n.typ, l.width = types.Int, 4
	case pq.Int64:
		n.typ, l.width = types.Long, 8
	case pq.Int96:
		n.typ, l.width = types.Timestamp, int96Width
	case pq.Float:
		n.typ, l.width = types.Float, 4
	case pq.Double:
		n.typ, l.width = types.Double, 8
	case pq.ByteArray:
		n.typ = types.Binary
		if l.logical == nil && p.settings.Enabled("spark.sql.parquet.binaryAsString") {
			n.typ = types.String
		}
	case pq.FixedLenByteArray:
		n.typ, l.width = types.Binary, int(e.TypeLength.V)
		if l.width <= 0 {
			return badFooter("the column %q has a length of %d", e.Name, l.width)
		}
	default:
		return badFooter("the column %q has the unknown type %d", e.Name, l.physical)
	}
	if l.logical != nil {
		if annotated := p.annotatedType(l, n.typ); annotated != nil {
			n.typ = annotated
		} else {
			l.foreign, l.logical = l.physical.String()+" "+l.logical.String(), nil
		}
	}
	return nil
}

// annotatedType returns the type that l's annotation makes of plain, the type
// of its bare values, or nil if Spark has none.
func (p *schemaParser) annotatedType(l *leaf, plain *types.Type) *types.Type {
	isBytes := plain.Kind == types.KindBinary
	switch logical := l.logical.(type) {
	case *pq.NullType:
		return types.Null
	case *pq.StringType, *pq.EnumType, *pq.JsonType:
		if isBytes {
			return types.String
		}
	case *pq.BsonType, *pq.UUIDType, *pq.GeometryType, *pq.GeographyType:
		if isBytes {
			return types.Binary
		}
	case *pq.DateType:
		if l.physical == pq.Int32 {
			return types.Date
		}
	case *pq.DecimalType:
		if (isBytes || plain.IsIntegral()) && logical.Precision > 0 && logical.Precision <= types.MaxPrecision &&
			logical.Scale >= 0 && logical.Scale <= logical.Precision {
			return types.Decimal(int(logical.Precision), int(logical.Scale))
		}
	case *pq.IntType:
		if plain.IsIntegral() {
			return integerType(l.physical, logical)
		}
	case *pq.TimestampType:
		if l.physical == pq.Int64 && logical.Unit.Value != nil {
			return p.timestampType(logical)
		}
	}
	return nil
}

func integerType(physical pq.Type, logical *pq.IntType) *types.Type {
	bits := int(logical.BitWidth)
	if physical == pq.Int64 {
		bits = 64
	}
	if !logical.IsSigned {
		bits *= 2
	}
	switch {
	case bits <= 8:
		return types.Byte
	case bits <= 16:
		return types.Short
	case bits <= 32:
		return types.Int
	case bits <= 64:
		return types.Long
	default:
		return types.Decimal(len("18446744073709551615"), 0)
	}
}

func (p *schemaParser) timestampType(logical *pq.TimestampType) *types.Type {
	_, nanos := logical.Unit.Value.(*pq.NanoSeconds)
	switch {
	case nanos && p.settings.Enabled("spark.sql.legacy.parquet.nanosAsLong"):
		return types.Long
	case logical.IsAdjustedToUTC || disabled(p.settings, "spark.sql.parquet.inferTimestampNTZ.enabled"):
		return types.Timestamp
	default:
		return types.TimestampNTZ
	}
}

// annotation returns an element's logical type, which older files give as a converted type.
func annotation(e *pq.SchemaElement) pq.LogicalTypeValue {
	converted, found := e.ConvertedType.Get()
	if e.LogicalType.Value != nil || !found {
		return e.LogicalType.Value
	}
	switch converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &pq.StringType{}
	case deprecated.Map, deprecated.MapKeyValue:
		return &pq.MapType{}
	case deprecated.List:
		return &pq.ListType{}
	case deprecated.Decimal:
		return &pq.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &pq.DateType{}
	case deprecated.TimeMillis:
		return &pq.TimeType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MilliSeconds{}}}
	case deprecated.TimeMicros:
		return &pq.TimeType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MicroSeconds{}}}
	case deprecated.TimestampMillis:
		return &pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MicroSeconds{}}}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &pq.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &pq.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	default:
		return nil
	}
}

// fieldID returns the Parquet field id in a field's metadata, or 0.
func fieldID(f types.Field) int32 {
	number, ok := f.Metadata["parquet.field.id"].(interface{ Int64() (int64, error) })
	if !ok {
		return 0
	}
	id, err := number.Int64()
	if err != nil || id > math.MaxInt32 {
		return 0
	}
	return int32(id)
}

// disabled reports whether a setting that is on by default has been turned off.
func disabled(settings *types.Settings, key string) bool {
	return settings.Conf[key] != "" && !settings.Enabled(key)
}
