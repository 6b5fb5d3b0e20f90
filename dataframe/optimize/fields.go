package optimize

import (
	"maps"

	"tarn/dataframe/plan"
	"tarn/dataframe/table"
)

// pruneFields tells each scan which fields of its structs are used. No type changes.
//
//	Project s.a ← Filter s.b.c > 1 ← Scan [s]   →   Project s.a ← Filter s.b.c > 1 ← Scan [s{a, b{c}}]
func pruneFields(n plan.Node, above fieldUses) plan.Node {
	uses := maps.Clone(above)
	switch n := n.(type) {
	case *plan.Project:
		for _, item := range n.Items {
			uses.add(item.Expr, above[item.Column])
		}
	case *plan.Scan, *plan.Filter, *plan.Aggregate, *plan.Join, *plan.Sort, *plan.Limit,
		*plan.Window, *plan.Generate, *plan.Expand, *plan.Sample, *plan.Repartition:
		for _, e := range plan.Exprs(n) {
			uses.add(e, nil)
		}
	default:
		// The other nodes use columns that none of their expressions name.
		return plan.MapInputs(n, pruneFieldsBelow)
	}
	scan, ok := n.(*plan.Scan)
	if !ok {
		return plan.MapInputs(n, func(input plan.Node) plan.Node { return pruneFields(input, uses.of(input.Output())) })
	}
	narrowed := *scan
	narrowed.Used = make(table.Used)
	for i, column := range scan.Columns {
		narrowed.Used.Add(scan.Fields[i], uses[column])
	}
	return &narrowed
}

// pruneFieldsBelow is pruneFields for a node whose columns are all used whole.
func pruneFieldsBelow(n plan.Node) plan.Node {
	uses := fieldUses{}
	for _, column := range n.Output() {
		uses[column] = nil
	}
	return pruneFields(n, uses)
}

// fieldUses has an entry for each column of which anything is used.
type fieldUses map[*plan.Column]table.Used

// add notes that these fields of e's value are used.
func (u fieldUses) add(e plan.Expr, used table.Used) {
	if column, ok := e.(*plan.Column); ok {
		if before, found := u[column]; found {
			used = before.Union(used)
		}
		u[column] = used
		return
	}
	if args := callOf(e, "$field"); args != nil {
		if position, ok := args[1].(*plan.Literal); ok {
			u.add(args[0], table.Used{int(position.Value.Int(0)): used})
			return
		}
	}
	for _, child := range e.Children() {
		u.add(child, nil)
	}
}

func (u fieldUses) of(columns []*plan.Column) fieldUses {
	some := make(fieldUses, len(columns))
	for _, column := range columns {
		if used, found := u[column]; found {
			some[column] = used
		}
	}
	return some
}
