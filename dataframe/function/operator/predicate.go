package operator

import (
	"math"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// total binds a predicate that is never NULL.
func total(c *function.Call, fill func(in *function.Input, out []bool), argTypes ...*types.Type) *function.Scalar {
	body := function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		out := in.Mem.New(result, in.Len)
		fill(in, vector.Values[bool](out))
		return out, nil
	})
	body.SeesNulls = true
	scalar := c.Scalar(types.Boolean, body, argTypes...)
	scalar.Nullable = false
	return scalar
}

func bindNot(c *function.Call) (*function.Scalar, error) {
	return c.Bind(types.Boolean, function.Loop(func(out, in []bool) {
		for i, x := range in[:len(out)] {
			out[i] = !x
		}
	}), types.Boolean)
}

func nullTest(wantNull bool) function.Binder {
	return func(c *function.Call) (*function.Scalar, error) {
		if err := c.Arity(1, 1); err != nil {
			return nil, err
		}
		return total(c, func(in *function.Input, out []bool) {
			if x := in.Args[0]; x.Nulls != nil {
				for i, null := range x.Nulls[:len(out)] {
					out[i] = null == wantNull
				}
			} else if len(out) > 0 {
				out[0] = x.IsNull(0) == wantNull
				for n := 1; n < len(out); n *= 2 {
					copy(out[n:], out[:n])
				}
			}
		}), nil
	}
}

func bindIsNaN(c *function.Call) (*function.Scalar, error) {
	if err := c.Arity(1, 1); err != nil {
		return nil, err
	}
	if _, err := c.Expect(0, types.Double); err != nil {
		return nil, err
	}
	return total(c, func(in *function.Input, out []bool) {
		x := in.Mem.Flat(in.Args[0])
		for i, value := range vector.Values[float64](x) {
			out[i] = math.IsNaN(value) && !x.IsNull(i)
		}
	}, types.Double), nil
}

func bindNaNValue(c *function.Call) (*function.Scalar, error) {
	if len(c.Args) == 2 && c.Args[0].Type.Kind == types.KindFloat &&
		(c.Args[1].Type.Kind == types.KindFloat || c.Args[1].Type.Kind == types.KindNull) {
		return c.Bind(nil, unlessNaN[float32](), types.Float, types.Float)
	}
	return c.Bind(nil, unlessNaN[float64](), types.Double, types.Double)
}

func unlessNaN[T float32 | float64]() function.Body {
	return function.AllRows(func(out *vector.Vector, args []*vector.Vector, row int) error {
		chosen := args[0]
		if !chosen.IsNull(row) && isNaN(vector.Get[T](chosen, row)) {
			chosen = args[1]
		}
		if chosen.IsNull(row) {
			return function.ErrNull
		}
		vector.Append(out, vector.Get[T](chosen, row))
		return nil
	})
}
