// Package binaryfile is the read-only format that has one row for each file. Start at Format.
package binaryfile

import (
	"context"
	"io"
	"math"
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

// Format is binaryFile.
type Format struct{}

// Name returns "binaryfile".
func (Format) Name() string { return "binaryfile" }

// NewReader returns a reader. The format has no options of its own.
func (Format) NewReader(table.Options, *types.Settings) (format.Reader, error) { return reader{}, nil }

// NewWriter refuses, as Spark does.
func (Format) NewWriter(types.Schema, table.Options, *types.Settings) (format.Writer, error) {
	return nil, fault.Unsupported.New("", "The binaryFile format can only be read. Write the bytes as a column of Parquet or Delta.")
}

type reader struct{}

func columns() types.Schema {
	return types.Schema{
		{Name: "path", Type: types.String, Nullable: true},
		{Name: "modificationTime", Type: types.Timestamp, Nullable: true},
		{Name: "length", Type: types.Long, Nullable: true},
		{Name: "content", Type: types.Binary, Nullable: true},
	}
}

func (reader) InferSchema(context.Context, []format.File) (types.Schema, error) {
	return columns(), nil
}

func (reader) Split(_ context.Context, file format.File, request format.Request) ([]format.Piece, error) {
	for _, f := range request.Schema {
		if !slices.ContainsFunc(columns(), func(c types.Field) bool { return c.Name == f.Name && c.Type.Equal(f.Type) }) {
			return nil, fault.Analysis.New("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
				"The binaryFile format has no column %s %s. Its columns are %s.", types.Quote(f.Name), f.Type.SQL(), types.Struct(columns()...).SQL())
		}
	}
	return []format.Piece{{Length: file.Size, Read: func(ctx context.Context, emit table.Emit) error {
		batch := vector.NewBatch(request.Schema.Select(request.Columns))
		for _, column := range batch.Columns {
			switch column.Type.Kind {
			case types.KindString:
				column.AppendString(file.URI)
			case types.KindTimestamp:
				vector.Append(column, file.Modified.UnixMilli()*1000)
			case types.KindLong:
				vector.Append(column, file.Size)
			default:
				if err := appendContent(ctx, column, file); err != nil {
					return err
				}
			}
		}
		batch.Len = 1
		return emit(batch)
	}}}, nil
}

func appendContent(ctx context.Context, column *vector.Vector, file format.File) error {
	if file.Size > math.MaxInt32 {
		return fault.Spark.New("EXCEED_LIMIT_LENGTH", "The file has %d bytes, and one value holds at most 2 GiB. Leave out the column content, or this file.", file.Size)
	}
	handle, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer handle.Close()
	_, err = io.ReadFull(io.NewSectionReader(handle, 0, file.Size), column.Reserve(int(file.Size)))
	column.EndRow()
	return err
}
