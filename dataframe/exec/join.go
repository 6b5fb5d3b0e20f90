package exec

import (
	"context"
	"sync/atomic"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

// joinSide is one input of a join. Its batches hold the columns that are used
// later, and then any keys that are not among them.
type joinSide struct {
	layout
	node plan.Node
	keys []int
	// outer is set if the side's rows that have no match come out too.
	outer bool
}

func (s *joinSide) keysOf(b *vector.Batch) *vector.Batch {
	keys := &vector.Batch{Len: b.Len}
	for _, place := range s.keys {
		keys.Columns = append(keys.Columns, b.Columns[place])
	}
	return keys
}

// joinColumn says where an output column comes from.
type joinColumn struct {
	build bool
	place int
}

// hashJoin holds one side of a join in memory, for the other to probe. With no
// keys all of its rows are in one bucket, which makes it a nested loop.
type hashJoin struct {
	*plan.Join
	build, probe joinSide
	// output leaves out the mark. tested is the columns that Condition and Unknown read.
	output, tested []joinColumn
	testedColumns  []*plan.Column

	// rows ends in a row of NULLs, to pair with a probe row that has no match.
	rows    *vector.Batch
	nullRow int32
	numbers *joinIndex
	// The rows that have key k are members[bounds[k]:bounds[k+1]].
	bounds, members []int32
	// unique is set if every key has exactly one row, which is then members[k].
	unique bool
	// verdicts is set if build rows come out by whether they matched.
	verdicts []atomic.Uint32
}

// The bits of a row's verdict.
const (
	matched = 1 << iota
	// undecided means that some pair made the join's Unknown NULL.
	undecided
)

// join returns a flow of those of n's columns that are in used, and lists them.
func (q *query) join(ctx context.Context, n *plan.Join, used plan.ColumnSet) (*flow, []*plan.Column, error) {
	j, columns := newHashJoin(n, used)
	f, err := q.computeUnparted(ctx, j.build.node, j.build.exprs)
	if err != nil {
		return nil, nil, err
	}
	memory := q.account("holding one side of a join")
	nulls := emptyBatch(typesOf(j.build.exprs))
	for _, column := range nulls.Columns {
		column.AppendNull()
	}
	nulls.Len = 1
	if j.rows, err = q.hold(ctx, concatenate(f, flowOf(table.SplitOf(nulls))), typesOf(j.build.exprs), memory); err != nil {
		return nil, nil, err
	}
	if err := j.index(ctx, q.workers, memory); err != nil {
		return nil, nil, err
	}
	if f, err = q.compute(ctx, j.prunedProbe(), j.probe.exprs); err != nil {
		return nil, nil, err
	}
	f = f.then(func(ctx context.Context, emit table.Emit) operator {
		return operator{push: j.newProber(ctx, emit).push}
	})
	if j.verdicts != nil {
		f = f.followedBy(j.emitBuildRows)
	}
	return f.holding(memory), columns, nil
}

func newHashJoin(n *plan.Join, used plan.ColumnSet) (*hashJoin, []*plan.Column) {
	j := &hashJoin{Join: n}
	tested := columnsIn(n.Condition, n.Unknown)
	left, right := &j.probe, &j.build
	if n.BuildLeft {
		left, right = right, left
	}
	left.node, left.outer = n.Left, n.Kind == plan.Left || n.Kind == plan.Full || n.Kind == plan.Single
	right.node, right.outer = n.Right, n.Kind == plan.Right || n.Kind == plan.Full
	var columns []*plan.Column
	for _, side := range []*joinSide{left, right} {
		for _, column := range side.node.Output() {
			source := joinColumn{side == &j.build, len(side.exprs)}
			wanted := used[column] && (side == left || j.givesPairs())
			if wanted {
				j.output, columns = append(j.output, source), append(columns, column)
			}
			if tested[column] {
				j.tested, j.testedColumns = append(j.tested, source), append(j.testedColumns, column)
			}
			if wanted || tested[column] {
				side.exprs = append(side.exprs, column)
			}
		}
	}
	for _, key := range n.Keys {
		left.keys, right.keys = append(left.keys, left.place(key.Left)), append(right.keys, right.place(key.Right))
	}
	if n.Kind == plan.Mark {
		columns = append(columns, n.Mark)
	}
	return j, columns
}

// givesPairs is false for the kinds that give each left row at most once, by its verdict.
func (j *hashJoin) givesPairs() bool {
	return j.Kind != plan.Semi && j.Kind != plan.Anti && j.Kind != plan.Mark
}

// index lists the build rows by key. A row that has a NULL key that can match nothing is in no list.
func (j *hashJoin) index(ctx context.Context, workers int, memory *account) error {
	j.nullRow = int32(j.rows.Len - 1)
	ids, count := make([]int32, j.nullRow), 1
	if len(j.Keys) > 0 {
		var err error
		if j.numbers, err = buildIndex(ctx, workers, j.Keys, j.build.keysOf(j.rows), ids, memory); err != nil {
			return err
		}
		count = j.numbers.len()
	}
	j.members = make([]int32, len(ids))
	j.bounds = bucketRows(ids, count, j.members)
	j.members = j.members[:j.bounds[count]]
	j.unique = len(j.members) == count
	if j.build.outer || j.BuildLeft && !j.givesPairs() {
		j.verdicts = make([]atomic.Uint32, len(ids))
	}
	return memory.grow(4 * (len(ids) + len(j.bounds) + len(j.verdicts)))
}

// emitBuildRows gives the build rows that come out by their verdict, once all probing is done.
func (j *hashJoin) emitBuildRows(ctx context.Context, emit table.Emit) error {
	p := j.newProber(ctx, emit)
	p.batch = emptyBatch(typesOf(j.probe.exprs))
	for _, column := range p.batch.Columns {
		column.AppendNull()
	}
	for start := 0; start < len(j.verdicts); start += vector.BatchSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.verdicts = p.verdicts[:0]
		for row := start; row < min(start+vector.BatchSize, len(j.verdicts)); row++ {
			p.verdicts = append(p.verdicts, uint8(j.verdicts[row].Load()))
		}
		rows, mark := p.judge(start)
		if err := p.emitPairs(repeatedRow(&p.mem, len(rows), 0), rows, mark); err != nil {
			return err
		}
	}
	return nil
}

// repeatedRow returns n copies of a row number.
func repeatedRow(mem *vector.Arena, n int, row int32) []int32 {
	rows := eval.Positions(mem, n)
	for i := range rows {
		rows[i] = row
	}
	return rows
}

// followedBy returns f with one more split, which starts once all the others have ended.
func (f *flow) followedBy(last table.Split) *flow {
	var unfinished atomic.Int64
	done := make(chan struct{})
	if unfinished.Store(int64(f.splits)); f.splits == 0 {
		close(done)
	}
	counted := f.then(func(_ context.Context, emit table.Emit) operator {
		return operator{push: emit, end: func() error {
			if unfinished.Add(-1) == 0 {
				close(done)
			}
			return nil
		}}
	})
	return concatenate(counted, flowOf(func(ctx context.Context, emit table.Emit) error {
		select {
		case <-done:
			return last(ctx, emit)
		case <-ctx.Done():
			return ctx.Err()
		}
	}))
}
