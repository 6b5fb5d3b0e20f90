// Package text is the file format that has one row for each line. Start at Format.
package text

import (
	"cmp"
	"context"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/format/textfile"
)

// Format is plain text.
type Format struct{}

// Name returns "text".
func (Format) Name() string { return "text" }

// honoured leaves out the encoding, which Spark ignores for text: bytes pass
// through as they are, for decode() to deal with.
func honoured(options table.Options) table.Options {
	kept := table.Options{}
	for _, key := range []string{"linesep", "compression"} {
		if value, found := options[key]; found {
			kept[key] = value
		}
	}
	return kept
}

func checkSchema(schema types.Schema) error {
	if len(schema) != 1 || schema[0].Type.Kind != types.KindString {
		return fault.Analysis.New("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
			"A text file holds one STRING column, not %s. Join the columns with concat_ws, or use CSV.", types.Struct(schema...).SQL())
	}
	return nil
}

// NewReader checks a read's options.
func (Format) NewReader(options table.Options, settings *types.Settings) (format.Reader, error) {
	files, err := textfile.NewReader(honoured(options), settings)
	whole, wholeErr := options.Bool("wholetext", false)
	return &reader{files: files, whole: whole}, cmp.Or(err, wholeErr)
}

// NewWriter checks a write's options and its one column.
func (Format) NewWriter(schema types.Schema, options table.Options, _ *types.Settings) (format.Writer, error) {
	writer, err := textfile.NewWriter(".txt", honoured(options), func(lineSep string) textfile.Encode {
		return func(dst []byte, batch *vector.Batch) []byte {
			lines := batch.Columns[0]
			for row := range batch.Len {
				if !lines.IsNull(row) {
					dst = append(dst, lines.Bytes(row)...)
				}
				dst = append(dst, lineSep...)
			}
			return dst
		}
	})
	return writer, cmp.Or(checkSchema(schema), err)
}

type reader struct {
	files *textfile.Reader
	whole bool
}

func (*reader) InferSchema(context.Context, []format.File) (types.Schema, error) {
	return types.Schema{{Name: "value", Type: types.String, Nullable: true}}, nil
}

func (r *reader) Split(_ context.Context, file format.File, request format.Request) ([]format.Piece, error) {
	records := textfile.Records{Whole: r.whole, Read: func(w *textfile.Window, emit table.Emit) error {
		rows := textfile.NewBatcher(request, emit)
		if r.whole {
			if _, err := w.Rest(); err != nil {
				return err
			}
		}
		for end, ok := w.Line(); ok; end, ok = w.Line() {
			if r.whole {
				end = len(w.Text())
			}
			for _, column := range rows.Columns {
				column.AppendString(w.Text()[:end])
			}
			if err := rows.EndRow(end); err != nil {
				return err
			}
			w.Consume(end)
		}
		return rows.Flush()
	}}
	return r.files.Pieces(file, func(*textfile.Window) (textfile.Records, error) { return records, nil }), checkSchema(request.Schema)
}
