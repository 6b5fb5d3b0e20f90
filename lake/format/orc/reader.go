package orc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"golang.org/x/sync/semaphore"

	"tarn/dataframe/arrowio"
	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

type reader struct {
	Format
	settings   *types.Settings
	inference  format.Inference
	positional bool
	// describing bounds the footers that are read at once, since each takes a process.
	describing *semaphore.Weighted
}

// NewReader takes mergeSchema and orc.force.positional.evolution.
func (f Format) NewReader(options table.Options, settings *types.Settings) (_ format.Reader, err error) {
	r := &reader{Format: f, settings: settings, describing: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
	r.inference = format.Inference{Settings: settings, Describe: func(ctx context.Context, file format.File) (*types.Type, error) {
		d, err := r.describe(ctx, file)
		return types.Struct(d.columns...), err
	}}
	if r.inference.Tolerance, err = format.NewTolerance(options, settings); err != nil {
		return nil, err
	}
	if r.inference.MergeSchema, err = options.Bool("mergeSchema", settings.Enabled("spark.sql.orc.mergeSchema")); err != nil {
		return nil, err
	}
	const positional = "orc.force.positional.evolution"
	r.positional, err = options.Bool(positional, settings.Enabled(positional))
	return r, err
}

func (r *reader) InferSchema(ctx context.Context, files []format.File) (types.Schema, error) {
	return r.inference.Schema(ctx, files)
}

// runOn does a job on a file.
func (r *reader) runOn(ctx context.Context, file format.File, j job, emit func([]byte) error) error {
	handle, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer handle.Close()
	j.Size = file.Size
	err = r.run(ctx, j, handle, emit)
	switch reason, refused := errors.AsType[refusal](err); {
	case !refused:
		return err
	case strings.Contains(string(reason), "out of range for nanosecond"):
		// This class keeps ignoreCorruptFiles from skipping a whole file.
		return fault.Spark.New("DATETIME_OVERFLOW", "Tarn reads ORC timestamps only from 1678 to 2261, and here %s. Leave that column out, or get the data as Parquet.", reason)
	default:
		return fault.Spark.New("FAILED_READ_FILE.NO_HINT", "It is damaged or is not ORC (%s). Copy or write it again, or skip it with the option ignoreCorruptFiles=true.", reason)
	}
}

// description is what a file's footer says.
type description struct {
	Stripes int   `json:"stripes"`
	Rows    int64 `json:"rows"`
	// Schema is an Arrow stream with no rows.
	Schema     []byte     `json:"schema"`
	Attributes attributes `json:"attributes"`
	columns    types.Schema
}

func (r *reader) describe(ctx context.Context, file format.File) (d description, err error) {
	if err := r.describing.Acquire(ctx, 1); err != nil {
		return d, err
	}
	defer r.describing.Release(1)
	if err := r.runOn(ctx, file, job{Action: "describe"}, func(result []byte) error { return json.Unmarshal(result, &d) }); err != nil {
		return d, err
	}
	schema, _, err := arrowio.Decode(d.Schema)
	if err == nil {
		d.columns = storedType(types.Struct(schema...), d.Attributes).Fields
	}
	return d, err
}

// Split returns a piece for each stripe.
func (r *reader) Split(ctx context.Context, file format.File, request format.Request) ([]format.Piece, error) {
	d, err := r.describe(ctx, file)
	if err != nil {
		return nil, err
	}
	s := &scan{reader: r, file: file, wanted: request.Schema.Select(request.Columns)}
	// Hive used to name every column _col0, _col1 and so on.
	positional := r.positional || !slices.ContainsFunc(d.columns, func(f types.Field) bool { return !strings.HasPrefix(f.Name, "_col") })
	for _, column := range request.Columns {
		source := column
		if !positional {
			if source, err = r.find(d.columns, request.Schema[column].Name); err != nil {
				return nil, err
			}
		}
		if source < 0 || source >= len(d.columns) {
			s.sources = append(s.sources, -1)
			continue
		}
		s.sources, s.stored = append(s.sources, len(s.stored)), append(s.stored, d.columns[source])
	}
	if len(s.stored) == 0 {
		return []format.Piece{{Length: file.Size, Read: func(_ context.Context, emit table.Emit) error {
			return s.count(d.Rows, emit)
		}}}, nil
	}
	// A stripe takes ten bytes at least, which bounds what a damaged footer can claim.
	pieces := make([]format.Piece, min(int64(d.Stripes), file.Size/10))
	for stripe := range pieces {
		pieces[stripe] = format.Piece{Length: file.Size, Read: func(ctx context.Context, emit table.Emit) error {
			return s.read(ctx, stripe, emit)
		}}
	}
	return pieces, nil
}

// find returns the position of a stored field, or -1.
func (r *reader) find(stored types.Schema, name string) (int, error) {
	matches := func(f types.Field) bool { return r.settings.SameName(f.Name, name) }
	i := slices.IndexFunc(stored, matches)
	if i >= 0 && slices.ContainsFunc(stored[i+1:], matches) {
		return 0, fault.Runtime.New("AMBIGUOUS_COLUMN_OR_FIELD", "Two of its columns match %s. If they differ in case, set spark.sql.caseSensitive=true.", types.Quote(name))
	}
	return i, nil
}

// scan is one request to one file.
type scan struct {
	*reader
	file           format.File
	wanted, stored types.Schema
	// sources has the position in stored of each wanted column, or -1.
	sources []int
}

// count emits the rows of a file that holds none of the wanted columns.
func (s *scan) count(rows int64, emit table.Emit) error {
	var mem vector.Arena
	for ; rows > 0; rows -= vector.BatchSize {
		if err := s.emit(&mem, &vector.Batch{Len: int(min(rows, vector.BatchSize))}, emit); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) read(ctx context.Context, stripe int, emit table.Emit) error {
	var mem vector.Arena
	batch := vector.NewBatch(s.stored)
	return s.runOn(ctx, s.file, job{Action: "read", Stripe: stripe, Columns: s.stored.Names()}, func(result []byte) error {
		stream, err := ipc.NewReader(bytes.NewReader(result))
		if err != nil {
			return err
		}
		defer stream.Release()
		for stream.Next() {
			for start, record := int64(0), stream.Record(); start < record.NumRows(); start += vector.BatchSize {
				batch.Clear()
				if err := arrowio.AppendRecord(batch, record.NewSlice(start, min(start+vector.BatchSize, record.NumRows()))); err != nil {
					return err
				}
				if err := s.emit(&mem, batch, emit); err != nil {
					return err
				}
			}
		}
		return stream.Err()
	})
}

func (s *scan) emit(mem *vector.Arena, stored *vector.Batch, emit table.Emit) (err error) {
	mem.Reset()
	batch := &vector.Batch{Len: stored.Len, Columns: make([]*vector.Vector, len(s.wanted))}
	for i, source := range s.sources {
		if source < 0 {
			batch.Columns[i] = mem.Constant(vector.Null(s.wanted[i].Type), stored.Len)
		} else if batch.Columns[i], err = s.conform(mem, stored.Columns[source], s.wanted[i].Type, s.wanted[i].Name); err != nil {
			return err
		}
	}
	return emit(batch)
}

// conform gives a flat vector of a column the wanted type, and may change it in place.
func (s *scan) conform(mem *vector.Arena, v *vector.Vector, want *types.Type, column string) (*vector.Vector, error) {
	if want.Kind == types.KindVariant || v.Type.IsNested() != want.IsNested() || want.IsNested() && v.Type.Kind != want.Kind {
		return nil, fault.Spark.New("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "The column %s holds %s where the schema has %s.", types.Quote(column), v.Type.SQL(), want.SQL())
	}
	if !want.IsNested() {
		if v.Type.Kind == types.KindDate {
			rebase(v, calendar.DayFromJulian)
		}
		// As in Spark, a value that the wanted type cannot hold is NULL.
		converted, err := cast.Vector(mem, v, want, cast.Try, s.settings)
		if err != nil {
			return nil, err
		}
		return mem.Flat(converted), nil
	}
	out := &vector.Vector{Type: want, Len: v.Len, Nulls: v.Nulls, Offsets: v.Offsets}
	for i, t := range want.Children() {
		var err error
		if want.Kind == types.KindStruct {
			if i, err = s.find(v.Type.Fields, want.Fields[i].Name); err != nil {
				return nil, err
			}
		}
		var child *vector.Vector
		if i < 0 {
			child = mem.Flat(mem.Constant(vector.Null(t), v.Len))
		} else if child, err = s.conform(mem, v.Children[i], t, column); err != nil {
			return nil, err
		}
		out.Children = append(out.Children, child)
	}
	return out, nil
}

// rebase changes dates in place. In ORC, Spark counts days as Hive does.
func rebase(dates *vector.Vector, change func(day int64) int64) {
	days := vector.Values[int32](dates)
	for i, day := range days {
		if day < calendar.FirstGregorianDay {
			days[i] = int32(change(int64(day)))
		}
	}
}
