package exec

import (
	"slices"

	"tarn/dataframe/exec/prune"
	"tarn/dataframe/plan"
	"tarn/dataframe/vector"
)

// mostRangedRows bounds the time spent finding a range, which for a larger build side is seldom narrow.
const mostRangedRows = 1 << 18

// prunedProbe returns the probe side, with its scans told the range of each build key.
func (j *hashJoin) prunedProbe() plan.Node {
	node := j.probe.node
	unmatchedComeOut := j.probe.outer || !j.BuildLeft && (j.Kind == plan.Anti || j.Kind == plan.Mark)
	if unmatchedComeOut || len(j.matches.members) > mostRangedRows {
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
		compare := func(a, b int32) int { return vector.Compare(values, int(a), values, int(b)) }
		low, high := slices.MinFunc(j.matches.members, compare), slices.MaxFunc(j.matches.members, compare)
		node = withCondition(node, prune.Between(j.probe.exprs[j.probe.keys[i]], values.Row(int(low)), values.Row(int(high))))
	}
	return node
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
