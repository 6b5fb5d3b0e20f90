package optimize

import (
	"slices"

	"tarn/dataframe/plan"
)

// tidy removes the steps that the other rules leave over, given a node whose inputs are tidy.
//
//	Project a ← Project x + 1 AS a, y   →   Project x + 1 AS a
//	Limit ← Project ← Sort              →   Project ← Limit ← Sort
//	Aggregate ← Sort                    →   Aggregate
func tidy(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Project:
		if inner, ok := n.Input.(*plan.Project); ok && (onlyRenames(inner) || onlyRenames(n) && !repeats(n)) {
			return tidy(&plan.Project{Input: inner.Input, Items: substituted(n.Items, definitions(inner.Items))})
		}
		if len(definitions(n.Items)) == 0 {
			return exactly(n.Input, n.Output())
		}
	case *plan.Limit:
		if project, ok := n.Input.(*plan.Project); ok && !hasVolatile(project) {
			return project.WithInputs([]plan.Node{tidy(n.WithInputs([]plan.Node{project.Input}))})
		}
	case *plan.Aggregate:
		// With keys, the order of the input shows in the order of the groups, which some users lean on.
		if len(n.Keys) == 0 && !hasVolatile(n) && !slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool { return call.Func.OrderMatters }) {
			return plan.MapInputs(n, unsorted)
		}
	}
	return n
}

func onlyRenames(n *plan.Project) bool {
	return !slices.ContainsFunc(n.Items, func(item plan.Named) bool { _, ok := item.Expr.(*plan.Column); return !ok })
}

func repeats(n *plan.Project) bool { return len(plan.Uses(plan.Exprs(n)...)) < len(n.Items) }

// unsorted returns n's rows in any order.
func unsorted(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Sort:
		return unsorted(n.Input)
	case *plan.Project, *plan.Filter:
		if !hasVolatile(n) {
			return plan.MapInputs(n, unsorted)
		}
	}
	return n
}
