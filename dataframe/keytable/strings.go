package keytable

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// stringTable numbers byte strings.
type stringTable struct {
	slots slots
	data  []byte
	// bounds holds where each string starts in data, and then where the last ends.
	bounds []int
}

func (t *stringTable) size() int { return 8*len(t.slots.cells) + cap(t.data) + 8*cap(t.bounds) }

func (t *stringTable) clear() {
	t.data, t.bounds = t.data[:0], t.bounds[:0]
	clear(t.slots.cells)
}

// reserve makes room for so many strings, of so many bytes in all.
func (t *stringTable) reserve(count, size int) {
	t.slots.reserve(count)
	t.data, t.bounds = reserve(t.data, size), reserve(t.bounds, count+1)
}

func hashString(value []byte) uint32 { return uint32(xxh3.Hash(value)) }

// findAll sets the number of each row of a string or binary vector.
func (t *stringTable) findAll(v *vector.Vector, ids []uint32, insert bool) {
	var buffer [warmedRows]uint32
	for start := 0; start < len(ids); start += warmedRows {
		run := ids[start:min(start+warmedRows, len(ids))]
		hashes := buffer[:len(run)]
		for i := range hashes {
			hashes[i] = hashString(v.Bytes(start + i))
		}
		if len(t.slots.cells) > cachedCells && len(t.data) > 0 {
			t.warm(hashes, run)
		}
		for i, hash := range hashes {
			run[i] = uint32(t.find(v.Bytes(start+i), hash, insert))
		}
	}
}

// warm brings into the cache the slot, the bounds and the bytes that each hash most likely
// leads to, as wordTable.find does. What it leaves in scratch means nothing.
func (t *stringTable) warm(hashes, scratch []uint32) {
	var cells [warmedRows]uint64
	for i, hash := range hashes {
		cells[i] = t.slots.cells[uint64(hash)>>(t.slots.shift&63)]
	}
	for i, hash := range hashes {
		id := uint32(cells[i])
		if uint32(cells[i]>>32) != hash {
			id = 0
		}
		cells[i] = uint64(t.bounds[id])
	}
	for i := range hashes {
		scratch[i] = uint32(t.data[max(cells[i], 1)-1])
	}
}

func (t *stringTable) find(value []byte, hash uint32, insert bool) int32 {
	if len(t.bounds) == 0 {
		if !insert {
			return Absent
		}
		t.bounds = append(t.bounds, 0)
		t.slots.reserve(4)
	}
	cells := t.slots.cells
	at := uint64(hash) >> (t.slots.shift & 63)
	for ; cells[at] != 0; at = (at + 1) & uint64(len(cells)-1) {
		if id := uint32(cells[at]); uint32(cells[at]>>32) == hash && bytes.Equal(t.data[t.bounds[id-1]:t.bounds[id]], value) {
			return int32(id - 1)
		}
	}
	if !insert {
		return Absent
	}
	id := len(t.bounds) - 1
	cells[at] = cellOf(hash, id)
	t.data = append(reserve(t.data, len(value)), value...)
	t.bounds = append(reserve(t.bounds, 1), len(t.data))
	t.slots.reserve(id + 2)
	return int32(id)
}

// appendValue appends bytes that are equal just when the values are.
func appendValue(dst []byte, v *vector.Vector, row int) []byte {
	if v, row = v.At(row); v.IsNull(row) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch width := vector.Width(v.Type); {
	case v.Type.Kind == types.KindFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(normalize(vector.Get[float32](v, row))))
	case v.Type.Kind == types.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(normalize(vector.Get[float64](v, row))))
	case width > 0:
		return append(dst, v.Data[row*width:][:width]...)
	}
	start, end := row, row+1
	if v.Offsets != nil {
		start, end = v.Span(row)
		dst = binary.AppendUvarint(dst, uint64(end-start))
	}
	if !v.Type.IsNested() {
		return append(dst, v.Data[start:end]...)
	}
	for _, child := range v.Children {
		for i := start; i < end; i++ {
			dst = appendValue(dst, child, i)
		}
	}
	return dst
}
