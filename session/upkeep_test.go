package session_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestZOrderNarrowsBothColumns(t *testing.T) {
	// On a grid of 64 by 64, a plain sort would leave one column's whole range in each file.
	u := newUser(t)
	u.play(`
		create table t using delta as select named_struct('x', id * 37 % 64) s, format_string('%02d', id div 64) y, id from range(4096)
		insert into t values (null, null, -1)
		set spark.databricks.delta.optimize.maxFileSize = 1500 => spark.databricks.delta.optimize.maxFileSize 1500`)
	u.answer("optimize t zorder by (s.x, y)")
	u.play(`
		create temp view spans as select max(s.x) - min(s.x) x, max(y) - min(y) y from t group by _metadata.file_path
		select count(*) > 8, avg(x) < 40, avg(y) < 40 from spans => true true true
		select count(distinct id), count(*), count_if(s.x = id * 37 % 64 and y = id div 64) from t => 4097 4097 4096`)
}

func TestHistoryAndDetailAreSubqueries(t *testing.T) {
	newUser(t).play(`
		create table t using delta as select 1 a
		create view versions as select max(version) v from (describe history t)
		insert into t values (2)
		select * from versions => 1
		with t as (select 5 version) select h.version, d.numFiles from (desc history t limit 1) h, (describe detail t) d => 1 2
		select * from t version as of (select min(version) from (describe history t)) => 1
		select (desc) from (select 1 desc) => 1`)
}

func TestVacuumOutsideTheLakeLeavesOtherFiles(t *testing.T) {
	u := newUser(t)
	u.play("create table t using delta location 'mine' as select 1 a")
	dir := strings.TrimPrefix(u.answer("select location from (describe detail t)"), "file:")
	stays := map[string]bool{"thesis.docx": true, "sales.csv": true, "export.parquet": true, "part-abandoned.parquet": false}
	for name := range stays {
		u.expect(os.WriteFile(filepath.Join(dir, name), nil, 0o600), "")
		u.expect(os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().AddDate(-1, 0, 0)), "")
	}
	u.answer("vacuum t")
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
