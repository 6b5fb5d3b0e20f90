package keytable

import (
	"github.com/zeebo/xxh3"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Hash sets a hash of each row's key that depends on the values alone, so that
// the keys of several tables can be divided among partitions alike.
func Hash(mem *vector.Arena, keys []*vector.Vector, hashes []uint64) {
	clear(hashes)
	for _, key := range keys {
		if key.Index != nil && key.Dict.Len <= key.Len {
			entries := valueWords(mem, key.Dict)
			for row, entry := range key.Index {
				hashes[row] = mix(hashes[row] ^ entries[entry])
			}
			continue
		}
		for row, word := range valueWords(mem, mem.Flat(key)) {
			hashes[row] = mix(hashes[row] ^ word)
		}
	}
	// A table places keys by the top of mix. One more round keeps a partition's keys from crowding there.
	for row, hash := range hashes {
		hashes[row] = mix(hash)
	}
}

// valueWords returns a word for each row of a flat vector, which is the same for equal values.
func valueWords(mem *vector.Arena, v *vector.Vector) []uint64 {
	words := vector.Values[uint64](mem.New(types.Long, v.Len))
	switch v = Normalized(mem, v); {
	case vector.Width(v.Type) == 8:
		copy(words, vector.Values[uint64](v))
	case vector.Width(v.Type) == 4:
		for row, value := range vector.Values[uint32](v) {
			words[row] = uint64(value)
		}
	case v.Type.Kind == types.KindString:
		for row := range words {
			words[row] = xxh3.Hash(v.Data[v.Offsets[row]:v.Offsets[row+1]])
		}
	default:
		var encoded []byte
		for row := range words {
			encoded = appendValue(encoded[:0], v, row)
			words[row] = xxh3.Hash(encoded)
		}
	}
	for row, null := range v.Nulls {
		if null {
			words[row] = 0
		}
	}
	return words
}
