package collection

import (
	"cmp"
	"slices"
	"strconv"

	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func arrayFunctions() []function.Definition {
	str, texts := types.String, types.Array(types.String, true)
	withoutNulls := func(t *types.Type) *types.Type { return types.Array(t.Elem, false) }
	return []function.Definition{
		function.Define("array", "value, ...", "An array of the values.", bindArray),
		function.Define("array_repeat", "element, count", "An array that holds the element count times.", bindRepeat),
		function.Define("array_append", "array, element", "The array with an element added at the end.", bindAdd(func(l list) int { return l.end })),
		function.Define("array_prepend", "array, element", "The array with an element added at the start.", bindAdd(func(l list) int { return l.start })),
		function.Define("array_insert", "array, pos, element", "The array with an element added at pos, from 1 or back from -1, padded with NULLs.", bindInsert),
		function.Define("array_compact", "array", "The array without its NULLs.", typed(withoutNulls, function.Rows(compact), coerce.AnyArray)),
		function.Define("slice", "array, start, length", "The part that begins at start, counted from 1 or back from -1.",
			function.Fixed(nil, function.Rows(slice), coerce.AnyArray, types.Int, types.Int)),
		function.Define("flatten", "arrays", "An array of arrays, joined into one.", bindFlatten),
		function.Define("arrays_zip", "array, ...", "An array of structs that pair the arrays' elements by position.", bindZip),
		function.Define("array_join", "array, delimiter[, nullReplacement]", "The elements as one string; NULLs are left out unless replaced.",
			function.Uncast(function.Overloads(function.Fixed(str, function.Rows(join), texts, str), function.Fixed(str, function.Rows(join), texts, str, str)))),
	}
}

func bindArray(c *function.Call) (*function.Scalar, error) {
	t, nullable, ok := commonType(c, 0, 1)
	if !ok {
		return nil, c.Mismatch("DATA_DIFF_TYPES", "the elements must be of one type")
	}
	return neverNull(c.Scalar(types.Array(t, nullable), function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		for _, arg := range args {
			out.Children[0].AppendRow(arg, row)
		}
		out.EndRow()
		return nil
	}), slices.Repeat([]*types.Type{t}, len(c.Args))...)), nil
}

func bindRepeat(c *function.Call) (*function.Scalar, error) {
	result := func(t *types.Type) *types.Type { return types.Array(t, c.Args[0].Nullable) }
	scalar, err := typed(result, function.AllRows(repeat), nil, types.Int)(c)
	if err == nil {
		scalar.Nullable = c.Args[1].Nullable || coerce.MayGiveNull(c.Args[1].Type, types.Int)
	}
	return scalar, err
}

func repeat(out *vector.Vector, args []*vector.Vector, row int) error {
	if args[1].IsNull(row) {
		return function.ErrNull
	}
	count := max(args[1].Int(row), 0)
	if err := checkLength(uint64(count)); err != nil {
		return err
	}
	for range count {
		out.Children[0].AppendRow(args[0], row)
	}
	out.EndRow()
	return nil
}

// withElement checks that the call has this many arguments, and returns the
// type of the first, an array, widened to hold the last.
func withElement(c *function.Call, count int, widen widener) (*types.Type, error) {
	if err := c.Arity(count, count); err != nil {
		return nil, err
	}
	t := c.Args[0].Type
	switch {
	case t.Kind == types.KindArray:
	case c.Name == "array_insert" || c.Name == "array_remove":
		return nil, c.Mismatch("ARRAY_FUNCTION_DIFF_TYPES", "argument 1 must be an array, but it is %s", t.SQL())
	case c.Name == "array_contains" || c.Name == "array_position":
		return nil, cmp.Or(refuseUntypedNull(c), c.WrongType(0, "ARRAY"))
	default:
		return nil, c.WrongType(0, "ARRAY")
	}
	elem, ok := widen(withoutANSI(c), t.Elem, c.Args[count-1].Type)
	if !ok {
		return nil, c.Mismatch("ARRAY_FUNCTION_DIFF_TYPES", "%s is no element for %s", c.Args[count-1].Type.SQL(), t.SQL())
	}
	return types.Array(elem, t.ElemNullable), nil
}

// insertAt writes l with one more element at a place that may lie outside it.
func (l list) insertAt(out *vector.Vector, at int, added element) {
	items, split := out.Children[0], min(max(at, l.start), l.end)
	items.AppendRange(l.items, l.start, split)
	appendNulls(items, at-split)
	added.appendTo(items)
	appendNulls(items, split-at)
	items.AppendRange(l.items, split, l.end)
	out.EndRow()
}

func bindAdd(place func(list) int) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		t, err := withElement(c, 2, coerce.Tightest)
		if err != nil {
			return nil, err
		}
		scalar := c.Scalar(t.AsNullable(), function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
			if args[0].IsNull(row) {
				return function.ErrNull
			}
			array := listAt(args[0], row)
			array.insertAt(out, place(array), elementAt(args[1], row))
			return nil
		}), t, t.Elem)
		scalar.Nullable, scalar.StrictIn = c.Args[0].Nullable, 1
		return scalar, nil
	}
}

func bindInsert(c *function.Call) (*function.Scalar, error) {
	t, err := withElement(c, 3, coerce.Tightest)
	if err != nil {
		return nil, err
	}
	if position := c.Args[1].Type; !position.IsIntegral() || position.Kind == types.KindLong {
		return nil, c.WrongType(1, "INT")
	}
	last := 1
	if c.Settings.Enabled("spark.sql.legacy.negativeIndexInArrayInsert") {
		last = 0
	}
	scalar := c.Scalar(t.AsNullable(), function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		if args[0].IsNull(row) || args[1].IsNull(row) {
			return function.ErrNull
		}
		array, position := listAt(args[0], row), int(args[1].Int(row))
		if position == 0 {
			return zeroIndex()
		}
		if err := checkLength(uint64(max(position, -position))); err != nil {
			return err
		}
		at := array.start + position - 1
		if position < 0 {
			at = array.end + position + last
		}
		array.insertAt(out, at, elementAt(args[2], row))
		return nil
	}), t, types.Int, t.Elem)
	scalar.Nullable, scalar.StrictIn = c.Args[0].Nullable || c.Args[1].Nullable, 2
	return scalar, nil
}

// keep writes the items that pass a test as one array.
func (l list) keep(out *vector.Vector, test func(element) bool) {
	for item := range l.all {
		if test(item) {
			item.appendTo(out.Children[0])
		}
	}
	out.EndRow()
}

func compact(out *vector.Vector, args []*vector.Vector, row int) error {
	listAt(args[0], row).keep(out, func(e element) bool { return !e.isNull() })
	return nil
}

func slice(out *vector.Vector, args []*vector.Vector, row int) error {
	array, start, length := listAt(args[0], row), args[1].Int(row), int(args[2].Int(row))
	if start == 0 {
		return fault.Runtime.New("INVALID_PARAMETER_VALUE.START", "A slice cannot start at 0: count from 1, or back from -1.")
	}
	if length < 0 {
		return fault.Runtime.New("INVALID_PARAMETER_VALUE.LENGTH", "The length of a slice cannot be %d: it must not be negative.", length)
	}
	if at, found := array.locate(start, 1); found {
		out.Children[0].AppendRange(array.items, at, min(at+length, array.end))
	}
	out.EndRow()
	return nil
}

func bindFlatten(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	t := c.Args[0].Type
	if t.Kind != types.KindArray || t.Elem.Kind != types.KindArray {
		return nil, c.WrongType(0, "an ARRAY of ARRAY")
	}
	body := function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		arrays := listAt(args[0], row)
		if arrays.hasNull() {
			return function.ErrNull
		}
		out.Children[0].AppendRange(arrays.items.Children[0], arrays.items.Offsets[arrays.start], arrays.items.Offsets[arrays.end])
		out.EndRow()
		return nil
	})
	body.Nullable = t.ElemNullable
	return c.Scalar(t.Elem, body), nil
}

func bindZip(c *function.Call) (*function.Scalar, error) {
	fields := make(types.Schema, len(c.Args))
	argTypes := make([]*types.Type, len(c.Args))
	for i, arg := range c.Args {
		var err error
		if argTypes[i], err = c.Expect(i, coerce.AnyArray); err != nil {
			return nil, err
		}
		fields[i] = types.Field{Name: cmp.Or(arg.Name, strconv.Itoa(i)), Type: argTypes[i].Elem, Nullable: true}
	}
	return c.Scalar(types.Array(types.Struct(fields...), false), function.Rows(zip), argTypes...), nil
}

func zip(out *vector.Vector, args []*vector.Vector, row int) error {
	structs, longest := out.Children[0], 0
	for _, arg := range args {
		longest = max(longest, listAt(arg, row).len())
	}
	for i, arg := range args {
		array := listAt(arg, row)
		structs.Children[i].AppendRange(array.items, array.start, array.end)
		appendNulls(structs.Children[i], longest-array.len())
	}
	for range longest {
		structs.EndRow()
	}
	out.EndRow()
	return nil
}

func join(out *vector.Vector, args []*vector.Vector, row int) error {
	dst, gap := out.Data, ""
	for item := range listAt(args[0], row).all {
		if item.isNull() {
			if len(args) == 2 {
				continue
			}
			item = elementAt(args[2], row)
		}
		dst, gap = append(append(dst, gap...), item.in.Bytes(item.at)...), args[1].Str(row)
	}
	out.AppendData(dst)
	return nil
}
