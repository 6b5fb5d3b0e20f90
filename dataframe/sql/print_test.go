package sql

import (
	"fmt"
	"reflect"
	"strings"

	"tarn/dataframe/decimal"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// shape writes a tree on one line, without positions or empty fields.
func shape(tree any) string {
	switch node := tree.(type) {
	case *syntax.Name:
		return strings.Join(node.Parts, ".")
	case *types.Type:
		return node.String()
	case *syntax.Literal:
		return literalShape(node.Value)
	case *syntax.Call:
		if !node.Distinct && !node.IgnoreNulls && node.Filter == nil && node.WithinGroup == nil {
			return node.Name + "(" + strings.Trim(shape(node.Args), "[]") + ")"
		}
	case *syntax.Table:
		if node.Version == nil && node.Timestamp == nil && node.Options == nil {
			return strings.Join(node.Name, ".")
		}
	}
	value := reflect.Indirect(reflect.ValueOf(tree))
	var parts []string
	switch value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			parts = append(parts, shape(value.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for i := range value.NumField() {
			name, field := value.Type().Field(i).Name, value.Field(i)
			switch {
			case field.IsZero() || name == "Position":
			case field.Kind() == reflect.Bool:
				parts = append(parts, name)
			default:
				parts = append(parts, name+":"+shape(field.Interface()))
			}
		}
		return value.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(tree)
}

func literalShape(v *vector.Vector) string {
	var value any
	switch v.Type.Kind {
	case types.KindNull:
		return "null"
	case types.KindInt:
		return fmt.Sprint(vector.Get[int32](v, 0))
	case types.KindBoolean:
		return fmt.Sprint(vector.Get[bool](v, 0))
	case types.KindString, types.KindBinary:
		return fmt.Sprintf("%q", v.Str(0))
	case types.KindByte:
		value = vector.Get[int8](v, 0)
	case types.KindDate, types.KindYearMonthInterval:
		value = vector.Get[int32](v, 0)
	case types.KindDouble:
		value = vector.Get[float64](v, 0)
	case types.KindDecimal:
		value = string(decimal.Append(nil, vector.Get[vector.Decimal](v, 0), v.Type.Scale))
	default:
		value = vector.Get[int64](v, 0)
	}
	return fmt.Sprintf("%v:%s", value, v.Type)
}
