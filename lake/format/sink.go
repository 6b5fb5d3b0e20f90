package format

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/store"
)

// Target says where and how rows are written.
type Target struct {
	Format Format
	Folder store.Path
	// Schema is the columns of the rows, with the partition columns anywhere among them.
	Schema      types.Schema
	PartitionBy []string
	// Mode matters only to Save.
	Mode     Mode
	Options  table.Options
	Settings *types.Settings
	// FileBytes, if positive, starts a new file once one has grown to about this size.
	FileBytes int64
}

// Written is a finished file.
type Written struct {
	Path store.Path
	// Relative is Path below the target's folder, divided by "/".
	Relative string
	// Partition has a one-row vector for each of PartitionBy. An empty string is NULL.
	Partition  []*vector.Vector
	Size, Rows int64
	// Statistics leave out the partition columns. They are nil unless the format's
	// files are MeasuringWriters.
	Statistics []Statistics

	part, sequence int
}

// Sink is a table.Sink that writes new files, under names that no other Sink
// uses, straight into a folder. It is for callers that have their own way to
// commit them; Save is for the rest.
type Sink struct {
	target Target
	writer Writer
	id     string
	// The positions of the partition columns, and of the others.
	partitions, stored []int
	maxRows            int64

	mu    sync.Mutex
	files []Written
}

// NewSink checks a target, and touches no file.
func NewSink(target Target) (*Sink, error) {
	s := &Sink{target: target, id: uuid.NewString()}
	settings := target.Settings
	if err := refuseDuplicates(target.Schema, settings); err != nil {
		return nil, err
	}
	var err error
	if s.partitions, err = positionsOf(target.PartitionBy, target.Schema, settings); err != nil {
		return nil, err
	}
	for i := range target.Schema {
		if !slices.Contains(s.partitions, i) {
			s.stored = append(s.stored, i)
		}
	}
	if len(s.stored) == 0 && len(s.partitions) > 0 {
		return nil, fault.Analysis.New("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "Every column is a partition column, so the files would hold nothing. Partition by fewer.")
	}
	s.maxRows, _ = strconv.ParseInt(settings.Conf["spark.sql.files.maxRecordsPerFile"], 10, 64)
	if s.maxRows, err = target.Options.Int("maxRecordsPerFile", s.maxRows); err != nil {
		return nil, err
	}
	if s.target.Settings, err = inOptionZone(target.Options, settings); err != nil {
		return nil, err
	}
	if s.writer, err = target.Format.NewWriter(target.Schema.Select(s.stored), target.Options, settings); err != nil {
		return nil, err
	}
	return s, nil
}

// OpenPart makes no file until there is a row for it.
func (s *Sink) OpenPart(ctx context.Context, number int) (table.Part, error) {
	if len(s.partitions) > 0 {
		return newPartitioner(ctx, s, number), nil
	}
	return &series{ctx: ctx, sink: s, part: number}, nil
}

// Files returns the finished files, in the order of their rows within each partition.
func (s *Sink) Files() []Written {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(slices.Values(s.files), func(a, b Written) int {
		return cmp.Or(cmp.Compare(a.part, b.part), cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.Relative, b.Relative))
	})
}

// Discard deletes the finished files, even if ctx has ended.
func (s *Sink) Discard(ctx context.Context) error {
	var failures []error
	for _, f := range s.Files() {
		failures = append(failures, f.Path.Delete(context.WithoutCancel(ctx)))
	}
	return errors.Join(failures...)
}

func (s *Sink) fileName(part, sequence int) string {
	separator := "-"
	if len(s.partitions) > 0 {
		separator = "."
	}
	return fmt.Sprintf("part-%05d-%s%sc%03d%s", part, s.id, separator, sequence, s.writer.Extension())
}

// series is the files of one part in one folder, written one after another.
type series struct {
	ctx       context.Context
	sink      *Sink
	part      int
	folder    string
	partition []*vector.Vector
	sequence  int

	// The open file, if file is not nil.
	current  Written
	file     store.Writer
	buffered *bufio.Writer
	encoder  FileWriter
}

// sizeCounter counts the bytes on their way to a file.
type sizeCounter struct {
	to   *bufio.Writer
	size *int64
}

func (c sizeCounter) Write(data []byte) (int, error) {
	*c.size += int64(len(data))
	return c.to.Write(data)
}

func (s *series) open() (err error) {
	relative := path.Join(s.folder, s.sink.fileName(s.part, s.sequence))
	s.current = Written{Path: s.sink.target.Folder.Join(relative), Relative: relative, Partition: s.partition, part: s.part, sequence: s.sequence}
	s.sequence++
	file, err := s.current.Path.Create(s.ctx)
	if err != nil {
		return err
	}
	s.file, s.buffered = file, bufio.NewWriterSize(file, 64<<10)
	s.encoder, err = s.sink.writer.NewFile(sizeCounter{s.buffered, &s.current.Size})
	return err
}

func (s *series) Write(batch *vector.Batch) error {
	for batch.Len > 0 {
		if s.file == nil {
			if err := s.open(); err != nil {
				return err
			}
		}
		var rest vector.Batch
		if room := s.sink.maxRows - s.current.Rows; s.sink.maxRows > 0 && int64(batch.Len) > room {
			batch, rest = batch.Slice(nil, 0, int(room)), *batch.Slice(nil, int(room), batch.Len)
		}
		if err := s.encoder.Write(batch); err != nil {
			return err
		}
		s.current.Rows += int64(batch.Len)
		if limit := s.sink.target.FileBytes; s.current.Rows == s.sink.maxRows || limit > 0 && s.current.Size >= limit {
			if err := s.Close(); err != nil {
				return err
			}
		}
		if rest.Len == 0 {
			break
		}
		batch = new(rest)
	}
	return nil
}

// Close finishes the open file, if there is one.
func (s *series) Close() error {
	if s.file == nil {
		return nil
	}
	defer s.Abort()
	if err := s.encoder.Close(); err != nil {
		return err
	}
	if err := s.buffered.Flush(); err != nil {
		return err
	}
	if err := s.file.Commit(); err != nil {
		return err
	}
	if measured, is := s.encoder.(MeasuringWriter); is {
		s.current.Statistics = measured.Statistics()
	}
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	s.sink.files = append(s.sink.files, s.current)
	return nil
}

func (s *series) Abort() {
	if s.file != nil {
		s.file.Abort()
	}
	s.file, s.buffered, s.encoder = nil, nil, nil
}
