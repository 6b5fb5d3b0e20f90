package show

import (
	"testing"
	"time"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// The texts are those of Spark's Dataset.showString and htmlString.
func TestLayouts(t *testing.T) {
	schema := types.Schema{{Name: "id", Type: types.Long}}
	rows := []*vector.Batch{vector.BatchOf(vector.Of[int64](types.Long, 0, 1))}
	grid := Options{Rows: 1, Truncate: 20, Zone: time.UTC}
	vertical := Options{Rows: 1, Truncate: 20, Vertical: true, Zone: time.UTC}
	for _, c := range [][2]string{
		{Text(schema, rows, grid), "+---+\n| id|\n+---+\n|  0|\n+---+\nonly showing top 1 row"},
		{Text(schema, rows, vertical), "-RECORD 0--\n id  | 0   \nonly showing top 1 row"},
		{Text(schema, nil, vertical), "(0 rows)"},
		{HTML(schema, rows, grid), "<table border='1'>\n<tr><th>id</th></tr>\n<tr><td>0</td></tr>\n</table>\nonly showing top 1 row\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestHTMLKeepsTextAsText(t *testing.T) {
	got := HTML(types.Schema{{Name: "<b>", Type: types.String}}, []*vector.Batch{vector.BatchOf(vector.OfStrings("<i>&"))}, Options{Rows: 1, Zone: time.UTC})
	if want := "<table border='1'>\n<tr><th>&lt;b&gt;</th></tr>\n<tr><td>&lt;i&gt;&amp;</td></tr>\n</table>\n"; got != want {
		t.Errorf("got %q", got)
	}
}
