package orc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"tarn/dataframe/arrowio"
	"tarn/dataframe/calendar"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

type writer struct {
	Format
	columns types.Schema
	schema  *arrow.Schema
	codec   string
	options map[string]any
}

// NewWriter takes compression, and the orc.* options that pyarrow has a match for.
func (f Format) NewWriter(schema types.Schema, options table.Options, settings *types.Settings) (format.Writer, error) {
	if err := checkSchema(schema); err != nil {
		return nil, err
	}
	w := &writer{Format: f, columns: schema, schema: arrow.NewSchema(arrowFields(schema), nil)}
	codec, _ := options.Get("compression", "orc.compress")
	switch w.codec = strings.ToLower(cmp.Or(codec, settings.Conf["spark.sql.orc.compression.codec"], "zstd")); w.codec {
	case "none", "uncompressed":
		w.codec = "uncompressed"
	case "snappy", "zlib", "zstd", "lz4":
	case "lzo", "brotli":
		return nil, fault.NotSupported("writing ORC with %s compression", w.codec)
	default:
		return nil, fault.IllegalArgument.New("CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION",
			"ORC has no compression %q. Use none, snappy, zlib, zstd or lz4.", w.codec)
	}
	w.options = map[string]any{"compression": w.codec, "dictionary_key_size_threshold": 0.8}
	return w, w.readOptions(options)
}

func (w *writer) readOptions(options table.Options) error {
	sizes := map[string]string{"orc.stripe.size": "stripe_size", "orc.compress.size": "compression_block_size", "orc.row.index.stride": "row_index_stride"}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		switch value := options[key]; {
		case sizes[key] != "":
			size, err := strconv.ParseInt(value, 10, 64)
			if err != nil || size <= 0 {
				return table.BadOption(key, value, "a positive whole number")
			}
			w.options[sizes[key]] = size
		case key == "orc.dictionary.key.threshold":
			share, err := strconv.ParseFloat(value, 64)
			if err != nil || !(share >= 0 && share <= 1) {
				return table.BadOption(key, value, "a number from 0 to 1")
			}
			w.options["dictionary_key_size_threshold"] = share
		case strings.HasPrefix(key, "orc.") && key != "orc.compress":
			return fault.NotSupported("the option %s", key)
		}
	}
	return nil
}

func checkSchema(schema types.Schema) error {
	empty := false
	types.Struct(schema...).Rewrite(func(t *types.Type) *types.Type {
		empty = empty || t.Kind == types.KindStruct && len(t.Fields) == 0
		return t
	})
	if empty {
		return fault.Analysis.New("EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "ORC cannot hold a table with no columns, or a struct with no fields.")
	}
	for _, f := range schema {
		if f.Type.Contains(types.KindNull) || f.Type.Contains(types.KindCalendarInterval) || f.Type.Contains(types.KindVariant) {
			return fault.Analysis.New("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
				"ORC cannot hold the column %s, of type %s. Cast it to another type.", types.Quote(f.Name), f.Type.SQL())
		}
	}
	return nil
}

func (w *writer) Extension() string {
	if w.codec == "uncompressed" {
		return ".orc"
	}
	return "." + w.codec + ".orc"
}

// fileWriter keeps its rows in the temp folder until Close, so that a write
// with many files open does not hold a process for each.
type fileWriter struct {
	*writer
	out    io.Writer
	held   *os.File
	stream *ipc.Writer
	batch  *vector.Batch
}

func (w *writer) NewFile(out io.Writer) (format.FileWriter, error) {
	held, err := os.CreateTemp("", "tarn-orc-")
	if err != nil {
		return nil, fmt.Errorf("make room for the rows of an ORC file: %w", err)
	}
	// Where an open file can lose its name, not even a crash leaves it behind.
	_ = os.Remove(held.Name())
	return &fileWriter{w, out, held, ipc.NewWriter(held, ipc.WithSchema(w.schema)), vector.NewBatch(w.columns)}, nil
}

func (w *fileWriter) Write(batch *vector.Batch) (err error) {
	defer func() {
		if err != nil {
			w.discard()
		}
	}()
	w.batch.Clear()
	w.batch.Append(batch)
	for i, column := range w.batch.Columns {
		if err := prepare(column, w.columns[i].Name); err != nil {
			return err
		}
	}
	record, err := arrowio.ToRecord(w.schema, w.batch)
	if err != nil {
		return err
	}
	return w.stream.Write(record)
}

// prepare changes a flat vector, in place, to what pyarrow must be given.
func prepare(v *vector.Vector, column string) error {
	switch v.Type.Kind {
	case types.KindDate:
		rebase(v, calendar.DayToJulian)
	case types.KindTimestamp:
		// pyarrow cannot read back a time that nanoseconds cannot count, and writes a
		// fraction of a second before 1970 in a way that makes Spark fail.
		for i, micros := range vector.Values[int64](v) {
			if (micros > math.MaxInt64/1000 || micros < math.MinInt64/1000 || micros < 0 && micros%1e6 != 0) && !v.IsNull(i) {
				return fault.Spark.New("DATETIME_OVERFLOW", "The column %s holds %s. Tarn writes ORC timestamps only from 1678 to 2261, "+
					"and before 1970 only whole seconds. Cast the column to TIMESTAMP_NTZ, or write Parquet.", types.Quote(column), time.UnixMicro(micros).UTC())
			}
		}
	}
	for _, child := range v.Children {
		if err := prepare(child, column); err != nil {
			return err
		}
	}
	return nil
}

func (w *fileWriter) Close() error {
	defer w.discard()
	if err := w.stream.Close(); err != nil {
		return err
	}
	size, err := w.held.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	err = w.run(context.Background(), job{Action: "write", Size: size, Options: w.options}, w.held, func(data []byte) error {
		_, err := w.out.Write(data)
		return err
	})
	if err != nil {
		return fmt.Errorf("write an ORC file: %w", err)
	}
	return nil
}

func (w *fileWriter) discard() {
	_ = w.held.Close()
	_ = os.Remove(w.held.Name())
}
