package parquet

import (
	"bytes"
	"context"
	"testing"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/sql"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

func settingsWith(pairs ...string) *types.Settings {
	settings := &types.Settings{Zone: time.UTC, Conf: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		settings.Conf[pairs[i]] = pairs[i+1]
	}
	return settings
}

func schemaOf(t testing.TB, ddl string) types.Schema {
	t.Helper()
	schema, err := sql.ParseSchema(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

type memoryHandle struct{ *bytes.Reader }

func (memoryHandle) Close() error { return nil }

func fileOf(data []byte) format.File {
	return format.File{URI: "memory:/a.parquet", Size: int64(len(data)), Open: func(context.Context) (format.Handle, error) {
		return memoryHandle{bytes.NewReader(data)}, nil
	}}
}

func writeFile(t testing.TB, schema types.Schema, options table.Options, settings *types.Settings, batches ...*vector.Batch) ([]byte, []format.Statistics) {
	t.Helper()
	w, err := Format{}.NewWriter(schema, options, settings)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	file, err := w.NewFile(&out)
	for _, batch := range batches {
		if err == nil {
			err = file.Write(batch)
		}
	}
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), file.(format.MeasuringWriter).Statistics()
}

// scanFile reads every column of schema, or of the file if that is nil.
func scanFile(data []byte, schema types.Schema, settings *types.Settings, emit table.Emit) (types.Schema, error) {
	ctx := context.Background()
	r, err := Format{}.NewReader(nil, settings)
	if err == nil && schema == nil {
		schema, err = r.InferSchema(ctx, []format.File{fileOf(data)})
	}
	if err != nil {
		return nil, err
	}
	request := format.Request{Schema: schema}
	for i := range schema {
		request.Columns = append(request.Columns, i)
	}
	pieces, err := r.Split(ctx, fileOf(data), request)
	for _, piece := range pieces {
		if err == nil {
			err = piece.Read(ctx, emit)
		}
	}
	return schema, err
}

// columnsText holds values as a cast to STRING spells them, by column and row.
type columnsText [][]string

func (c *columnsText) add(batch *vector.Batch) error {
	if *c == nil {
		*c = make(columnsText, len(batch.Columns))
	}
	zone := calendar.NewZone(nil)
	for i, column := range batch.Columns {
		for row := range batch.Len {
			(*c)[i] = append((*c)[i], string(cast.AppendText(nil, column, row, zone)))
		}
	}
	return nil
}

func readText(data []byte, schema types.Schema, settings *types.Settings) (text columnsText, err error) {
	_, err = scanFile(data, schema, settings, text.add)
	return text, err
}

// parsed returns a vector of these values, where "null" is NULL.
func parsed(t testing.TB, typ *types.Type, values ...string) *vector.Vector {
	t.Helper()
	v, parse := vector.Empty(typ), cast.NewParser(typ, settingsWith())
	for _, value := range values {
		if value == "null" {
			v.AppendNull()
		} else if !parse(v, value) {
			t.Fatalf("%q is not %s", value, typ)
		}
	}
	return v
}

// oneColumn returns a file with the column that ddl describes.
func oneColumn(t testing.TB, ddl string, settings *types.Settings, values ...string) []byte {
	t.Helper()
	schema := schemaOf(t, ddl)
	data, _ := writeFile(t, schema, nil, settings, vector.BatchOf(parsed(t, schema[0].Type, values...)))
	return data
}
