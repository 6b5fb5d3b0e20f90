package textfiletest

import (
	"context"
	"io"
	"math/rand/v2"
	"testing"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

// trips returns batches shaped like taxi trips.
func trips() (types.Schema, []*vector.Batch) {
	var schema types.Schema
	for i, t := range []*types.Type{types.Timestamp, types.Timestamp, types.Int, types.Int, types.Double, types.Double, types.Double, types.String} {
		schema = append(schema, types.Field{Name: "column_" + string(rune('a'+i)), Type: t, Nullable: true})
	}
	random := rand.New(rand.NewPCG(1, 1))
	batches := make([]*vector.Batch, 64)
	for i := range batches {
		batches[i] = vector.NewBatch(schema)
		batches[i].Len = vector.BatchSize
		for _, column := range batches[i].Columns {
			for range vector.BatchSize {
				switch column.Type {
				case types.Timestamp:
					vector.Append(column, (1_525_000_000+random.Int64N(2_500_000))*1_000_000)
				case types.Int:
					vector.Append(column, random.Int32N(265))
				case types.Double:
					vector.Append(column, float64(random.IntN(5000))/100)
				default:
					column.AppendString([]string{"cash", "card", "no charge"}[random.IntN(3)])
				}
			}
		}
	}
	return schema, batches
}

// Benchmark times a format's writer, its inference and its reader.
func Benchmark(b *testing.B, f format.Format, options string) {
	schema, batches := trips()
	file := File(Write(b, f, schema, options, batches...))
	writer, _ := f.NewWriter(schema, Options(options), Settings())
	reader, _ := f.NewReader(Options(options), Settings())
	run := func(name string, once func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(file.Size)
			for b.Loop() {
				if err := once(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("write", func() error {
		out, err := writer.NewFile(io.Discard)
		for i := 0; i < len(batches) && err == nil; i++ {
			err = out.Write(batches[i])
		}
		if err != nil {
			return err
		}
		return out.Close()
	})
	run("infer", func() error {
		_, err := reader.InferSchema(context.Background(), []format.File{file})
		return err
	})
	run("read", func() error { return scanInto(reader, file, schema, func(*vector.Batch) error { return nil }) })
}
