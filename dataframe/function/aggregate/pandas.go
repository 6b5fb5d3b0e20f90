package aggregate

import (
	"math"

	"tarn/dataframe/coerce"
	"tarn/dataframe/exec/eval"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// pandasForms are the aggregates that PySpark's pandas API and its plots call by name.
func pandasForms() []function.Definition {
	return []function.Definition{
		define("collect_top_k", "expr, k, reverse", "The k greatest values, or the k least if reverse is true.", bindTopK),
		define("pandas_covar", "expr1, expr2, ddof", "The covariance, as pandas defines it.", withLostDegrees(2, func(lost float64) binder {
			return shownAs("pandas_covar", ofPairs(covariance(lost)))
		})),
		define("pandas_kurt", "expr", "The unbiased excess kurtosis, as pandas defines it.", shownAs("pandas_kurtosis", ofMoments(unbiasedKurtosis, true))),
		define("pandas_mode", "expr, dropna", "An array of the most frequent values.", bindModes),
		define("pandas_product", "expr, dropna", "The product, as pandas defines it.", bindPandasProduct),
		define("pandas_skew", "expr", "The unbiased skewness, as pandas defines it.", shownAs("pandas_skewness", ofMoments(unbiasedSkewness, true))),
		define("pandas_stddev", "expr, ddof", "The standard deviation, as pandas defines it.", withLostDegrees(1, func(lost float64) binder {
			return shownAs("pandas_stddev", ofMoments(deviation(lost), false))
		})),
		define("pandas_var", "expr, ddof", "The variance, as pandas defines it.", withLostDegrees(1, func(lost float64) binder {
			return shownAs("pandas_variance", ofMoments(variance(lost), false))
		})),
	}
}

func shownAs(name string, bind binder) binder {
	return func(c *function.Call) (*function.Aggregate, error) {
		bound, err := bind(c)
		if err == nil {
			bound.Text = c.TextAs(name)
		}
		return bound, err
	}
}

// withLostDegrees binds a call whose last argument, after its values, is the degrees of freedom lost.
func withLostDegrees(values int, bind func(lost float64) binder) binder {
	return func(c *function.Call) (*function.Aggregate, error) {
		if err := c.Arity(values+1, values+1); err != nil {
			return nil, err
		}
		lost, err := constantBetween(c, values, math.MinInt32, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		shorter := *c
		shorter.Args = c.Args[:values]
		return bind(float64(lost))(&shorter)
	}
}

// roundingNoise is the size below which pandas takes a moment for zero.
const roundingNoise = 1e-14

func unbiasedSkewness(s *moments) (float64, bool) {
	if math.Abs(s.m2) < roundingNoise || math.Abs(s.m3) < roundingNoise {
		return 0, s.n >= 3
	}
	return math.Sqrt(s.n-1) * (s.n / (s.n - 2)) * s.m3 / math.Sqrt(s.m2*s.m2*s.m2), s.n >= 3
}

func unbiasedKurtosis(s *moments) (float64, bool) {
	above, below := s.n*(s.n+1)*(s.n-1)*s.m4, (s.n-2)*(s.n-3)*s.m2*s.m2
	if math.Abs(below) < roundingNoise {
		return 0, s.n >= 4
	}
	return above/below - (s.n-1)/(s.n-2)*((s.n-1)/(s.n-3))*3, s.n >= 4
}

// flagged checks a call whose last argument, at flag, is a constant boolean, and returns that too.
func flagged(c *function.Call, flag int, param *types.Type) (s function.Signature, set bool, err error) {
	params := make([]*types.Type, flag+1)
	params[0] = param
	if s, err = signature(c, nil, params...); err != nil {
		return s, false, err
	}
	s.Text = c.Name + "(" + c.Args[0].Text + ")"
	set, err = c.Flag(flag)
	return s, set, err
}

// listOfSorted returns the bag whose result is an array of some of each group's sorted values.
func listOfSorted(s *function.Signature, direction function.Direction, choose func(values *vector.Vector, start, end int) []int32) bag {
	s.Type = types.Array(s.Type, true)
	return bagOf(*s, func(mem *vector.Arena, c *contents) (*vector.Vector, error) {
		if err := c.sort(mem, 0, direction); err != nil {
			return nil, err
		}
		out := mem.Empty(s.Type)
		for group := range c.groups() {
			out.Children[0].AppendRows(c.columns[0], choose(c.columns[0], c.bounds[group], c.bounds[group+1]))
			out.EndRow()
		}
		return out, nil
	})
}

func bindTopK(c *function.Call) (*function.Aggregate, error) {
	s, reverse, err := flagged(c, 2, nil)
	if err != nil {
		return nil, err
	}
	k, err := constantBetween(c, 1, 1, math.MaxInt32)
	b := listOfSorted(&s, function.Direction{Descending: !reverse}, func(_ *vector.Vector, start, end int) []int32 {
		return eval.Sequence(nil, start, min(end, start+int(k)))
	})
	return b.bind(s), err
}

func bindModes(c *function.Call) (*function.Aggregate, error) {
	s, dropNulls, err := flagged(c, 1, nil)
	if err != nil {
		return nil, err
	}
	b := listOfSorted(&s, function.Direction{}, longestRuns)
	b.skipNulls = dropNulls
	return b.bind(s), nil
}

func bindPandasProduct(c *function.Call) (*function.Aggregate, error) {
	s, dropNulls, err := flagged(c, 1, coerce.Numeric)
	if err != nil {
		return nil, err
	}
	if s.Type = types.Double; s.ArgTypes[0].IsIntegral() {
		s.Type = types.Long
	}
	s.ArgTypes[0] = s.Type
	b := bagOf(s, func(mem *vector.Arena, c *contents) (*vector.Vector, error) {
		if s.Type.IsIntegral() {
			return products[int64](mem.Empty(s.Type), c), nil
		}
		return products[float64](mem.Empty(s.Type), c), nil
	})
	b.skipNulls = dropNulls
	return b.bind(s), nil
}

func products[T int64 | float64](out *vector.Vector, c *contents) *vector.Vector {
	for group := range c.groups() {
		product, null := T(1), false
		for row := c.bounds[group]; row < c.bounds[group+1]; row++ {
			product, null = product*vector.Get[T](c.columns[0], row), null || c.columns[0].IsNull(row)
		}
		if vector.Append(out, product); null {
			out.SetNull(group)
		}
	}
	return out
}
