package function

import (
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Random binds a function that draws random numbers. Argument seedAt, if the call
// has it, is the seed. As in Spark, each partition starts a stream of its own:
// build is called with the seed plus the partition's number.
func (c *Call) Random(result *types.Type, seedAt int, build func(seed int64) Body) (*Scalar, error) {
	seed := c.Seed
	if seedAt < len(c.Args) {
		value, err := c.Constant(seedAt)
		switch {
		case err != nil:
			return nil, err
		case !value.Type.IsIntegral() && value.Type.Kind != types.KindNull:
			return nil, c.WrongType(seedAt, "INT or BIGINT")
		case value.IsNull(0):
			seed = 0
		default:
			seed = value.Int(0)
		}
	}
	unseeded := *c
	unseeded.Args = c.Args[:min(seedAt, len(c.Args))]
	scalar := unseeded.Scalar(result, build(seed))
	scalar.Volatile, scalar.Strict = true, false
	scalar.NewKernel = func() Kernel {
		var kernel Kernel
		var partition int
		return func(in *Input) (*vector.Vector, error) {
			if kernel == nil || in.Partition != partition {
				kernel, partition = build(seed+int64(in.Partition)).Kernel(result), in.Partition
			}
			rest := *in
			rest.Args = in.Args[:len(unseeded.Args)]
			return kernel(&rest)
		}
	}
	return scalar, nil
}
