// Package order sorts rows by several keys, stably and in parallel. Start at Rows.
//
// Each key is read as a sequence of 64-bit words whose unsigned order is the
// key's order. Rows are radix-sorted by the first word, and only the runs that
// tie go on to the next.
package order

import (
	"context"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/vector"
)

// Key is one column to sort by, in any encoding.
type Key struct {
	Values *vector.Vector
	function.Direction
}

// BytesPerRow is the memory that Rows needs.
const BytesPerRow = 2*16 + 4

// Compare orders row i of k against row j of other, which has the same type.
func (k Key) Compare(i int, other *vector.Vector, j int) int {
	order := vector.Compare(k.Values, i, other, j)
	if k.Values.IsNull(i) || other.IsNull(j) {
		if k.NullsFirst {
			return order
		}
		return -order
	}
	if k.Descending {
		return -order
	}
	return order
}

type entry struct {
	word uint64
	row  int32
}

const (
	// insertionRows is the longest run for which insertion sort beats a radix pass.
	insertionRows = 32
	// taskRows is the shortest run worth a goroutine, or a look at the context.
	taskRows = 1 << 14
	// stepRows is how many rows a long loop covers between looks at the context.
	stepRows = 1 << 18
)

type sorter struct {
	ctx   context.Context
	keys  []Key
	tasks errgroup.Group
}

// position says which word of which key a run is being sorted by.
type position struct {
	key int
	// depth is the number of words of the key that tie. Before the first comes the split of NULLs from values.
	depth int
}

// Rows returns the numbers of n rows in sorted order. Ties keep their order.
func Rows(ctx context.Context, workers int, keys []Key, n int) (_ []int32, err error) {
	s := &sorter{ctx: ctx}
	for _, key := range keys {
		if key.Values.IsConstant() {
			continue
		}
		if key, err = ranked(ctx, workers, key); err != nil {
			return nil, err
		}
		s.keys = append(s.keys, key)
	}
	entries := make([]entry, n)
	for i := range entries {
		entries[i].row = int32(i)
	}
	s.tasks.SetLimit(workers - 1)
	func() {
		defer fault.Recover(&err)
		s.sortFrom(entries, make([]entry, n), position{})
	}()
	if failure := s.tasks.Wait(); failure != nil {
		return nil, failure
	}
	rows := make([]int32, n)
	for i, e := range entries {
		rows[i] = e.row
	}
	if err != nil {
		return nil, err
	}
	return rows, ctx.Err()
}

// sortFrom sorts a run whose rows tie on everything before at. spare is as long as run.
func (s *sorter) sortFrom(run, spare []entry, at position) {
	// Words on which the whole run ties are passed in a loop, since long equal strings have many.
	for len(run) > 1 && at.key < len(s.keys) {
		key := s.keys[at.key]
		if key.Values.Type.IsNested() {
			s.sortByComparing(run, at.key)
			return
		}
		if at.depth == 0 && key.Values.Nulls != nil {
			var nulls []entry
			nulls, run = splitNulls(run, spare, key)
			s.sortFrom(nulls, spare[len(run):], position{key: at.key + 1})
			if spare = spare[:len(run)]; len(run) < 2 {
				return
			}
		}
		for part := range slices.Chunk(run, stepRows) {
			if len(run) >= taskRows && s.ctx.Err() != nil {
				return
			}
			loadWords(part, key, at.depth)
		}
		if low, high := wordRange(run); low != high {
			s.sortWords(run, spare, at)
			return
		}
		at = s.after(at, run[0].word)
	}
}

// after returns what to sort by next, among rows that tie on this word.
func (s *sorter) after(at position, word uint64) position {
	if hasMoreWords(s.keys[at.key], at.depth, word) {
		return position{at.key, at.depth + 1}
	}
	return position{key: at.key + 1}
}

// splitNulls moves the NULLs to their end of run, and returns both parts.
func splitNulls(run, spare []entry, key Key) (nulls, values []entry) {
	front, back := run[:0], spare[:0]
	for _, e := range run {
		if key.Values.Nulls[e.row] == key.NullsFirst {
			front = append(front, e)
		} else {
			back = append(back, e)
		}
	}
	copy(run[len(front):], back)
	if key.NullsFirst {
		return front, run[len(front):]
	}
	return run[len(front):], front
}

func wordRange(run []entry) (low, high uint64) {
	low, high = run[0].word, run[0].word
	for _, e := range run {
		low, high = min(low, e.word), max(high, e.word)
	}
	return low, high
}

// sortWords sorts a run by the words loaded into it, and then its ties by what follows.
func (s *sorter) sortWords(run, spare []entry, at position) {
	if len(run) <= insertionRows {
		s.insertionSort(run, spare, at)
		return
	}
	low, high := wordRange(run)
	if low == high {
		s.sortFrom(run, spare, s.after(at, low))
		return
	}
	// About four rows to a bucket, but no more buckets than the cache can feed.
	width := min(bits.Len(uint(len(run)))-2, 11)
	shift := uint(max(bits.Len64(high-low)-width, 0)) & 63
	if width <= 6 {
		var ends [1 << 6]int32
		s.distribute(run, spare, at, low, shift, ends[:(high-low)>>shift+1])
	} else {
		s.distributeWidely(run, spare, at, low, shift, int((high-low)>>shift+1))
	}
}

// distributeWidely keeps the large table of counts off the stack of the many small runs.
//
//go:noinline
func (s *sorter) distributeWidely(run, spare []entry, at position, low uint64, shift uint, buckets int) {
	var ends [1 << 11]int32
	s.distribute(run, spare, at, low, shift, ends[:buckets])
}

func (s *sorter) distribute(run, spare []entry, at position, low uint64, shift uint, ends []int32) {
	shift &= 63
	for _, e := range run {
		ends[(e.word-low)>>shift]++
	}
	var start int32
	for bucket, count := range ends {
		ends[bucket] = start
		start += count
	}
	for part := range slices.Chunk(run, stepRows) {
		if len(run) >= taskRows && s.ctx.Err() != nil {
			return
		}
		for _, e := range part {
			bucket := (e.word - low) >> shift
			spare[ends[bucket]] = e
			ends[bucket]++
		}
	}
	copy(run, spare)
	start = 0
	for _, end := range ends {
		switch size := end - start; {
		case size < 2:
		case len(run) >= taskRows && s.ctx.Err() != nil:
			return
		case size < taskRows/16 || len(run) < taskRows || !s.share(run[start:end], spare[start:end], at):
			s.sortWords(run[start:end], spare[start:end], at)
		}
		start = end
	}
}

// share hands a run to another goroutine, if a worker is free.
func (s *sorter) share(run, spare []entry, at position) bool {
	return s.tasks.TryGo(func() (err error) {
		defer fault.Recover(&err)
		s.sortWords(run, spare, at)
		return nil
	})
}

func (s *sorter) insertionSort(run, spare []entry, at position) {
	for i := 1; i < len(run); i++ {
		e, j := run[i], i
		for ; j > 0 && run[j-1].word > e.word; j-- {
			run[j] = run[j-1]
		}
		run[j] = e
	}
	for start, end := 0, 1; start < len(run); start, end = end, end+1 {
		for end < len(run) && run[end].word == run[start].word {
			end++
		}
		if end-start > 1 {
			s.sortFrom(run[start:end], spare[start:end], s.after(at, run[start].word))
		}
	}
}

// sortByComparing sorts a run by the keys from first on, for values that have no words.
func (s *sorter) sortByComparing(run []entry, first int) {
	compared, cancelled := 0, false
	slices.SortFunc(run, func(a, b entry) int {
		if compared++; compared%taskRows == 0 {
			cancelled = s.ctx.Err() != nil
		}
		if cancelled {
			return 0
		}
		for _, key := range s.keys[first:] {
			if order := key.Compare(int(a.row), key.Values, int(b.row)); order != 0 {
				return order
			}
		}
		return int(a.row - b.row)
	})
}
