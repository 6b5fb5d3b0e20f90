package sqltest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// The functions here write a result as record.py writes Spark's.

func renderError(err error) []string {
	return []string{fmt.Sprintf("! %s (%v)", fault.ClassOf(err), err)}
}

func renderResult(schema types.Schema, batches []*vector.Batch, settings *types.Settings) []string {
	if len(schema) == 0 {
		return []string{"= done"}
	}
	lines := make([]string, len(schema))
	for i, field := range schema {
		cells := []string{"= " + escape(field.Name) + ": " + renderType(field.Type, field.Nullable)}
		for _, batch := range batches {
			for row := range batch.Len {
				cells = append(cells, renderValue(batch.Columns[i], row, settings))
			}
		}
		lines[i] = strings.Join(cells, " | ")
	}
	return lines
}

func renderType(t *types.Type, nullable bool) string {
	text := t.String()
	switch t.Kind {
	case types.KindArray:
		text = "array<" + renderType(t.Elem, t.ElemNullable) + ">"
	case types.KindMap:
		text = "map<" + renderType(t.Key, false) + "," + renderType(t.Elem, t.ElemNullable) + ">"
	case types.KindStruct:
		var fields []string
		for _, field := range t.Fields {
			fields = append(fields, field.Name+":"+renderType(field.Type, field.Nullable))
		}
		text = "struct<" + strings.Join(fields, ",") + ">"
	default:
	}
	if nullable {
		return text + "?"
	}
	return text
}

func renderValue(v *vector.Vector, row int, settings *types.Settings) string {
	if v, row = v.At(row); v.IsNull(row) {
		return "NULL"
	}
	children := func(i int, separator string) string {
		var texts []string
		for _, child := range v.Children {
			texts = append(texts, renderValue(child, i, settings))
		}
		return strings.Join(texts, separator)
	}
	items := func() string {
		var texts []string
		for i, end := v.Span(row); i < end; i++ {
			texts = append(texts, children(i, ": "))
		}
		return strings.Join(texts, ", ")
	}
	if v.Type.Kind == types.KindDecimal && settings.ANSI {
		// A cast in ANSI mode writes no exponent.
		return string(decimal.Append(nil, vector.Get[vector.Decimal](v, row), v.Type.Scale))
	}
	switch v.Type.Kind {
	case types.KindArray:
		return "[" + items() + "]"
	case types.KindMap:
		return "{" + items() + "}"
	case types.KindStruct:
		return "(" + children(row, ", ") + ")"
	case types.KindString:
		return `"` + escape(v.Str(row)) + `"`
	case types.KindVariant:
		// As record.py casts it to STRING, a string has no quotes and a variant null reads NULL.
		text, err := cast.Vector(nil, v.Row(row), types.String, cast.Default, settings)
		switch {
		case err != nil:
			return err.Error()
		case text.IsNull(0):
			return "NULL"
		}
		return text.Str(0)
	case types.KindBinary:
		return fmt.Sprintf("x'%x'", v.Bytes(row))
	default:
		return string(cast.AppendText(nil, v, row, calendar.NewZone(settings.Zone)))
	}
}

func escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 && (r < ' ' || r == '|' || r >= 0x7f) {
			fmt.Fprintf(&out, `\x%02x`, text[0])
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}
