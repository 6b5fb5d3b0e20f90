package parquet

import (
	"slices"
	"testing"

	"tarn/dataframe/table"
	"tarn/dataframe/vector"
	"tarn/lake/format"
)

func TestUnusedFieldsAreNotRead(t *testing.T) {
	stored := schemaOf(t, "s struct<a: string, b: int>")
	structs := vector.Empty(stored[0].Type)
	structs.Children[0].AppendString("x")
	structs.Children[1].AppendInt(7)
	structs.EndRow()
	structs.AppendNull()
	data, _ := writeFile(t, stored, nil, settingsWith(), vector.BatchOf(structs))
	r, err := Format{}.NewReader(nil, settingsWith())
	if err != nil {
		t.Fatal(err)
	}
	// The file lacks c, so another field has to tell which structs are NULL.
	for field, want := range map[int]string{1: "{null, 7, null}", 2: "{x, null, null}"} {
		pieces, err := r.Split(t.Context(), fileOf(data), format.Request{
			Schema: schemaOf(t, "s struct<a: string, b: int, c: int>"), Columns: []int{0}, Used: table.Used{0: {field: nil}},
		})
		if err != nil {
			t.Fatal(err)
		}
		var got columnsText
		if err := pieces[0].Read(t.Context(), got.add); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(got[0], []string{want, "null"}) {
			t.Errorf("using field %d gives %q, want %q and a NULL", field, got[0], want)
		}
	}
}
