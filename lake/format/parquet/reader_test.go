package parquet

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

// testdata/record.py made the expected answers.
func TestPublicFilesReadAsInSpark(t *testing.T) {
	root := os.Getenv("TARN_TEST_DATA")
	if root == "" {
		t.Skip("TARN_TEST_DATA does not name the folder that holds parquet-testing and taxi")
	}
	recorded, err := os.ReadFile("testdata/public_files.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(recorded)) {
		want := strings.Split(line, "\t")[:4]
		t.Run(want[0], func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(root, want[0]))
			if err != nil {
				t.Fatal(err)
			}
			var text columnsText
			rows := 0
			schema, err := scanFile(data, nil, settingsWith(), func(b *vector.Batch) error { rows += b.Len; return text.add(b) })
			if err != nil {
				t.Fatal(err)
			}
			digest := md5.New()
			for _, column := range text {
				fmt.Fprintln(digest, strings.Join(column, "\n"))
			}
			got := []string{want[0], types.Struct(schema...).String(), strconv.Itoa(rows), fmt.Sprintf("%x", digest.Sum(nil))}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s%.300v", diff, fmt.Sprint(text))
			}
		})
	}
}

func TestValuesChangeTypeOnlyWithoutLoss(t *testing.T) {
	const refused = ""
	for _, c := range []struct{ stored, value, wanted, want string }{
		{"int", "7", "bigint", "7"},
		{"bigint", "7", "double", "7.0"},
		{"double", "7", "int", "7"},
		{"float", "NaN", "double", "NaN"},
		{"int", "-7", "decimal(12,2)", "-7.00"},
		{"decimal(5,2)", "1.50", "decimal(30,1)", "1.5"},
		{"date", "2020-02-03", "timestamp_ntz", "2020-02-03 00:00:00"},
		{"binary", "a", "string", "a"},
		{"void", "null", "array<int>", "null"},
		{"bigint", "9007199254740993", "double", refused},
		{"bigint", "9223372036854775807", "double", refused},
		{"bigint", "3000000000", "int", refused},
		{"double", "7.5", "bigint", refused},
		{"double", "NaN", "int", refused},
		{"decimal(5,2)", "1.55", "decimal(30,1)", refused},
		{"decimal(5,2)", "100", "decimal(4,2)", refused},
		{"int", "7", "string", refused},
		{"string", "7", "struct<a:int>", refused},
	} {
		data := oneColumn(t, "x "+c.stored, settingsWith(), c.value, "null")
		got, err := readText(data, schemaOf(t, "missing int, X "+c.wanted), settingsWith())
		if c.want == refused {
			if fault.ClassOf(err) != "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH" {
				t.Errorf("%v gave %v, %v", c, got, err)
			}
		} else if diff := cmp.Diff(columnsText{{"null", "null"}, {c.want, "null"}}, got); err != nil || diff != "" {
			t.Errorf("%v: %v %s", c, err, diff)
		}
	}
}

func TestSchemasOfSeveralFiles(t *testing.T) {
	for _, c := range []struct {
		merge string
		files []string
		want  string
	}{
		{"false", []string{"n bigint, id bigint, fee void", "n double, id int, Fee double, late int"}, "struct<n:double,id:bigint,fee:double>"},
		{"true", []string{"s struct<a:int>", "late int, s struct<b:string,a:bigint>"}, "struct<s:struct<a:bigint,b:string>,late:int>"},
		{"true", []string{"d array<decimal(5,2)>", "d array<decimal(8,1)>"}, "struct<d:array<decimal(9,2)>>"},
		{"false", []string{"a int", "a string"}, "struct<a:int>"},
		{"true", []string{"a int", "a string"}, "CANNOT_MERGE_SCHEMAS"},
	} {
		var files []format.File
		for _, ddl := range c.files {
			data, _ := writeFile(t, schemaOf(t, ddl), nil, settingsWith())
			files = append(files, fileOf(data))
		}
		r, _ := Format{}.NewReader(table.Options{"mergeschema": c.merge}, settingsWith())
		schema, err := r.InferSchema(context.Background(), files)
		if got := types.Struct(schema...).String(); got != c.want && fault.ClassOf(err) != c.want {
			t.Errorf("%v gave %s, %v", c, got, err)
		}
	}
}

func TestAStructKeepsItsNullsWhenTheWantedFieldsAreMissing(t *testing.T) {
	stored := schemaOf(t, "a array<struct<x:int,y:array<string>>>")
	batches := randomBatches(4, stored, 6000, 9, 0.3)
	data, _ := writeFile(t, stored, nil, settingsWith(), batches...)
	want := vector.NewBatch(stored)
	for _, batch := range batches {
		want.Append(batch)
	}
	wanted := schemaOf(t, "a array<struct<z:int>>")
	got := vector.NewBatch(wanted)
	if _, err := scanFile(data, wanted, settingsWith(), func(b *vector.Batch) error { got.Append(b); return nil }); err != nil {
		t.Fatal(err)
	}
	shape := func(v *vector.Vector) []any { return []any{v.Nulls, v.Offsets, v.Children[0].Nulls} }
	if !cmp.Equal(shape(want.Columns[0]), shape(got.Columns[0])) {
		t.Error("the arrays or their structs changed shape")
	}
}

func TestColumnsMatchByFieldID(t *testing.T) {
	withID := func(name, id string) types.Field {
		return types.Field{Name: name, Type: types.Int, Metadata: map[string]any{"parquet.field.id": json.Number(id)}}
	}
	data, _ := writeFile(t, types.Schema{withID("a", "1"), withID("b", "2")}, nil, settingsWith(),
		vector.BatchOf(vector.Of[int32](types.Int, 10), vector.Of[int32](types.Int, 20)))
	got, err := readText(data, types.Schema{withID("a", "2"), withID("b", "3")}, settingsWith("spark.sql.parquet.fieldId.read.enabled", "true"))
	if diff := cmp.Diff(columnsText{{"20"}, {"null"}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

type prunerFunc func(n int, bounds func(int) table.Bounds) []bool

func (f prunerFunc) Keep(n int, bounds func(int) table.Bounds) []bool { return f(n, bounds) }

func TestRowGroupsArePrunedByTheirBounds(t *testing.T) {
	schema := schemaOf(t, "s string, d double")
	group := func(s []string, d ...string) *vector.Batch {
		return vector.BatchOf(parsed(t, types.String, s...), parsed(t, types.Double, d...))
	}
	data, _ := writeFile(t, schema, table.Options{"parquet.block.size": "1"}, settingsWith(),
		group([]string{"é", "b"}, "1", "NaN"), group([]string{"null", "null"}, "null", "2"), group([]string{"c"}, "-3"))
	var seen columnsText
	var flags [][]bool
	r, _ := Format{}.NewReader(nil, settingsWith())
	pieces, err := r.Split(context.Background(), fileOf(data), format.Request{Schema: schema, Pruner: prunerFunc(func(_ int, bounds func(int) table.Bounds) []bool {
		s, d := bounds(0), bounds(1)
		_ = seen.add(vector.BatchOf(s.Min, s.Max, d.Min, d.Max))
		flags = [][]bool{s.NoNulls, s.AllNulls}
		return []bool{false, false, true}
	})})
	if err != nil || len(pieces) != 1 || pieces[0].FirstRow != 4 {
		t.Fatalf("got %v, %v", pieces, err)
	}
	want := columnsText{{"b", "null", "c"}, {"é", "null", "c"}, {"null", "2.0", "-3.0"}, {"null", "2.0", "-3.0"}}
	if diff := cmp.Diff(want, seen) + cmp.Diff([][]bool{{true, false, true}, {false, true, false}}, flags); diff != "" {
		t.Error(diff)
	}
}

func smallFile(t testing.TB, ddl, codec string) []byte {
	schema := schemaOf(t, ddl)
	data, _ := writeFile(t, schema, table.Options{"compression": codec}, settingsWith(), randomBatches(5, schema, 40, 6, 0.2)...)
	return data
}

func TestACutFileIsAnError(t *testing.T) {
	data := smallFile(t, "s string, a array<int>", "snappy")
	for size := range len(data) {
		if _, err := readText(data[:size], nil, settingsWith()); fault.ClassOf(err) != "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER" {
			t.Fatalf("%d of %d bytes gave %v", size, len(data), err)
		}
	}
}

var errEnough = errors.New("enough rows")

// readAnything must end in rows or an error of ours, whatever the bytes are.
func readAnything(t *testing.T, data []byte) {
	batches := 0
	_, err := scanFile(data, nil, settingsWith(), func(b *vector.Batch) error {
		if batches++; batches > 4 {
			return errEnough
		}
		for _, column := range b.Columns {
			vector.Empty(column.Type).AppendAll(column)
		}
		return nil
	})
	if class := fault.ClassOf(err); err != nil && !errors.Is(err, errEnough) && (class == "" || class == "INTERNAL_ERROR") {
		t.Fatal(err)
	}
}

func TestNoChangedBytePanics(t *testing.T) {
	data := smallFile(t, "s string, b boolean, m map<string,struct<d:decimal(20,0),t:timestamp>>", "none")
	for at := range data {
		for _, flip := range []byte{0x01, 0x10, 0x80} {
			data[at] ^= flip
			readAnything(t, data)
			data[at] ^= flip
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, codec := range []string{"none", "snappy", "zstd", "gzip", "lz4"} {
		f.Add(smallFile(f, "s string, d double, a array<struct<b:boolean,n:decimal(20,2)>>", codec))
	}
	// Other writers' files bring the other encodings, and pages with no checksum.
	public, _ := filepath.Glob(filepath.Join(os.Getenv("TARN_TEST_DATA"), "parquet-testing", "*.parquet"))
	for _, name := range public {
		if data, err := os.ReadFile(name); err == nil && len(data) < 16<<10 {
			f.Add(data)
		}
	}
	f.Fuzz(readAnything)
}
