package delta_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/lake/delta"
	"tarn/lake/format"
	"tarn/lake/format/parquet"
	"tarn/lake/laketest"
	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

const week = 7 * 24 * time.Hour

func settingsWith(pairs ...string) *types.Settings {
	settings := laketest.Settings()
	settings.Conf = map[string]string{"spark.databricks.delta.retentionDurationCheck.enabled": "false"}
	for pair := range slices.Chunk(pairs, 2) {
		settings.Conf[pair[0]] = pair[1]
	}
	return settings
}

func vacuum(t *testing.T, folder store.Path, hours float64) error {
	_, err := delta.NewLog(folder).Vacuum(t.Context(), &hours, false, settingsWith())
	return err
}

func restore(t *testing.T, folder store.Path, version string) error {
	_, err := delta.NewLog(folder).Restore(t.Context(), options("versionAsOf", version), settingsWith())
	return err
}

// compactRacing runs rival after the table was read, and before anything is written.
func compactRacing(t *testing.T, folder store.Path, rival func()) error {
	_, err := delta.NewLog(folder).Optimize(t.Context(), delta.Optimization{
		Where: []string{"true"}, Settings: settingsWith(),
		Choose: func(_ context.Context, partitions *table.Memory) ([]bool, error) {
			rival()
			return slices.Repeat([]bool{true}, partitions.Batches[0].Len), nil
		},
	})
	return err
}

func compact(t *testing.T, folder store.Path) error { return compactRacing(t, folder, func() {}) }

func latest(t *testing.T, folder store.Path) *delta.Snapshot {
	t.Helper()
	snapshot, err := delta.NewLog(folder).Latest(t.Context())
	must(t, err)
	return snapshot
}

// filesBelow lists the files of a local folder, with those of its log only if asked.
func filesBelow(t *testing.T, dir string, log bool) (names []string) {
	must(t, filepath.WalkDir(dir, func(name string, entry os.DirEntry, err error) error {
		if relative, _ := filepath.Rel(dir, name); err == nil && !entry.IsDir() && strings.HasPrefix(relative, "_delta_log") == log {
			names = append(names, filepath.ToSlash(relative))
		}
		return err
	}))
	return names
}

func backdate(t *testing.T, dir string, age time.Duration, names ...string) {
	for _, name := range names {
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
}

func plant(t *testing.T, dir string, age time.Duration, names ...string) {
	for _, name := range names {
		must(t, store.Local(dir).Join(name).Replace(t.Context(), []byte("x")))
	}
	backdate(t, dir, age, names...)
}

func TestVacuumTakesOnlyWhatIsDone(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	folder := store.Local(dir)
	must(t, save(t, folder, format.Append, "select 1 a, 'A/%20 b' _p", "by", "_p"))
	must(t, save(t, folder, format.Overwrite, "select 2 a, 'A/%20 b' _p"))
	backdate(t, dir, 9*week, filesBelow(t, dir, false)...)
	spared := []string{
		"_checkpoints/offsets/0", "checkpoint/commits/0", "checkpoint/metadata", "checkpoint/offsets/0", "checkpoint/state/0/1.delta",
		"inner/_delta_log/0.json", "inner/part-0.parquet", "metadata", "offsets/3", "sources/0/0",
	}
	plant(t, dir, 9*week, spared...)
	plant(t, dir, 9*week, "part-abandoned.parquet", ".part-abandoned.parquet.crc", "_change_data/cdc-0.parquet")
	plant(t, dir, time.Minute, "part-in-progress.parquet")
	plant(t, elsewhere, 9*week, "part-linked.parquet")
	if err := os.Symlink(elsewhere, filepath.Join(dir, "link")); err == nil {
		spared = append(spared, "link")
	}
	spared = append(spared, "part-in-progress.parquet")
	expect := func(dataFiles int) {
		t.Helper()
		left := filesBelow(t, dir, false)
		others := slices.DeleteFunc(slices.Clone(left), func(name string) bool { return strings.HasPrefix(name, "_p=") })
		if len(left)-len(others) != dataFiles || !slices.Equal(others, slices.Sorted(slices.Values(spared))) || len(filesBelow(t, elsewhere, false)) != 1 {
			t.Fatalf("left %q", left)
		}
	}

	must(t, vacuum(t, folder, 1))
	expect(2)
	open(t, folder, "versionAsOf", "0").Expect(t, "select a from t", "1")
	must(t, vacuum(t, folder, 0))
	expect(1)
	open(t, folder).Expect(t, "select * from t", "2 A/%20 b")
	refused(t, restore(t, folder, "0"), "", "is gone")
	refused(t, vacuum(t, folder, -1), "DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE")
}

func TestVacuumSparesAWriteInProgress(t *testing.T) {
	folder := store.Local(t.TempDir())
	must(t, save(t, folder, format.Append, "select 1 a"))
	must(t, saveRacing(t.Context(), folder, format.Append, "select 2 a", func() { must(t, vacuum(t, folder, 0)) }))
	open(t, folder).Expect(t, "select * from t", "1", "2")

	// Spark's vacuum would have taken the file, so the commit must not name it.
	start := `{"commitInfo":{"timestamp":%d,"operation":"VACUUM START","operationParameters":{"specifiedRetentionMillis":0}}}`
	err := saveRacing(t.Context(), folder, format.Append, "select 3 a", func() {
		must(t, folder.Join("_delta_log", "00000000000000000004.json").Replace(t.Context(), fmt.Appendf(nil, start, time.Now().UnixMilli()+5)))
	})
	refused(t, err, "DELTA_CONCURRENT_WRITE", "VACUUM")

	// That vacuum has not ended, so it could delete what a restore brings back.
	must(t, save(t, folder, format.Overwrite, "select 4 a"))
	refused(t, restore(t, folder, "0"), "DELTA_CONCURRENT_WRITE", "has not ended")
	must(t, vacuum(t, folder, 1))
	must(t, restore(t, folder, "0"))
}

func TestVacuumRetainsLongerThanCheckpointsRemember(t *testing.T) {
	dir := t.TempDir()
	folder := store.Local(dir)
	must(t, save(t, folder, format.Append, "select 1 a", "delta.deletedFileRetentionDuration", "interval 0 hours", "delta.checkpointInterval", "1"))
	must(t, save(t, folder, format.Overwrite, "select 2 a"))
	backdate(t, dir, 9*week, filesBelow(t, dir, false)...)
	must(t, vacuum(t, folder, 24))
	open(t, folder, "versionAsOf", "0").Expect(t, "select * from t", "1")
}

func TestUpkeepOfDeletionVectors(t *testing.T) {
	for _, name := range []string{"dv-partitioned-with-checkpoint", "dv-with-columnmapping", "log-replay-dv-key-cases"} {
		archive := filepath.Join(os.Getenv("TARN_TEST_DATA"), "delta-golden", name+".tar.zst")
		if _, err := os.Stat(archive); err != nil {
			t.Skip("TARN_TEST_DATA names no folder with delta-golden in it")
		}
		dir := t.TempDir()
		folder, packed := store.Local(dir), laketest.Unpack(t, archive).Join(name, "delta")
		must(t, packed.Walk(t.Context(), func(file store.Path, entry store.Entry) error {
			relative, _ := file.Within(packed)
			if entry.IsDir {
				return nil
			}
			data, err := file.Read(t.Context())
			must(t, err)
			return folder.Join(relative).Replace(t.Context(), data)
		}))
		backdate(t, dir, 9*week, filesBelow(t, dir, false)...)
		want, err := open(t, folder).Rows(t.Context(), "select * from t")
		must(t, err)
		first, files := fmt.Sprint(latest(t, folder).Version), len(filesBelow(t, dir, false))
		for _, step := range []func() error{
			func() error { return vacuum(t, folder, 0) },
			func() error { return compact(t, folder) },
			func() error { return restore(t, folder, first) },
			func() error { return vacuum(t, folder, 0) },
		} {
			must(t, step())
			open(t, folder).Expect(t, "select * from t", want...)
		}
		if left := len(filesBelow(t, dir, false)); left >= files {
			t.Errorf("%s had %d files, and has %d", name, files, left)
		}
	}
}

func TestOptimizeRaces(t *testing.T) {
	folder := newFolder()
	for _, text := range []string{"select 1 a", "select 2 a"} {
		must(t, save(t, folder, format.Append, text))
	}
	must(t, compactRacing(t, folder, func() { must(t, save(t, folder, format.Append, "select 3 a")) }))
	open(t, folder).Expect(t, "select * from t", "1", "2", "3")
	err := compactRacing(t, folder, func() { must(t, save(t, folder, format.Overwrite, "select 4 a")) })
	refused(t, err, "DELTA_CONCURRENT_DELETE_READ")
	open(t, folder).Expect(t, "select * from t", "4")
}

func TestRestoreBringsBackTheDefinition(t *testing.T) {
	folder := newFolder()
	must(t, save(t, folder, format.Append, "select 1 a, 'x' p", "by", "p", "delta.columnMapping.mode", "name"))
	must(t, save(t, folder, format.Overwrite, "select timestamp_ntz'2020-01-01 00:00:00' other", "overwriteSchema", "true"))
	must(t, restore(t, folder, "0"))
	must(t, save(t, folder, format.Append, "select 2 a, 'y' p, true b", "mergeSchema", "true"))
	open(t, folder).Expect(t, "select * from t", "1 x NULL", "2 y true")
	must(t, restore(t, folder, "1"))
	open(t, folder).Expect(t, "select other from t", "2020-01-01 00:00:00")
}

func TestLogCleanUp(t *testing.T) {
	for enabled, oldest := range map[string]string{"true": "4", "false": "0"} {
		dir := t.TempDir()
		folder := store.Local(dir)
		for n := range 8 {
			must(t, save(t, folder, format.Append, fmt.Sprintf("select %d a", n), "delta.checkpointInterval", "4", "delta.enableExpiredLogCleanup", enabled))
		}
		backdate(t, dir, 9*week, filesBelow(t, dir, true)...)
		must(t, save(t, folder, format.Append, "select 8 a"))
		if first := filepath.Base(filesBelow(t, dir, true)[0]); !strings.HasPrefix(first, strings.Repeat("0", 19)+oldest+".") {
			t.Errorf("the log starts at %s", first)
		}
		open(t, folder, "versionAsOf", "5").Expect(t, "select count(*) from t", "6")
		open(t, folder).Expect(t, "select sum(a) from t", "36")
	}
}

func TestAnOpenTableOutlivesItsCheckpoint(t *testing.T) {
	folder := newFolder()
	for n := range 4 {
		must(t, save(t, folder, format.Append, fmt.Sprintf("select %d a", n), "delta.checkpointInterval", "2"))
	}
	opened, orphaned := open(t, folder), latest(t, folder)
	must(t, save(t, folder, format.Append, "select 4 a"))
	checkpoint := folder.Join("_delta_log", "00000000000000000002.checkpoint.parquet")
	must(t, checkpoint.Delete(t.Context()))
	opened.Expect(t, "select sum(a) from t", "10")
	if files, err := orphaned.Files(t.Context()); len(files) != 4 {
		t.Errorf("version 3 has %d files: %v", len(files), err)
	}
}

func saveParquet(t *testing.T, folder store.Path, text string) {
	query, err := laketest.Tables{}.Query(t.Context(), text)
	must(t, err)
	target := format.Target{Format: parquet.Format{}, Folder: folder, Schema: query.Schema, Mode: format.Append, Settings: laketest.Settings()}
	must(t, format.Save(t.Context(), target, func(sink table.Sink) error { return laketest.Tables{}.Write(t.Context(), query.Root, sink) }))
}

func convert(t *testing.T, folder store.Path) error {
	return delta.Convert(t.Context(), delta.Conversion{Target: delta.Target{Folder: folder, Settings: laketest.Settings()}, Statistics: true})
}

func TestConvertMergesColumnsAndKeepsNaN(t *testing.T) {
	folder := newFolder()
	saveParquet(t, folder, "select * from values (1, 1D), (2, double('NaN')) t(a, x)")
	saveParquet(t, folder, "select 3 A, 'new' b")
	must(t, convert(t, folder))
	open(t, folder).Expect(t, "select a, b from t where x > 5 or a = 3", "2 NULL", "3 new")

	folder = newFolder()
	saveParquet(t, folder, "select 1 a")
	saveParquet(t, folder, "select 1.5D a")
	refused(t, convert(t, folder), "DELTA_FAILED_MERGE_SCHEMA_FILE", "DOUBLE")
}

// TestUpkeepUnderFaults fails, and crashes, at each write of each operation in turn.
func TestUpkeepUnderFaults(t *testing.T) {
	history := func(folder store.Path) {
		must(t, save(t, folder, format.Append, "select 1 a", "delta.checkpointInterval", "3"))
		must(t, save(t, folder, format.Overwrite, "select 2 a"))
		must(t, save(t, folder, format.Append, "select 3 a"))
	}
	for name, c := range map[string]struct {
		prepare       func(store.Path)
		run           func(store.Path) error
		before, after string
	}{
		"optimize": {history, func(f store.Path) error { return compact(t, f) }, "2 3", "2 3"},
		"vacuum":   {history, func(f store.Path) error { return vacuum(t, f, 0) }, "2 3", "2 3"},
		"restore":  {history, func(f store.Path) error { return restore(t, f, "0") }, "2 3", "1"},
		"convert":  {func(f store.Path) { saveParquet(t, f, "select 1 a") }, func(f store.Path) error { return convert(t, f) }, "", "1"},
	} {
		rows := func(folder store.Path) string {
			if isTable, err := delta.IsTable(t.Context(), folder); !isTable && err == nil {
				return ""
			}
			rows, err := open(t, folder).Rows(t.Context(), "select * from t order by a")
			must(t, err)
			return strings.Join(rows, " ")
		}
		for _, fault := range storetest.Faults() {
			for n, struck := 1, true; struck; n++ {
				disk := &storetest.Memory{}
				folder := disk.Root().Join("t")
				c.prepare(folder)
				disk.Inject(n, fault)
				err := c.run(folder)
				struck = disk.Restart()
				if got := rows(folder); got != c.after && (got != c.before || err == nil) {
					t.Fatalf("%s with fault %v at write %d returned %v and left %q", name, fault, n, err, got)
				}
				if must(t, c.run(folder)); rows(folder) != c.after {
					t.Fatalf("%s after fault %v at write %d left %q", name, fault, n, rows(folder))
				}
			}
		}
	}
}
