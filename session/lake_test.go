package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/session"
	"tarn/session/sessiontest"
	"tarn/workspace"
)

// kernelOn returns a user with an engine of their own, on a lake that others may share.
func kernelOn(t *testing.T, lake string, flavor workspace.Flavor) user {
	dir := t.TempDir()
	return user{t, sessiontest.On(t, &workspace.Workspace{Root: dir, Dir: dir, Lake: lake, Flavor: flavor}).NewSession()}
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func expectFiles(t *testing.T, lake string, want map[string]bool) {
	t.Helper()
	for name, wanted := range want {
		if _, err := os.Stat(filepath.Join(lake, name)); (err == nil) != wanted {
			t.Errorf("%s should exist: %v, but Stat gave %v", name, wanted, err)
		}
	}
}

func TestNoPathIntoADeltaTableIsReadAsParquet(t *testing.T) {
	lake := t.TempDir()
	u := kernelOn(t, lake, "")
	u.play("create table delta.`/all/t` using delta partitioned by (p) as select 1 n, 1 p")
	files, _ := filepath.Glob(filepath.Join(lake, "all/t/p=1/*.parquet"))
	for _, path := range []string{"/all/t/p=1", "/all/t/*", "/all/t/*/*.parquet", "/all/*", "/all/*/p=1", "/all", "file:" + files[0]} {
		_, err := u.Begin().Read(t.Context(), session.Source{Paths: []string{path}})
		if fault.ClassOf(err) != "DELTA_INVALID_FORMAT" {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestAnExternalTablesFilesOutliveEveryStatement(t *testing.T) {
	lake := t.TempDir()
	for name, text := range map[string]string{"one.csv": "n\n1\n", "e/m=01/a.csv": "1\n", "e/m=02/a.csv": "2\n", "other/m=3/a.csv": "3\n"} {
		writeFile(t, filepath.Join(lake, name), text)
	}
	kernelOn(t, lake, "").play(`
		create table one (n int) using csv options (header 'true') location '/one.csv'
		select * from one => 1
		alter table one rename to single
		drop table single
		create table e (n int, m int) using csv partitioned by (m) location '/e'
		alter table e drop partition (m = 1)
		show partitions e => m=02
		select * from e => 2 2
		alter table e drop partition (m) => ! INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE
		alter table e add partition (m = 1)
		select sum(n) from e => 3
		alter table e drop partition (m = 2)
		insert into e values (10, 2)
		select sum(n) from e => 11
		msck repair table e
		select sum(n) from e => 13
		drop table e
		create table moved (n int, m int) using csv partitioned by (m)
		alter table moved set location '/other'
		select * from moved => 3 3
		drop table moved
		create table converted using parquet partitioned by (m) location '/converted' as select id n, id m from range(2)
		alter table converted drop partition (m = 0)
		alter table converted rename to renamed
		convert to delta renamed
		select * from renamed => 1 1`)
	expectFiles(t, lake, map[string]bool{"one.csv": true, "e/m=01/a.csv": true, "e/m=02/a.csv": true, "other/m=3/a.csv": true})
}

func TestAlterKeepsRowsAndRules(t *testing.T) {
	newUser(t).play(`
		create table t (a int, v varchar(2), twice int generated always as (a * 2), constraint positive check (a > 0)) using delta tblproperties ('delta.columnMapping.mode' = 'name')
		insert into t (a, v) values (0, 'x') => ! DELTA_VIOLATE_CONSTRAINT_WITH_VALUES
		insert into t (a) values (1)
		cache table t
		alter table t drop column a => ! DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE
		alter table t alter column v set not null => ! DELTA_NEW_NOT_NULL_VIOLATION
		alter table t alter column v type varchar(1) => ! NOT_SUPPORTED_CHANGE_COLUMN
		alter table t alter column v type varchar(3)
		insert into t (a, v) values (2, 'xyz')
		alter table t replace columns (twice int, a int not null, w string)
		select * from t order by a => 2 1 NULL; 4 2 NULL
		comment on column t.w is 'wide'
		describe t w => col_name w; data_type string; comment wide
		alter table t unset tblproperties ('delta.columnMapping.mode') => ! DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE
		alter table t rename to u
		create table t (n int) using delta
		drop table t
		select sum(twice) from u => 6
		create table parts using parquet partitioned by (p) as select 1 n, 2 p
		alter table parts rename to pieces
		select * from pieces => 1 2
		create database d
		alter database d set location '/elsewhere'
		create table d.t using delta as select 7 n
		select * from delta.` + "`/elsewhere/t`" + ` => 7`)
}

func TestFabricNamesReachOneTable(t *testing.T) {
	lake := t.TempDir()
	kernelOn(t, lake, workspace.Fabric).play(`
		create table t as select 1 n
		insert into dbo.t values (2)
		describe database silver => ! SCHEMA_NOT_FOUND
		use lh
		use silver => ! SCHEMA_NOT_FOUND
		insert into lh.t values (3)
		insert into ws.lh.dbo.t values (4)
		select sum(n) from lh.dbo.t => 10
		drop table if exists silver.t
		create table silver.t as select 1 n => ! SCHEMA_NOT_FOUND
		create schema if not exists sales
		create table lh.sales.orders as select 5 n
		create table sales (n int) => ! LOCATION_ALREADY_EXISTS
		create schema t => ! LOCATION_ALREADY_EXISTS
		create table dbo.d as select 6 n
		create table delta.` + "`Tables/Raw/Found`" + ` as select 7 n
		select * from ws.lh.sales.orders, d, raw.found => 5 6 7
		show databases => dbo; default; raw; sales
		show tables => default d false; default t false
		drop schema dbo cascade => ! UNSUPPORTED_FEATURE.DROP_DATABASE
		alter table d rename to e
		create table gone as select 1 n
		drop table gone`)
	expectFiles(t, lake, map[string]bool{
		"Tables/t/_delta_log": true, "Tables/sales/orders/_delta_log": true, "Tables/dbo/e/_delta_log": true, "Tables/gone": false, "synapse": false,
	})
	// With no flavor the folders are still tables, which no DROP deletes.
	kernelOn(t, lake, "").play(`
		drop table t
		drop database raw cascade
		select * from (select sum(n) from t), dbo.e, raw.found => 10 6 7
		create table t using delta location 'Tables/t'
		select * from lh.t => ! TABLE_OR_VIEW_NOT_FOUND`)
}

func TestOpenRowset(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "in/a.csv"), "id;full name\n1;Ada\n3;Cy\n")
	writeFile(t, filepath.Join(dir, "in/deep/b.csv"), "id;full name\n2;Bo\n")
	w := &workspace.Workspace{Root: dir, Dir: dir, Lake: t.TempDir(), Mounts: map[string]string{"abfss://files@acct.dfs.core.windows.net": dir}}
	script := `
		SELECT TOP 2 [full name] FROM OPENROWSET(BULK '@/**', CSV, HEADER_ROW = TRUE) AS [result] ORDER BY result.id DESC => Cy; Bo
		SELECT TOP (1) C2, typeof(C1) FROM OPENROWSET(BULK ('@/a.csv', '@/deep/b.csv'), CSV, FIRSTROW = 2) r ORDER BY C1 => Ada int
		SELECT * FROM OPENROWSET(BULK '@/deep/*.csv', CSV, FIRSTROW = 2) WITH (who NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2_UTF8 2, n FLOAT 1) r => Bo 2.0
		SELECT * FROM OPENROWSET(BULK '@/deep/', CSV, HEADER_ROW = TRUE) WITH ([full name] INT) r => ! USER_RAISED_EXCEPTION
		SELECT * FROM OPENROWSET(BULK '@/a.csv', CSV, MAXERRORS = 3) r => ! UNSUPPORTED_FEATURE
		create table delta.` + "`/d`" + ` using delta as select id top from range(5)
		select top 1 top from openrowset(bulk '/d', format = 'delta') r order by top desc => 4
		select count(*) from (select top 2 * from openrowset(bulk '/d/*.parquet', format = 'parquet') union all select 1) => 3`
	user{t, sessiontest.On(t, w).NewSession()}.play(strings.NewReplacer(
		"@", "https://acct.dfs.core.windows.net/files/in", "CSV", "FORMAT = 'CSV', PARSER_VERSION = '2.0', FIELDTERMINATOR = ';'").Replace(script))
}

func TestKernelsShareACatalog(t *testing.T) {
	for _, format := range []string{"parquet", "delta"} {
		lake := t.TempDir()
		var all sync.WaitGroup
		for k := range 4 {
			u := kernelOn(t, lake, "")
			all.Go(func() {
				for _, text := range []string{
					"create database if not exists d",
					fmt.Sprintf("alter database d set dbproperties ('k%d' = 'v')", k),
					"create table if not exists d.t using " + format + " as select 100 n",
					fmt.Sprintf("alter table d.t set tblproperties ('k%d' = 'v')", k),
					fmt.Sprintf("create table d.own%d using %s as select 1 n", k, format),
					fmt.Sprintf("alter table d.own%d rename to kept%d", k, k),
				} {
					if _, err := u.Begin().SQL(t.Context(), text, sql.Params{}, nil); err != nil {
						t.Errorf("%s: %v", text, err)
					}
				}
			})
		}
		all.Wait()
		u := kernelOn(t, lake, "")
		u.play("select * from d.t, d.kept0, d.kept1, d.kept2, d.kept3 => 100 1 1 1 1")
		for text, want := range map[string]string{"show tblproperties d.t": "k0 v; k1 v; k2 v; k3 v", "describe database extended d": "((k0,v), (k1,v), (k2,v), (k3,v))"} {
			if got := u.answer(text); !strings.HasSuffix(got, want) {
				t.Errorf("in %s, %s gave %q", format, text, got)
			}
		}
	}
}
