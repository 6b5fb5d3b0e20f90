package delta_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tarn/dataframe/calendar"
	"tarn/dataframe/types"
	"tarn/lake/delta"
	"tarn/lake/format"
	"tarn/lake/format/parquet"
	"tarn/lake/laketest"
	"tarn/lake/store"
)

// TestGoldenTables reads the Delta project's own test tables, each of which comes with its rows as Parquet.
func TestGoldenTables(t *testing.T) {
	archives, _ := filepath.Glob(filepath.Join(os.Getenv("TARN_TEST_DATA"), "delta-golden", "*.tar.zst"))
	if len(archives) == 0 {
		t.Skip("TARN_TEST_DATA names no folder with delta-golden in it")
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.zst")
		t.Run(name, func(t *testing.T) {
			folder := laketest.Unpack(t, archive).Join(name)
			settings := laketest.Settings()
			// A log does not record the zone of its partition values, and this table's was not UTC.
			if name == "data-reader-partition-values" {
				zone, err := calendar.LoadLocation("America/Los_Angeles")
				must(t, err)
				settings.Zone = zone
			}
			opened, err := delta.Open(t.Context(), folder.Join("delta"), nil, settings)
			must(t, err)
			expected, err := format.Open(t.Context(), format.Source{
				Format: parquet.Format{}, Paths: []store.Path{folder.Join("expected")}, Settings: laketest.Settings(),
			})
			must(t, err)
			tables := laketest.Tables{"t": opened, "expected": expected}
			query, err := tables.Query(t.Context(), "select * from t")
			must(t, err)
			var columns []string
			for _, name := range query.Schema.Names() {
				columns = append(columns, types.Quote(name))
			}
			want, err := tables.Rows(t.Context(), "select "+strings.Join(columns, ", ")+" from expected")
			must(t, err)
			if got, want := len(columns), len(expected.Columns()); got != want {
				t.Errorf("got %d columns, want %d", got, want)
			}
			tables.Expect(t, "select * from t", want...)
		})
	}
}
