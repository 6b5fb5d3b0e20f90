package frame

import (
	"math"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// ofNumbers aggregates columns that must be numeric into one value. Compute gets them as doubles.
func ofNumbers(method string, input syntax.Query, columns []syntax.Expr, compute func(numbers []syntax.Expr) syntax.Expr) syntax.Query {
	chosen := &syntax.Select{Input: input, Items: columns}
	return &syntax.Derived{Input: chosen, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		numbers := make([]syntax.Expr, len(columns))
		for i, f := range schema {
			if !f.Type.IsNumeric() {
				return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "%s needs numbers, and the column %s is %s.", method, types.Quote(f.Name), f.Type.SQL())
			}
			numbers[i] = as(columns[i], types.Double)
		}
		return &syntax.Select{Input: input, GroupBy: &syntax.GroupBy{}, Items: []syntax.Expr{syntax.As(compute(numbers), method)}}, nil
	}}
}

// ofPair applies an aggregate of two columns as df.stat does, with NULL taken for 0.
func ofPair(method, aggregate string, undefined float64, input syntax.Query, x, y syntax.Expr) syntax.Query {
	return ofNumbers(method, input, []syntax.Expr{x, y}, func(numbers []syntax.Expr) syntax.Expr {
		value := syntax.Func(aggregate, syntax.Func("coalesce", numbers[0], double(0)), syntax.Func("coalesce", numbers[1], double(0)))
		return syntax.Func("coalesce", value, double(undefined))
	})
}

// Covariance is df.stat.cov.
func Covariance(input syntax.Query, x, y syntax.Expr) syntax.Query {
	return ofPair("cov", "covar_samp", 0, input, x, y)
}

// Correlation is df.stat.corr.
func Correlation(input syntax.Query, x, y syntax.Expr) syntax.Query {
	return ofPair("corr", "corr", math.NaN(), input, x, y)
}

// Quantiles gives one row: for each column, an array of its quantiles, which is empty if it has no numbers.
func Quantiles(input syntax.Query, columns []syntax.Expr, probabilities []float64, relativeError float64) syntax.Query {
	list := func(values ...float64) syntax.Expr {
		v := vector.Empty(types.Array(types.Double, false))
		v.Children[0].AppendAll(vector.Of(types.Double, values...))
		v.EndRow()
		return &syntax.Literal{Value: v}
	}
	accuracy := syntax.Int(int32(min(math.Ceil(1/relativeError), math.MaxInt32)))
	return ofNumbers("approxQuantile", input, columns, func(numbers []syntax.Expr) syntax.Expr {
		all := syntax.Func("array")
		for _, number := range numbers {
			quantiles := syntax.Func("percentile_approx", nullIfNaN(types.Double, number), list(probabilities...), accuracy)
			all.Args = append(all.Args, syntax.Func("coalesce", quantiles, list()))
		}
		return all
	})
}

// Crosstab counts each pair of values, with a row for each x under the title, and a column for each y.
func Crosstab(input syntax.Query, x, y syntax.Expr, title string) syntax.Query {
	label := func(value syntax.Expr) syntax.Expr {
		return syntax.Func("coalesce", as(value, types.String), syntax.String("null"))
	}
	counts := &syntax.Pivot{
		Input:      input,
		GroupBy:    &syntax.GroupBy{Keys: []syntax.Expr{syntax.As(label(x), title)}, InOutput: true},
		Column:     syntax.Func("replace", label(y), syntax.String("`"), syntax.String("")),
		Aggregates: []syntax.Expr{syntax.Func("count", syntax.Int(1))},
	}
	return FillNA(counts, nil, []*syntax.Literal{syntax.Int(0)})
}

// FrequentItems gives one row: for each column, the values in at least the share
// support of the rows. Spark's answer may hold others too; this one is exact.
func FrequentItems(input syntax.Query, columns []syntax.Expr, support float64) syntax.Query {
	chosen := &syntax.Select{Input: input, Items: columns}
	return &syntax.Derived{Input: chosen, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		if !(support >= 1e-4 && support <= 1) {
			return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "The support must be from 0.0001 to 1, not %v.", support)
		}
		result := syntax.OneRow()
		for i, f := range schema {
			value, count, total := &syntax.Positional{Index: 0}, &syntax.Positional{Index: 1}, &syntax.Positional{Index: 2}
			counts := &syntax.Select{Input: input, GroupBy: &syntax.GroupBy{Keys: columns[i : i+1], InOutput: true}, Items: []syntax.Expr{syntax.Func("count", syntax.Int(1))}}
			shares := &syntax.Select{Input: counts, Items: []syntax.Expr{value, count, &syntax.Over{Func: syntax.Func("sum", count), Window: &syntax.WindowSpec{}}}}
			frequent := &syntax.Filter{Input: shares, Condition: syntax.Func(">=", count, syntax.Func("*", total, double(support)))}
			// The struct keeps a frequent NULL, which collect_list would drop.
			items := &syntax.Extract{Value: syntax.Func("collect_list", syntax.Func("named_struct", syntax.String("item"), value)), Key: syntax.String("item")}
			result = &syntax.Join{Left: result, Right: &syntax.Select{Input: frequent, Items: []syntax.Expr{syntax.As(items, f.Name+"_freqItems")}}}
		}
		return result, nil
	}}
}

// Stratum is the share to keep of the rows that have one value.
type Stratum struct {
	Value    *syntax.Literal
	Fraction float64
}

// SampleBy keeps a random share of each stratum, and no other row.
func SampleBy(input syntax.Query, column syntax.Expr, seed int64, strata []Stratum) syntax.Query {
	return &syntax.Derived{Input: input, Build: func(input syntax.Query, _ types.Schema, _ []syntax.Expr) (syntax.Query, error) {
		fraction := syntax.Func("when", syntax.Bool(false), double(0))
		for _, s := range strata {
			if !(s.Fraction >= 0 && s.Fraction <= 1) {
				return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "A fraction must be from 0 to 1, not %v.", s.Fraction)
			}
			fraction.Args = append(fraction.Args, syntax.Func("<=>", column, s.Value), double(s.Fraction))
		}
		draw := syntax.Func("rand", &syntax.Literal{Value: vector.Of(types.Long, seed)})
		return &syntax.Filter{Input: input, Condition: syntax.Func("<", draw, fraction)}, nil
	}}
}
