package optimize

import (
	"context"
	"slices"

	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

// perRow runs a lateral join the plain way: for each left row, it puts the row's
// values into the right side as literals, and runs that. It is slow, and right
// for every plan.
func (o *optimizer) perRow(join plan.Join) plan.Node {
	left, output := join.Left, join.Output()
	join.Left = plan.OneRow()
	// The values travel as columns of the source, so that a query further out can still see which it supplies.
	params := plan.OuterColumns(&join)
	var values []plan.Named
	for _, param := range params {
		values = append(values, plan.Define(param.Name, param))
	}
	width := len(left.Output())
	run := func(ctx context.Context, inputs []table.Split, emit table.Emit) error {
		runner := *o
		runner.ctx = ctx
		var mem vector.Arena
		return inputs[0](ctx, func(b *vector.Batch) error {
			for row := range b.Len {
				literals := make(map[*plan.Column]plan.Expr, len(params))
				for i, param := range params {
					literals[param] = &plan.Literal{Value: b.Columns[width+i].Row(row)}
				}
				right, err := runner.run(plan.SubstituteAll(&join, literals))
				if err != nil {
					return err
				}
				mem.Reset()
				out := (&vector.Batch{Columns: b.Columns[:width]}).Take(&mem, slices.Repeat([]int32{int32(row)}, right.Len))
				out.Columns = append(out.Columns, right.Columns...)
				if err := table.SplitOf(out)(ctx, emit); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return &plan.Transform{Label: "Subquery run for each row", Sources: []plan.Node{extended(left, values...)}, Columns: output, Run: run}
}
