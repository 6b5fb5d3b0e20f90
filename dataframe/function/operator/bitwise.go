package operator

import (
	"tarn/dataframe/coerce"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func bindBitwise(o operation) (*function.Scalar, error) {
	t, err := o.common(types.Int, (*types.Type).IsIntegral)
	if err != nil {
		return nil, err
	}
	return o.Scalar(t, o.numberBody(t), t, t), nil
}

func bitwise[T integer](symbol string) function.Body {
	// a|b is (a&b)^(a^b), so two masks pick among the three operators with no branch.
	var both, one T
	if symbol != "^" {
		both = -1
	}
	if symbol != "&" {
		one = -1
	}
	return pairwise(true, func(out, x, y []T) {
		m := mask(y)
		for i, a := range x[:len(out)] {
			b := y[i&m]
			out[i] = a&b&both ^ (a^b)&one
		}
	})
}

func bindComplement(c *function.Call) (*function.Scalar, error) {
	return c.Bind(nil, function.Whole(func(in *function.Input, result *types.Type) (*vector.Vector, error) {
		out := in.Result(result)
		for i, b := range in.Mem.Flat(in.Args[0]).Data[:len(out.Data)] {
			out.Data[i] = ^b
		}
		return out, nil
	}), coerce.Integral)
}

func shift(symbol string) function.Binder {
	return function.Named(func(c *function.Call) string { return infix(c, symbol) }, func(c *function.Call) (*function.Scalar, error) {
		if len(c.Args) > 0 && coerce.Accepts(types.Long, c.Args[0].Type) {
			return c.Bind(nil, shifting[int64, uint64](symbol, 63), types.Long, types.Int)
		}
		return c.Bind(nil, shifting[int32, uint32](symbol, 31), types.Int, types.Int)
	})
}

// shifting uses, as Java does, only the low bits of the distance.
func shifting[T int32 | int64, U uint32 | uint64](symbol string, low int32) function.Body {
	switch symbol {
	case "<<":
		return function.Binary(func(a T, bits int32) T { return a << (bits & low) })
	case ">>":
		return function.Binary(func(a T, bits int32) T { return a >> (bits & low) })
	default:
		return function.Binary(func(a T, bits int32) T { return T(U(a) >> (bits & low)) })
	}
}
