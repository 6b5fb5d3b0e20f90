package textfile

import (
	"cmp"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

// Encode appends the lines of a batch to dst. It belongs to one goroutine at a time.
type Encode func(dst []byte, batch *vector.Batch) []byte

// Writer is the format.Writer of a format made of lines.
type Writer struct {
	// LineSep is what the encoders should end each line with.
	LineSep string
	// Header starts each file.
	Header []byte

	extension   string
	compression *compression
	charset     encoding.Encoding
	// jobs holds idle *job values for all files, of which there may be thousands open.
	jobs sync.Pool
}

// NewWriter reads the options compression, encoding and lineSep.
func NewWriter(extension string, options table.Options, newEncode func(lineSep string) Encode) (*Writer, error) {
	lineSep, lineErr := lineSepOption(options, "\n")
	compression, compressionErr := compressionOption(options)
	charset, charsetErr := charsetOption(options)
	w := &Writer{LineSep: lineSep, extension: extension, compression: compression, charset: charset}
	w.jobs.New = func() any { return &job{encode: newEncode(lineSep), done: make(chan error, 1)} }
	if compression != nil {
		w.extension += compression.extension
	}
	return w, cmp.Or(lineErr, compressionErr, charsetErr)
}

// Extension ends each file's name.
func (w *Writer) Extension() string { return w.extension }

// NewFile starts a file.
func (w *Writer) NewFile(out io.Writer) (format.FileWriter, error) {
	f := &fileWriter{writer: w, out: out}
	if w.compression != nil {
		layer, err := w.compression.create(out)
		if err != nil {
			return nil, err
		}
		f.out, f.layers = layer, append(f.layers, layer)
	}
	if w.charset != nil {
		// A character that the set lacks is an error, where Spark would write "?".
		layer := transform.NewWriter(f.out, w.charset.NewEncoder())
		f.out, f.layers = layer, append(f.layers, layer)
	}
	if len(w.Header) > 0 {
		if _, err := f.out.Write(w.Header); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// fileWriter formats several batches at once and writes them in order, so that
// even one file uses every core. Each goroutine formats one batch and ends, so
// none is left behind when a failed writer is dropped.
type fileWriter struct {
	writer  *Writer
	out     io.Writer
	layers  []io.Closer
	pending []*job
	rows    int
}

// rowsBeforeParallel keeps the many small files of a partitioned write from each holding jobs.
const rowsBeforeParallel = 16 * vector.BatchSize

type job struct {
	encode Encode
	memory vector.Arena
	batch  vector.Batch
	text   []byte
	done   chan error
}

// keep copies a lent batch. Dictionaries last, so they are shared.
func (j *job) keep(batch *vector.Batch) {
	j.memory.Reset()
	j.batch.CopyFrom(&j.memory, batch)
}

func (j *job) run(batch *vector.Batch) (err error) {
	defer fault.Recover(&err)
	j.text = j.encode(j.text[:0], batch)
	return nil
}

func (f *fileWriter) Write(batch *vector.Batch) error {
	j := f.writer.jobs.Get().(*job)
	f.pending = append(f.pending, j)
	if f.rows += batch.Len; f.rows < rowsBeforeParallel || batch.Len < vector.BatchSize/8 {
		j.done <- j.run(batch)
		return f.drain(0)
	}
	j.keep(batch)
	go func() { j.done <- j.run(&j.batch) }()
	return f.drain(2 * runtime.GOMAXPROCS(0))
}

// drain writes out the oldest batches until at most keep are pending.
func (f *fileWriter) drain(keep int) error {
	for len(f.pending) > keep {
		j := f.pending[0]
		f.pending = slices.Delete(f.pending, 0, 1)
		if err := <-j.done; err != nil {
			return err
		}
		if _, err := f.out.Write(j.text); err != nil {
			return err
		}
		f.writer.jobs.Put(j)
	}
	return nil
}

func (f *fileWriter) Close() error {
	if err := f.drain(0); err != nil {
		return err
	}
	for _, layer := range slices.Backward(f.layers) {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}
