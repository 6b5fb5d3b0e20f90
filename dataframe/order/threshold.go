package order

import (
	"math"

	"tarn/dataframe/vector"
)

// Threshold picks out the rows that sort before a given row, as top-N needs.
type Threshold struct {
	// bound is one flat row.
	bound []Key
	word  uint64
	run   []entry
	rows  []int32
	mem   vector.Arena
}

// Set makes row of keys the bound.
func (t *Threshold) Set(keys []Key, row int) {
	t.bound = t.bound[:0]
	for _, key := range keys {
		t.bound = append(t.bound, Key{key.Values.Row(row), key.Direction})
	}
	t.word = t.firstWords(t.bound[0])[0].word
}

// firstWords returns words that never contradict the order of a flat key, though they may tie where it does not.
func (t *Threshold) firstWords(key Key) []entry {
	for len(t.run) < key.Values.Len {
		t.run = append(t.run, entry{row: int32(len(t.run))})
	}
	run := t.run[:key.Values.Len]
	if !key.Values.Type.IsNested() {
		loadWords(run, key, 0)
	}
	var nullWord uint64
	if !key.NullsFirst {
		nullWord = math.MaxUint64
	}
	for row, null := range key.Values.Nulls {
		if null && !key.Values.Type.IsNested() {
			run[row].word = nullWord
		}
	}
	return run
}

// Before returns the rows of keys that sort strictly before the bound. It is valid until the next call.
func (t *Threshold) Before(keys []Key) []int32 {
	t.mem.Reset()
	t.rows = t.rows[:0]
	for _, e := range t.firstWords(Key{t.mem.Flat(keys[0].Values), keys[0].Direction}) {
		if e.word < t.word || e.word == t.word && t.precedes(keys, int(e.row)) {
			t.rows = append(t.rows, e.row)
		}
	}
	return t.rows
}

func (t *Threshold) precedes(keys []Key, row int) bool {
	for i, key := range keys {
		if order := key.Compare(row, t.bound[i].Values, 0); order != 0 {
			return order < 0
		}
	}
	return false
}
