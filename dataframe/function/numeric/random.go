package numeric

import (
	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/random"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// drawing returns the body that draws a DOUBLE for each row, from a stream
// seeded by argument i, if there is one, and the partition.
func drawing(c *function.Call, i int, draw func(*random.Source) float64) (function.Body, error) {
	seed := c.Seed
	if err := c.Arity(i, i+1); err != nil {
		return function.Body{}, err
	}
	if i < len(c.Args) {
		switch arg := c.Args[i]; {
		case arg.Value == nil:
			return function.Body{}, fault.Analysis.New("SEED_EXPRESSION_IS_UNFOLDABLE", "The seed of %s must be a constant.", c.Text())
		case arg.Type.Kind != types.KindNull && !arg.Type.IsIntegral():
			return function.Body{}, c.WrongType(i, "INT or BIGINT")
		case arg.Value.IsNull(0):
			seed = 0
		default:
			seed = arg.Value.Int(0)
		}
	}
	return function.Body{SeesNulls: true, Kernel: func(*types.Type) function.Kernel {
		var source *random.Source
		var partition int
		return func(in *function.Input) (*vector.Vector, error) {
			if source == nil || in.Partition != partition {
				source, partition = random.New(seed+int64(in.Partition)), in.Partition
			}
			out := in.Mem.New(types.Double, in.Len)
			values := vector.Values[float64](out)
			for row := range values {
				values[row] = draw(source)
			}
			return out, nil
		}
	}}, nil
}

func volatile(c *function.Call, result *types.Type, body function.Body) *function.Scalar {
	scalar := c.Scalar(result, body)
	scalar.Volatile, scalar.Nullable = true, false
	return scalar
}

func bindRand(c *function.Call) (*function.Scalar, error) {
	body, err := drawing(c, 0, (*random.Source).Float64)
	if err != nil {
		return nil, err
	}
	scalar := volatile(c, types.Double, body)
	scalar.Text = c.TextAs("rand")
	return scalar, nil
}

func bindRandn(c *function.Call) (*function.Scalar, error) {
	body, err := drawing(c, 0, (*random.Source).Normal)
	if err != nil {
		return nil, err
	}
	return volatile(c, types.Double, body), nil
}

func bindUniform(c *function.Call) (*function.Scalar, error) {
	var bounds [2]float64
	body, err := drawing(c, 2, func(s *random.Source) float64 { return bounds[0] + float64((bounds[1]-bounds[0])*s.Float64()) })
	if err != nil {
		return nil, err
	}
	result, isNull := types.Null, false
	for i := range bounds {
		bound, err := constantAs(c, i, types.Double)
		if err != nil {
			return nil, err
		}
		t, _ := coerce.Implicit(c.Settings, c.Args[i].Type, coerce.Numeric)
		if t.Kind > result.Kind || t.Kind == result.Kind && t.Precision > result.Precision {
			result = t
		}
		bounds[i], isNull = vector.Get[float64](bound, 0), isNull || bound.IsNull(0)
	}
	if isNull {
		return c.Scalar(result, function.Constant(vector.Null(result)).OrNull()), nil
	}
	toResult, err := cast.Bind(types.Double, result, cast.Default, c.Settings)
	if err != nil {
		return nil, err
	}
	return volatile(c, result, function.Chain(body, types.Double, toResult.Body())), nil
}
