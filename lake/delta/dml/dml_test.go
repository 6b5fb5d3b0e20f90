package dml_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tarn/dataframe/plan"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/lake/delta"
	"tarn/lake/delta/dml"
	"tarn/lake/format"
	"tarn/lake/laketest"
	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

var must, refused = laketest.Must, laketest.Refused

// fixture is a Delta table that statements call t.
type fixture struct {
	*testing.T
	folder store.Path
	// others are more tables for statements to name.
	others laketest.Tables
	// rival, if set, runs once, after the first plan of a statement.
	rival func()
}

func newFixture(t *testing.T) *fixture {
	return &fixture{T: t, folder: (&storetest.Memory{}).Root().Join("t")}
}

// target reads pairs as options. The option "by" lists partition columns.
func (f *fixture) target(schema types.Schema, mode format.Mode, pairs ...string) delta.Target {
	raw := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		raw[pair[0]] = pair[1]
	}
	return delta.Target{Folder: f.folder, Schema: schema, Mode: mode, Options: table.NewOptions(raw), PartitionBy: strings.Fields(raw["by"]), Settings: laketest.Settings()}
}

func (f *fixture) save(mode format.Mode, text string, pairs ...string) error {
	query, err := f.others.Query(f.Context(), text)
	must(f, err)
	return delta.Save(f.Context(), f.target(query.Schema, mode, pairs...), func(sink table.Sink) error { return f.others.Write(f.Context(), query.Root, sink) })
}

func (f *fixture) add(text string, pairs ...string) {
	f.Helper()
	must(f, f.save(format.Append, text, pairs...))
}

func (f *fixture) open() *delta.Table {
	f.Helper()
	opened, err := delta.Open(f.Context(), f.folder, nil, laketest.Settings())
	must(f, err)
	return opened
}

func (f *fixture) tables() laketest.Tables {
	tables := laketest.Tables{"t": f.open()}
	for name, other := range f.others {
		tables[name] = other
	}
	return tables
}

func (f *fixture) runner() dml.Runner {
	tables := f.tables()
	return dml.Runner{
		Env: tables, Settings: laketest.Settings(), HeldBytes: 1 << 16,
		Open:        func(t table.Table) (*delta.Table, error) { return t.(*delta.Table), nil },
		ReadsTarget: func(plan.Node) bool { return false },
		Write: func(ctx context.Context, root plan.Node, sink table.Sink) error {
			if rival := f.rival; rival != nil {
				f.rival = nil
				defer rival()
			}
			return tables.Write(ctx, root, sink)
		},
	}
}

func (f *fixture) try(text string) (*table.Memory, error) {
	statement, err := sql.ParseStatement(text, nil, sql.Params{})
	must(f, err)
	return f.runner().Run(f.Context(), statement)
}

// run fails the test unless a statement answers with these counts.
func (f *fixture) run(text, counts string) {
	f.Helper()
	result, err := f.try(text)
	must(f, err)
	laketest.Tables{"r": result}.Expect(f, "select * from r", counts)
}

func (f *fixture) replace(where, text string) error {
	condition, err := sql.ParseExpr(where, nil)
	must(f, err)
	query, err := f.others.Query(f.Context(), text)
	must(f, err)
	return f.runner().Replace(f.Context(), f.open(), condition, query.Root, f.target(query.Schema, format.Overwrite))
}

func (f *fixture) expect(text string, want ...string) {
	f.Helper()
	f.tables().Expect(f, text, want...)
}

func (f *fixture) changes(pairs ...string) laketest.Tables {
	f.Helper()
	feed, err := delta.OpenFeed(f.Context(), f.folder, f.target(nil, 0, pairs...).Options, laketest.Settings())
	must(f, err)
	return laketest.Tables{"c": feed, "t": f.open()}
}

// expectLast checks a query of h, the history's newest row.
func (f *fixture) expectLast(items, want string) {
	f.Helper()
	history, err := f.open().History(f.Context(), 1)
	must(f, err)
	laketest.Tables{"h": history}.Expect(f, "select "+items+" from (select *, operationMetrics m, operationParameters p from h)", want)
}

// loseFileOf deletes the data file that has a row, so that reading it fails.
func (f *fixture) loseFileOf(condition string) {
	f.Helper()
	paths, err := f.tables().Rows(f.Context(), "select regexp_extract(_metadata.file_path, '/t/(.*)', 1) from t where "+condition)
	must(f, err)
	must(f, f.folder.Join(paths[0]).Delete(f.Context()))
}

const keepChanges = "delta.enableChangeDataFeed"

// The statements are those that Delta 4.3.1 ran on Spark, and the values are from its log.
func TestHistory(t *testing.T) {
	f := newFixture(t)
	f.add("select int(id) id, int(id % 2) p, 'a' v from range(6)", "by", "p", keepChanges, "true")
	f.run("update t set v = 'b' where id = 1", "1")
	f.expectLast("operation, readVersion, isBlindAppend, size(m), m.numUpdatedRows, m.numCopiedRows, m.numAddedFiles, m.numRemovedFiles, m.numAddedChangeFiles",
		"UPDATE 0 false 13 1 2 1 1 1")
	f.run("delete from t where id = 2", "1")
	f.expectLast("operation, p.predicate, size(m), m.numDeletedRows, m.numCopiedRows", `DELETE ["(id = 2)"] 13 1 2`)
	f.run(`merge into t using (select 3 id, 1 p, 'm' v union all select 9, 1, 'n') s on t.id = s.id when matched and s.id > 0 then update set *
		when not matched then insert * when not matched by source and t.id = 5 then delete`, "3 1 1 1")
	f.expectLast("size(m), m.numSourceRows, m.numTargetRowsMatchedUpdated, m.numTargetRowsNotMatchedBySourceDeleted, m.numTargetRowsMatchedDeleted, p.matchedPredicates, p.notMatchedPredicates",
		`22 2 1 1 0 [{"predicate":"(id > 0)","actionType":"update"}] [{"actionType":"insert"}]`)
	f.run("delete from t where p = 0", "2")
	f.expectLast("m.numDeletedRows, m.numAddedChangeFiles, m.numAddedFiles", "2 0 0")
	must(t, f.replace("id > 8", "select 10 id, 1 p, 'r' v"))
	f.expectLast("operation, p.mode, p.predicate, size(m), m.numCopiedRows, m.numDeletedRows, m.numOutputRows", "WRITE Overwrite (id > 8) 8 2 1 3")
	f.run("delete from t where id = 77", "0")
	f.run("merge into t using (select 33 id) s on t.id = s.id when matched then delete", "0 0 0 0")
	f.expectLast("version", "5")
	f.changes("startingVersion", "1").Expect(t, "select _commit_version, _change_type, id, v from c",
		"1 update_preimage 1 a", "1 update_postimage 1 b", "2 delete 2 a", "3 update_preimage 3 a", "3 update_postimage 3 m", "3 delete 5 a", "3 insert 9 n",
		"4 delete 0 a", "4 delete 4 a", "5 insert 10 r", "5 delete 9 n")
}

func TestLargeChangesMatchAQueryOfTheOldRows(t *testing.T) {
	// One row in 97 is set aside, and one in 3 is spliced in place. Both pass HeldBytes.
	for _, step := range []int{97, 3} {
		f := newFixture(t)
		old := "select id, 'v' || id % 5 v, array(id) a from range(90000)"
		f.add(old, "maxRecordsPerFile", "40000", keepChanges, "true")
		source := fmt.Sprintf("select id, 'n' || id v from range(120000, 20000, -%d)", step)
		_, err := f.try(`merge into t using (` + source + `) s on t.id = s.id when matched and s.id % 7 = 0 then delete
			when matched then update set v = t.v || s.v when not matched then insert (id, v) values (id, v)`)
		must(t, err)
		want := fmt.Sprintf(`select nvl(o.id, s.id), concat_ws('', o.v, s.v), a from (%s) o full join (%s) s on o.id = s.id
			where o.id is null or s.id is null or s.id %% 7 <> 0`, old, source)
		f.expect(fmt.Sprintf("(table t except all %s) union all (%[1]s except all table t)", want))
		f.changes("startingVersion", "0").Expect(t, `(select id, v, a from c where _change_type in ('insert', 'update_postimage'))
			except all (select id, v, a from c where _change_type in ('delete', 'update_preimage')) except all table t`)
	}
}

func TestFilesThatNeedNoReading(t *testing.T) {
	f := newFixture(t)
	for n := range 5 {
		f.add(fmt.Sprintf("select id, nullif(id, 41) n, 'p%d' p from range(%d, %d)", n, 10*n, 10*n+10), "by", "p")
	}
	f.loseFileOf("id = 10")
	f.loseFileOf("id = 20")
	f.run("merge into t using (select * from values (1), (35) v(id)) s on t.id = s.id when matched then update set n = 0", "2 2 0 0")
	f.run("delete from t where upper(p) = 'P1'", "10")
	f.run("delete from t where id between 20 and 31 or id < 0", "12")
	f.run("delete from t where n >= 40", "9")
	f.run("delete from t where n <> null or not (id = null)", "0")
	f.expect("select id from t where id > 37", "38", "39", "41")
}

// counted counts the scans of a table.
type counted struct {
	table.Table
	scans int
}

func (c *counted) Scan(ctx context.Context, request table.Request) ([]table.Split, error) {
	c.scans++
	return c.Table.Scan(ctx, request)
}

func TestSourceAndValuesAreEvaluatedOnce(t *testing.T) {
	f := newFixture(t)
	f.add("select id, '' v from range(100)", keepChanges, "true")
	numbers, err := table.NewRange(50, 150, 1, 0)
	must(t, err)
	source := &counted{Table: numbers}
	f.others = laketest.Tables{"s": source}
	f.run(`merge into t using s on t.id = s.id when matched and rand() < 0.5 then update set v = uuid()
		when matched then update set v = uuid() when not matched then insert (id, v) values (id, uuid())`, "100 50 0 50")
	if source.scans != 1 {
		t.Errorf("the source was scanned %d times", source.scans)
	}
	f.changes("startingVersion", "1").Expect(t, "select count(*) from c join t using (id, v)", "100")
}

func TestSubqueries(t *testing.T) {
	f := newFixture(t)
	f.add("select id, 0L n from range(6)")
	f.run("delete from t where id in (select id * 2 from range(2))", "2")
	f.run("with k as (select id from range(5)) update t set n = (select count(*) from k where k.id < t.id) where exists (select 1 from k where k.id = t.id)", "3")
	f.run("delete from t where n = (select max(n) from t) or id not in (select id from range(5))", "2")
	f.run(`merge into t using range(5) s on t.id = s.id when matched and t.n in (select 1) then update set n = (select sum(r.id) from range(9) r where r.id > s.id)
		when not matched and exists (select 1 from range(1) r where r.id = s.id) then insert (id) values (id)`, "2 1 0 1")
	f.expect("table t", "0 NULL", "1 35", "3 3")
}

func TestConflicts(t *testing.T) {
	const merge = "merge into t using (select 1 id) s on t.id = s.id and t.p = 0 when matched then update set v = 'mine'"
	for name, c := range map[string]struct {
		statement string
		rival     func(*fixture)
		class     string
	}{
		"an append to another partition": {merge, func(f *fixture) { f.add("select 1 id, 1 p") }, ""},
		"an append of other keys":        {merge, func(f *fixture) { f.add("select 9 id, 0 p") }, ""},
		"a delete in another partition":  {merge, func(f *fixture) { f.run("delete from t where p = 1", "1") }, ""},
		"an append of the key":           {merge, func(f *fixture) { f.add("select 1 id, 0 p") }, "DELTA_CONCURRENT_APPEND"},
		"a delete of the file":           {merge, func(f *fixture) { f.run("delete from t where p = 0", "2") }, "DELTA_CONCURRENT_DELETE_READ"},
		"a new column":                   {merge, func(f *fixture) { f.add("select 9 id, 1 p, 1 x", "mergeSchema", "true") }, "DELTA_METADATA_CHANGED"},
		"an insert of the same new key": {
			"merge into t using (select 7 id, 0 p, 'mine' v) s on t.id = s.id when not matched then insert *",
			func(f *fixture) { f.add("select 7 id, 1 p") }, "DELTA_CONCURRENT_APPEND",
		},
		"an append under an update": {"update t set v = 'mine' where id = 1", func(f *fixture) { f.add("select 1 id, 1 p") }, "DELTA_CONCURRENT_APPEND"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.add("select * from values (1, 0, 'a'), (2, 0, 'b'), (3, 1, 'c') v(id, p, v)", "by", "p")
			f.rival = func() { c.rival(f) }
			_, err := f.try(c.statement)
			if c.class == "" {
				must(t, err)
				f.expect("select id from t where v = 'mine'", "1")
				return
			}
			refused(t, err, c.class)
			f.expect("select id from t where v = 'mine'")
		})
	}
}

func TestGeneratedColumns(t *testing.T) {
	create := func(f *fixture, t *types.Type, text string) error {
		generated := types.Field{Name: "b", Type: t, Nullable: true, Metadata: map[string]any{syntax.GenerationKey: text}}
		return delta.Create(f.Context(), f.target(types.Schema{{Name: "a", Type: types.Int, Nullable: true}, generated}, 0, "by", "b", keepChanges, "true"))
	}
	f := newFixture(t)
	refused(t, create(f, types.String, "a + 1"), "DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH")
	refused(t, create(f, types.Double, "rand()"), "DELTA_NON_DETERMINISTIC_EXPRESSION_IN_GENERATED_COLUMN")
	refused(t, create(f, types.Int, "b"), "DELTA_INVALID_GENERATED_COLUMN_REFERENCES")
	refused(t, create(f, types.Long, "a * 2"), "DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH")
	must(t, create(f, types.Long, "a * 2L"))
	f.add("select * from values (1), (2), (null) v(a)")
	f.add("select 3 a, 6L b")
	refused(t, f.save(format.Append, "select 3 a, 7L b"), "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", "b : 7")
	f.run("update t set a = a + 10 where a = 1", "1")
	f.run("merge into t using (select * from values (2), (4) v(a)) s on t.a = s.a when matched then update set a = 20 when not matched then insert *", "2 1 0 1")
	_, err := f.try("update t set b = 0")
	refused(t, err, "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES")
	must(t, f.replace("b = 6", "select 3 a"))
	f.expect("table t", "11 22", "20 40", "3 6", "4 8", "NULL NULL")
}

func TestTransactionIDMakesAStatementRepeatable(t *testing.T) {
	f := newFixture(t)
	f.add("select 0 n")
	for _, version := range []string{"1", "1", "2", "1"} {
		runner := f.runner()
		runner.Settings.Conf = map[string]string{"spark.databricks.delta.write.txnAppId": "job", "spark.databricks.delta.write.txnVersion": version}
		statement, err := sql.ParseStatement("update t set n = n + 1", nil, sql.Params{})
		must(t, err)
		_, err = runner.Run(t.Context(), statement)
		must(t, err)
	}
	f.expect("table t", "2")
}

// golden returns a copy of one of the Delta project's test tables.
func golden(t *testing.T, name string) store.Path {
	data := os.Getenv("TARN_TEST_DATA")
	if data == "" {
		t.Skip("TARN_TEST_DATA names no folder with delta-golden in it")
	}
	return laketest.Unpack(t, filepath.Join(data, "delta-golden", name+".tar.zst")).Join(name + "/delta")
}

func TestRowsUnderADeletionVectorStayDeleted(t *testing.T) {
	f := &fixture{T: t, folder: golden(t, "dv-with-columnmapping")}
	want, err := f.tables().Rows(t.Context(), "select part, col1, if(col1 % 2 = 0, 'even', col2) from t where col1 % 5 <> 0")
	must(t, err)
	for _, statement := range []string{"update t set col2 = 'even' where col1 % 2 = 0", "delete from t where col1 % 5 = 0"} {
		_, err := f.try(statement)
		must(t, err)
	}
	f.expect("table t", want...)
}

func TestChangesOfDeletionVectors(t *testing.T) {
	f := &fixture{T: t, folder: golden(t, "log-replay-dv-key-cases")}
	// Its commits only give one file larger and larger deletion vectors. They would be the same with the feed on.
	first := f.folder.Join("_delta_log/00000000000000000000.json")
	log, err := first.Read(t.Context())
	must(t, err)
	must(t, first.Replace(t.Context(), []byte(strings.Replace(string(log), `"configuration":{`, `"configuration":{"`+keepChanges+`":"true",`, 1))))
	want, err := f.tables().Rows(t.Context(), "select 'delete', id from (select id from range(50) except table t)")
	if must(t, err); len(want) != 3 {
		t.Fatalf("the table lacks %v", want)
	}
	f.changes("startingVersion", "1").Expect(t, "select _change_type, id from c", want...)
}
