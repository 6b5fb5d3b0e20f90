package collection

import (
	"tarn/dataframe/coerce"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func searchFunctions() []function.Definition {
	return []function.Definition{
		function.Define("array_contains", "array, value", "Whether the array holds the value; NULL if it does not but holds a NULL.", ordered(bindContains)),
		function.Define("array_position", "array, element", "Where the element first occurs, from 1, or 0.", ordered(bindPosition)),
		function.Define("array_remove", "array, element", "The array without the elements that equal this one.", ordered(bindRemove)),
	}
}

func refuseUntypedNull(c *function.Call) error {
	for _, arg := range c.Args {
		if arg.Type.Kind == types.KindNull {
			return c.Mismatch("NULL_TYPE", "an argument is a NULL with no type; cast it")
		}
	}
	return nil
}

func bindContains(c *function.Call) (*function.Scalar, error) {
	t, err := withElement(c, 2, coerce.CommonWithoutStrings)
	if err != nil {
		return nil, err
	}
	body := function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		array := listAt(args[0], row)
		found := array.index(elementAt(args[1], row)) >= 0
		if !found && array.hasNull() {
			return function.ErrNull
		}
		vector.Append(out, found)
		return nil
	})
	body.Nullable = t.ElemNullable
	return c.Scalar(types.Boolean, body, t, t.Elem), refuseUntypedNull(c)
}

func bindPosition(c *function.Call) (*function.Scalar, error) {
	t, err := withElement(c, 2, coerce.Tightest)
	if err != nil {
		return nil, err
	}
	return c.Scalar(types.Long, function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		array := listAt(args[0], row)
		vector.Append(out, int64(max(array.index(elementAt(args[1], row))-array.start+1, 0)))
		return nil
	}), t, t.Elem), nil
}

func bindRemove(c *function.Call) (*function.Scalar, error) {
	t, err := withElement(c, 2, coerce.Tightest)
	if err != nil {
		return nil, err
	}
	return c.Scalar(keptFrom(c, t), function.Rows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		unwanted := elementAt(args[1], row)
		listAt(args[0], row).keep(out, func(e element) bool { return compare(e, unwanted) != 0 })
		return nil
	}), t, t.Elem), nil
}
