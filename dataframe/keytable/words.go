package keytable

import (
	"math/bits"
	"slices"
)

const (
	// cachedCells is the most slots that stay in the cache by themselves.
	cachedCells = 1 << 16
	// warmedRows is how many keys' slots are brought into the cache together.
	warmedRows = 256
)

// slots is an open-addressed index. A slot is zero, or a 32-bit hash above a
// number plus one. Its place comes from the top of that hash, so growing reads
// and writes memory in order and touches no key.
type slots struct {
	cells []uint64
	shift uint
}

// reserve makes room for n entries at a load of at most a half, and a quarter while that is cheap.
func (s *slots) reserve(n int) {
	if n < 1<<12 {
		n *= 2
	}
	if 2*n <= len(s.cells) {
		return
	}
	old, width := s.cells, bits.Len(uint(2*n-1))
	s.cells, s.shift = make([]uint64, 1<<width), uint(32-width)
	for _, cell := range old {
		if cell != 0 {
			s.place(cell)
		}
	}
}

func (s *slots) place(cell uint64) {
	at := cell >> 32 >> s.shift
	for s.cells[at] != 0 {
		at = (at + 1) & uint64(len(s.cells)-1)
	}
	s.cells[at] = cell
}

func cellOf(hash uint32, id int) uint64 { return uint64(hash)<<32 | uint64(id+1) }

// wordTable numbers keys of stride words. While they are single words that lie
// close together, it indexes an array by them and hashes nothing.
type wordTable struct {
	stride, len, expected int
	keys                  []uint64
	hashed                bool
	slots                 slots
	// direct holds the number, plus one, of the key base+i.
	direct []int32
	base   uint64
}

func (t *wordTable) size() int { return 8*cap(t.keys) + 8*len(t.slots.cells) + 4*len(t.direct) }

func (t *wordTable) clear() {
	t.len, t.keys = 0, t.keys[:0]
	clear(t.slots.cells)
	clear(t.direct)
}

// widen pads every key with zero words, which change no hash.
func (t *wordTable) widen(stride int) {
	if stride == t.stride {
		return
	}
	wide := make([]uint64, t.len*stride)
	for id := range t.len {
		copy(wide[id*stride:], t.keys[id*t.stride:(id+1)*t.stride])
	}
	t.keys, t.stride = wide, stride
}

func mix(word uint64) uint64 {
	hi, lo := bits.Mul64(word, 0x9e3779b97f4a7c15)
	return (hi ^ lo) * 0xd6e8feb86659fd93
}

func hashWords(key []uint64) uint32 {
	var hash uint64
	for i := len(key) - 1; i >= 0; i-- {
		hash = mix(hash ^ key[i])
	}
	return uint32(hash >> 32)
}

// find sets the number of each key. hashes is scratch space.
func (t *wordTable) find(keys []uint64, hashes []uint32, ids []int32, insert bool) {
	if insert && !t.hashed && (t.stride > 1 || !t.coverDirectly(keys)) {
		t.hashed, t.direct = true, nil
		t.slots.reserve(t.len)
		for id := range t.len {
			t.slots.place(cellOf(hashWords(t.keys[id*t.stride:][:t.stride]), id))
		}
	}
	if !t.hashed {
		t.findDirect(keys, ids, insert)
		return
	}
	if insert {
		t.slots.reserve(t.len + len(ids))
		t.keys = reserve(t.keys, len(keys))
	}
	if t.stride == 1 {
		for row, word := range keys {
			hashes[row] = uint32(mix(word) >> 32)
		}
	} else {
		for row := range hashes {
			hashes[row] = hashWords(keys[row*t.stride:][:t.stride])
		}
	}
	// A first pass only warms the cache: reads that depend on nothing overlap
	// their cache misses, and those of the probing loop cannot.
	for start := 0; start < len(ids); start += warmedRows {
		end := min(start+warmedRows, len(ids))
		if cells, shift := t.slots.cells, t.slots.shift&63; len(cells) > cachedCells {
			for row, hash := range hashes[start:end] {
				ids[start+row] = int32(cells[uint64(hash)>>shift])
			}
		}
		t.probe(keys[start*t.stride:], hashes[start:end], ids[start:end], insert)
	}
}

func (t *wordTable) probe(keys []uint64, hashes []uint32, ids []int32, insert bool) {
	cells, shift, stride := t.slots.cells, t.slots.shift&63, t.stride
	mask := uint64(len(cells) - 1)
	for row, hash := range hashes {
		for at := uint64(hash) >> shift; ; at = (at + 1) & mask {
			cell := cells[at]
			if cell == 0 {
				ids[row] = Absent
				if insert {
					ids[row], cells[at] = int32(t.len), cellOf(hash, t.len)
					// A loop beats a call of memmove for so few words.
					for i := range stride {
						t.keys = append(t.keys, keys[row*stride+i])
					}
					t.len++
				}
				break
			}
			if id := int(uint32(cell)) - 1; uint32(cell>>32) == hash && t.keys[id*stride] == keys[row*stride] &&
				(stride == 1 || slices.Equal(t.keys[id*stride:][:stride], keys[row*stride:][:stride])) {
				ids[row] = int32(id)
				break
			}
		}
	}
}

// coverDirectly stretches the direct array over these keys, unless it would be too sparse.
func (t *wordTable) coverDirectly(keys []uint64) bool {
	var farthest uint64
	for _, key := range keys {
		farthest = max(farthest, key-t.base)
	}
	if farthest < uint64(len(t.direct)) {
		return true
	}
	low, high := slices.Min(keys), slices.Max(keys)
	if t.len > 0 {
		low, high = min(low, slices.Min(t.keys)), max(high, slices.Max(t.keys))
	}
	if high-low > 8*uint64(max(t.len+len(keys), t.expected))+256 {
		return false
	}
	// Room at both ends keeps the cost of rising, or falling, keys linear.
	span := high - low + 1
	t.base, t.direct = low-span/4, make([]int32, span+span/4+span/2)
	for id, key := range t.keys {
		t.direct[key-t.base] = int32(id + 1)
	}
	return true
}

func (t *wordTable) findDirect(keys []uint64, ids []int32, insert bool) {
	direct, base := t.direct, t.base
	if !insert {
		for row := range ids {
			ids[row] = Absent
			if at := keys[row] - base; at < uint64(len(direct)) {
				ids[row] = direct[at] - 1
			}
		}
		return
	}
	t.keys = reserve(t.keys, len(keys))
	for row, key := range keys {
		id := direct[key-base]
		if id == 0 {
			t.keys = append(t.keys, key)
			t.len++
			id = int32(t.len)
			direct[key-base] = id
		}
		ids[row] = id - 1
	}
}

// reserve makes room for n more elements by doubling, which append does not do for long slices.
func reserve[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}
