package exec

import (
	"context"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

func (q *query) transform(n *plan.Transform) *flow {
	inputs := make([]table.Split, len(n.Sources))
	for i, source := range n.Sources {
		inputs[i] = func(ctx context.Context, emit table.Emit) (err error) {
			// The outside code may call this on a goroutine of its own.
			defer fault.Recover(&err)
			f, err := q.start(ctx, source)
			if err != nil {
				return err
			}
			return f.inOrder(ctx, q.workers, emit)
		}
	}
	return flowOf(func(ctx context.Context, emit table.Emit) error { return n.Run(ctx, inputs, emit) })
}

// observe aggregates the rows as they pass, a table to each split, and reports when the query ends.
func (q *query) observe(ctx context.Context, n *plan.Observe) (*flow, error) {
	f, err := q.start(ctx, n.Input)
	if err != nil {
		return nil, err
	}
	g, bySplit := newGrouping(nil, n.Calls), make([]*groups, f.splits)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reports = append(q.reports, func(ctx context.Context) error { return report(ctx, n, g, bySplit) })
	return f.then(func(ctx context.Context, emit table.Emit) operator {
		program := eval.Compile(ctx, n.Input.Output(), g.inputs...)
		var t *groups
		return operator{
			begin: func(split int) {
				t = g.newGroups(ctx)
				bySplit[split] = t
				program.StartSplit(split)
			},
			push: func(b *vector.Batch) error {
				inputs, err := program.Run(b)
				if err != nil {
					return err
				}
				if err := t.update(inputs); err != nil {
					return err
				}
				return emit(b)
			},
			end: func() error { t.mem = vector.Arena{}; return nil },
		}
	}), nil
}

func report(ctx context.Context, n *plan.Observe, g *grouping, bySplit []*groups) error {
	total := g.newGroups(ctx)
	for _, t := range bySplit {
		if t == nil {
			continue
		}
		if err := total.merge(t.export()); err != nil {
			return err
		}
	}
	columns := (&plan.Aggregate{Calls: n.Calls}).Output()
	return flowOf(total.results).evaluate(columns, nil, expressions(n.Metrics)).inOrder(ctx, 1, n.Report)
}
