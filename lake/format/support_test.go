package format_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/sql"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/format/parquet"
	"tarn/lake/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func utc() *types.Settings { return &types.Settings{Zone: time.UTC} }

func target(folder store.Path, ddl string, partitionBy ...string) format.Target {
	return format.Target{Format: parquet.Format{}, Folder: folder, Schema: must(sql.ParseSchema(ddl)), PartitionBy: partitionBy, Settings: utc()}
}

func source(paths ...store.Path) format.Source {
	return format.Source{Format: parquet.Format{}, Paths: paths, Settings: utc()}
}

// writing returns a query that gives these rows, whose values are divided by "|".
func writing(t *testing.T, schema types.Schema, rows ...string) func(table.Sink) error {
	batch := vector.NewBatch(schema)
	for _, row := range rows {
		for i, value := range strings.Split(row, "|") {
			if value == "null" || !cast.NewParser(schema[i].Type, utc())(batch.Columns[i], value) {
				batch.Columns[i].AppendNull()
			}
		}
		batch.Len++
	}
	return func(sink table.Sink) error {
		part := must(sink.OpenPart(t.Context(), 7))
		if err := table.SplitOf(batch)(t.Context(), part.Write); err != nil {
			part.Abort()
			return err
		}
		return part.Close()
	}
}

func save(t *testing.T, to format.Target, rows ...string) {
	t.Helper()
	if err := format.Save(t.Context(), to, writing(t, to.Schema, rows...)); err != nil {
		t.Fatal(err)
	}
}

func readSplits(t *testing.T, splits []table.Split, err error) (rows []string, _ error) {
	for _, split := range splits {
		if err != nil {
			break
		}
		err = split(t.Context(), func(b *vector.Batch) error {
			for row := range b.Len {
				values := make([]string, len(b.Columns))
				for i, column := range b.Columns {
					values[i] = string(cast.AppendText(nil, column, row, calendar.NewZone(nil)))
				}
				rows = append(rows, strings.Join(values, "|"))
			}
			return nil
		})
	}
	return rows, err
}

// load returns a table's schema, and its rows sorted and divided by " ".
func load(t *testing.T, from format.Source) (schema, rows string, err error) {
	files, err := format.Open(t.Context(), from)
	if err != nil {
		return "", "", err
	}
	var request table.Request
	for i := range files.Columns() {
		request.Columns = append(request.Columns, i)
	}
	splits, err := files.Scan(t.Context(), request)
	all, err := readSplits(t, splits, err)
	slices.Sort(all)
	return types.Struct(files.Columns()...).String(), strings.Join(all, " "), err
}

func expectRows(t *testing.T, from format.Source, want string) {
	t.Helper()
	if _, got, err := load(t, from); err != nil || got != want {
		t.Errorf("%v %v has %q, %v; want %q", from.Paths, from.Options, got, err, want)
	}
}

func filesBelow(t *testing.T, folder store.Path) (names []string) {
	t.Helper()
	err := folder.Walk(t.Context(), func(p store.Path, e store.Entry) error {
		if name, _ := p.Within(folder); !e.IsDir {
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}
