package parquet

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

const (
	// createdBy has the shape that parquet-java must see to trust string statistics.
	createdBy = "tarn version 1.0.0 (build tarn)"
	// sparkVersion tells Spark that dates are in the calendar that it uses today.
	sparkVersion = "4.1.2"

	// A row group is what one goroutine reads and what a writer holds in memory.
	rowGroupRows         = 1 << 20
	defaultRowGroupBytes = 64 << 20
	// A page of 8-byte values, before and after compression, fits a core's L2 cache.
	pageValues       = 32 << 10
	defaultPageBytes = 1 << 20
)

// writer is what all the files of one write share.
type writer struct {
	compressor
	rowGroupBytes, pageBytes int64
	useDictionary            bool
	legacyLayout             bool
	timestampForm            string
	calendars                calendars

	elements []pq.SchemaElement
	leaves   []*layout
	columns  []*shredder
	metadata []pq.KeyValue
	// spare holds the *rowGroup buffers of closed files.
	spare sync.Pool
}

// NewWriter writes every column as optional, and timestamps as microseconds
// unless spark.sql.parquet.outputTimestampType says otherwise.
func (Format) NewWriter(schema types.Schema, options table.Options, settings *types.Settings) (format.Writer, error) {
	w := &writer{legacyLayout: settings.Enabled("spark.sql.parquet.writeLegacyFormat")}
	if err := w.readOptions(options, settings); err != nil {
		return nil, err
	}
	if err := w.chooseCalendars(settings); err != nil {
		return nil, err
	}
	if err := w.layOut(schema); err != nil {
		return nil, err
	}
	recorded, err := json.Marshal(schema)
	w.metadata = append(w.metadata, pq.KeyValue{Key: keyVersion, Value: sparkVersion}, pq.KeyValue{Key: keySchema, Value: string(recorded)})
	return w, err
}

func (w *writer) readOptions(options table.Options, settings *types.Settings) (err error) {
	for key, value := range options {
		switch {
		case strings.HasPrefix(key, "parquet.encryption."), strings.HasPrefix(key, "parquet.crypto."):
			return fault.NotSupported("Parquet encryption (the option %s)", key)
		case strings.HasPrefix(key, "parquet.bloom.filter.enabled") && strings.EqualFold(value, "true"):
			return fault.NotSupported("writing Parquet bloom filters (the option %s)", key)
		}
	}
	if w.compressor, err = chooseCompressor(options, settings); err != nil {
		return err
	}
	if w.rowGroupBytes, err = options.Int("parquet.block.size", defaultRowGroupBytes); err != nil {
		return err
	}
	if w.pageBytes, err = options.Int("parquet.page.size", defaultPageBytes); err != nil {
		return err
	}
	w.useDictionary, err = options.Bool("parquet.enable.dictionary", true)
	return err
}

const (
	timestampMicros = "TIMESTAMP_MICROS"
	timestampMillis = "TIMESTAMP_MILLIS"
	timestampInt96  = "INT96"
)

func (w *writer) chooseCalendars(settings *types.Settings) error {
	const formKey = "spark.sql.parquet.outputTimestampType"
	w.timestampForm = strings.ToUpper(cmp.Or(settings.Conf[formKey], timestampMicros))
	if w.timestampForm != timestampMicros && w.timestampForm != timestampMillis && w.timestampForm != timestampInt96 {
		return table.BadOption(formKey, w.timestampForm, "TIMESTAMP_MICROS, TIMESTAMP_MILLIS or INT96")
	}
	zone := cmp.Or(settings.Zone, time.UTC)
	for _, c := range []struct {
		name, key string
		rebaser   *rebaser
	}{{"datetimeRebaseMode", keyLegacyDateTime, &w.calendars.datetime}, {"int96RebaseMode", keyLegacyInt96, &w.calendars.int96}} {
		mode, err := chooseRebaseMode(nil, settings, c.name, "InWrite")
		if err != nil {
			return err
		}
		*c.rebaser = rebaser{mode, zone, "spark.sql.parquet." + c.name + "InWrite"}
		if mode == legacy {
			w.metadata = append(w.metadata, pq.KeyValue{Key: c.key})
		}
	}
	if len(w.metadata) > 0 {
		w.metadata = append(w.metadata, pq.KeyValue{Key: keyTimeZone, Value: zone.String()})
	}
	return nil
}

func (w *writer) Extension() string { return w.extension + ".parquet" }

// rowGroup gathers encoded pages until there are enough to write.
type rowGroup struct {
	chunks []*chunk
	rows   int64
	workspace
}

type fileWriter struct {
	*writer
	out    io.Writer
	offset int64
	group  *rowGroup
	footer pq.FileMetaData
	// totals has the statistics of each leaf over the finished row groups.
	totals []extremes
	// nestedNulls counts the NULLs of each array or map that no other encloses.
	nestedNulls map[*shredder]int64
}

func (w *writer) NewFile(out io.Writer) (format.FileWriter, error) {
	f := &fileWriter{writer: w, out: out, totals: make([]extremes, len(w.leaves)), nestedNulls: map[*shredder]int64{}}
	if f.group, _ = w.spare.Get().(*rowGroup); f.group == nil {
		f.group = new(rowGroup)
		for _, l := range w.leaves {
			f.group.chunks = append(f.group.chunks, newChunk(w, l, &f.group.workspace))
		}
	}
	return f, f.emit([]byte(magic))
}

func (f *fileWriter) emit(data []byte) error {
	n, err := f.out.Write(data)
	f.offset += int64(n)
	return err
}

func (f *fileWriter) Write(batch *vector.Batch) error {
	// Pages end between steps, so a step must be far below the largest page.
	step := max(1, min(vector.BatchSize, batch.Len/(1+batch.Size()/batchBytes)))
	for start := 0; start < batch.Len; start += step {
		end := min(start+step, batch.Len)
		f.group.mem.Reset()
		for i, column := range f.columns {
			if err := f.writeColumn(column, f.group.mem.Slice(batch.Columns[i], start, end)); err != nil {
				return err
			}
		}
		if f.group.rows += int64(end - start); f.group.rows >= rowGroupRows || int64(f.buffered()) >= f.rowGroupBytes {
			if err := f.endRowGroup(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fileWriter) buffered() int {
	size := 0
	for _, c := range f.group.chunks {
		size += c.buffered()
	}
	return size
}

func (f *fileWriter) endRowGroup() error {
	if f.group.rows == 0 {
		return nil
	}
	group := pq.RowGroup{NumRows: f.group.rows, FileOffset: f.offset, Ordinal: int16(len(f.footer.RowGroups))}
	for i, c := range f.group.chunks {
		meta, err := c.finish(f.offset, f.emit)
		if err != nil {
			return err
		}
		f.totals[i].merge(&c.extremes)
		c.reset()
		group.Columns = append(group.Columns, pq.ColumnChunk{MetaData: meta})
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
	}
	f.footer.RowGroups = append(f.footer.RowGroups, group)
	f.footer.NumRows += f.group.rows
	f.group.rows = 0
	return nil
}

func (f *fileWriter) Close() error {
	if err := f.endRowGroup(); err != nil {
		return err
	}
	f.spare.Put(f.group)
	f.group = nil
	f.footer.Version, f.footer.Schema, f.footer.CreatedBy, f.footer.KeyValueMetadata = 1, f.elements, createdBy, f.metadata
	for range f.leaves {
		f.footer.ColumnOrders = append(f.footer.ColumnOrders, pq.ColumnOrder{Value: &pq.TypeDefinedOrder{}})
	}
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &f.footer)
	if err != nil {
		return err
	}
	f.footer = pq.FileMetaData{}
	return f.emit(append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), magic...))
}

func (f *fileWriter) Statistics() []format.Statistics { return f.appendStatistics(nil, f.columns) }

func (f *fileWriter) appendStatistics(all []format.Statistics, fields []*shredder) []format.Statistics {
	for _, s := range fields {
		switch {
		case s.typ.Kind == types.KindStruct:
			all = f.appendStatistics(all, s.children)
		case s.children != nil:
			all = append(all, format.Statistics{Path: s.path, Nulls: f.nestedNulls[s]})
		default:
			total := &f.totals[s.leaf]
			stats := format.Statistics{Path: s.path, Nulls: total.nulls}
			if total.nans == 0 {
				stats.Min, stats.Max = total.low, total.high
			}
			all = append(all, stats)
		}
	}
	return all
}
