package session_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tarn/lake/format"
	"tarn/session"
)

const warehouse = "/synapse/workspaces/local/warehouse"

func TestNoStatementTakesTheFilesOfATableInside(t *testing.T) {
	lake := t.TempDir()
	u := kernelOn(t, lake, "")
	u.play(strings.ReplaceAll(`
		create database db
		create table above (a int) using parquet location 'W/db.db'
		create table db.outer using delta partitioned by (p) as select 1 a, 1 p
		create table db.inner using parquet location 'W/db.db/outer/in' as select 2 a
		create table part using parquet location 'W/db.db/outer/p=1'
		drop table db.outer => ! UNSUPPORTED_FEATURE.TABLE_OPERATION
		alter table db.outer rename to moved => ! UNSUPPORTED_FEATURE.TABLE_OPERATION
		create or replace table db.outer using parquet location '/elsewhere' as select 3 a => ! UNSUPPORTED_FEATURE.TABLE_OPERATION
		drop database db cascade => ! UNSUPPORTED_FEATURE.TABLE_OPERATION
		insert overwrite above select 5 => ! UNSUPPORTED_OVERWRITE.PATH
		create or replace table above using delta location 'W/db.db' as select 5 a => ! UNSUPPORTED_FEATURE.TABLE_OPERATION
		create table delta.`+"`Tables/found`"+` using delta as select 4 a`, "W/", warehouse+"/"))
	for _, path := range []string{warehouse, "Tables"} {
		u.expect(u.save("select 1 a", session.Destination{Format: "parquet", Path: path, Mode: format.Overwrite}), "UNSUPPORTED_OVERWRITE.PATH")
	}
	files, _ := filepath.Glob(filepath.Join(lake, warehouse, "db.db/outer/in/*"))
	for _, file := range files {
		u.expect(os.Chtimes(file, time.Time{}, time.Now().AddDate(-1, 0, 0)), "")
	}
	u.play(`
		vacuum db.outer dry run
		select * from db.outer, db.inner, found => 1 1 2 4
		drop table db.inner
		drop table db.outer`)
}

func TestReplacingATableKeepsItsDeltaLog(t *testing.T) {
	newUser(t).play(`
		create table e using parquet location '/e' as select 1 a
		convert to delta parquet.` + "`/e`" + `
		create or replace table e using delta location '/e' as select 2 a
		select * from e => 2
		select * from e version as of 0 => 1
		create table m using delta as select 1 a
		create or replace table m using delta location '/m' as select 2 a => ! DELTA_TABLE_LOCATION_MISMATCH
		select * from m => 1`)
}

func TestANewDeltaTableHidesNoFiles(t *testing.T) {
	newUser(t).play(`
		create table raw using parquet location '/raw/day' as select 1 a
		create table t using delta location '/raw' as select 2 a => ! DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION
		create table t using delta partitioned by (p) location '/t' as select if(id < 9000, id, raise_error('no')) a, 1 p from range(10000) => ! USER_RAISED_EXCEPTION
		create table t using delta location '/t' as select 2 a`)
}
