package operator

import (
	"slices"
	"strings"

	"tarn/dataframe/coerce"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// maxScannedItems is the longest list that is compared item by item. A pass
// over a batch costs about a tenth of a hash lookup for each row.
const maxScannedItems = 10

func bindIn(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, -1); err != nil {
		return nil, err
	}
	t, err := commonType(c, coerce.Common)
	if err != nil {
		return nil, err
	}
	items := c.Args[1:]
	hashed := len(items) > maxScannedItems && !t.IsNested() &&
		!slices.ContainsFunc(items, func(item function.Arg) bool { return item.Value == nil })
	// With ANSI on, nothing is in an empty list, not even NULL.
	neverNull := len(items) == 0 && c.Settings.ANSI
	body := function.Body{SeesNulls: true, Kernel: func(*types.Type) function.Kernel {
		var find finder
		return func(in *function.Input) (*vector.Vector, error) {
			out, value := in.Mem.New(types.Boolean, in.Len), in.Mem.Flat(in.Args[0])
			if in.Len == 0 {
				return out, nil
			}
			if find == nil {
				if find = scanItems; hashed {
					find = hashItems(in.Args[1:])
				}
			}
			find(in, value, out)
			for i, null := range value.Nulls {
				if null && !neverNull {
					out.SetNull(i)
				}
			}
			return out, nil
		}
	}}
	scalar := c.Scalar(types.Boolean, body, slices.Repeat([]*types.Type{t}, len(c.Args))...)
	if !neverNull {
		scalar.StrictIn = 1
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.Text
	}
	scalar.Text = "(" + c.Args[0].Text + " IN (" + strings.Join(texts, ", ") + "))"
	return scalar, nil
}

// finder sets out to whether each value is among the items, or to NULL where it
// is not and an item is NULL.
type finder func(in *function.Input, value, out *vector.Vector)

func scanItems(in *function.Input, value, out *vector.Vector) {
	clear(out.Data)
	same := in.Mem.New(types.Boolean, in.Len)
	for _, item := range in.Args[1:] {
		compare(in.Mem, vector.Values[bool](same), value, item, equal)
		if item.MayHaveNulls() {
			for i := range in.Len {
				if item.IsNull(i) {
					same.Data[i] = 0
					out.SetNull(i)
				}
			}
		}
		for i, found := range same.Data[:len(out.Data)] {
			out.Data[i] |= found
		}
	}
	for i := range out.Nulls {
		out.Nulls[i] = out.Nulls[i] && out.Data[i] == 0
	}
}

func hashItems(items []*vector.Vector) finder {
	all := vector.Empty(items[0].Type)
	for _, item := range items {
		if !item.IsNull(0) {
			all.AppendRow(item, 0)
		}
	}
	hasNull, contains := all.Len < len(items), membership(all)
	return func(_ *function.Input, value, out *vector.Vector) {
		found := vector.Values[bool](out)
		if contains(found, value); hasNull {
			for i := range out.MakeNulls() {
				out.Nulls[i] = !found[i]
			}
		}
	}
}

// membership returns the test of each value of a flat vector against the set of these items.
func membership(items *vector.Vector) func(found []bool, value *vector.Vector) {
	switch kind, width := items.Type.Kind, vector.Width(items.Type); {
	case kind == types.KindFloat:
		return fixedMembership[float32](items)
	case kind == types.KindDouble:
		return fixedMembership[float64](items)
	case width == 1:
		return fixedMembership[int8](items)
	case width == 2:
		return fixedMembership[int16](items)
	case width == 4:
		return fixedMembership[int32](items)
	case width == 8:
		return fixedMembership[int64](items)
	case width == 16:
		return fixedMembership[vector.Decimal](items)
	}
	set := make(map[string]bool, items.Len)
	for i := range items.Len {
		set[items.Str(i)] = true
	}
	return func(found []bool, value *vector.Vector) {
		for i := range found {
			found[i] = set[value.Str(i)]
		}
	}
}

func fixedMembership[T vector.Fixed](items *vector.Vector) func(found []bool, value *vector.Vector) {
	// A map never finds NaN, which is the one value that differs from itself.
	odd := func(a, b T) bool { return a != b }
	set, hasNaN := make(map[T]bool, items.Len), false
	for _, item := range vector.Values[T](items) {
		set[item], hasNaN = true, hasNaN || odd(item, item)
	}
	return func(found []bool, value *vector.Vector) {
		for i, x := range vector.Values[T](value) {
			found[i] = set[x] || hasNaN && odd(x, x)
		}
	}
}
