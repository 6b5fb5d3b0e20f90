package order

import (
	"math"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Leading gives each row a word that never contradicts the order of a key,
// though words may tie where the key does not.
type Leading struct {
	run   []entry
	words []uint64
	mem   vector.Arena
}

// Words returns the word of each row of key. It is valid until the next call.
func (l *Leading) Words(key Key) []uint64 {
	l.mem.Reset()
	key.Values = l.mem.Flat(key.Values)
	for len(l.run) < key.Values.Len {
		l.run, l.words = append(l.run, entry{row: int32(len(l.run))}), append(l.words, 0)
	}
	run, words := l.run[:key.Values.Len], l.words[:key.Values.Len]
	switch t := key.Values.Type; {
	case t.IsNested():
		clear(words)
	case t.Kind == types.KindDecimal:
		// The upper half of a wide decimal is seldom more than its sign, so it would tie nearly all rows.
		for row, value := range vector.Values[vector.Decimal](key.Values) {
			if value.Hi != int64(value.Lo)>>63 {
				value.Lo = uint64(value.Hi>>63) ^ math.MaxInt64
			}
			words[row] = value.Lo ^ signBit ^ flip(key)
		}
	default:
		loadWords(run, key, 0)
		for row, e := range run {
			words[row] = e.word
		}
	}
	var nullWord uint64
	if !key.NullsFirst {
		nullWord = math.MaxUint64
	}
	for row, null := range key.Values.Nulls {
		if null {
			words[row] = nullWord
		}
	}
	return words
}
