package collection

import (
	"cmp"
	"fmt"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func structFunctions() []function.Definition {
	return []function.Definition{
		function.Define("struct", "value, ...", "A struct of the values, whose fields take their names.", bindStruct),
		function.Define("named_struct", "name, value, ...", "A struct of the named values.", bindNamedStruct),
		function.Define("$row", "value, ...", "struct, as SQL writes it with bare parentheses.", bindRow),
		function.Define("$field", "struct, position", "One field of a struct, or of each struct in an array.", bindField),
	}
}

func bindStruct(c *function.Call) (*function.Scalar, error) {
	fields := make([]types.Field, len(c.Args))
	for i, arg := range c.Args {
		fields[i] = types.Field{Name: cmp.Or(arg.Name, fmt.Sprint("col", i+1)), Type: arg.Type, Nullable: arg.Nullable}
	}
	return neverNull(c.Scalar(types.Struct(fields...), gatherFields(1))), nil
}

func bindRow(c *function.Call) (*function.Scalar, error) {
	scalar, err := bindStruct(c)
	if err != nil {
		return nil, err
	}
	var texts []string
	for i, arg := range c.Args {
		texts = append(texts, scalar.Type.Fields[i].Name, arg.Text)
	}
	scalar.Name, scalar.Text = "struct", "named_struct("+strings.Join(texts, ", ")+")"
	return scalar, nil
}

func needPairs(c *function.Call) error {
	if len(c.Args)%2 != 0 {
		return fault.Analysis.New("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "The function `%s` takes its arguments in pairs, but was given %d.", c.Name, len(c.Args))
	}
	return nil
}

func bindNamedStruct(c *function.Call) (*function.Scalar, error) {
	if err := needPairs(c); err != nil {
		return nil, err
	}
	var fields []types.Field
	for i := 0; i < len(c.Args); i += 2 {
		name, value := c.Args[i].Value, c.Args[i+1]
		if name == nil || name.Type.Kind != types.KindString || name.IsNull(0) {
			return nil, c.Mismatch("CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING", "the name %q is not a constant string", c.Args[i].Text)
		}
		fields = append(fields, types.Field{Name: string(name.Bytes(0)), Type: value.Type, Nullable: value.Nullable})
	}
	return neverNull(c.Scalar(types.Struct(fields...), gatherFields(2))), nil
}

// gatherFields makes a struct of every step-th argument, with no copy.
func gatherFields(step int) function.Body {
	return function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		fields := make([]*vector.Vector, len(result.Fields))
		for i := range fields {
			fields[i] = in.Mem.Flat(in.Args[(i+1)*step-1])
		}
		return structOf(result, in.Len, fields...), nil
	})
}

func bindField(c *function.Call) (*function.Scalar, error) {
	t, position := c.Args[0].Type, int(c.Args[1].Value.Int(0))
	if t.Kind == types.KindStruct {
		body := function.Whole(func(in *function.Input, _ *types.Type) (*vector.Vector, error) {
			return fieldOf(in.Mem, in.Mem.Flat(in.Args[0]), position), nil
		})
		body.Nullable = t.Fields[position].Nullable
		return c.Scalar(t.Fields[position].Type, body), nil
	}
	field := t.Elem.Fields[position]
	return c.Scalar(types.Array(field.Type, field.Nullable || t.ElemNullable),
		function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
			array := in.Mem.Flat(in.Args[0])
			return withChildren(in.Mem, array, result, fieldOf(in.Mem, array.Children[0], position)), nil
		})), nil
}

// fieldOf returns a view of one field of flat structs, which is NULL wherever the struct is.
func fieldOf(mem *vector.Arena, structs *vector.Vector, position int) *vector.Vector {
	field := structs.Children[position]
	if structs.Nulls == nil {
		return field
	}
	view := mem.View(field)
	if view.Nulls = structs.Nulls; field.Nulls != nil {
		view.Nulls = vector.Values[bool](mem.New(types.Boolean, field.Len))
		for i, null := range field.Nulls {
			view.Nulls[i] = null || structs.Nulls[i]
		}
	}
	return view
}
