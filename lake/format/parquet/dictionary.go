package parquet

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// dictionary numbers the distinct values of a column chunk, in an open-addressed table.
type dictionary struct {
	entries *vector.Vector
	slots   []slot
	keys    []uint64
}

// slot holds a value of up to 64 bits itself, and the hash of a longer one.
type slot struct {
	key uint64
	// next is the entry's index plus one, so that zero means free.
	next int32
}

const firstSlots, cachedSlots = 64, 64 << 10

func (d *dictionary) reset() {
	d.entries.Truncate(0)
	d.slots = resize(d.slots, firstSlots)
	clear(d.slots)
}

func (d *dictionary) size() int { return d.entries.Size() + 16*len(d.slots) }

// home is the first slot to try. Multiplying mixes upwards, so the high half is
// folded in first: round doubles differ only there.
func home(key uint64, slots int) int {
	high, _ := bits.Mul64((key^key>>32)*0x9e3779b97f4a7c15, uint64(slots))
	return int(high)
}

// lookUp sets the index of each row of v, which is flat and has no NULLs.
func (d *dictionary) lookUp(ids []int32, v *vector.Vector) {
	keys, exact := d.keysOf(v)
	slots := d.slots
	for row, key := range keys {
		at := home(key, len(slots))
		for {
			s := slots[at]
			if s.next == 0 {
				ids[row] = d.add(at, key, v, row)
				slots = d.slots
				break
			}
			if s.key == key && (exact || bytes.Equal(rawValue(v, row), rawValue(d.entries, int(s.next-1)))) {
				ids[row] = s.next - 1
				break
			}
			at = (at + 1) & (len(slots) - 1)
		}
	}
}

func (d *dictionary) add(at int, key uint64, v *vector.Vector, row int) int32 {
	if vector.Width(v.Type) == 8 {
		vector.Append(d.entries, key)
	} else {
		d.entries.AppendRange(v, row, row+1)
	}
	d.slots[at] = slot{key, int32(d.entries.Len)}
	// A table at most a quarter full seldom needs a second, unpredictable, probe.
	// One that has outgrown the cache gains more from staying small.
	if full := d.entries.Len; 2*full > len(d.slots) || 4*full > len(d.slots) && len(d.slots) < cachedSlots {
		d.rehash()
	}
	return int32(d.entries.Len - 1)
}

func (d *dictionary) rehash() {
	d.slots = resize(d.slots, 4*len(d.slots))
	clear(d.slots)
	// d.keys may be in use by the lookUp under way.
	var spare dictionary
	keys, _ := spare.keysOf(d.entries)
	for i, key := range keys {
		at := home(key, len(d.slots))
		for d.slots[at].next != 0 {
			at = (at + 1) & (len(d.slots) - 1)
		}
		d.slots[at] = slot{key, int32(i + 1)}
	}
}

// keysOf returns a key for each row, and whether equal keys mean equal values.
func (d *dictionary) keysOf(v *vector.Vector) (keys []uint64, exact bool) {
	width := vector.Width(v.Type)
	if width == 8 {
		return vector.Values[uint64](v), true
	}
	d.keys = resize(d.keys, v.Len)
	switch {
	case width == 1:
		convertAll(d.keys, vector.Values[int8](v))
	case width == 2:
		convertAll(d.keys, vector.Values[int16](v))
	case width == 4:
		convertAll(d.keys, vector.Values[uint32](v))
	case v.Type.Kind == types.KindDecimal && v.Type.Precision <= longDigits:
		for row, value := range vector.Values[vector.Decimal](v) {
			d.keys[row] = value.Lo
		}
	default:
		for row := range d.keys {
			d.keys[row] = xxh3.Hash(rawValue(v, row))
		}
		return d.keys, false
	}
	return d.keys, true
}

// rawValue returns the bytes of a string or a decimal.
func rawValue(v *vector.Vector, row int) []byte {
	if v.Offsets == nil {
		return v.Data[16*row:][:16]
	}
	return v.Data[v.Offsets[row]:v.Offsets[row+1]]
}
