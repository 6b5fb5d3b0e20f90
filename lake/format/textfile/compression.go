package textfile

import (
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
)

// compression is one of Hadoop's codecs. A file's name says which it has.
type compression struct {
	name, extension string
	open            func(io.Reader) (io.Reader, error)
	create          func(io.Writer) (io.WriteCloser, error)
}

var compressions = []compression{
	{"gzip", ".gz",
		func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }},
	{"bzip2", ".bz2",
		func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
		func(w io.Writer) (io.WriteCloser, error) { return bzip2writer.NewWriter(w, nil) }},
	{"deflate", ".deflate",
		func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
		func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }},
	// With a concurrency of one, zstd starts no goroutines, so an abandoned stream leaks none.
	{"zstd", ".zst",
		func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
		func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) }},
	{"snappy", ".snappy",
		func(r io.Reader) (io.Reader, error) { return &blockReader{source: r, expand: expandSnappy}, nil },
		func(w io.Writer) (io.WriteCloser, error) { return &blockWriter{out: w, shrink: shrinkSnappy}, nil }},
	{"lz4", ".lz4",
		func(r io.Reader) (io.Reader, error) { return &blockReader{source: r, expand: lz4.UncompressBlock}, nil },
		func(w io.Writer) (io.WriteCloser, error) {
			return &blockWriter{out: w, shrink: new(lz4.Compressor).CompressBlock}, nil
		}},
}

func compressionOf(uri string) *compression {
	uri = strings.ToLower(uri)
	for i, c := range compressions {
		if strings.HasSuffix(uri, c.extension) || strings.HasSuffix(uri, "."+c.name) {
			return &compressions[i]
		}
	}
	return nil
}

// compressionOption returns nil for none.
func compressionOption(options table.Options) (*compression, error) {
	given, found := options.Get("compression", "codec")
	name := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(given), "org.apache.hadoop.io.compress."), "codec")
	if !found || name == "none" || name == "uncompressed" {
		return nil, nil
	}
	if i := slices.IndexFunc(compressions, func(c compression) bool { return c.name == name }); i >= 0 {
		return &compressions[i], nil
	}
	return nil, fault.IllegalArgument.New("CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION",
		"The compression must be none, gzip, bzip2, deflate, zstd, snappy or lz4, not %q.", given)
}

// Hadoop frames Snappy and LZ4 in its own way: the length of a block, then
// chunks that expand to it, each after its own length.
const (
	blockBytes    = 128 << 10
	maxBlockBytes = 64 << 20
)

var errBlock = errors.New("a block is not in Hadoop's framing")

type blockReader struct {
	source             io.Reader
	expand             func(src, dst []byte) (int, error)
	chunk, block, rest []byte
}

func (r *blockReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		var err error
		if r.block, err = r.sized(r.block); err != nil {
			return 0, err
		}
		for filled := 0; filled < len(r.block); {
			if r.chunk, err = r.sized(r.chunk); err == nil {
				_, err = io.ReadFull(r.source, r.chunk)
			}
			if errors.Is(err, io.EOF) {
				return 0, io.ErrUnexpectedEOF
			} else if err != nil {
				return 0, err
			}
			n, err := r.expand(r.chunk, r.block[filled:])
			if err != nil {
				return 0, err
			}
			filled += n
		}
		r.rest = r.block
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// sized reads a length, and returns buffer at that length.
func (r *blockReader) sized(buffer []byte) ([]byte, error) {
	var size uint32
	if err := binary.Read(r.source, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxBlockBytes {
		return nil, errBlock
	}
	return slices.Grow(buffer[:0], int(size))[:size], nil
}

func expandSnappy(src, dst []byte) (int, error) {
	if n, err := snappy.DecodedLen(src); err != nil || n > len(dst) {
		return 0, errBlock
	}
	out, err := snappy.Decode(dst, src)
	return len(out), err
}

func shrinkSnappy(src, dst []byte) (int, error) { return copy(dst, snappy.Encode(dst, src)), nil }

type blockWriter struct {
	out    io.Writer
	shrink func(src, dst []byte) (int, error)
	frame  [8 + 2*blockBytes]byte
}

func (w *blockWriter) Write(p []byte) (int, error) {
	for block := range slices.Chunk(p, blockBytes) {
		n, err := w.shrink(block, w.frame[8:])
		if err != nil {
			return 0, err
		}
		binary.BigEndian.PutUint32(w.frame[:], uint32(len(block)))
		binary.BigEndian.PutUint32(w.frame[4:], uint32(n))
		if _, err := w.out.Write(w.frame[:8+n]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *blockWriter) Close() error { return nil }
