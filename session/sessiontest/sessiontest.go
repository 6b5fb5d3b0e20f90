// Package sessiontest gives tests an engine on an empty lake. Start at NewEngine.
package sessiontest

import (
	"strings"
	"testing"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/table"
	"tarn/lake/format"
	"tarn/lake/format/csv"
	"tarn/lake/format/json"
	"tarn/lake/format/parquet"
	"tarn/lake/store"
	"tarn/session"
	"tarn/workspace"
)

// NewEngine returns an engine on a workspace of its own, which ends with the test.
func NewEngine(t testing.TB) *session.Engine {
	t.Helper()
	dir := t.TempDir()
	return On(t, &workspace.Workspace{Root: dir, Dir: dir, Lake: t.TempDir()})
}

// On returns an engine on a given workspace, which ends with the test.
func On(t testing.TB, w *workspace.Workspace, services ...store.Service) *session.Engine {
	t.Helper()
	engine, err := session.NewEngine(session.Config{
		Workspace: w,
		Services:  services,
		Formats:   []format.Format{parquet.Format{}, csv.Format{}, json.Format{}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return engine
}

// Text returns rows on one line, as "1 a; 2 NULL".
func Text(rows *table.Memory) string {
	var lines []string
	zone := calendar.NewZone(time.UTC)
	for _, b := range rows.Batches {
		for row := range b.Len {
			cells := make([]string, len(b.Columns))
			for i, column := range b.Columns {
				cells[i] = string(cast.AppendShown(nil, column, row, zone))
			}
			lines = append(lines, strings.Join(cells, " "))
		}
	}
	return strings.Join(lines, "; ")
}
