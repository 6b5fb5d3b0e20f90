package exec

import (
	"context"
	"slices"
	"sync"

	"tarn/dataframe/order"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// layout lists the expressions that an operator holds, each once.
type layout struct {
	exprs []plan.Expr
}

// place returns e's position, and adds it if it is new.
func (l *layout) place(e plan.Expr) int {
	i := slices.IndexFunc(l.exprs, func(other plan.Expr) bool { return plan.Equal(e, other) })
	if i < 0 {
		i, l.exprs = len(l.exprs), append(l.exprs, e)
	}
	return i
}

func (l *layout) placeAll(exprs []plan.Expr) []int {
	places := make([]int, len(exprs))
	for i, e := range exprs {
		places[i] = l.place(e)
	}
	return places
}

// sorting is an ordering of batches whose first width columns are the output.
type sorting struct {
	layout
	width  int
	by     []plan.SortKey
	places []int
}

func newSorting(columns []*plan.Column, by []plan.SortKey) *sorting {
	s := &sorting{layout: layout{asExprs(columns)}, width: len(columns), by: by}
	for _, key := range by {
		s.places = append(s.places, s.place(key.Expr))
	}
	return s
}

func (s *sorting) keys(b *vector.Batch) []order.Key {
	keys := make([]order.Key, len(s.by))
	for i, key := range s.by {
		keys[i] = order.Key{Values: b.Columns[s.places[i]], Direction: key.Direction}
	}
	return keys
}

// sorted holds a flow of s.exprs, and returns its rows in order.
func (q *query) sorted(ctx context.Context, f *flow, s *sorting, memory *account) (*vector.Batch, []int32, error) {
	held, err := q.hold(ctx, f, typesOf(s.exprs), memory)
	if err != nil {
		return nil, nil, err
	}
	defer memory.shrink(held.Len * (order.BytesPerRow - 4))
	if err := memory.grow(held.Len * order.BytesPerRow); err != nil {
		return nil, nil, err
	}
	rows, err := order.Rows(ctx, q.workers, s.keys(held), held.Len)
	return held, rows, err
}

func (q *query) sort(ctx context.Context, n *plan.Sort) (*flow, error) {
	s := newSorting(n.Output(), n.Keys)
	compute := q.computeUnparted
	if n.WithinParts {
		compute = q.compute
	}
	f, err := compute(ctx, n.Input, s.exprs)
	if err != nil {
		return nil, err
	}
	// Where the user chose no parts, a write may join any splits, and only a full sort leaves every file sorted.
	if !n.WithinParts || !f.parted {
		memory := q.account("sorting")
		held, rows, err := q.sorted(ctx, f, s, memory)
		if err != nil {
			return nil, err
		}
		return flowOfRows(columnsOf(held, 0, s.width), rows).holding(memory), nil
	}
	return parts(f.splits, func(part int) table.Split {
		return func(ctx context.Context, emit table.Emit) error {
			memory := q.account("sorting")
			defer memory.release()
			held, rows, err := q.sorted(ctx, f.section(part, part+1), s, memory)
			if err != nil {
				return err
			}
			return takeRows(columnsOf(held, 0, s.width), rows)(ctx, emit)
		}
	}), nil
}

// mostTopRows is the largest limit for which keeping the best rows beats sorting them all.
const mostTopRows = 1 << 20

// top returns the first count rows of a sort, and holds few more than that.
func (q *query) top(ctx context.Context, n *plan.Sort, count int) (*flow, error) {
	s, memory := newSorting(n.Output(), n.Keys), q.account("sorting")
	f, err := q.computeUnparted(ctx, n.Input, s.exprs)
	if err != nil {
		return nil, err
	}
	// A last column holds each row's split, which settles ties between workers.
	columnTypes := append(typesOf(s.exprs), types.Int)
	var mu sync.Mutex
	var all []*leaders
	err = f.drain(ctx, q.workers, func(w *worker) table.Emit {
		l := &leaders{sorting: s, count: count, rows: emptyBatch(columnTypes)}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, l)
		return func(b *vector.Batch) error {
			if err := l.add(w, b); err != nil {
				return err
			}
			return memory.resize(&l.charged, l.rows.Size())
		}
	})
	if err != nil {
		return nil, err
	}
	f.release()
	held := emptyBatch(columnTypes)
	for _, l := range all {
		held.Append(l.rows)
	}
	rows, err := order.Rows(ctx, q.workers, append(s.keys(held), order.Key{Values: held.Columns[len(s.exprs)]}), held.Len)
	return flowOfRows(columnsOf(held, 0, s.width), rows[:min(count, len(rows))]), err
}

// leaders is the rows that one worker has seen that may be among the first count.
type leaders struct {
	*sorting
	count int
	rows  *vector.Batch
	// threshold, once set, is a row that count rows are known to be no later than.
	threshold *order.Threshold
	charged   int
}

func (l *leaders) add(w *worker, b *vector.Batch) error {
	if l.threshold == nil {
		for i, column := range b.Columns {
			l.rows.Columns[i].AppendAll(column)
		}
		l.rows.Len += b.Len
	} else {
		rows := l.threshold.Before(l.keys(b))
		for i, column := range b.Columns {
			l.rows.Columns[i].AppendRows(column, rows)
		}
		l.rows.Len += len(rows)
	}
	for splits := l.rows.Columns[len(b.Columns)]; splits.Len < l.rows.Len; {
		vector.Append(splits, int32(w.split))
	}
	if l.rows.Len < 2*l.count+256 {
		return nil
	}
	rows, err := order.Rows(w.ctx, 1, l.keys(l.rows), l.rows.Len)
	if err != nil {
		return err
	}
	if l.rows = l.rows.Take(nil, rows[:l.count]); l.threshold == nil {
		l.threshold = new(order.Threshold)
	}
	l.threshold.Set(l.keys(l.rows), l.count-1)
	return nil
}
