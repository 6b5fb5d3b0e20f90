package types

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

type arrayJSON struct {
	Type         string `json:"type"`
	ElementType  *Type  `json:"elementType"`
	ContainsNull bool   `json:"containsNull"`
}

type mapJSON struct {
	Type              string `json:"type"`
	KeyType           *Type  `json:"keyType"`
	ValueType         *Type  `json:"valueType"`
	ValueContainsNull bool   `json:"valueContainsNull"`
}

type structJSON struct {
	Type   string      `json:"type"`
	Fields []fieldJSON `json:"fields"`
}

type fieldJSON struct {
	Name     string         `json:"name"`
	Type     *Type          `json:"type"`
	Nullable bool           `json:"nullable"`
	Metadata map[string]any `json:"metadata"`
}

// MarshalJSON writes Spark's JSON form of a type, which Delta's log uses too.
func (t *Type) MarshalJSON() ([]byte, error) {
	switch t.Kind {
	case KindArray:
		return json.Marshal(arrayJSON{"array", t.Elem, t.ElemNullable})
	case KindMap:
		return json.Marshal(mapJSON{"map", t.Key, t.Elem, t.ElemNullable})
	case KindStruct:
		fields := make([]fieldJSON, len(t.Fields))
		for i, f := range t.Fields {
			if fields[i] = fieldJSON(f); f.Metadata == nil {
				fields[i].Metadata = map[string]any{}
			}
		}
		return json.Marshal(structJSON{"struct", fields})
	default:
		return json.Marshal(t.name())
	}
}

// UnmarshalJSON reads Spark's JSON form of a type.
func (t *Type) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return err
	}
	parsed, err := fromJSON(tree)
	if err == nil {
		*t = *parsed
	}
	return err
}

// MarshalJSON writes the schema as the JSON form of a struct.
func (s Schema) MarshalJSON() ([]byte, error) { return Struct(s...).MarshalJSON() }

// UnmarshalJSON reads the JSON form of a struct.
func (s *Schema) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var t Type
	if err := t.UnmarshalJSON(data); err != nil {
		return err
	}
	if t.Kind != KindStruct {
		return fmt.Errorf("a schema must be a struct, not %s", &t)
	}
	*s = t.Fields
	return nil
}

func fromJSON(tree any) (*Type, error) {
	if name, ok := tree.(string); ok {
		return fromName(name)
	}
	object, _ := tree.(map[string]any)
	switch object["type"] {
	case "array":
		elem, err := fromJSON(object["elementType"])
		return Array(elem, object["containsNull"] != false), err
	case "map":
		key, keyErr := fromJSON(object["keyType"])
		value, err := fromJSON(object["valueType"])
		return Map(key, value, object["valueContainsNull"] != false), errors.Join(keyErr, err)
	case "udt":
		return fromJSON(object["sqlType"])
	case "struct":
		list, _ := object["fields"].([]any)
		fields := make(Schema, len(list))
		for i, item := range list {
			field, _ := item.(map[string]any)
			t, err := fromJSON(field["type"])
			if err != nil {
				return nil, err
			}
			name, _ := field["name"].(string)
			fields[i] = Field{Name: name, Type: t, Nullable: field["nullable"] != false}
			if metadata, _ := field["metadata"].(map[string]any); len(metadata) > 0 {
				fields[i].Metadata = metadata
			}
		}
		return Struct(fields...), nil
	}
	return nil, fmt.Errorf("%v is not a data type", tree)
}

func fromName(name string) (*Type, error) {
	for kind := range KindArray {
		t := &Type{Kind: kind}
		if kind != KindDecimal && kind != KindYearMonthInterval && kind != KindDayTimeInterval && t.name() == name {
			return t, nil
		}
	}
	var a, b int
	scans := func(format string, into ...any) bool {
		_, err := fmt.Sscanf(name, format, into...)
		return err == nil
	}
	switch {
	case name == "decimal":
		return Decimal(10, 0), nil
	case scans("decimal(%d,%d)", &a, &b) && a >= 1 && a <= MaxPrecision && b >= 0 && b <= a:
		return Decimal(a, b), nil
	case scans("varchar(%d)", &a) && a > 0:
		return Varchar(a), nil
	case scans("char(%d)", &a) && a > 0:
		return Char(a), nil
	}
	for from := Year; from <= Second; from++ {
		for to := from; to <= Second && (from > Month || to <= Month); to++ {
			if t := Interval(from, to); t.name() == name {
				return t, nil
			}
		}
	}
	return nil, fmt.Errorf("the data type %q is not supported", name)
}
