package delta_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"tarn/dataframe/sql"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
	"tarn/lake/delta"
	"tarn/lake/format"
	"tarn/lake/laketest"
	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

var must, refused = laketest.Must, laketest.Refused

func options(pairs ...string) table.Options {
	raw := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		raw[pair[0]] = pair[1]
	}
	return table.NewOptions(raw)
}

// saveRacing writes a query's rows, and runs rival between the rows and the commit.
// The option "by" lists partition columns.
func saveRacing(ctx context.Context, folder store.Path, mode format.Mode, text string, rival func(), pairs ...string) error {
	query, err := laketest.Tables{}.Query(ctx, text)
	if err != nil {
		return err
	}
	target := delta.Target{Folder: folder, Schema: query.Schema, Mode: mode, Options: options(pairs...), Settings: laketest.Settings()}
	target.PartitionBy = strings.Fields(target.Options["by"])
	return delta.Save(ctx, target, func(sink table.Sink) error {
		defer rival()
		return laketest.Tables{}.Write(ctx, query.Root, sink)
	})
}

func save(t *testing.T, folder store.Path, mode format.Mode, text string, pairs ...string) error {
	return saveRacing(t.Context(), folder, mode, text, func() {}, pairs...)
}

func open(t *testing.T, folder store.Path, pairs ...string) laketest.Tables {
	t.Helper()
	opened, err := delta.Open(t.Context(), folder, options(pairs...), laketest.Settings())
	must(t, err)
	return laketest.Tables{"t": opened}
}

func newFolder() store.Path { return (&storetest.Memory{}).Root().Join("t") }

func create(t *testing.T, folder store.Path, columns string, properties map[string]string) error {
	schema, err := sql.ParseSchema(columns)
	must(t, err)
	return delta.Create(t.Context(), delta.Target{Folder: folder, Schema: schema, Properties: properties, Settings: laketest.Settings()})
}

func TestModesAndTimeTravel(t *testing.T) {
	folder := newFolder()
	must(t, save(t, folder, format.ErrorIfExists, "select 1 a"))
	bound := open(t, folder)
	refused(t, save(t, folder, format.ErrorIfExists, "select 2 a"), "DELTA_PATH_EXISTS")
	must(t, save(t, folder, format.Ignore, "select 3 a"))
	must(t, save(t, folder, format.Append, "select 4 a"))
	bound.Expect(t, "select * from t", "1", "4")
	must(t, save(t, folder, format.Overwrite, "select 5 a"))
	bound.Expect(t, "select * from t", "5")
	open(t, folder, "versionAsOf", "1").Expect(t, "select * from t", "1", "4")
	_, err := delta.Open(t.Context(), folder, options("versionAsOf", "3"), laketest.Settings())
	refused(t, err, "DELTA_VERSION_NOT_FOUND", "from 0 to 2")

	history, err := bound["t"].(*delta.Table).History(t.Context(), 2)
	must(t, err)
	past := laketest.Tables{"h": history}
	past.Expect(t, "select version, operation, isBlindAppend from h", "2 WRITE false", "1 WRITE true")
	when, err := past.Rows(t.Context(), "select timestamp from h where version = 1")
	must(t, err)
	open(t, folder, "timestampAsOf", when[0]).Expect(t, "select * from t", "1", "4")

	must(t, save(t, folder, format.Overwrite, "select 'x' a", "overwriteSchema", "true"))
	_, err = bound.Rows(t.Context(), "select * from t")
	refused(t, err, "DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS")
}

func TestSchemaEnforcementAndMerging(t *testing.T) {
	for _, mapping := range []string{"none", "name", "id"} {
		folder := newFolder()
		must(t, save(t, folder, format.Append, "select 1Y a, named_struct('x', 1) s, 'p' p", "delta.columnMapping.mode", mapping, "by", "p"))
		must(t, save(t, folder, format.Append, "select 'q' P, null s, 2Y A"))
		wider := "select 300 a, named_struct('y', 'new', 'x', 3S) s, true b"
		refused(t, save(t, folder, format.Append, wider), "DELTA_METADATA_MISMATCH", "mergeSchema")
		refused(t, save(t, folder, format.Append, "select 1L a", "mergeSchema", "true"), "DELTA_FAILED_TO_MERGE_FIELDS", "BIGINT")
		refused(t, save(t, folder, format.Append, "select 1Y a, 'p' p", "by", "a"), "DELTA_METADATA_MISMATCH", "partitioned")
		must(t, save(t, folder, format.Append, wider, "mergeSchema", "true"))
		open(t, folder).Expect(t, "select * from t", "1 {1, NULL} p NULL", "2 NULL q NULL", "300 {3, new} NULL true")
		open(t, folder).Expect(t, "select s.x from t where p = 'p' and a < 2", "1")
	}
}

func TestRefusedDefinitions(t *testing.T) {
	for text, class := range map[string]string{
		"select 1 a, 2 A":           "DELTA_DUPLICATE_COLUMNS_FOUND",
		"select 1 `a b`":            "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
		"select interval '1' day a": "DELTA_UNSUPPORTED_DATA_TYPES",
	} {
		refused(t, save(t, newFolder(), format.Append, text), class)
	}
	refused(t, save(t, newFolder(), format.Append, "select 1 a", "by", "a"), "DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION")
	refused(t, create(t, newFolder(), "a int", map[string]string{"delta.enableRowTracking": "true"}), "DELTA_UNKNOWN_CONFIGURATION", "enableRowTracking")
}

func TestConstraintsLeaveNothingBehind(t *testing.T) {
	folder := newFolder()
	must(t, create(t, folder, "a int not null, s struct<x: int not null>, c char(3)", map[string]string{"delta.appendOnly": "true"}))
	refused(t, save(t, folder, format.Append, "select * from values (1), (null) v(a)"), "DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "`a`")
	refused(t, save(t, folder, format.Append, "select 'x' c"), "DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "`a`")
	refused(t, save(t, folder, format.Append, "select 1 a, named_struct('x', null) s"), "DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "`s`.`x`")
	refused(t, save(t, folder, format.Append, "select 1 a, 'long' c"), "DELTA_EXCEED_CHAR_VARCHAR_LIMIT")
	refused(t, save(t, folder, format.Overwrite, "select 1 a"), "DELTA_CANNOT_MODIFY_APPEND_ONLY")
	if left, _ := folder.List(t.Context()); len(left) != 1 {
		t.Fatalf("refused writes left %v", left)
	}
	must(t, save(t, folder, format.Append, "select 1 a, 'x' c"))
	open(t, folder).Expect(t, "select c, a, s from t", "x   1 NULL")
	refused(t, create(t, folder, "a long", nil), "DELTA_CREATE_TABLE_SCHEME_MISMATCH")
}

func TestPartitionValuesComeBack(t *testing.T) {
	folder := store.Local(t.TempDir())
	must(t, save(t, folder, format.Append, `select 1 a, p, timestamp'2020-01-02 03:04:05.000006' ts, 1e7 d
		from values ('A/A'), ('B B'), ('%20'), ('a%2Fb'), ('x:y+z?#'), ('..'), ('') v(p)`, "by", "p ts d"))
	tables := open(t, folder)
	tables.Expect(t, "select p from t", "A/A", "B B", "%20", "a%2Fb", "x:y+z?#", "..", "NULL")
	tables.Expect(t, "select ts, d from t where p = '%20'", "2020-01-02 03:04:05.000006 1.0E7")
}

func TestDynamicOverwriteKeepsOtherPartitions(t *testing.T) {
	folder := newFolder()
	must(t, save(t, folder, format.Append, "select * from values (1, 'x'), (2, 'y'), (3, null) v(a, p)", "by", "p"))
	rival := func() { must(t, save(t, folder, format.Append, "select 6 a, 'y' p")) }
	must(t, saveRacing(t.Context(), folder, format.Overwrite, "select * from values (4, 'x'), (5, null) v(a, p)", rival, "partitionOverwriteMode", "dynamic"))
	open(t, folder).Expect(t, "select a from t", "2", "4", "5", "6")
}

func TestOverwriteOfNamedPartitions(t *testing.T) {
	folder := newFolder()
	must(t, save(t, folder, format.Append, "select * from values (1, 'x', 1), (2, 'x', 2), (3, 'y', 1), (4, null, 1) v(a, p, q)", "by", "p q"))
	for _, value := range []string{"x", ""} {
		only := map[string]*vector.Vector{"p": vector.OfStrings(value)}
		must(t, delta.Save(t.Context(), delta.Target{Folder: folder, Mode: format.Overwrite, Partition: only, Settings: laketest.Settings()}, nil))
	}
	open(t, folder).Expect(t, "select a from t", "3")
}

func TestStatisticsSkipFilesAndHideNoRows(t *testing.T) {
	folder, long := newFolder(), strings.Repeat("z", 32)
	must(t, save(t, folder, format.Append, "select 1 n"))
	first, err := folder.List(t.Context())
	must(t, err)
	must(t, save(t, folder, format.Append, fmt.Sprintf(`select 2 n, timestamp'1970-01-01 00:00:04.0005' ts, x, '%s😀' s, cast(0 as decimal(18,16)) d
		from values (1d), (double('NaN')), (double('-Infinity')) v(x)`, long), "mergeSchema", "true"))
	// With the first file gone, only a scan that skips it can succeed.
	must(t, folder.Join(first[len(first)-1].Name).Delete(t.Context()))
	tables := open(t, folder)
	tables.Expect(t, "select x from t where n = 2 and x > 5", "NaN")
	tables.Expect(t, "select n from t where n > 1 and x < 0 and ts > timestamp'1970-01-01 00:00:04.0004' and d = 0 and s > '"+long+"z'", "2")
	if _, err := tables.Rows(t.Context(), "select n from t"); err == nil {
		t.Fatal("a missing data file went unnoticed")
	}
}

func TestConflicts(t *testing.T) {
	for _, c := range []struct {
		ours, theirs format.Mode
		rival, class string
		options      []string
		want         []string
	}{
		{format.Append, format.Append, "select 2 a", "", nil, []string{"1", "2", "3"}},
		{format.Append, format.Overwrite, "select 2 a", "", nil, []string{"2", "3"}},
		{format.Overwrite, format.Append, "select 2 a", "DELTA_CONCURRENT_APPEND", nil, []string{"1", "2"}},
		{format.Overwrite, format.Overwrite, "select 2 a where false", "DELTA_CONCURRENT_DELETE_READ", nil, nil},
		{format.Append, format.Append, "select 2 a, 0 b", "DELTA_METADATA_CHANGED", []string{"mergeSchema", "true"}, []string{"1", "2"}},
		{format.Append, format.Append, "select 2 a", "DELTA_CONCURRENT_TRANSACTION", []string{"txnAppId", "x", "txnVersion", "1"}, []string{"1", "2"}},
	} {
		folder := newFolder()
		must(t, save(t, folder, format.Append, "select 1 a"))
		err := saveRacing(t.Context(), folder, c.ours, "select 3 a", func() { must(t, save(t, folder, c.theirs, c.rival, c.options...)) }, c.options...)
		if c.class == "" {
			must(t, err)
		} else {
			refused(t, err, c.class)
		}
		open(t, folder).Expect(t, "select a from t", c.want...)
	}
}

func TestRacingAppendsAllLandOnce(t *testing.T) {
	folder := store.Local(t.TempDir())
	var writers sync.WaitGroup
	var want []string
	for i := range 24 {
		want = append(want, fmt.Sprint(i))
		writers.Go(func() {
			if err := save(t, folder, format.Append, fmt.Sprintf("select %d a", i)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	open(t, folder).Expect(t, "select a from t", want...)
}

func TestCheckpointHoldsTheWholeState(t *testing.T) {
	folder := newFolder()
	once := []string{"txnAppId", "job", "txnVersion", "7"}
	must(t, save(t, folder, format.Append, "select 0 a, timestamp_ntz'2020-01-01' n, 'p' p", append(once, "by", "p")...))
	must(t, save(t, folder, format.Overwrite, "select 1 a"))
	want := []string{"1"}
	for i := 2; i <= 11; i++ {
		must(t, save(t, folder, format.Append, fmt.Sprintf("select %d a, 'q' p", i)))
		want = append(want, fmt.Sprint(i))
	}
	for version := range 11 {
		must(t, folder.Join(fmt.Sprintf("_delta_log/%020d.json", version)).Delete(t.Context()))
	}
	must(t, folder.Join("_delta_log/_last_checkpoint").Replace(t.Context(), []byte(`{"version":99}`)))
	must(t, save(t, folder, format.Append, "select 99 a", once...))
	open(t, folder).Expect(t, "select a from t", want...)
	open(t, folder).Expect(t, "select a from t where p is null", "1")

	must(t, save(t, folder, format.Append, "select 12 a"))
	must(t, folder.Join(fmt.Sprintf("_delta_log/%020d.json", 11)).Delete(t.Context()))
	_, err := delta.Open(t.Context(), folder, nil, laketest.Settings())
	refused(t, err, "DELTA_VERSIONS_NOT_CONTIGUOUS", "Version 11")
}

func TestUnknownFeaturesAreRefusedByName(t *testing.T) {
	folder := newFolder()
	must(t, save(t, folder, format.Append, "select 1 a"))
	commit := func(version int, text string) {
		must(t, folder.Join(fmt.Sprintf("_delta_log/%020d.json", version)).PutIfAbsent(t.Context(), []byte(text)))
	}
	commit(1, `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking"]}}`)
	open(t, folder).Expect(t, "select a from t", "1")
	refused(t, save(t, folder, format.Append, "select 1 a"), "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE", "rowTracking")
	commit(2, `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["catalogManaged"],"writerFeatures":["catalogManaged"]}}`)
	_, err := delta.Open(t.Context(), folder, nil, laketest.Settings())
	refused(t, err, "DELTA_UNSUPPORTED_FEATURES_FOR_READ", "catalogManaged")
	commit(3, `{"add":{"pa`)
	_, err = delta.Open(t.Context(), folder, nil, laketest.Settings())
	refused(t, err, "DELTA_STATE_RECOVER_ERROR", "03.json")
}

func TestAFaultAtAnyWriteLeavesTheTableBeforeOrAfter(t *testing.T) {
	for _, fault := range storetest.Faults() {
		for n, struck := 1, true; struck; n++ {
			disk := &storetest.Memory{}
			folder := disk.Root().Join("t")
			must(t, save(t, folder, format.Append, "select 1 a, 1 p", "by", "p", "delta.checkpointInterval", "1"))
			disk.Inject(n, fault)
			err := save(t, folder, format.Overwrite, "select * from values (2, 1), (3, 2) v(a, p)")
			struck = disk.Restart()
			rows, readErr := open(t, folder).Rows(t.Context(), "select a from t")
			before, after := slices.Equal(rows, []string{"1"}), slices.Equal(rows, []string{"2", "3"})
			// Only a crash can keep a writer from learning that it committed.
			truthful := err == nil && after || err != nil && (before || after && fault == storetest.CrashAfter)
			if readErr != nil || !truthful {
				t.Fatalf("%v at write %d: the write gave %v, and the table %v, %v", fault, n, err, rows, readErr)
			}
		}
	}
}
