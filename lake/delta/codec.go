package delta

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// codec moves one Go type of an action in and out of a vector, so that the
// structs in action.go describe both the commits and the checkpoints.
type codec struct {
	dataType *types.Type
	children []*codec
	// field is the position in the enclosing struct.
	field int
	// optional writes the zero value as NULL.
	optional bool
	// last is the map that was read last, and lastText its entries. Files in a row
	// mostly have the same partition values, and then share one map.
	last           reflect.Value
	lastText, text []byte
}

// instant is a TIMESTAMP, in microseconds.
type instant int64

func newCodec(t reflect.Type, reading bool) *codec {
	c := &codec{}
	switch t.Kind() {
	case reflect.Pointer:
		c = newCodec(t.Elem(), reading)
		c.optional = true
	case reflect.Bool:
		c.dataType = types.Boolean
	case reflect.Float64:
		c.dataType = types.Double
	case reflect.Int32:
		c.dataType = types.Int
	case reflect.Int64:
		if c.dataType = types.Long; t == reflect.TypeFor[instant]() {
			c.dataType = types.Timestamp
		}
	case reflect.Slice:
		c.children = []*codec{newCodec(t.Elem(), reading)}
		c.dataType = types.Array(c.children[0].dataType, true)
	case reflect.Map:
		c.children = []*codec{newCodec(t.Elem(), reading)}
		c.dataType = types.Map(types.String, c.children[0].dataType, true)
	case reflect.Struct:
		c.dataType = types.Struct()
		for i := range t.NumField() {
			tag := t.Field(i).Tag
			if use := tag.Get("checkpoint"); use == "-" || use == "read" && !reading {
				continue
			}
			child := newCodec(t.Field(i).Type, reading)
			name, omit, _ := strings.Cut(tag.Get("json"), ",")
			child.field, child.optional = i, child.optional || omit != ""
			c.children = append(c.children, child)
			c.dataType.Fields = append(c.dataType.Fields, types.Field{Name: name, Type: child.dataType, Nullable: true})
		}
	default:
		c.dataType = types.String
	}
	return c
}

// read sets out, which starts as its zero value, from row i of v.
func (c *codec) read(v *vector.Vector, i int, out reflect.Value) {
	if v.IsNull(i) {
		return
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	switch v, i = v.At(i); c.dataType.Kind {
	case types.KindBoolean:
		out.SetBool(vector.Get[bool](v, i))
	case types.KindString:
		out.SetString(strings.Clone(v.Str(i)))
	case types.KindArray:
		start, end := v.Span(i)
		out.Set(reflect.MakeSlice(out.Type(), end-start, end-start))
		for at := start; at < end; at++ {
			c.children[0].read(v.Children[0], at, out.Index(at-start))
		}
	case types.KindMap:
		start, end := v.Span(i)
		if c.repeatsLast(v, start, end) {
			out.Set(c.last)
			return
		}
		c.last = reflect.MakeMapWithSize(out.Type(), end-start)
		out.Set(c.last)
		for at := start; at < end; at++ {
			value := reflect.New(out.Type().Elem()).Elem()
			c.children[0].read(v.Children[1], at, value)
			out.SetMapIndex(reflect.ValueOf(strings.Clone(v.Children[0].Str(at))), value)
		}
	case types.KindStruct:
		for at, child := range c.children {
			child.read(v.Children[at], i, out.Field(child.field))
		}
	default:
		out.SetInt(v.Int(i))
	}
}

// repeatsLast reports whether some entries of a map of strings are those of the map before.
func (c *codec) repeatsLast(v *vector.Vector, start, end int) bool {
	c.lastText, c.text = c.text, c.lastText[:0]
	for at := start; at < end; at++ {
		for _, side := range v.Children {
			if side.IsNull(at) {
				c.text = binary.AppendVarint(c.text, -1)
			} else {
				c.text = append(binary.AppendVarint(c.text, int64(len(side.Bytes(at)))), side.Bytes(at)...)
			}
		}
	}
	return c.last.IsValid() && bytes.Equal(c.text, c.lastText)
}

func (c *codec) write(out *vector.Vector, value reflect.Value) {
	if c.optional && value.IsZero() {
		out.AppendNull()
		return
	}
	switch value = reflect.Indirect(value); c.dataType.Kind {
	case types.KindBoolean:
		vector.Append(out, value.Bool())
	case types.KindDouble:
		vector.Append(out, value.Float())
	case types.KindString:
		out.AppendString(value.String())
	case types.KindArray:
		for at := range value.Len() {
			c.children[0].write(out.Children[0], value.Index(at))
		}
		out.EndRow()
	case types.KindMap:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			out.Children[0].AppendString(key.String())
			c.children[0].write(out.Children[1], value.MapIndex(key))
		}
		out.EndRow()
	case types.KindStruct:
		for at, child := range c.children {
			child.write(out.Children[at], value.Field(child.field))
		}
		out.EndRow()
	default:
		out.AppendInt(value.Int())
	}
}
