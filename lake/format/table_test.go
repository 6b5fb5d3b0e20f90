package format_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/dataframe/table"
	"tarn/dataframe/vector"
	"tarn/lake/format"
	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

// tree returns a folder with a file at each name, whose one row is the name's position.
func tree(t *testing.T, names ...string) store.Path {
	root := new(storetest.Memory).Root()
	for i, name := range names {
		scratch := root.Join("scratch", fmt.Sprint(i))
		save(t, target(scratch, "n int"), fmt.Sprint(i))
		if err := scratch.Join(filesBelow(t, scratch)[1]).Rename(t.Context(), root.Join("t", name)); err != nil {
			t.Fatal(err)
		}
	}
	return root.Join("t")
}

func TestPartitionTypesAreSparks(t *testing.T) {
	for values, want := range map[string]string{
		"1,2": "int", "01,+2": "int", "1,3000000000": "bigint", "1.5,2": "double", "1.50": "double", "1d": "double", "NaN": "double",
		"1e3": "decimal(4,0)", "1.": "decimal(1,0)", "12345678901234567890,1": "decimal(20,0)",
		"3000000000,1.5": "string", "12345678901234567890,1.5": "string", "true": "string", "1,2020-01-01": "string", "01,a": "string",
		"2020-01-01": "date", "2020-1-1": "string", "2020-01-01 01%3A02%3A03.5,2020-01-01": "timestamp",
		"2020-01-01 01%3A02%3A03.123": "string", "2020-01-01T01%3A02%3A03": "string", "__HIVE_DEFAULT_PARTITION__": "void",
	} {
		var names []string
		for value := range strings.SplitSeq(values, ",") {
			names = append(names, "p="+value+"/a")
		}
		if schema, _, err := load(t, source(tree(t, names...))); err != nil || schema != "struct<n:int,p:"+want+">" {
			t.Errorf("%s gave %s, %v; want %s", values, schema, err, want)
		}
	}
}

func TestListing(t *testing.T) {
	root := tree(t, "a1.parquet", "a2.bin", "b[1].parquet", "_hidden", ".hidden", "sub/c.parquet", "sub/_tmp/d.parquet")
	for _, c := range []struct {
		path    string
		options table.Options
		want    string
	}{
		{"", nil, "0 1 2"},
		{"*", nil, "0 1 2 5"},
		{"a?.*", nil, "0 1"},
		{"a[!1]*", nil, "1"},
		{"{a{1,2},sub/c}.parquet", nil, "0 5"},
		{"b[1].parquet", nil, "2"},
		{"", table.Options{"recursivefilelookup": "true", "pathglobfilter": "*.parquet"}, "0 2 5"},
	} {
		from := source(root.Join(c.path))
		from.Options = c.options
		expectRows(t, from, c.want)
	}
	for _, c := range []struct {
		from format.Source
		want string
	}{
		{source(root.Join("z*")), "PATH_NOT_FOUND"},
		{source(root, root.Join("z")), "PATH_NOT_FOUND"},
		{source(tree(t, "sub/a")), "UNABLE_TO_INFER_SCHEMA"},
		{source(tree(t, "p=1/a", "q=1/a")), "CONFLICTING_PARTITION_COLUMN_NAMES"},
	} {
		if _, _, err := load(t, c.from); fault.ClassOf(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	from := source(root)
	from.Options = table.Options{"modifiedafter": "2999-01-01T00:00:00"}
	from.Schema = must(sql.ParseSchema("n int"))
	expectRows(t, from, "")
}

func TestPartitionsStartAtThePathOrTheBasePath(t *testing.T) {
	root := tree(t, "y=1/m=02/a", "y=2/m=03/a")
	expectRows(t, source(root), "0|1|2 1|2|3")
	expectRows(t, source(root.Join("y=1")), "0|2")
	expectRows(t, source(root.Join("y=*", "m=*")), "0 1")
	from := source(root.Join("y=2", "*"))
	from.Options = table.Options{"basepath": root.String()}
	expectRows(t, from, "1|2|3")
	from = source(root)
	from.Schema = must(sql.ParseSchema("M string, n bigint"))
	expectRows(t, from, "0|1|02 1|2|03")
}

func TestADamagedFileIsNamedOrSkipped(t *testing.T) {
	root := tree(t, "a", "c")
	if err := root.Join("b").Replace(t.Context(), []byte("PAR1 and then it was cut")); err != nil {
		t.Fatal(err)
	}
	from := source(root)
	if _, _, err := load(t, from); err == nil || !strings.Contains(err.Error(), root.Join("b").String()) {
		t.Errorf("got %v", err)
	}
	from.Options = table.Options{"ignorecorruptfiles": "true"}
	expectRows(t, from, "0 1")
}

// keepPartition keeps the containers whose column 1 is exactly this value, or unknown.
type keepPartition int64

func (k keepPartition) Keep(n int, bounds func(int) table.Bounds) []bool {
	keep, exact := make([]bool, n), bounds(1).Exact
	for i := range keep {
		keep[i] = exact == nil || exact.Int(i) == int64(k)
	}
	return keep
}

func TestPruningDeletedRowsAndMetadata(t *testing.T) {
	root := new(storetest.Memory).Root().Join("a b")
	save(t, target(root, "n int, p int", "p"), "10|1", "20|2", "21|2", "22|2")
	set := must(must(format.Open(t.Context(), source(root))).Files(t.Context()))
	set.Files[1].Deleted = func(context.Context) (func(int64) bool, error) { return func(row int64) bool { return row == 1 }, nil }
	splits, err := set.Scan(t.Context(), table.Request{Columns: []int{2, 0}, Pruner: keepPartition(2)})
	if err != nil || len(splits) != 1 {
		t.Fatal(len(splits), err)
	}
	var got []string
	err = splits[0](t.Context(), func(b *vector.Batch) error {
		for row := range b.Len {
			fields := b.Columns[0].Children
			got = append(got, fmt.Sprint(b.Columns[1].Int(row), fields[6].Int(row), strings.Contains(fields[0].Str(row), "/a%20b/p=2/"+fields[1].Str(row))))
		}
		return nil
	})
	if want := []string{"20 0 true", "22 2 true"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
