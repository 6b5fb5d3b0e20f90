package document

import (
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/codec/jsoncodec"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/sql"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// Variants returns the functions of the VARIANT type.
func Variants() []function.Definition {
	return []function.Definition{
		function.Define("$variant_path", "v, path", "The operator in v:a.b.", bindPathOperator),
		function.Define("is_variant_null", "v", "Whether a variant holds JSON's null. It is false for SQL's NULL.", function.Uncast(bindIsVariantNull)),
		function.Define("parse_json", "jsonStr", "The variant that a JSON text stands for.", function.Uncast(bindParseJSON(false))),
		function.Define("schema_of_variant", "v", "The type of what a variant holds.",
			function.Uncast(function.Fixed(types.String, function.UnaryText(schemaOfVariant), types.Variant))),
		{Names: []string{"schema_of_variant_agg"}, Usage: "v", Doc: "The type that holds all the variants of a group.", Aggregate: bindSchemaOfVariants},
		function.Define("to_variant_object", "expr", "A struct, array or map as a variant. Structs and maps become objects.", bindToVariantObject),
		function.Define("try_parse_json", "jsonStr", "parse_json, with NULL for a text that is not JSON.", function.Uncast(bindParseJSON(true))),
		function.Define("try_variant_get", "v, path[, type]", "variant_get, with NULL for a value that does not fit the type.", function.Uncast(bindVariantGet(true))),
		{Names: []string{"variant_explode"}, Usage: "input", Doc: "A row for each element or member of a variant: pos, key and value.", Generator: bindVariantExplode(false)},
		{Names: []string{"variant_explode_outer"}, Usage: "input", Doc: "variant_explode, with a row of NULLs where it gives none.", Generator: bindVariantExplode(true)},
		function.Define("variant_get", "v, path[, type]", "What a path such as '$.a[0]' picks out of a variant, cast to a type.", function.Uncast(bindVariantGet(false))),
	}
}

func bindIsVariantNull(c *function.Call) (*function.Scalar, error) {
	scalar, err := c.Bind(types.Boolean, function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		vector.Append(out, !args[0].IsNull(row) && variant.Of(args[0].Str(row)).Kind() == variant.Null)
		return nil
	}), types.Variant)
	if err == nil {
		scalar.Nullable = false
	}
	return scalar, err
}

func bindParseJSON(try bool) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		settings := c.Settings
		body := function.PerKernel(func() function.Body {
			var s jsoncodec.Scanner
			b := jsoncodec.NewVariantBuilder(settings)
			return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
				text := args[0].Str(row)
				s.Reset(text)
				number := s.Next() == jsoncodec.Number
				err := s.Variant(&b, out)
				// Spark ignores what follows the first value, but a blank must end a bare number.
				if err == nil && number && s.At < len(text) && !strings.ContainsRune(" \t\r\n", rune(text[s.At])) {
					out.Truncate(out.Len - 1)
					err = jsoncodec.ErrSyntax
				}
				switch {
				case err != nil && try:
					return function.ErrNull
				case err == nil || fault.ClassOf(err) == "VARIANT_SIZE_LIMIT":
					return err
				}
				return fault.Spark.New("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
					"The text %.200q cannot be a variant: %s. Use try_parse_json to get NULL instead.", text, strings.TrimSuffix(err.Error(), "."))
			})
		})
		body.Nullable = try
		return c.Bind(types.Variant, body, types.String)
	}
}

func bindToVariantObject(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	if t := c.Args[0].Type; t == nil || !t.IsNested() || !variant.Holds(t, true) {
		return nil, c.Mismatch("CAST_WITHOUT_SUGGESTION", "the argument must be a struct, an array or a map with STRING keys, and hold no interval or VOID")
	}
	return c.Scalar(types.Variant, cast.ToVariant()), nil
}

func bindPathOperator(c *function.Call) (*function.Scalar, error) {
	if v := c.Args[0]; v.Type.Kind != types.KindVariant {
		return nil, fault.Analysis.New("COLUMN_IS_NOT_VARIANT_TYPE", "The operator `:` needs a VARIANT, but %q is %s. Use parse_json on a JSON text first.", v.Text, v.Type.SQL())
	}
	named := *c
	named.Name = "variant_get"
	return bindVariantGet(false)(&named)
}

func bindVariantGet(try bool) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		to, err := extractedType(c)
		if err != nil {
			return nil, err
		}
		name, settings := c.Name, c.Settings
		scalar, err := c.Bind(to, function.PerKernel(func() function.Body {
			reader := cast.NewVariantReader(try, settings)
			parse := function.Compiled(func(text string) (variant.Path, error) {
				path, ok := variant.ParsePath(text)
				if !ok {
					return nil, fault.Runtime.New("INVALID_VARIANT_GET_PATH", "%.200q is not a path for %s. A path is $, then any of .name, ['name'] and [0].", text, name)
				}
				return path, nil
			})
			return function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
				path, err := parse(args[1].Str(row))
				if err != nil {
					return err
				}
				if part, found := path.Find(variant.Of(args[0].Str(row))); found {
					return reader.Append(out, part)
				}
				return function.ErrNull
			})
		}).OrNull(), []*types.Type{types.Variant, types.String, types.String}[:len(c.Args)]...)
		if err == nil {
			scalar.Text = name + "(" + c.Args[0].Text + ", " + c.Args[1].Text + ")"
		}
		return scalar, err
	}
}

// extractedType returns the type that variant_get is asked for.
func extractedType(c *function.Call) (*types.Type, error) {
	if err := c.Arity(2, 3); err != nil || len(c.Args) == 2 {
		return types.Variant, err
	}
	text := c.Args[2].Value
	if text == nil || text.Type.Kind != types.KindString || text.IsNull(0) {
		return nil, fault.Analysis.New("INVALID_SCHEMA.NON_STRING_LITERAL", "The type of %s must be a constant string, such as 'int'.", c.Name)
	}
	t, err := sql.ParseTypeOrSchema(text.Str(0))
	if err != nil {
		return nil, err
	}
	if !variant.Holds(t, true) {
		return nil, c.Mismatch("CAST_WITHOUT_SUGGESTION", "a variant cannot be cast to %s", t.SQL())
	}
	return t.WithoutLengths().AsNullable(), nil
}

// takesVariant checks the one argument of an aggregate or a generator.
func takesVariant(c *function.Call) ([]*types.Type, error) {
	scalar, err := function.Uncast(function.Fixed(nil, function.Body{}, types.Variant))(c)
	if err != nil {
		return nil, err
	}
	return scalar.ArgTypes, nil
}

func bindVariantExplode(outer bool) func(*function.Call) (*function.Generator, error) {
	t := types.Struct(types.Field{Name: "pos", Type: types.Int}, types.Field{Name: "key", Type: types.String, Nullable: true},
		types.Field{Name: "value", Type: types.Variant})
	return func(c *function.Call) (*function.Generator, error) {
		argTypes, err := takesVariant(c)
		return &function.Generator{
			Signature: function.Signature{Type: t, ArgTypes: argTypes},
			Outer:     outer,
			Generate:  func() function.Kernel { return function.Rows(explodeVariant()).Kernel(types.Array(t, false)) },
		}, err
	}
}

func explodeVariant() function.RowFunc {
	var b variant.Builder
	return func(out *vector.Vector, args []*vector.Vector, row int) error {
		v, rows := variant.Of(args[0].Str(row)), out.Children[0]
		if v.Kind() != variant.Array && v.Kind() != variant.Object {
			return function.ErrNull
		}
		items := v.Items()
		for i := range items.Len {
			if rows.Children[0].AppendInt(int64(i)); v.Kind() == variant.Object {
				rows.Children[1].AppendString(items.Key(i))
			} else {
				rows.Children[1].AppendNull()
			}
			b.Copy(items.At(i))
			if err := b.Finish(rows.Children[2]); err != nil {
				return err
			}
			rows.EndRow()
		}
		out.EndRow()
		return nil
	}
}
