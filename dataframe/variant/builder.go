package variant

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"tarn/dataframe/decimal"
	"tarn/dataframe/fault"
	"tarn/dataframe/vector"
)

// The limits of one variant, as in Spark.
const (
	maxSize  = 128 << 20
	maxDepth = 1000
)

// Builder makes one variant at a time: add a value, then call Finish. For an
// array or an object, call Open, then Element or Key before each item, then Close.
type Builder struct {
	// LastKeyWins keeps the last of an object's members with one name, which is otherwise an error.
	LastKeyWins bool

	data, header []byte
	// Key number i ends at ends[i] in names. ids finds it by its hash, or by a hash just above.
	names []byte
	ends  []int
	ids   map[uint64]int
	seed  maphash.Seed
	// items are those of every open array and object, outermost first.
	items []item
	depth int
	err   error
}

type item struct{ id, start int }

// Mark is where an array or an object was opened.
type Mark struct{ start, first int }

// Reset drops the value being built.
func (b *Builder) Reset() {
	b.data, b.names, b.ends, b.items, b.depth, b.err = b.data[:0], b.names[:0], b.ends[:0], b.items[:0], 0, nil
	clear(b.ids)
}

func appendUnsigned(dst []byte, n, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+width]
}

func widthOf(n int) int { return max(1, (bits.Len(uint(n))+7)/8) }

func (b *Builder) primitive(id int, n int64) {
	b.data = appendUnsigned(append(b.data, byte(id<<2)), int(n), primitives[id].size)
}

// Null adds a variant null.
func (b *Builder) Null() { b.primitive(idNull, 0) }

// Bool adds a Boolean.
func (b *Builder) Bool(value bool) {
	if value {
		b.primitive(idTrue, 0)
	} else {
		b.primitive(idFalse, 0)
	}
}

// Long adds an integer, in the fewest bytes.
func (b *Builder) Long(n int64) {
	switch n {
	case int64(int8(n)):
		b.primitive(idInt8, n)
	case int64(int16(n)):
		b.primitive(idInt16, n)
	case int64(int32(n)):
		b.primitive(idInt32, n)
	default:
		b.primitive(idInt64, n)
	}
}

// Double adds a Double.
func (b *Builder) Double(f float64) { b.primitive(idDouble, int64(math.Float64bits(f))) }

// Decimal adds a Decimal, in the fewest bytes.
func (b *Builder) Decimal(unscaled vector.Decimal, scale int) {
	switch digits := max(decimal.Digits(unscaled), scale); {
	case digits <= 9:
		b.data = appendUnsigned(append(b.data, idDecimal4<<2, byte(scale)), int(unscaled.Lo), 4)
	case digits <= 18:
		b.data = appendUnsigned(append(b.data, idDecimal8<<2, byte(scale)), int(unscaled.Lo), 8)
	default:
		b.data = appendUnsigned(append(b.data, idDecimal16<<2, byte(scale)), int(unscaled.Lo), 8)
		b.data = appendUnsigned(b.data, int(unscaled.Hi), 8)
	}
}

// String adds a String.
func (b *Builder) String(text string) {
	if len(text) <= maxShortString {
		b.data = append(b.data, byte(len(text)<<2|basicShortString))
	} else {
		b.primitive(idString, int64(len(text)))
	}
	b.data = append(b.data, text...)
}

// Copy adds a value, with only the keys that it uses.
func (b *Builder) Copy(v Value) {
	kind := v.Kind()
	if kind != Object && kind != Array {
		b.data = append(b.data, v.data[:v.scalarSize()]...)
		return
	}
	mark, items := b.Open(), v.Items()
	for i := range items.Len {
		if kind == Object {
			b.Key(items.Key(i))
		} else {
			b.Element()
		}
		b.Copy(items.At(i))
	}
	b.Close(mark, kind)
}

// Open starts an array or an object.
func (b *Builder) Open() Mark {
	if b.depth++; b.depth > maxDepth {
		b.err = tooDeep()
	}
	return Mark{len(b.data), len(b.items)}
}

func tooDeep() error {
	return fault.NotSupported("a variant that nests more than %d levels deep", maxDepth)
}

// Element says that the next value is an element of the open array.
func (b *Builder) Element() { b.items = append(b.items, item{start: len(b.data)}) }

// Key says that the next value is this member of the open object.
func (b *Builder) Key(name string) { b.items = append(b.items, item{b.intern(name), len(b.data)}) }

func (b *Builder) intern(name string) int {
	if b.ids == nil {
		b.ids, b.seed = map[uint64]int{}, maphash.MakeSeed()
	}
	for hash := maphash.String(b.seed, name); ; hash++ {
		id, taken := b.ids[hash]
		if !taken {
			b.ids[hash], b.names = len(b.ends), append(b.names, name...)
			b.ends = append(b.ends, len(b.names))
			return len(b.ends) - 1
		}
		if string(b.name(id)) == name {
			return id
		}
	}
}

func (b *Builder) name(id int) []byte {
	if id == 0 {
		return b.names[:b.ends[0]]
	}
	return b.names[b.ends[id-1]:b.ends[id]]
}

// Close ends an Array or an Object, by putting its header before its items.
func (b *Builder) Close(mark Mark, kind Kind) {
	items, size := b.items[mark.first:], len(b.data)-mark.start
	offsetWidth, idWidth := widthOf(size), 0
	first, large := basicArray|(offsetWidth-1)<<2, 1<<4
	if kind == Object {
		items, idWidth = b.sorted(items), 1
		for _, member := range items {
			idWidth = max(idWidth, widthOf(member.id))
		}
		first, large = basicObject|(offsetWidth-1)<<2|(idWidth-1)<<4, 1<<6
	}
	countWidth := 1
	if len(items) > math.MaxUint8 {
		first, countWidth = first|large, 4
	}
	header := appendUnsigned(append(b.header[:0], byte(first)), len(items), countWidth)
	for _, it := range items {
		header = appendUnsigned(header, it.id, idWidth)
	}
	for _, it := range items {
		header = appendUnsigned(header, it.start-mark.start, offsetWidth)
	}
	b.header = appendUnsigned(header, size, offsetWidth)
	b.data, b.items = slices.Insert(b.data, mark.start, b.header...), b.items[:mark.first]
	b.depth--
}

// sorted orders an object's members by name, and keeps the last of each name.
func (b *Builder) sorted(members []item) []item {
	slices.SortFunc(members, func(x, y item) int {
		if x.id == y.id {
			return y.start - x.start
		}
		return bytes.Compare(b.name(x.id), b.name(y.id))
	})
	return slices.CompactFunc(members, func(x, y item) bool {
		if x.id == y.id && !b.LastKeyWins && b.err == nil {
			b.err = fault.Runtime.New("VARIANT_DUPLICATE_KEY", "An object has the key %.60q twice, which a variant cannot hold.", b.name(x.id))
		}
		return x.id == y.id
	})
}

// Finish appends the value to a VARIANT vector, unless it fails, and starts afresh.
func (b *Builder) Finish(out *vector.Vector) error {
	defer b.Reset()
	if b.err != nil {
		return b.err
	}
	if max(len(b.data), len(b.names)) > maxSize {
		return fault.Runtime.New("VARIANT_SIZE_LIMIT", "A variant cannot be larger than %d MiB. Split the value, or keep it as a STRING.", maxSize>>20)
	}
	width := widthOf(max(len(b.names), len(b.ends)))
	row := appendUnsigned(append(out.Data, byte(version|(width-1)<<6)), len(b.ends), width)
	row = appendUnsigned(row, 0, width)
	for _, end := range b.ends {
		row = appendUnsigned(row, end, width)
	}
	out.AppendData(append(append(row, b.names...), b.data...))
	return nil
}
