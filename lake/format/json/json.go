// Package json is the JSON file format. Package jsoncodec knows values; this
// one knows how a file is divided into records. Start at Format.
package json

import (
	"cmp"

	"tarn/dataframe/calendar"
	"tarn/dataframe/codec/jsoncodec"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/format/textfile"
)

// Format is JSON: one record a line, or whole documents.
type Format struct{}

// Name returns "json".
func (Format) Name() string { return "json" }

// NewReader checks a read's options.
func (Format) NewReader(raw table.Options, settings *types.Settings) (format.Reader, error) {
	options, err := jsoncodec.NewOptions(raw, calendar.Parsing, settings)
	options.ExactText = true
	files, filesErr := textfile.NewReader(raw, settings)
	multiLine, flagErr := raw.Bool("multiLine", false)
	_, given := raw.Get("multiLine")
	return &reader{options: options, files: files, multiLine: multiLine, guess: !given, ownLineSep: raw.String("lineSep", "\n") != "\n"}, cmp.Or(err, filesErr, flagErr)
}

// NewWriter checks a write's options.
func (Format) NewWriter(schema types.Schema, raw table.Options, settings *types.Settings) (format.Writer, error) {
	options, err := jsoncodec.NewOptions(raw, calendar.Formatting, settings)
	if err != nil {
		return nil, err
	}
	return textfile.NewWriter(".json", raw, func(lineSep string) textfile.Encode {
		rows := &vector.Vector{Type: types.Struct(schema...)}
		encode := options.NewEncoder(rows.Type)
		return func(dst []byte, batch *vector.Batch) []byte {
			rows.Children, rows.Len = batch.Columns, batch.Len
			for row := range batch.Len {
				dst = append(encode(dst, rows, row), lineSep...)
			}
			return dst
		}
	})
}
