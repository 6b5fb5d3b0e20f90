package optimize

import (
	"slices"

	"tarn/dataframe/analyze"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// unnest rewrites a join whose right side may use the left side's columns, by
// pulling the conditions that use them up into the join.
//
//	Join left, (Aggregate sum(v) ← Filter k = left.k ← t)
//	→ Join left, (Aggregate by k giving sum(v) ← t) on k = left.k
//
// What cannot be rewritten so is run once for each left row; see perRow.
func (o *optimizer) unnest(lateral *plan.Join) (plan.Node, error) {
	join := *lateral
	join.Lateral = false
	c := &correlation{optimizer: o, outer: plan.SetOf(join.Left.Output())}
	if !c.correlated(join.Right) {
		return &join, nil
	}
	if node := c.unnest(join); node != nil && c.err == nil {
		return exactly(node, join.Output()), nil
	}
	return o.perRow(join), c.err
}

// correlation is the work of freeing a plan from the outer columns. Its methods return nil where they cannot.
type correlation struct {
	*optimizer
	outer plan.ColumnSet
	err   error
}

func (c *correlation) call(name string, args ...plan.Expr) plan.Expr {
	e, err := c.apply(name, args...)
	if err != nil {
		c.err = err
		return plan.Null(types.Boolean)
	}
	return e
}

func (c *correlation) correlated(n plan.Node) bool {
	return slices.ContainsFunc(plan.OuterColumns(n), func(column *plan.Column) bool { return c.outer[column] })
}

func (c *correlation) usesOuter(n plan.Node) bool {
	return slices.ContainsFunc(plan.Exprs(n), c.outer.Meets)
}

func (c *correlation) unnest(join plan.Join) plan.Node {
	if join.Kind == plan.Semi || join.Kind == plan.Anti || join.Kind == plan.Mark {
		if join.Condition == nil && join.Unknown == nil {
			join.Right = existence(join.Right)
		}
		return c.joined(join, join.Right)
	}
	// The projections at the top of the right side move above the join, where outer columns are at hand.
	results, base := plan.PassOn(join.Right.Output()), join.Right
	for {
		project, ok := base.(*plan.Project)
		if !ok || hasVolatile(project) {
			break
		}
		results, base = substituted(results, definitions(project.Items)), project.Input
	}
	aggregate, _ := base.(*plan.Aggregate)
	generate, _ := base.(*plan.Generate)
	padded := join.Kind != plan.Inner
	var node plan.Node
	switch {
	case aggregate != nil && len(aggregate.Keys) == 0 && (!padded || join.Condition == nil):
		node, results = c.overAggregate(join.Left, aggregate, results)
	case generate != nil && isOneRow(generate.Input) && (!padded || join.Kind == plan.Left && join.Condition == nil && base == join.Right):
		node = &plan.Generate{Input: join.Left, Func: generate.Func, Args: generate.Args, Outer: generate.Outer || padded, Columns: generate.Columns}
	default:
		if join.Condition != nil {
			join.Condition = plan.Substitute(join.Condition, definitions(results))
		}
		if padded {
			base, results = nullUnlessMatched(base, results)
		}
		node, join.Condition = c.joined(join, base), nil
	}
	if node == nil {
		return nil
	}
	return filtered(&plan.Project{Input: node, Items: append(plan.PassOn(join.Left.Output()), results...)}, plan.Conjuncts(join.Condition))
}

// existence strips what cannot change whether a plan has a row.
func existence(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Project:
		return existence(n.Input)
	case *plan.Sort:
		return existence(n.Input)
	case *plan.Limit:
		if n.Count != 0 && n.Offset == 0 {
			return existence(n.Input)
		}
	}
	return n
}

func isOneRow(n plan.Node) bool {
	scan, ok := n.(*plan.Scan)
	if !ok {
		return false
	}
	memory, ok := scan.Table.(*table.Memory)
	return ok && len(scan.Columns) == 0 && memory.Len() == 1
}

func substituted(items []plan.Named, values map[*plan.Column]plan.Expr) []plan.Named {
	items = slices.Clone(items)
	for i, item := range items {
		items[i].Expr = plan.Substitute(item.Expr, values)
	}
	return items
}

// nullUnlessMatched keeps a result that is computed above an outer join NULL where the join found nothing.
func nullUnlessMatched(base plan.Node, results []plan.Named) (plan.Node, []plan.Named) {
	matched, own := plan.Define("matched", plan.Bool(true)), plan.SetOf(base.Output())
	results = slices.Clone(results)
	for i, item := range results {
		if column, ok := item.Expr.(*plan.Column); !ok || !own[column] {
			results[i].Expr = &plan.Case{Parts: []plan.Expr{matched.Column, item.Expr, plan.Null(item.Expr.Type())}}
		}
	}
	return extended(base, matched), results
}

func (c *correlation) joined(join plan.Join, right plan.Node) plan.Node {
	right, conditions := c.pull(right)
	if right == nil {
		return nil
	}
	join.Right, join.Condition = right, plan.And(append(conditions, plan.Conjuncts(join.Condition)...)...)
	return &join
}

// overAggregate joins an aggregate that has no keys. It has a row even for no
// input, so a left row with no match takes the values that no input gives: 0 for a count.
func (c *correlation) overAggregate(left plan.Node, aggregate *plan.Aggregate, results []plan.Named) (plan.Node, []plan.Named) {
	grouped, conditions := c.pullThroughAggregate(aggregate)
	if grouped == nil {
		return nil, nil
	}
	matched := plan.Define("matched", plan.Bool(true))
	right, values := extended(grouped, matched), map[*plan.Column]plan.Expr{}
	for i, call := range aggregate.Calls {
		accumulator := call.Func.NewAccumulator()
		accumulator.Resize(1)
		empty, err := accumulator.Result(nil, []int32{0})
		if err != nil {
			return nil, nil
		}
		// The result gets a column of its own, because the old one may be defined anew above the join.
		found := plan.Define(call.Column.Name, call.Column)
		right.Items[len(grouped.Keys)+i], values[call.Column] = found, found.Column
		if !empty.IsNull(0) {
			values[call.Column] = &plan.Case{Parts: []plan.Expr{matched.Column, found.Column, &plan.Literal{Value: empty.Row(0)}}}
		}
	}
	return &plan.Join{Kind: plan.Left, Left: left, Right: right, Condition: plan.And(conditions...)}, substituted(results, values)
}

// pull returns a plan that uses no outer column, and the conditions under which its rows are n's.
func (c *correlation) pull(n plan.Node) (plan.Node, []plan.Expr) {
	if !c.correlated(n) {
		return n, nil
	}
	switch n := n.(type) {
	case *plan.Filter:
		input, conditions := c.pull(n.Input)
		if input == nil || hasVolatile(n) {
			return nil, nil
		}
		outer, inner := partition(plan.Conjuncts(n.Condition), c.outer.Meets)
		return filtered(input, inner), append(conditions, outer...)
	case *plan.Project:
		input, conditions := c.pull(n.Input)
		if input == nil || c.usesOuter(n) {
			return nil, nil
		}
		available, passed := plan.SetOf(input.Output()), plan.SetOf(n.Output())
		needed, _ := partition(plan.Uses(conditions...), func(column *plan.Column) bool { return available[column] && !passed[column] })
		return &plan.Project{Input: input, Items: slices.Concat(n.Items, plan.PassOn(needed))}, conditions
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			if grouped, conditions := c.pullThroughAggregate(n); grouped != nil {
				return grouped, conditions
			}
		}
	case *plan.Sort:
		if input, conditions := c.pull(n.Input); input != nil && !c.usesOuter(n) {
			return n.WithInputs([]plan.Node{input}), conditions
		}
	case *plan.Limit:
		return c.pullThroughLimit(n)
	case *plan.Join:
		return c.pullThroughJoin(n)
	}
	return nil, nil
}

// keys pulls conditions out of n for a node that must then work on each outer
// row's share by itself. That is possible if each condition is inner = outer:
// the inner values become keys, and the conditions come back in terms of them.
func (c *correlation) keys(n plan.Node) (input plan.Node, keys []plan.Named, conditions []plan.Expr) {
	input, conditions = c.pull(n)
	if input == nil {
		return nil, nil, nil
	}
	inner := plan.SetOf(input.Output())
	for i, condition := range conditions {
		if !inner.Meets(condition) {
			continue
		}
		key, ok := asKey(condition, c.outer, inner)
		if !ok {
			return nil, nil, nil
		}
		named := plan.Define("key", key.Right)
		keys, conditions[i] = append(keys, named), condition.WithChildren([]plan.Expr{key.Left, named.Column})
	}
	return input, keys, conditions
}

func (c *correlation) pullThroughAggregate(n *plan.Aggregate) (*plan.Aggregate, []plan.Expr) {
	input, keys, conditions := c.keys(n.Input)
	if input == nil || c.usesOuter(n) {
		return nil, nil
	}
	return &plan.Aggregate{Input: input, Keys: slices.Concat(n.Keys, keys), Calls: n.Calls}, conditions
}

// pullThroughLimit keeps the first rows for each key, by numbering them.
func (c *correlation) pullThroughLimit(n *plan.Limit) (plan.Node, []plan.Expr) {
	source, order := n.Input, []plan.SortKey(nil)
	if sort, ok := source.(*plan.Sort); ok && !c.usesOuter(sort) {
		source, order = sort.Input, sort.Keys
	}
	input, keys, conditions := c.keys(source)
	if input == nil || n.FromEnd {
		return nil, nil
	}
	var partitionBy []plan.Expr
	for _, key := range keys {
		partitionBy = append(partitionBy, key.Column)
	}
	numbered, err := analyze.NumberRows(c.settings, extended(input, keys...), partitionBy, order)
	if err != nil {
		c.err = err
		return nil, nil
	}
	number := numbered.Calls[0].Column
	within := []plan.Expr{c.call(">", number, &plan.Literal{Value: vector.Of(types.Long, n.Offset)})}
	if n.Count != plan.NoLimit {
		within = append(within, c.call("<=", number, &plan.Literal{Value: vector.Of(types.Long, n.Offset+n.Count)}))
	}
	return filtered(numbered, within), conditions
}

func (c *correlation) pullThroughJoin(n *plan.Join) (plan.Node, []plan.Expr) {
	keepsLeft := n.Kind != plan.Right && n.Kind != plan.Full
	if n.Kind != plan.Inner && (!keepsLeft || c.usesOuter(n) || c.correlated(n.Right)) {
		return nil, nil
	}
	join := *n
	var fromLeft, fromRight []plan.Expr
	join.Left, fromLeft = c.pull(n.Left)
	join.Right, fromRight = c.pull(n.Right)
	if join.Left == nil || join.Right == nil {
		return nil, nil
	}
	outer, inner := partition(plan.Conjuncts(n.Condition), c.outer.Meets)
	join.Condition = plan.And(inner...)
	return &join, slices.Concat(fromLeft, fromRight, outer)
}
