package sketch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// This is the KLL sketch of Karnin, Lang and Liberty, in DataSketches' compact
// layout. The Go library's own cannot read back a sketch whose k is above 255.

const (
	defaultK = 200
	// minLevelWidth is the layout's m, which Spark leaves at its default.
	minLevelWidth = 8
	// maxLevels keeps a weight within 64 bits.
	maxLevels = 61

	kllFamily             = 15
	emptyFlag, singleFlag = 1, 4
)

type number interface{ int64 | float32 | float64 }

// preamble starts every sketch, and is all of an empty one.
type preamble struct {
	Words, Version, Family, Flags uint8
	K                             uint16
	M, _                          uint8
}

// census follows the preamble of a sketch of two values or more.
type census struct {
	N         uint64
	MinK      uint16
	Levels, _ uint8
}

// quantiles keeps a sample in levels. An item of level i stands for 2^i values.
type quantiles[T number] struct {
	// k is 0 until the first sketch merged sets it. minK is the least k that has dropped values.
	k, minK     int
	n           uint64
	least, most T
	levels      [][]T
	// room is how many items fit before the next compaction, or less.
	room int
}

func (q *quantiles[T]) capacity(level int) int {
	depth := float64(len(q.levels) - 1 - level)
	return max(minLevelWidth, int(math.Round(float64(q.k)*math.Pow(2, depth)/math.Pow(3, depth))))
}

func (q *quantiles[T]) totals() (capacity, items int) {
	for i, level := range q.levels {
		capacity, items = capacity+q.capacity(i), items+len(level)
	}
	return capacity, items
}

// compact halves full levels, from the lowest, until the items fit.
func (q *quantiles[T]) compact() {
	for {
		capacity, items := q.totals()
		if q.room = capacity - items; q.room >= 0 {
			return
		}
		i := 0
		for len(q.levels[i]) < q.capacity(i) {
			i++
		}
		if i == len(q.levels)-1 {
			q.levels = append(q.levels, nil)
		}
		level, odd := q.levels[i], len(q.levels[i])%2
		slices.Sort(level[odd:])
		for at := odd + rand.IntN(2); at < len(level); at += 2 {
			q.levels[i+1] = append(q.levels[i+1], level[at])
		}
		q.levels[i] = level[:odd]
	}
}

// cover notes n more values, from least to most.
func (q *quantiles[T]) cover(n uint64, least, most T) {
	if q.n == 0 {
		q.k = cmp.Or(q.k, defaultK)
		q.minK, q.least, q.most, q.levels = q.k, least, most, make([][]T, 1)
	}
	q.n, q.least, q.most = q.n+n, min(q.least, least), max(q.most, most)
}

func (q *quantiles[T]) update(value T) {
	q.cover(1, value, value)
	q.levels[0] = append(q.levels[0], value)
	if q.room--; q.room < 0 {
		q.compact()
	}
}

func (q *quantiles[T]) absorb(other *quantiles[T]) {
	if q.k = cmp.Or(q.k, other.k); other.n == 0 {
		return
	}
	q.cover(other.n, other.least, other.most)
	if len(other.levels) > 1 {
		q.minK = min(q.minK, other.minK)
	}
	for i, level := range other.levels {
		if i == len(q.levels) {
			q.levels = append(q.levels, nil)
		}
		q.levels[i] = append(q.levels[i], level...)
	}
	q.compact()
}

// weight returns how many values are at most limit.
func (q *quantiles[T]) weight(limit T) (total uint64) {
	for i, level := range q.levels {
		for _, item := range level {
			if item <= limit {
				total += 1 << i
			}
		}
	}
	return total
}

func (q *quantiles[T]) rank(value T) float64 { return float64(q.weight(value)) / float64(q.n) }

func (q *quantiles[T]) quantile(rank float64) T {
	items := append(slices.Concat(q.levels...), q.least, q.most)
	slices.Sort(items)
	if rank == 1 {
		return q.most
	}
	// Rounding first keeps 0.3 of 10 values from asking for a fourth.
	wanted := uint64(math.Ceil(math.Round(rank*float64(q.n)*1e7) / 1e7))
	at, _ := slices.BinarySearchFunc(items, wanted, func(item T, wanted uint64) int { return cmp.Compare(q.weight(item), wanted) })
	return items[min(at, len(items)-1)]
}

func (q *quantiles[T]) encode() (data []byte, err error) {
	head := preamble{Words: 2, Version: 1, Family: kllFamily, K: uint16(cmp.Or(q.k, defaultK)), M: minLevelWidth}
	parts := []any{&head}
	switch q.n {
	case 0:
		head.Flags = emptyFlag
	case 1:
		head.Version, head.Flags, parts = 2, singleFlag, append(parts, q.least)
	default:
		// The levels lie at the end of an array of the whole capacity. All but the lowest are sorted.
		capacity, count := q.totals()
		var starts []uint32
		var items []T
		for i, level := range q.levels {
			starts, items = append(starts, uint32(capacity-count+len(items))), append(items, level...)
			if i > 0 {
				slices.Sort(items[len(items)-len(level):])
			}
		}
		head.Words = 5
		parts = append(parts, census{N: q.n, MinK: uint16(q.minK), Levels: uint8(len(q.levels))}, starts, q.least, q.most, items)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		data, err = binary.Append(data, binary.LittleEndian, parts[i])
	}
	return data, err
}

func decodeQuantiles[T number](data []byte) (*quantiles[T], error) {
	ok := true
	take := func(into any) {
		size, err := binary.Decode(data, binary.LittleEndian, into)
		data, ok = data[size:], ok && err == nil
	}
	var head preamble
	take(&head)
	q := &quantiles[T]{k: int(head.K)}
	switch {
	case head.Family != kllFamily || head.M != minLevelWidth || q.k < minLevelWidth:
		ok = false
	case head.Flags&emptyFlag != 0:
	case head.Flags&singleFlag != 0:
		var value T
		take(&value)
		q.update(value)
	default:
		var c census
		take(&c)
		starts := make([]uint32, c.Levels)
		take(starts)
		take(&q.least)
		take(&q.most)
		q.n, q.minK, q.levels = c.N, int(c.MinK), make([][]T, min(c.Levels, maxLevels))
		capacity, _ := q.totals()
		starts = append(starts, uint32(capacity))
		ok = ok && len(q.levels) == int(c.Levels) && slices.IsSorted(starts)
		for i := 0; ok && i < len(q.levels); i++ {
			q.levels[i] = make([]T, starts[i+1]-starts[i])
			take(q.levels[i])
		}
		ok = ok && q.n > 1 && q.weight(q.most) == q.n
	}
	if !ok || len(data) > 0 {
		return nil, errors.New("it is damaged, or holds another type of number")
	}
	return q, nil
}
