package exec

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"tarn/dataframe/exec/eval"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
)

const (
	// partitionBits gives enough partitions that one of a large aggregate's tables fits the cache.
	partitionBits = 8
	// smallGroups is the most partial groups that are merged in one table, in order of first appearance.
	smallGroups = 1 << 15
	// A worker's table is emptied at cachedGroups if its rows seldom share a group, and always at mostGroups.
	cachedGroups = 1 << 16
	mostGroups   = 1 << 22
)

// partials gathers what the workers of one aggregate have grouped. A worker
// empties its table into a chunk when the table stops paying; the chunks are then
// merged a hash partition at a time. Chunks are all that spilling need write out.
type partials struct {
	*grouping
	// ctx outlasts the workers, whose tables may give the results.
	ctx    context.Context
	memory *account

	mu      sync.Mutex
	workers []*partialWorker
	chunks  []*chunk
}

// chunk is an exported table.
type chunk struct {
	// split is the last split that gave it rows.
	split int
	rows  *vector.Batch
	// bounds, once set, says where each hash partition starts in rows.
	bounds []int32
}

type partialWorker struct {
	*groups
	split int
	// rows counts those in the table, and total all that the worker has seen.
	rows, total int
	limit       int
}

// consumer returns one worker's consumer of a flow of the grouping's inputs.
func (p *partials) consumer(w *worker, splits int) table.Emit {
	return p.consume(w, 0, splits > 1, (*groups).update)
}

// consume numbers the worker's splits from first. several says that other splits give rows too.
func (p *partials) consume(w *worker, first int, several bool, update func(*groups, *vector.Batch) error) table.Emit {
	t := &partialWorker{groups: p.newGroups(p.ctx), limit: cachedGroups}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers = append(p.workers, t)
	w.atSplitEnd = append(w.atSplitEnd, func() error {
		// Chunks that each come from one split can be merged in the input's order.
		if several && (p.ordered || t.total <= smallGroups) {
			return p.flush(t)
		}
		return nil
	})
	return func(b *vector.Batch) error {
		if err := update(t.groups, b); err != nil {
			return err
		}
		t.split, t.rows, t.total = first+w.split, t.rows+b.Len, t.total+b.Len
		if t.keys.Len >= t.limit {
			// Keys drawn evenly from k values repeat in about groups/2k of the rows, so
			// this keeps growing while the whole table may be under 16 times this one.
			if t.limit >= mostGroups || t.rows-t.keys.Len < t.rows/32 {
				return p.flush(t)
			}
			t.limit *= 2
		}
		return p.memory.resize(&t.charged, t.size())
	}
}

func (p *partials) flush(t *partialWorker) error {
	if t.rows == 0 {
		return nil
	}
	c := &chunk{split: t.split, rows: t.export()}
	if c.rows.Len > smallGroups {
		p.partition(&t.mem, c)
	} else {
		c.rows = c.rows.Clone()
	}
	t.clear()
	t.rows = 0
	p.mu.Lock()
	defer p.mu.Unlock()
	p.chunks = append(p.chunks, c)
	return p.memory.grow(c.rows.Size())
}

// partition copies a chunk's rows to the heap, in the order of their partitions.
func (p *partials) partition(mem *vector.Arena, c *chunk) {
	rows := eval.Positions(mem, c.rows.Len)
	c.bounds = bucketRows(hashPartitions(mem, columnsOf(c.rows, 0, len(p.keyTypes)), partitionBits), 1<<partitionBits, rows)
	c.rows = c.rows.Take(nil, rows)
}

// bucketRows lists the rows in order of their buckets, and stably, leaving out
// those of a negative bucket. It returns where each bucket starts, then where the last ends.
func bucketRows(buckets []int32, count int, rows []int32) []int32 {
	bounds := make([]int32, count+2)
	for _, bucket := range buckets {
		if bucket >= 0 {
			bounds[bucket+2]++
		}
	}
	for i := 2; i < len(bounds); i++ {
		bounds[i] += bounds[i-1]
	}
	for row, bucket := range buckets {
		if bucket >= 0 {
			rows[bounds[bucket+1]] = int32(row)
			bounds[bucket+1]++
		}
	}
	return bounds[:count+1]
}

// merged returns the flow of finished groups.
func (p *partials) merged(ctx context.Context, workers int) (*flow, error) {
	if len(p.workers) == 1 && len(p.chunks) == 0 {
		return flowOf(p.workers[0].results), nil
	}
	err := forEach(ctx, workers, len(p.workers), func(i int) error {
		defer p.memory.shrink(p.workers[i].charged)
		return p.flush(p.workers[i])
	})
	if err != nil {
		return nil, err
	}
	p.workers = nil
	slices.SortStableFunc(p.chunks, func(a, b *chunk) int { return cmp.Compare(a.split, b.split) })
	total := 0
	for _, c := range p.chunks {
		total += c.rows.Len
	}
	splits := 1
	for len(p.keyTypes) > 0 && splits*smallGroups < total && splits < 1<<partitionBits {
		splits *= 2
	}
	if splits > 1 {
		err = forEach(ctx, workers, len(p.chunks), func(i int) error {
			if p.chunks[i].bounds == nil {
				p.partition(nil, p.chunks[i])
			}
			return nil
		})
	}
	return &flow{splits: splits, open: func(w *worker, emit table.Emit) reader {
		t := p.newGroups(w.ctx)
		return func(split int) error {
			if err := p.mergeInto(w.ctx, t, split, splits); err != nil {
				return err
			}
			return t.results(w.ctx, checked(w.ctx, emit))
		}
	}}, err
}

// mergeInto fills t with one of several equal shares of the partitions.
func (p *partials) mergeInto(ctx context.Context, t *groups, share, shares int) error {
	t.clear()
	var mem vector.Arena
	merge := checked(ctx, t.merge)
	for _, c := range p.chunks {
		rows := c.rows
		if width := 1 << partitionBits / shares; shares > 1 {
			mem.Reset()
			rows = rows.Slice(&mem, int(c.bounds[share*width]), int(c.bounds[(share+1)*width]))
		}
		if err := merge(rows); err != nil {
			return err
		}
	}
	return p.memory.resize(&t.charged, t.size())
}
