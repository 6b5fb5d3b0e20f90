package session_test

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/lake/store"
	"tarn/lake/store/storetest"
	"tarn/session"
	"tarn/session/sessiontest"
	"tarn/workspace"
)

// faultyLake is a lake in memory whose writes can be made to fail.
type faultyLake struct {
	*testing.T
	memory  storetest.Memory
	session *session.Session
}

func (l *faultyLake) Store(store.Address, store.Settings) (store.Store, error) { return &l.memory, nil }

// restart begins a new engine, which remembers nothing.
func (l *faultyLake) restart() {
	l.session = sessiontest.On(l, &workspace.Workspace{Lake: "memory://lake/lake"}, l).NewSession()
	l.must("set spark.databricks.delta.retentionDurationCheck.enabled = false")
}

func (l *faultyLake) try(statement string) (string, error) {
	action := l.session.Begin()
	query, err := action.SQL(l.Context(), statement, sql.Params{}, nil)
	if err != nil {
		return "", err
	}
	rows, err := action.Rows(l.Context(), query)
	if err != nil {
		return "", err
	}
	return sessiontest.Text(rows), nil
}

func (l *faultyLake) must(statement string) string {
	l.Helper()
	rows, err := l.try(statement)
	if err != nil {
		l.Fatalf("%s: %v", statement, err)
	}
	return rows
}

// state is all that a reader can see of the tables.
func (l *faultyLake) state() string {
	var seen []string
	for _, name := range []string{"t", "u", "plain"} {
		rows, err := l.try("select * from " + name + " order by all")
		if fault.ClassOf(err) == "TABLE_OR_VIEW_NOT_FOUND" {
			continue
		}
		if err != nil {
			l.Fatalf("%s: %v", name, err)
		}
		_, err = l.try("describe history " + name)
		seen = append(seen, name, rows, l.must("describe "+name), l.must("show tblproperties "+name), fmt.Sprint("Delta: ", err == nil))
	}
	return strings.Join(seen, " | ")
}

// newFaultyLake has a table at version 2, so that the next commit also writes a checkpoint.
func newFaultyLake(t *testing.T) *faultyLake {
	l := &faultyLake{T: t}
	l.restart()
	l.must(`create table t using delta partitioned by (p) tblproperties (delta.enableChangeDataFeed = true, delta.checkpointInterval = 3)
		as select id, id % 2 p, 'old' v from range(4)`)
	l.must("insert into t values (4, 0, 'old')")
	l.must("delete from t where id = 3")
	l.must("create table plain using parquet as select 1 id")
	return l
}

func TestAFaultAtAnyWriteLeavesADeltaTableWhole(t *testing.T) {
	// A checkpoint that fails is only logged, and here hundreds do.
	level := slog.SetLogLoggerLevel(slog.LevelError)
	t.Cleanup(func() { slog.SetLogLoggerLevel(level) })
	for name, statement := range map[string]string{
		"append":        "insert into t values (8, 0, 'new'), (9, 1, 'new')",
		"overwrite":     "insert overwrite t values (8, 0, 'new'), (9, 1, 'new')",
		"partition":     "insert overwrite t partition (p = 0) values (8, 'new')",
		"replace where": "insert into t replace where id > 1 values (8, 0, 'new'), (9, 1, 'new')",
		"truncate":      "truncate table t",
		"update":        "update t set v = v || '!' where id < 2",
		"delete":        "delete from t where id < 2",
		"merge": `merge with schema evolution into t using (select id, id % 2 p, 'new' v, 1 extra from range(1, 7)) s on t.id = s.id
			when matched then update set * when not matched then insert * when not matched by source then delete`,
		"replace table":  "create or replace table t using delta as select 1 other",
		"add column":     "alter table t add column extra int",
		"add constraint": "alter table t add constraint small check (id < 100)",
		"set property":   "alter table t set tblproperties (delta.appendOnly = true)",
		"optimize":       "optimize t zorder by (id)",
		"vacuum":         "vacuum t retain 0 hours",
		"create":         "create table u using delta as select 1 id",
		"convert":        "convert to delta plain",
		"rename":         "alter table t rename to u",
		"drop":           "drop table t",
		"restore":        "restore table t to version as of 0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clean := newFaultyLake(t)
			before := clean.state()
			clean.must(statement)
			after := clean.state()
			for _, kind := range storetest.Faults() {
				writes := 0
				for strikes(t, statement, kind, writes+1, before, after) {
					writes++
				}
				if writes == 0 {
					t.Errorf("%s: the statement wrote nothing", kind)
				}
			}
		})
	}
}

// strikes runs a statement whose nth write meets a fault, and reports whether it has so many.
func strikes(t *testing.T, statement string, kind storetest.Fault, n int, before, after string) bool {
	l := newFaultyLake(t)
	l.memory.Inject(n, kind)
	_, err := l.try(statement)
	struck := l.memory.Restart()
	l.restart()
	state := l.state()
	// A change of rows may have failed and yet landed only after a crash. One that also
	// changes the catalog takes several writes, and reports the failure of any.
	inSteps := regexp.MustCompile(`^(create table|convert|drop)|rename`).MatchString(statement)
	undone, landed := state == before && err != nil, state == after && (err == nil || kind >= storetest.CrashBefore || inSteps)
	if !undone && !landed {
		t.Fatalf("%s write %d gave the error %v, and left\n%s\nbefore: %s\nafter:  %s", kind, n, err, state, before, after)
	}
	if state != after {
		// As in Spark, a new table does not adopt the files of a first try.
		_, err := l.try(statement)
		if refused := strings.HasPrefix(statement, "create table") && fault.ClassOf(err) == "LOCATION_ALREADY_EXISTS"; !refused && (err != nil || l.state() != after) {
			t.Fatalf("%s write %d: a second try gave the error %v, and left\n%s\nwant %s", kind, n, err, l.state(), after)
		}
	}
	return struck
}
