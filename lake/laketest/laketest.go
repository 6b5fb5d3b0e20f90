// Package laketest runs SQL over given tables, for the tests of packages that
// lie below the session. Start at Tables.
package laketest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/dataframe/analyze"
	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/exec"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/optimize"
	"tarn/dataframe/plan"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Settings returns a session's defaults.
func Settings() *types.Settings { return &types.Settings{Zone: time.UTC, Now: time.Now()} }

// Tables is an analyze.Env that knows these tables by name.
type Tables map[string]table.Table

// Table looks a name up.
func (t Tables) Table(_ context.Context, name *syntax.Table) (syntax.Query, error) {
	if found := t[name.Name[0]]; found != nil {
		return &syntax.Aliased{Input: &syntax.Source{Table: found}, Name: name.Name}, nil
	}
	return nil, fmt.Errorf("the test has no table %s", name.Name[0])
}

// Function knows no functions beyond the built-in ones.
func (Tables) Function(string) *function.Definition { return nil }

// Cached knows no cached frames.
func (Tables) Cached(int64) table.Table { return nil }

// Collect runs a query.
func (Tables) Collect(ctx context.Context, query *plan.Query) ([]*vector.Batch, error) {
	engine := &exec.Engine{}
	node, err := optimize.Plan(ctx, engine, query.Root, Settings())
	if err != nil {
		return nil, err
	}
	return engine.Collect(ctx, node)
}

// Write runs a plan into a sink.
func (Tables) Write(ctx context.Context, node plan.Node, sink table.Sink) error {
	engine := &exec.Engine{}
	node, err := optimize.Plan(ctx, engine, node, Settings())
	if err != nil {
		return err
	}
	return engine.Write(ctx, node, sink)
}

// Query analyzes SQL.
func (t Tables) Query(ctx context.Context, text string) (*plan.Query, error) {
	tree, err := sql.ParseQuery(text, nil)
	if err != nil {
		return nil, err
	}
	return analyze.New(t, Settings()).Query(ctx, tree)
}

// Rows runs SQL. It returns the rows sorted, each as its values divided by spaces.
func (t Tables) Rows(ctx context.Context, text string) ([]string, error) {
	query, err := t.Query(ctx, text)
	if err != nil {
		return nil, err
	}
	batches, err := t.Collect(ctx, query)
	var rows []string
	zone := calendar.NewZone(time.UTC)
	for _, b := range batches {
		for i := range b.Len {
			var row []byte
			for _, column := range b.Columns {
				row = append(cast.AppendShown(row, column, i, zone), ' ')
			}
			rows = append(rows, strings.TrimSuffix(string(row), " "))
		}
	}
	slices.Sort(rows)
	return rows, err
}

// Expect fails the test unless SQL gives these rows, in any order.
func (t Tables) Expect(test testing.TB, text string, want ...string) {
	test.Helper()
	got, err := t.Rows(test.Context(), text)
	if want = slices.Sorted(slices.Values(want)); err != nil || !slices.Equal(got, want) {
		test.Fatalf("%s\n got %q, %v\nwant %q", text, got, err, want)
	}
}

// Must fails the test if there is an error.
func Must(test testing.TB, err error) {
	test.Helper()
	if err != nil {
		test.Fatal(err)
	}
}

// Refused fails the test unless err has the class and says all of the phrases.
func Refused(test testing.TB, err error, class string, phrases ...string) {
	test.Helper()
	if err == nil || fault.ClassOf(err) != class || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		test.Fatalf("got the error %v\nwant the class %q and %q", err, class, phrases)
	}
}
