package jsoncodec

import (
	"encoding/base64"
	"strconv"
	"unsafe"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/codec"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// Encoder appends the JSON of a row of a vector, in any encoding. It belongs to one goroutine.
type Encoder func(dst []byte, v *vector.Vector, row int) []byte

// NewEncoder returns an Encoder of type t.
func (o *Options) NewEncoder(t *types.Type) Encoder { return o.encoder(t, "\n") }

// encoder takes the line break and indentation that pretty output has at this depth.
func (o *Options) encoder(t *types.Type, margin string) Encoder {
	format := o.formatter(t, margin)
	var cache entryCache
	return func(dst []byte, v *vector.Vector, row int) []byte {
		flat, entry := v.At(row)
		switch {
		case flat.IsNull(entry):
			return append(dst, "null"...)
		case flat != v:
			return append(dst, cache.text(flat, entry, format)...)
		}
		return format(dst, flat, entry)
	}
}

// entryCache formats each entry of a dictionary once, when it is first used.
type entryCache struct {
	dict  *vector.Vector
	data  []byte
	spans [][2]int
}

func (c *entryCache) text(dict *vector.Vector, entry int, format codec.Formatter) []byte {
	if dict != c.dict {
		c.dict, c.data, c.spans = dict, c.data[:0], append(c.spans[:0], make([][2]int, dict.Len)...)
	}
	span := &c.spans[entry]
	if span[1] == 0 {
		span[0] = len(c.data)
		c.data = format(c.data, dict, entry)
		span[1] = len(c.data)
	}
	return c.data[span[0]:span[1]]
}

func (o *Options) formatter(t *types.Type, margin string) codec.Formatter {
	switch t.Kind {
	case types.KindString:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return cast.AppendJSONString(dst, v.Str(row), o.asciiOnly)
		}
	case types.KindBinary:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(row)), '"')
		}
	case types.KindVariant:
		zone := calendar.NewZone(o.Zone)
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return cast.AppendVariant(dst, variant.Of(v.Str(row)), zone)
		}
	case types.KindFloat:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return cast.AppendJSONFloat(dst, float64(vector.Values[float32](v)[row]), 32)
		}
	case types.KindDouble:
		return func(dst []byte, v *vector.Vector, row int) []byte {
			return cast.AppendJSONFloat(dst, vector.Values[float64](v)[row], 64)
		}
	case types.KindArray:
		return o.arrayFormatter(t, margin)
	case types.KindMap:
		return o.mapFormatter(t, margin)
	case types.KindStruct:
		return o.structFormatter(t, margin)
	}
	if t.IsNumeric() || t.Kind == types.KindBoolean {
		return o.NewFormatter(t)
	}
	return o.quoted(o.NewFormatter(t))
}

func (o *Options) quoted(format codec.Formatter) codec.Formatter {
	var text []byte
	return func(dst []byte, v *vector.Vector, row int) []byte {
		text = format(text[:0], v, row)
		return cast.AppendJSONString(dst, unsafe.String(unsafe.SliceData(text), len(text)), o.asciiOnly)
	}
}

// space appends what pretty output has between tokens.
func (o *Options) space(dst []byte, text string) []byte {
	if o.pretty {
		return append(dst, text...)
	}
	return dst
}

func (o *Options) colon(dst []byte) []byte { return o.space(append(o.space(dst, " "), ':'), " ") }

func (o *Options) closeObject(dst []byte, margin string) []byte {
	if dst[len(dst)-1] == '{' {
		margin = " "
	}
	return append(o.space(dst, margin), '}')
}

func (o *Options) arrayFormatter(t *types.Type, margin string) codec.Formatter {
	element := o.encoder(t.Elem, margin)
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '[')
		for i, end := v.Span(row); i < end; i++ {
			dst = element(o.space(AppendComma(dst), " "), v.Children[0], i)
		}
		return append(o.space(dst, " "), ']')
	}
}

func (o *Options) mapFormatter(t *types.Type, margin string) codec.Formatter {
	inner, zone := margin+"  ", calendar.NewZone(o.Zone)
	value := o.encoder(t.Elem, inner)
	key := o.quoted(func(dst []byte, v *vector.Vector, row int) []byte { return appendKey(dst, v, row, zone) })
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '{')
		for i, end := v.Span(row); i < end; i++ {
			dst = key(o.space(AppendComma(dst), inner), v.Children[0], i)
			dst = value(o.colon(dst), v.Children[1], i)
		}
		return o.closeObject(dst, margin)
	}
}

// appendKey writes a map's key as Spark does, which shows how it is stored: a
// date is its number of days, and a struct is "[1,a]".
func appendKey(dst []byte, v *vector.Vector, row int, zone *calendar.Zone) []byte {
	switch {
	case v.IsNull(row):
	case v.Type.IsDatetime():
		return strconv.AppendInt(dst, v.Int(row), 10)
	case v.Type.Kind == types.KindStruct:
		dst = append(dst, '[')
		for _, field := range v.Children {
			dst = appendKey(AppendComma(dst), field, row, zone)
		}
		return append(dst, ']')
	case v.Type.Kind == types.KindArray:
		dst = append(dst, '[')
		for i, end := v.Span(row); i < end; i++ {
			dst = appendKey(AppendComma(dst), v.Children[0], i, zone)
		}
		return append(dst, ']')
	}
	return cast.AppendText(dst, v, row, zone)
}

func (o *Options) structFormatter(t *types.Type, margin string) codec.Formatter {
	labels, values := make([][]byte, len(t.Fields)), make([]Encoder, len(t.Fields))
	for i, f := range t.Fields {
		labels[i] = o.colon(cast.AppendJSONString(o.space(nil, margin+"  "), f.Name, o.asciiOnly))
		values[i] = o.encoder(f.Type, margin+"  ")
	}
	return func(dst []byte, v *vector.Vector, row int) []byte {
		dst = append(dst, '{')
		for i, field := range v.Children {
			if !o.omitNulls || !field.IsNull(row) {
				dst = values[i](append(AppendComma(dst), labels[i]...), field, row)
			}
		}
		return o.closeObject(dst, margin)
	}
}
