package exec

import (
	"context"

	"tarn/dataframe/plan"
	"tarn/dataframe/table"
)

func scan(ctx context.Context, n *plan.Scan) (*flow, error) {
	splits, err := n.Table.Scan(ctx, table.Request{Columns: n.Fields})
	return flowOf(splits...), err
}

// compute returns the flow of exprs over input's rows. A Filter is run in the
// same step, so that it gathers no column that exprs leave unused.
func (q *query) compute(ctx context.Context, input plan.Node, exprs []plan.Expr) (*flow, error) {
	var condition plan.Expr
	if filter, ok := input.(*plan.Filter); ok {
		input, condition = filter.Input, filter.Condition
	}
	f, err := q.start(ctx, input)
	if err != nil {
		return nil, err
	}
	return f.evaluate(input.Output(), condition, exprs), nil
}

func (q *query) union(ctx context.Context, n *plan.Union) (*flow, error) {
	flows := make([]*flow, len(n.Branches))
	for i, branch := range n.Branches {
		var err error
		if flows[i], err = q.start(ctx, branch); err != nil {
			return nil, err
		}
	}
	return concatenate(flows...), nil
}

func expressions(items []plan.Named) []plan.Expr {
	exprs := make([]plan.Expr, len(items))
	for i, item := range items {
		exprs[i] = item.Expr
	}
	return exprs
}

func asExprs(columns []*plan.Column) []plan.Expr { return expressions(plan.PassOn(columns)) }
