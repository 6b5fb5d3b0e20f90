package exec

import (
	"math"
	"slices"

	"tarn/dataframe/exec/prune"
	"tarn/dataframe/plan"
	"tarn/dataframe/vector"
)

const (
	// mostListedRows is the largest build side whose keys are all listed for the scan. A larger one gives only their range.
	mostListedRows = 1 << 10
	// These bound the time spent finding a range, which for a larger build side is seldom narrow.
	mostRangedRows, mostRangedIntegers = 1 << 18, 1 << 20
)

// prunedProbe returns the probe side, with its scans told what values each build key has.
func (j *hashJoin) prunedProbe() plan.Node {
	node := j.probe.node
	unmatchedComeOut := j.probe.outer || !j.BuildLeft && (j.Kind == plan.Anti || j.Kind == plan.Mark)
	if unmatchedComeOut || len(j.matches.members) > mostRangedIntegers {
		return node
	}
	if len(j.matches.members) == 0 {
		return withCondition(node, plan.Bool(false))
	}
	for i, key := range j.Keys {
		values := j.rows.Columns[j.build.keys[i]]
		if key.NullSafe || values.Type.IsNested() {
			continue
		}
		if lows, highs := rangesOf(values, j.matches.members); lows != nil {
			node = withCondition(node, prune.Within(j.probe.exprs[j.probe.keys[i]], lows, highs))
		}
	}
	return node
}

// rangesOf returns ranges that hold some rows of values, or nil if finding them is not worth the time.
func rangesOf(values *vector.Vector, rows []int32) (lows, highs *vector.Vector) {
	compare := func(a, b int32) int { return vector.Compare(values, int(a), values, int(b)) }
	lows, highs = vector.Empty(values.Type), vector.Empty(values.Type)
	switch {
	case len(rows) <= mostListedRows:
		lows.AppendRows(values, slices.SortedFunc(slices.Values(rows), compare))
		return lows, lows
	case values.Type.IsIntegral() || values.Type.IsDatetime():
		low, high := int64(math.MaxInt64), int64(math.MinInt64)
		for _, row := range rows {
			value := values.Int(int(row))
			low, high = min(low, value), max(high, value)
		}
		lows.AppendInt(low)
		highs.AppendInt(high)
		return lows, highs
	case len(rows) <= mostRangedRows:
		return values.Row(int(slices.MinFunc(rows, compare))), values.Row(int(slices.MaxFunc(rows, compare)))
	}
	return nil, nil
}

// withCondition lets the scans below n skip data that can give only rows that fail condition.
func withCondition(n plan.Node, condition plan.Expr) plan.Node {
	if plan.IsVolatile(condition) {
		return n
	}
	switch n := n.(type) {
	case *plan.Scan:
		scan := *n
		scan.Prune = append(slices.Clip(n.Prune), condition)
		return &scan
	case *plan.Filter:
		if !plan.IsVolatile(n.Condition) {
			return &plan.Filter{Input: withCondition(n.Input, condition), Condition: n.Condition}
		}
	case *plan.Project:
		return projectWithCondition(n, condition)
	case *plan.Join:
		// The rows of an inner join that pass come only from rows that pass.
		if n.Kind == plan.Inner {
			return plan.MapInputs(n, func(input plan.Node) plan.Node {
				if !plan.SetOf(input.Output()).Covers(condition) {
					return input
				}
				return withCondition(input, condition)
			})
		}
	}
	return n
}

func projectWithCondition(n *plan.Project, condition plan.Expr) plan.Node {
	renamed := map[*plan.Column]plan.Expr{}
	for _, item := range n.Items {
		if plan.IsVolatile(item.Expr) {
			return n
		}
		if _, ok := item.Expr.(*plan.Column); ok {
			renamed[item.Column] = item.Expr
		}
	}
	for column := range columnsIn(condition) {
		if renamed[column] == nil {
			return n
		}
	}
	return &plan.Project{Input: withCondition(n.Input, plan.Substitute(condition, renamed)), Items: n.Items}
}
