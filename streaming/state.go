package streaming

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"

	"tarn/dataframe/arrowio"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// stateFolder holds a folder of state files for each stateful step. Spark's own is "state".
const stateFolder = "tarn-state"

const stateFormat = 1

// stateLog keeps one step's state as a file for each batch: a line of JSON,
// then rows as an Arrow stream. A file holds the batch's changes, or now and
// then the whole state. It is written before the batch reaches the sink, and
// written again if the batch is.
type stateLog struct {
	checkpoint *checkpoint
	name       string
	schema     types.Schema
	// shape describes what the rows mean. A query whose shape differs cannot use them.
	shape string
	// snapshot is the last batch that holds the whole state, and changed counts the rows since.
	snapshot int64
	changed  int
}

type stateHeader struct {
	Format   int    `json:"formatVersion"`
	Shape    string `json:"shape"`
	Snapshot bool   `json:"snapshot"`
	Checksum uint32 `json:"crc32"`
}

// A snapshot waits until the changes outweigh it, which keeps the cost of a
// batch in step with its input, within these bounds on the files to replay.
const fewestChangeFiles, mostChangeFiles = 10, 1000

func (s *stateLog) save(ctx context.Context, batch int64, rows []*vector.Batch, total int, whole func() ([]*vector.Batch, error)) (err error) {
	if s.checkpoint.folder.IsZero() {
		return nil
	}
	for _, b := range rows {
		s.changed += b.Len
	}
	files := batch - s.snapshot
	header := stateHeader{Format: stateFormat, Shape: s.shape, Snapshot: batch == 0 || files >= mostChangeFiles || files >= fewestChangeFiles && s.changed >= total}
	if header.Snapshot {
		if rows, err = whole(); err != nil {
			return err
		}
	}
	body, err := arrowio.Encode(s.schema, rows...)
	if err != nil {
		return err
	}
	header.Checksum = crc32.ChecksumIEEE(body)
	if err := s.checkpoint.entry(s.name, batch).Replace(ctx, slices.Concat([]byte(jsonOf(header)+"\n"), body)); err != nil || !header.Snapshot {
		return err
	}
	// This batch is not committed yet, so the snapshot before it must stay.
	needed := s.snapshot
	s.snapshot, s.changed = batch, 0
	kept, err := s.checkpoint.batches(ctx, s.name)
	for _, old := range kept {
		if old < needed && err == nil {
			err = s.checkpoint.entry(s.name, old).Delete(ctx)
		}
	}
	return err
}

// restore hands apply the rows that add up to the state before batch next, oldest first.
func (s *stateLog) restore(ctx context.Context, next int64, apply table.Emit) error {
	var bodies [][]byte
	for batch := next - 1; batch >= 0; batch-- {
		header, body, err := s.read(ctx, batch)
		if err != nil {
			return err
		}
		if bodies, s.snapshot = append(bodies, body), batch; header.Snapshot {
			break
		}
	}
	for i, body := range slices.Backward(bodies) {
		_, rows, err := arrowio.Decode(body)
		if err != nil {
			return err
		}
		for _, b := range rows {
			if i < len(bodies)-1 {
				s.changed += b.Len
			}
			if err := apply(b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stateLog) read(ctx context.Context, batch int64) (header stateHeader, body []byte, err error) {
	data, err := s.checkpoint.entry(s.name, batch).Read(ctx)
	line, body, _ := bytes.Cut(data, []byte("\n"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.checkpoint.damaged("%s/%d is gone, or the query had no aggregation when it ran that batch", s.name, batch)
	case err != nil:
	case json.Unmarshal(line, &header) == nil && header.Format != stateFormat:
		err = s.checkpoint.damaged("%s/%d has format version %d, and this Tarn reads version %d", s.name, batch, header.Format, stateFormat)
	case header.Format == 0 || header.Checksum != crc32.ChecksumIEEE(body):
		err = s.checkpoint.damaged("%s/%d fails its checksum", s.name, batch)
	case header.Shape != s.shape:
		err = fault.Spark.New("STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE",
			"The checkpoint %s holds the state of %s, and this query needs %s. Undo that change, or use a new checkpoint.", s.checkpoint.folder, header.Shape, s.shape)
	}
	return header, body, err
}
