package frame

import (
	"strconv"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// Summary gives a row of text for each statistic, over the columns that are
// numbers or strings. With no statistics, it gives Spark's usual eight.
func Summary(input syntax.Query, statistics []string) syntax.Query {
	if len(statistics) == 0 {
		statistics = []string{"count", "mean", "stddev", "min", "25%", "50%", "75%", "max"}
	}
	return &syntax.Derived{Input: input, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		// One pass computes every cell, and inline deals them out into rows.
		var rows []syntax.Expr
		for _, name := range statistics {
			// Spark declares every cell nullable.
			cells := []syntax.Expr{syntax.String("summary"), syntax.Func("nullif", syntax.String(name), as(syntax.Null(), types.String))}
			for i, f := range schema {
				if !f.Type.IsNumeric() && f.Type.Kind != types.KindString {
					continue
				}
				value, err := statistic(name, f.Type, columns[i])
				if err != nil {
					return nil, err
				}
				cells = append(cells, syntax.String(f.Name), &syntax.Cast{Value: value, Type: types.String, Try: true})
			}
			rows = append(rows, syntax.Func("named_struct", cells...))
		}
		table := &syntax.Select{Input: input, GroupBy: &syntax.GroupBy{}, Items: []syntax.Expr{syntax.Func("array", rows...)}}
		return &syntax.Select{Input: table, Items: []syntax.Expr{syntax.Func("inline", &syntax.Positional{})}}, nil
	}}
}

func statistic(name string, t *types.Type, column syntax.Expr) (syntax.Expr, error) {
	number := column
	if t.Kind == types.KindString {
		number = &syntax.Cast{Value: column, Type: types.Double, Try: true}
	}
	if digits, isPercentile := strings.CutSuffix(name, "%"); isPercentile {
		percent, err := strconv.ParseFloat(digits, 64)
		if err != nil || !(percent >= 0 && percent <= 100) {
			return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE", "A percentile is from 0%% to 100%%, not %s.", name)
		}
		return syntax.Func("percentile_approx", number, double(percent/100)), nil
	}
	switch lower := strings.ToLower(name); lower {
	case "count", "min", "max", "approx_count_distinct":
		return syntax.Func(lower, column), nil
	case "count_distinct":
		return &syntax.Call{Name: "count", Args: []syntax.Expr{column}, Distinct: true}, nil
	case "mean", "stddev":
		return syntax.Func(lower, number), nil
	}
	return nil, fault.IllegalArgument.New("INVALID_PARAMETER_VALUE",
		"%q is not a statistic. Choose from count, count_distinct, approx_count_distinct, mean, stddev, min, max and percentiles such as 75%%.", name)
}
