package variant

import (
	"fmt"
	"math"

	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Parts is the struct that stands for a variant in Arrow and in Parquet.
var Parts = types.Struct(types.Field{Name: "value", Type: types.Binary}, types.Field{Name: "metadata", Type: types.Binary})

// Split turns a flat VARIANT vector into one of Parts.
func Split(mem *vector.Arena, v *vector.Vector) *vector.Vector {
	out := mem.Empty(Parts)
	for row := range v.Len {
		var value Value
		if !v.IsNull(row) {
			value = Of(v.Str(row))
		}
		out.Children[0].AppendString(value.data)
		out.Children[1].AppendString(string(value.keys))
		if out.EndRow(); v.IsNull(row) {
			out.SetNull(row)
		}
	}
	return out
}

// Join turns a flat vector of Parts into one of VARIANT, and refuses bytes that are no variant.
func Join(mem *vector.Arena, parts *vector.Vector) (*vector.Vector, error) {
	out, values, metadata := mem.Empty(types.Variant), parts.Children[0], parts.Children[1]
	for row := range parts.Len {
		if parts.IsNull(row) {
			out.AppendNull()
			continue
		}
		keys, data := dictionary(metadata.Str(row)), values.Str(row)
		if metadata.IsNull(row) || values.IsNull(row) || !keys.sound() {
			return nil, malformed()
		}
		budget := len(data)
		if err := check(Value{keys, data}, 0, &budget); err != nil {
			return nil, err
		}
		out.AppendData(append(append(out.Data, keys[:keys.size()]...), data...))
	}
	return out, nil
}

func malformed() error {
	return fault.Runtime.New("MALFORMED_VARIANT", "A value is not in version %d of the variant encoding. It is damaged, or was not written as a variant.", version)
}

func (d dictionary) sound() bool {
	if len(d) == 0 || d[0]&15 != version || len(d) < 1+d.width() || len(d) < 1+(d.count()+2)*d.width() {
		return false
	}
	for id := range d.count() {
		if d.start(id) > d.start(id+1) {
			return false
		}
	}
	return d.size() <= len(d)
}

// check makes sure that reading v stays within its bytes. Each part spends its
// size from budget, so items that share bytes cannot make a small value vast.
func check(v Value, depth int, budget *int) error {
	if v.data == "" {
		return malformed()
	}
	spend := func(size int) bool {
		*budget -= size
		return size <= len(v.data) && *budget >= 0
	}
	switch kind := v.Kind(); {
	case kind == unknown:
		return fault.Runtime.New("UNKNOWN_PRIMITIVE_TYPE_IN_VARIANT", "A variant holds a value of the primitive type %d, which Spark has no type for.", v.id())
	case kind != Object && kind != Array:
		if v.basic() == basicPrimitive && len(v.data) <= primitives[v.id()].size || !spend(v.scalarSize()) || kind == Decimal && !v.soundDecimal() {
			return malformed()
		}
		return nil
	case depth == maxDepth:
		return tooDeep()
	case len(v.data) <= v.countWidth():
		return malformed()
	}
	items := v.Items()
	if !spend(items.values) {
		return malformed()
	}
	for i := range items.Len {
		if items.start(i) > len(v.data) || v.basic() == basicObject && items.keyID(i) >= v.keys.count() {
			return malformed()
		}
		if err := check(items.At(i), depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) soundDecimal() bool {
	unscaled, scale := v.storedDecimal()
	return scale <= types.MaxPrecision && unscaled.Hi != math.MinInt64 && decimal.Fits(unscaled, types.MaxPrecision)
}

// Holds reports whether a variant can hold values of t. Structs and maps count only if objects is set.
func Holds(t *types.Type, objects bool) bool {
	switch t.Kind {
	case types.KindArray:
		return Holds(t.Elem, objects)
	case types.KindMap:
		return objects && t.Key.Kind == types.KindString && Holds(t.Elem, objects)
	case types.KindStruct:
		for _, f := range t.Fields {
			if !Holds(f.Type, objects) {
				return false
			}
		}
		return objects
	default:
		return t.Kind != types.KindNull && !t.IsInterval()
	}
}

// Row adds a row of a vector, in any encoding, whose type a variant Holds.
func (b *Builder) Row(v *vector.Vector, row int) {
	if v, row = v.At(row); v.IsNull(row) {
		b.Null()
		return
	}
	switch v.Type.Kind {
	case types.KindBoolean:
		b.Bool(vector.Get[bool](v, row))
	case types.KindFloat:
		b.primitive(idFloat, v.Int(row))
	case types.KindDouble:
		b.primitive(idDouble, v.Int(row))
	case types.KindDecimal:
		b.Decimal(vector.Get[vector.Decimal](v, row), v.Type.Scale)
	case types.KindString:
		b.String(v.Str(row))
	case types.KindBinary:
		b.primitive(idBinary, int64(len(v.Str(row))))
		b.data = append(b.data, v.Str(row)...)
	case types.KindVariant:
		b.Copy(Of(v.Str(row)))
	case types.KindDate:
		b.primitive(idDate, v.Int(row))
	case types.KindTimestamp:
		b.primitive(idTimestamp, v.Int(row))
	case types.KindTimestampNTZ:
		b.primitive(idTimestampNTZ, v.Int(row))
	case types.KindArray, types.KindMap, types.KindStruct:
		b.nested(v, row)
	default:
		b.Long(v.Int(row))
	}
}

func (b *Builder) nested(v *vector.Vector, row int) {
	mark, kind := b.Open(), Object
	switch v.Type.Kind {
	case types.KindArray:
		kind = Array
		for i, end := v.Span(row); i < end; i++ {
			b.Element()
			b.Row(v.Children[0], i)
		}
	case types.KindMap:
		for i, end := v.Span(row); i < end; i++ {
			b.Key(v.Children[0].Str(i))
			b.Row(v.Children[1], i)
		}
	default:
		for i, field := range v.Children {
			b.Key(v.Type.Fields[i].Name)
			b.Row(field, row)
		}
	}
	b.Close(mark, kind)
}

// AppendTo appends a scalar that is not Null to a vector of its Type.
func (v Value) AppendTo(out *vector.Vector) {
	switch v.Kind() {
	case Boolean:
		vector.Append(out, v.Bool())
	case Decimal:
		unscaled, _ := v.Decimal()
		vector.Append(out, unscaled)
	case String, Binary:
		out.AppendString(v.Bytes())
	case UUID:
		out.AppendData(v.AppendUUID(out.Data))
	default:
		// The bits of a Float or a Double go the same way as an integer's.
		out.AppendInt(v.Int())
	}
}

// AppendUUID appends the text of a UUID.
func (v Value) AppendUUID(dst []byte) []byte {
	id := v.Bytes()
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
