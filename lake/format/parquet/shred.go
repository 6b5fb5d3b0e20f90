package parquet

import (
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/variant"
	"tarn/dataframe/vector"
)

// shredder takes a value of one type apart into leaf columns and their levels.
type shredder struct {
	typ      *types.Type
	path     []string
	optional bool
	// repeats counts the arrays and maps around it.
	repeats  uint8
	children []*shredder
	// leaf is its place among the chunks, if it has no children.
	leaf int
}

// entry is one pair of levels on its way down to a leaf.
type entry struct {
	// row is its place in the vector at hand, or ended.
	row              int32
	defined, repeats uint8
}

// ended marks an entry that met a NULL or an empty array further up.
const ended = -1

func (f *fileWriter) writeColumn(s *shredder, v *vector.Vector) error {
	if s.children == nil {
		return f.group.chunks[s.leaf].writeTopLevel(v)
	}
	entries := f.group.entriesAt(0, v.Len)
	for i := range entries {
		entries[i] = entry{row: int32(i)}
	}
	return f.shred(s, f.group.mem.Flat(v), entries, 1)
}

// shred writes the rows of v that above names. It leaves above as it is, for
// the sake of v's siblings, and uses the spare entries from depth on.
func (f *fileWriter) shred(s *shredder, v *vector.Vector, above []entry, depth int) error {
	entries := f.group.entriesAt(depth, len(above))
	nulls := int64(0)
	for i, e := range above {
		switch {
		case e.row == ended:
			nulls++
		case !v.IsNull(int(e.row)):
			if s.optional {
				e.defined++
			}
		case s.optional:
			e.row = ended
			nulls++
		default:
			return fault.Runtime.New("NULL_MAP_KEY", "A map in the column %s has a NULL key.", types.Quote(s.path...))
		}
		entries[i] = e
	}
	if s.children == nil {
		return f.group.chunks[s.leaf].writeEntries(v, entries)
	}
	if s.typ.Kind == types.KindVariant {
		f.nestedNulls[s] += nulls
		v = variant.Split(&f.group.mem, v)
	} else if s.typ.Kind != types.KindStruct {
		f.nestedNulls[s] += nulls
		depth++
		entries = appendElements(f.group.entriesAt(depth, 0), v, entries, s.repeats+1)
		f.group.entries[depth] = entries
	}
	for i, child := range s.children {
		if err := f.shred(child, v.Children[i], entries, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// appendElements adds an entry for each element of these arrays or maps.
func appendElements(out []entry, v *vector.Vector, arrays []entry, repeats uint8) []entry {
	for _, e := range arrays {
		var start, end int
		if e.row != ended {
			start, end = v.Span(int(e.row))
		}
		if start == end {
			out = append(out, entry{ended, e.defined, e.repeats})
		}
		for row := start; row < end; row++ {
			out = append(out, entry{int32(row), e.defined + 1, e.repeats})
			e.repeats = repeats
		}
	}
	return out
}

func (w *workspace) entriesAt(depth, n int) []entry {
	for len(w.entries) <= depth {
		w.entries = append(w.entries, nil)
	}
	w.entries[depth] = resize(w.entries[depth], n)
	return w.entries[depth]
}
