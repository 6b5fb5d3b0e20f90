package format

import (
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Spill keeps batches in the temp folder for the length of one write. The
// zero value is ready, and makes its file at the first batch.
type Spill struct {
	file *os.File
	size int64
}

// Extent is where one batch lies in the file.
type Extent struct {
	start, end int64
}

// spilledVector is a flat vector without its type. A batch is held as a struct.
type spilledVector struct {
	Len      int
	Nulls    []bool
	Data     []byte
	Offsets  []int
	Children []spilledVector
}

func toSpilled(v *vector.Vector) spilledVector {
	out := spilledVector{Len: v.Len, Nulls: v.Nulls, Data: v.Data, Offsets: v.Offsets}
	for _, child := range v.Children {
		out.Children = append(out.Children, toSpilled(child))
	}
	return out
}

func (s spilledVector) restore(t *types.Type) *vector.Vector {
	out := &vector.Vector{Type: t, Len: s.Len, Nulls: s.Nulls, Data: s.Data, Offsets: s.Offsets}
	for i, child := range t.Children() {
		out.Children = append(out.Children, s.Children[i].restore(child))
	}
	return out
}

// Write takes a batch of flat vectors.
func (s *Spill) Write(batch *vector.Batch) (at Extent, err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "tarn-rows-")
	}
	if err == nil {
		err = gob.NewEncoder(s.file).Encode(toSpilled(&vector.Vector{Len: batch.Len, Children: batch.Columns}))
	}
	if at.start = s.size; err == nil {
		s.size, err = s.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return at, fmt.Errorf("set rows aside in %s during a large write: %w", os.TempDir(), err)
	}
	at.end = s.size
	return at, nil
}

// Read returns a batch that was written. It is safe for concurrent use once the writing is over.
func (s *Spill) Read(at Extent, schema types.Schema) (*vector.Batch, error) {
	var spilled spilledVector
	if err := gob.NewDecoder(io.NewSectionReader(s.file, at.start, at.end-at.start)).Decode(&spilled); err != nil {
		return nil, err
	}
	return &vector.Batch{Columns: spilled.restore(types.Struct(schema...)).Children, Len: spilled.Len}, nil
}

// Remove deletes the file.
func (s *Spill) Remove() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}
