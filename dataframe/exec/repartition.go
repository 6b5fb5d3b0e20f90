package exec

import (
	"context"
	"slices"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/order"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

// parts returns a flow whose splits the user chose.
func parts(count int, part func(int) table.Split) *flow {
	splits := make([]table.Split, count)
	for i := range splits {
		splits[i] = part(i)
	}
	f := flowOf(splits...)
	f.parted = true
	return f
}

func (q *query) repartition(ctx context.Context, n *plan.Repartition) (*flow, error) {
	switch {
	case n.Count == 0 && n.ByRange != nil:
		return q.sort(ctx, &plan.Sort{Input: n.Input, Keys: n.ByRange})
	case n.Count == 0:
		// The engine picks the parts, so any that the user chose below are forgotten.
		f, err := q.start(ctx, n.Input)
		if err != nil {
			return nil, err
		}
		return f.section(0, f.splits), nil
	case n.Count == 1 || n.Coalesce:
		return q.coalesce(ctx, n)
	}
	s, memory := newSorting(n.Output(), n.ByRange), q.account("repartitioning")
	target := -1
	if n.Target != nil {
		target = s.place(n.Target)
	}
	f, err := q.compute(ctx, n.Input, s.exprs)
	if err != nil {
		return nil, err
	}
	var held *vector.Batch
	var rows, bounds []int32
	if n.ByRange != nil {
		if held, rows, err = q.sorted(ctx, f, s, memory); err != nil {
			return nil, err
		}
		bounds = evenBounds(held.Len, n.Count)
		keepTiesTogether(bounds, rows, s.keys(held))
	} else {
		if held, err = q.hold(ctx, f, typesOf(s.exprs), memory); err != nil {
			return nil, err
		}
		rows, bounds = eval.Sequence(nil, 0, held.Len), evenBounds(held.Len, n.Count)
	}
	if target >= 0 {
		var heap *vector.Arena
		targets := slices.Clone(vector.Values[int32](heap.Flat(held.Columns[target])))
		for row, part := range targets {
			targets[row] = (part%int32(n.Count) + int32(n.Count)) % int32(n.Count)
		}
		bounds = bucketRows(targets, n.Count, rows)
	}
	held = columnsOf(held, 0, s.width)
	return parts(n.Count, func(part int) table.Split { return takeRows(held, rows[bounds[part]:bounds[part+1]]) }).holding(memory), nil
}

// coalesce joins neighbouring splits. It holds no rows, and still reads on every core.
func (q *query) coalesce(ctx context.Context, n *plan.Repartition) (*flow, error) {
	f, err := q.start(ctx, n.Input)
	if err != nil {
		return nil, err
	}
	count := max(min(n.Count, f.splits), 1)
	bounds := evenBounds(f.splits, count)
	return parts(count, func(part int) table.Split {
		return func(ctx context.Context, emit table.Emit) error {
			return f.section(int(bounds[part]), int(bounds[part+1])).inOrder(ctx, (q.workers+count-1)/count, emit)
		}
	}), nil
}

func evenBounds(n, count int) []int32 {
	bounds := make([]int32, count+1)
	for i := range bounds {
		bounds[i] = int32((n*i + count - 1) / count)
	}
	return bounds
}

// keepTiesTogether moves each bound past the sorted rows that tie with the one before it.
func keepTiesTogether(bounds, rows []int32, keys []order.Key) {
	for i := 1; i < len(bounds); i++ {
		at := max(bounds[i], bounds[i-1])
		for at > 0 && int(at) < len(rows) && order.Tie(keys, rows[at], rows[at-1]) {
			at++
		}
		bounds[i] = at
	}
}
