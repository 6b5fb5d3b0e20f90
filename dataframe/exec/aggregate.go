package exec

import (
	"context"
	"slices"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/function"
	"tarn/dataframe/function/aggregate"
	"tarn/dataframe/keytable"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// grouping is an aggregation as the engine runs it. Its input batches hold
// inputs: the keys, then each call's arguments and filter.
type grouping struct {
	inputs   []plan.Expr
	keyTypes []*types.Type
	calls    []groupedCall
	// ordered is set if some call must see its rows in order.
	ordered bool
}

type groupedCall struct {
	*function.Aggregate
	// The arguments are inputs first to end. A filter follows them.
	first, end int
	filtered   bool
	// deferred is set if a distinctPass brings the call its rows.
	deferred bool
}

func newGrouping(keys []plan.Expr, calls []plan.AggregateCall) *grouping {
	g := &grouping{inputs: slices.Clone(keys), keyTypes: typesOf(keys)}
	for _, call := range calls {
		c := groupedCall{Aggregate: call.Func, first: len(g.inputs), end: len(g.inputs) + len(call.Args), filtered: call.Filter != nil}
		if call.Distinct {
			c.Aggregate = aggregate.Distinct(call.Func, typesOf(call.Args))
		}
		g.inputs = append(g.inputs, guarded(call.Args, call.Filter)...)
		g.calls, g.ordered = append(g.calls, c), g.ordered || c.OrderMatters
	}
	return g
}

// guarded returns args and then filter, if there is one. An argument is not
// evaluated for the rows that the filter hides, on which it might fail.
func guarded(args []plan.Expr, filter plan.Expr) []plan.Expr {
	if filter == nil {
		return args
	}
	var exprs []plan.Expr
	for _, arg := range args {
		if len(arg.Children()) > 0 {
			arg = &plan.Case{Parts: []plan.Expr{filter, arg, plan.Null(arg.Type())}}
		}
		exprs = append(exprs, arg)
	}
	return append(exprs, filter)
}

func (q *query) aggregate(ctx context.Context, n *plan.Aggregate) (*flow, error) {
	g := newGrouping(expressions(n.Keys), n.Calls)
	f, err := q.computeUnparted(ctx, n.Input, g.inputs)
	if err != nil {
		return nil, err
	}
	main, distinctMemory := &partials{grouping: g, ctx: ctx, memory: q.account("grouping rows")}, q.account("finding distinct values")
	defer distinctMemory.release()
	passes := deferDistinct(ctx, g, n.Calls, distinctMemory)
	err = f.drain(ctx, q.workers, func(w *worker) table.Emit {
		consumers := []table.Emit{main.consumer(w, f.splits)}
		for _, pass := range passes {
			consumers = append(consumers, pass.tap(w, f.splits))
		}
		return func(b *vector.Batch) error {
			for _, consume := range consumers {
				if err := consume(b); err != nil {
					return err
				}
			}
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	f.release()
	for _, pass := range passes {
		if err := pass.finish(ctx, q.workers, main, f.splits); err != nil {
			return nil, err
		}
	}
	if f, err = main.merged(ctx, q.workers); err != nil {
		return nil, err
	}
	return f.holding(main.memory), nil
}

// deduplicate groups by the keys, and takes the first value of each other column.
func (q *query) deduplicate(ctx context.Context, n *plan.Deduplicate) (*flow, error) {
	grouped := &plan.Aggregate{Input: n.Input}
	for _, key := range n.Keys {
		grouped.Keys = append(grouped.Keys, plan.Define(key.Name, key))
	}
	if len(n.Keys) == 0 {
		return q.limit(ctx, &plan.Limit{Input: n.Input, Count: 1})
	}
	var outputs []plan.Expr
	for _, column := range n.Output() {
		if key := slices.Index(n.Keys, column); key >= 0 {
			outputs = append(outputs, grouped.Keys[key].Column)
			continue
		}
		first := &plan.Column{Name: column.Name, DataType: column.DataType}
		grouped.Calls = append(grouped.Calls, plan.AggregateCall{Column: first, Func: aggregate.First(column.DataType), Args: []plan.Expr{column}})
		outputs = append(outputs, first)
	}
	return q.compute(ctx, grouped, outputs)
}

// groups is one goroutine's table of groups and their running state.
type groups struct {
	*grouping
	// table is nil if there are no keys. There is then always one group.
	table        *keytable.Table
	keys         vector.Batch
	accumulators []function.Accumulator
	mem          vector.Arena
	// charged is the size that the account last heard.
	charged int
}

func (g *grouping) newGroups(ctx context.Context) *groups {
	t := &groups{grouping: g}
	if len(g.keyTypes) > 0 {
		t.table = keytable.New(g.keyTypes)
	}
	for _, keyType := range g.keyTypes {
		t.keys.Columns = append(t.keys.Columns, vector.Empty(keyType))
	}
	for _, call := range g.calls {
		t.accumulators = append(t.accumulators, aggregate.NewAccumulator(ctx, call.Aggregate))
	}
	t.clear()
	return t
}

func (t *groups) clear() {
	if t.keys.Clear(); t.table != nil {
		t.table.Clear()
	} else {
		t.keys.Len = 1
	}
	for _, a := range t.accumulators {
		a.Resize(0)
		a.Resize(t.keys.Len)
	}
}

func (t *groups) size() int {
	size := t.keys.Size()
	if t.table != nil {
		size += t.table.Size()
	}
	for _, a := range t.accumulators {
		size += a.Size()
	}
	return size
}

// locate returns the group of each row of b, which starts with the keys, or nil if there are none.
func (t *groups) locate(b *vector.Batch) []int32 {
	t.mem.Reset()
	if t.table == nil {
		return nil
	}
	ids, fresh := t.table.Insert(b.Columns[:len(t.keyTypes)], b.Len)
	if len(fresh) > 0 {
		for i, column := range t.keys.Columns {
			column.AppendRows(b.Columns[i], fresh)
		}
		t.keys.Len += len(fresh)
		for _, a := range t.accumulators {
			a.Resize(t.keys.Len)
		}
	}
	return ids
}

// update adds a batch of the grouping's inputs.
func (t *groups) update(b *vector.Batch) error {
	all := t.locate(b)
	for i, call := range t.calls {
		if call.deferred {
			continue
		}
		ids, args := all, vector.Batch{Columns: b.Columns[call.first:call.end], Len: b.Len}
		if call.filtered {
			rows := eval.TrueRows(&t.mem, b.Columns[call.end])
			if args = *args.Take(&t.mem, rows); all != nil {
				ids = eval.Pick(&t.mem, all, rows)
			}
		}
		if err := t.accumulators[i].Update(&t.mem, ids, args.Columns, args.Len); err != nil {
			return err
		}
	}
	return nil
}

// export returns the keys and the state of every group, until t is next used.
func (t *groups) export() *vector.Batch {
	t.mem.Reset()
	b, ids := &vector.Batch{Columns: slices.Clone(t.keys.Columns), Len: t.keys.Len}, eval.Sequence(&t.mem, 0, t.keys.Len)
	for _, a := range t.accumulators {
		b.Columns = append(b.Columns, a.Export(&t.mem, ids)...)
	}
	return b
}

// merge adds what another table exported from later rows.
func (t *groups) merge(b *vector.Batch) error {
	ids := t.locate(b)
	if ids == nil {
		ids = make([]int32, b.Len)
	}
	state := b.Columns[len(t.keyTypes):]
	for i, call := range t.calls {
		if err := t.accumulators[i].Merge(ids, state[:len(call.StateTypes)]); err != nil {
			return err
		}
		state = state[len(call.StateTypes):]
	}
	return nil
}

// results emits the keys and values of every group.
func (t *groups) results(_ context.Context, emit table.Emit) error {
	for start := 0; start < t.keys.Len; start += vector.BatchSize {
		t.mem.Reset()
		end := min(start+vector.BatchSize, t.keys.Len)
		b, ids := t.keys.Slice(&t.mem, start, end), eval.Sequence(&t.mem, start, end)
		for i, key := range b.Columns {
			b.Columns[i] = keytable.Normalized(&t.mem, key)
		}
		for _, a := range t.accumulators {
			values, err := a.Result(&t.mem, ids)
			if err != nil {
				return err
			}
			b.Columns = append(b.Columns, values)
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}
