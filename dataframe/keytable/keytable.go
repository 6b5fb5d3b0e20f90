// Package keytable numbers the distinct values of a key that has any number of
// columns, of any types. Grouping, joins and DISTINCT stand on it. Start at Table.
//
// A key is packed into a few 64-bit words: fixed-width values as their bits, and
// other values as their number in a table of byte strings. NULL is a value like
// any other, every NaN is one value, and -0 is 0. No table holds a pointer.
package keytable

import (
	"math"
	"slices"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Absent is what Find gives for a key that the table lacks.
const Absent = -1

// Table gives keys the numbers 0, 1, 2, … in order of first appearance.
type Table struct {
	fields []field
	// valueWords is the words that a key's values take. One bit for each field
	// follows them, but only once the table has met a NULL.
	valueWords int
	words      wordTable
	cursor     Cursor
}

// field is where one column lies in a key.
type field struct {
	word, shift int
	// strings is set for a column that is not of fixed width.
	strings *stringTable
}

// New returns an empty table for keys of these types.
func New(keyTypes []*types.Type) *Table {
	t := &Table{fields: make([]field, len(keyTypes))}
	shared, used := 0, 64
	for i, keyType := range keyTypes {
		f, bits := &t.fields[i], 8*vector.Width(keyType)
		if bits == 0 {
			f.strings, bits = new(stringTable), 32
		}
		if bits >= 64 {
			f.word = t.valueWords
			t.valueWords += bits / 64
			continue
		}
		if used+bits > 64 {
			shared, used = t.valueWords, 0
			t.valueWords++
		}
		f.word, f.shift = shared, used
		used += bits
	}
	t.valueWords = max(t.valueWords, 1)
	t.words.stride = t.valueWords
	t.cursor = Cursor{table: t, insert: true, columns: make([]columnCache, len(keyTypes))}
	return t
}

// Len returns the number of distinct keys.
func (t *Table) Len() int { return t.words.len }

// Expect says how many rows are to come, so that integer keys are not taken to be sparse for arriving out of order.
func (t *Table) Expect(rows int) { t.words.expected = rows }

// Reserve makes room for this many keys that must be hashed, each of about
// this size, which spares the table its growing.
func (t *Table) Reserve(keys, bytesEach int) {
	if len(t.fields) == 1 && t.fields[0].strings != nil {
		// The numbers of the strings are close together, so they need no slots of their own.
		t.fields[0].strings.reserve(keys, keys*bytesEach)
	} else {
		t.words.slots.reserve(keys)
	}
	t.words.keys = reserve(t.words.keys, keys*t.words.stride)
}

// Hashes reports whether finding a key takes a hash, and not just an array read.
func (t *Table) Hashes() bool {
	return t.words.hashed || slices.ContainsFunc(t.fields, func(f field) bool { return f.strings != nil })
}

// Size estimates the bytes held.
func (t *Table) Size() int {
	size := t.words.size()
	for _, f := range t.fields {
		if f.strings != nil {
			size += f.strings.size()
		}
	}
	return size
}

// Clear forgets every key, and keeps the memory.
func (t *Table) Clear() {
	t.words.clear()
	for i, f := range t.fields {
		if f.strings != nil {
			f.strings.clear()
		}
		t.cursor.columns[i].dict = nil
	}
	t.cursor.combinations.dicts = nil
}

// Insert returns the number of each of n rows' keys, and the rows that brought a
// new key. Both are valid until the next call.
func (t *Table) Insert(keys []*vector.Vector, n int) (ids, fresh []int32) {
	before := int32(t.Len())
	ids, fresh = t.cursor.Find(keys, n), t.cursor.fresh[:0]
	for row := 0; int(before) < t.Len(); row++ {
		if ids[row] == before {
			fresh = append(fresh, int32(row))
			before++
		}
	}
	t.cursor.fresh = fresh
	return ids, fresh
}

// Cursor looks keys up for one goroutine.
type Cursor struct {
	table        *Table
	insert       bool
	mem          vector.Arena
	columns      []columnCache
	combinations combinationCache

	ids, fresh []int32
	packed     []uint64
	hashes     []uint32
	encoded    []byte
}

// NewCursor returns a cursor on a table that no longer changes.
func (t *Table) NewCursor() *Cursor {
	return &Cursor{table: t, columns: make([]columnCache, len(t.fields))}
}

// Find returns the number of each of n rows' keys, or Absent. It is valid until the next call.
func (c *Cursor) Find(keys []*vector.Vector, n int) []int32 {
	c.mem.Reset()
	c.ids = sized(c.ids, n)
	if n > 0 && !c.findByEntries(keys, c.ids) {
		c.findRows(keys, c.ids)
	}
	return c.ids
}

func (c *Cursor) findRows(keys []*vector.Vector, ids []int32) {
	t, n := c.table, len(ids)
	var nulls [][]bool
	for i, key := range keys {
		if rows := key.NullRows(&c.mem); rows != nil {
			if nulls == nil {
				nulls = make([][]bool, len(keys))
			}
			nulls[i] = rows
		}
	}
	if nulls != nil && c.insert {
		t.words.widen(t.valueWords + (len(keys)+63)/64)
	}
	stride := t.words.stride
	c.packed = sized(c.packed, n*stride)
	clear(c.packed)
	for i, key := range keys {
		var skip []bool
		if nulls != nil {
			skip = nulls[i]
		}
		c.pack(i, key, c.packed[t.fields[i].word:], stride, skip)
		if stride > t.valueWords {
			for row, null := range skip {
				if null {
					c.packed[row*stride+t.valueWords+i/64] |= 1 << (i % 64)
				}
			}
		}
	}
	c.hashes = sized(c.hashes, n)
	t.words.find(c.packed, c.hashes, ids, c.insert)
	if stride == t.valueWords {
		// The table has no key with a NULL.
		for _, rows := range nulls {
			for row, null := range rows {
				if null {
					ids[row] = Absent
				}
			}
		}
	}
}

// pack adds column i to each key in out, leaving zero for the rows that are NULL.
func (c *Cursor) pack(i int, v *vector.Vector, out []uint64, stride int, nulls []bool) {
	f := c.table.fields[i]
	if f.strings != nil {
		packBits(out, stride, f.shift, c.stringIDs(i, v), nulls)
		return
	}
	v = Normalized(&c.mem, c.mem.Flat(v))
	switch vector.Width(v.Type) {
	case 1:
		packBits(out, stride, f.shift, vector.Values[uint8](v), nulls)
	case 2:
		packBits(out, stride, f.shift, vector.Values[uint16](v), nulls)
	case 4:
		packBits(out, stride, f.shift, vector.Values[uint32](v), nulls)
	case 8:
		packBits(out, stride, 0, vector.Values[uint64](v), nulls)
	default:
		for row, value := range vector.Values[vector.Decimal](v) {
			if nulls == nil || !nulls[row] {
				out[row*stride], out[row*stride+1] = value.Lo, uint64(value.Hi)
			}
		}
	}
}

func packBits[T uint8 | uint16 | uint32 | uint64](out []uint64, stride, shift int, values []T, nulls []bool) {
	shift &= 63
	if nulls == nil {
		for row, value := range values {
			out[row*stride] |= uint64(value) << shift
		}
		return
	}
	for row, value := range values {
		if !nulls[row] {
			out[row*stride] |= uint64(value) << shift
		}
	}
}

// Normalized returns v with -0 as 0 and every NaN alike, if it holds floats.
func Normalized(mem *vector.Arena, v *vector.Vector) *vector.Vector {
	if !v.Type.Contains(types.KindFloat) && !v.Type.Contains(types.KindDouble) {
		return v
	}
	out := mem.Empty(v.Type)
	out.AppendAll(v)
	normalizeVector(out)
	return out
}

func normalizeVector(v *vector.Vector) {
	switch v.Type.Kind {
	case types.KindFloat:
		normalizeAll(vector.Values[float32](v))
	case types.KindDouble:
		normalizeAll(vector.Values[float64](v))
	default:
		for _, child := range v.Children {
			normalizeVector(child)
		}
	}
}

func normalizeAll[T float32 | float64](values []T) {
	for i, value := range values {
		values[i] = normalize(value)
	}
}

func normalize[T float32 | float64](value T) T {
	if value != value {
		return T(math.NaN())
	}
	// -0 + 0 is 0.
	return value + 0
}

// sized returns n arbitrary elements, in s's memory if they fit.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
