package text

import (
	"slices"

	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func joiningFunctions() []function.Definition {
	return []function.Definition{
		function.Define("concat ||", "value, ...", "Joins strings, binaries or arrays; NULL if any is NULL.",
			function.Named(func(c *function.Call) string { return c.TextAs("concat") }, bindConcat)),
		function.Define("concat_ws", "sep[, value, ...]", "Joins strings and arrays of them with a separator, leaving out NULLs.", bindConcatWith),
		function.Define("elt", "n, value, ...", "The n-th of the values, from 1.", bindElt),
	}
}

func countKind(args []function.Arg, kind types.Kind) (n int) {
	for _, arg := range args {
		if arg.Type != nil && arg.Type.Kind == kind {
			n++
		}
	}
	return n
}

// textType is BINARY if every argument is, and otherwise STRING.
func textType(args []function.Arg) *types.Type {
	if len(args) > 0 && countKind(args, types.KindBinary) == len(args) {
		return types.Binary
	}
	return types.String
}

func bindConcat(c *function.Call) (*function.Scalar, error) {
	arrays := countKind(c.Args, types.KindArray)
	if arrays == 0 {
		t := textType(c.Args)
		return c.Bind(t, function.Rows(concatText), slices.Repeat([]*types.Type{t}, len(c.Args))...)
	}
	if arrays == len(c.Args) {
		if t, ok := coerce.Common(c.Settings, c.Types()...); ok {
			return c.Scalar(t, function.Rows(concatArrays), slices.Repeat([]*types.Type{t}, arrays)...), nil
		}
	}
	for i := range c.Args {
		if _, err := c.Expect(i, types.String, coerce.AnyArray); err != nil {
			return nil, err
		}
	}
	return nil, c.Mismatch("DATA_DIFF_TYPES", "an array joins only arrays of a matching type")
}

func concatText(out *vector.Vector, args []*vector.Vector, row int) error {
	dst := out.Data
	for _, arg := range args {
		dst = append(dst, arg.Bytes(row)...)
	}
	out.AppendData(dst)
	return nil
}

func concatArrays(out *vector.Vector, args []*vector.Vector, row int) error {
	for _, arg := range args {
		array, i := arg.At(row)
		out.Children[0].AppendRange(array.Children[0], array.Offsets[i], array.Offsets[i+1])
	}
	out.EndRow()
	return nil
}

func bindConcatWith(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, -1); err != nil {
		return nil, err
	}
	params := slices.Repeat([]*types.Type{types.String}, len(c.Args))
	for i := 1; i < len(params); i++ {
		if countKind(c.Args[i:i+1], types.KindArray) > 0 {
			params[i] = types.Array(types.String, true)
		}
	}
	scalar, err := c.Bind(types.String, function.AllRows(concatWith), params...)
	if err == nil {
		scalar.Nullable = c.Args[0].Nullable
	}
	return scalar, err
}

func concatWith(out *vector.Vector, args []*vector.Vector, row int) error {
	if args[0].IsNull(row) {
		return function.ErrNull
	}
	dst, separator, gap := out.Data, args[0].Str(row), ""
	for _, arg := range args[1:] {
		items, start := arg.At(row)
		end := start + 1
		if items.Children != nil && !items.IsNull(start) {
			start, end = items.Span(start)
			items = items.Children[0]
		}
		for i := start; i < end; i++ {
			if items.Nulls == nil || !items.Nulls[i] {
				dst, gap = append(append(dst, gap...), items.Bytes(i)...), separator
			}
		}
	}
	out.AppendData(dst)
	return nil
}

func bindElt(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(2, -1); err != nil {
		return nil, err
	}
	t, ansi := textType(c.Args[1:]), c.Settings.ANSI
	params := slices.Repeat([]*types.Type{t}, len(c.Args))
	params[0] = types.Int
	return c.Bind(t, function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		switch n := int(args[0].Int(row)); {
		case args[0].IsNull(row):
		case n >= 1 && n < len(args):
			out.AppendRow(args[n], row)
			return nil
		case ansi:
			return fault.ArrayIndex.New("INVALID_ARRAY_INDEX", "elt has no value %d: it was given %d.", n, len(args)-1)
		}
		return function.ErrNull
	}).OrNull(), params...)
}
