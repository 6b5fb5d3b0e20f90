package collection

import (
	"fmt"
	"slices"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

type generatorBinder = func(*function.Call) (*function.Generator, error)

// Generators returns the functions that make rows out of arrays and maps.
func Generators() []function.Definition {
	return slices.Concat(
		withOuter("explode", "collection", "A row for each element of an array, or entry of a map.", bindExplode(false)),
		withOuter("posexplode", "collection", "A row for each element or entry, with its position from 0.", bindExplode(true)),
		withOuter("inline", "input", "A row for each struct of an array, with a column for each field.", bindInline),
		[]function.Definition{{Names: []string{"stack"}, Usage: "n, value, ...", Doc: "The values, laid out in n rows.", Generator: bindStack}},
	)
}

func withOuter(name, usage, doc string, bind generatorBinder) []function.Definition {
	outer := func(c *function.Call) (*function.Generator, error) {
		g, err := bind(c)
		if err == nil {
			g.Outer = true
		}
		return g, err
	}
	return []function.Definition{
		{Names: []string{name}, Usage: usage, Doc: doc, Generator: bind},
		{Names: []string{name + "_outer"}, Usage: usage, Doc: name + ", with a row of NULLs where it gives none.", Generator: outer},
	}
}

// generating makes a generator of a body that gives arrays of structs with these columns.
func generating(columns types.Schema, body function.Body, argTypes ...*types.Type) *function.Generator {
	t := types.Struct(columns...)
	return &function.Generator{
		Signature: function.Signature{Type: t, ArgTypes: argTypes},
		Generate:  func() function.Kernel { return body.Kernel(types.Array(t, false)) },
	}
}

func bindExplode(numbered bool) generatorBinder {
	return func(c *function.Call) (*function.Generator, error) {
		if err := c.Arity(1, 1); err != nil {
			return nil, err
		}
		var columns types.Schema
		switch t := c.Args[0].Type; t.Kind {
		case types.KindArray:
			columns = types.Schema{{Name: "col", Type: t.Elem, Nullable: t.ElemNullable}}
		case types.KindMap:
			columns = entryFields(t)
		default:
			return nil, c.WrongType(0, "ARRAY or MAP")
		}
		if !numbered {
			return generating(columns, function.Whole(asStructs)), nil
		}
		return generating(slices.Insert(columns, 0, types.Field{Name: "pos", Type: types.Int}), function.Whole(asNumberedStructs)), nil
	}
}

func asNumberedStructs(in *function.Input, result *types.Type) (*vector.Vector, error) {
	v := in.Mem.Flat(in.Args[0])
	fields := append([]*vector.Vector{positions(in.Mem, v)}, v.Children...)
	return withChildren(in.Mem, v, result, structOf(result.Elem, fields[0].Len, fields...)), nil
}

func bindInline(c *function.Call) (*function.Generator, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	t := c.Args[0].Type
	if t.Kind != types.KindArray || t.Elem.Kind != types.KindStruct {
		return nil, c.WrongType(0, "an ARRAY of STRUCT")
	}
	columns := t.Elem.Fields
	if t.ElemNullable {
		columns = columns.AsNullable()
	}
	return generating(columns, function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		arrays, fields := in.Mem.Flat(in.Args[0]), make([]*vector.Vector, len(columns))
		for i := range fields {
			fields[i] = fieldOf(in.Mem, arrays.Children[0], i)
		}
		return withChildren(in.Mem, arrays, result, structOf(result.Elem, arrays.Children[0].Len, fields...)), nil
	})), nil
}

func bindStack(c *function.Call) (*function.Generator, error) {
	if err := c.Arity(2, -1); err != nil {
		return nil, err
	}
	if c.Args[0].Type.Kind != types.KindInt {
		return nil, c.WrongType(0, "INT")
	}
	count, err := c.Constant(0)
	if err != nil {
		return nil, err
	}
	if count.IsNull(0) || count.Int(0) < 1 || count.Int(0) > maxElements {
		return nil, c.Mismatch("VALUE_OUT_OF_RANGE", "the number of rows must be from 1 to %d", maxElements)
	}
	height, values := int(count.Int(0)), c.Args[1:]
	columns := make(types.Schema, (len(values)+height-1)/height)
	for i, value := range values {
		switch column := &columns[i%len(columns)]; {
		case column.Type == nil || column.Type.Kind == types.KindNull:
			*column = types.Field{Name: fmt.Sprint("col", i%len(columns)), Type: value.Type, Nullable: true}
		case value.Type.Kind != types.KindNull && !value.Type.Equal(column.Type):
			return nil, c.Mismatch("STACK_COLUMN_DIFF_TYPES", "%q is %s, but the values above it are %s", value.Text, value.Type.SQL(), column.Type.SQL())
		}
	}
	argTypes := []*types.Type{nil}
	for i := range values {
		argTypes = append(argTypes, columns[i%len(columns)].Type)
	}
	return generating(columns, function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		structs, rest := out.Children[0], args[1:]
		for range height {
			for _, column := range structs.Children {
				if len(rest) == 0 {
					column.AppendNull()
					continue
				}
				column.AppendRow(rest[0], row)
				rest = rest[1:]
			}
			structs.EndRow()
		}
		out.EndRow()
		return nil
	}), argTypes...), nil
}
