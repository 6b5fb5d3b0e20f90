package exec_test

import (
	"slices"
	"testing"

	"tarn/dataframe/function"
	"tarn/dataframe/plan"
)

func (t *trial) sortKeys(columns []*plan.Column) (keys []plan.SortKey) {
	for _, column := range columns {
		keys = append(keys, plan.SortKey{Expr: column, Direction: function.Direction{Descending: t.IntN(2) == 0, NullsFirst: t.IntN(2) == 0}})
	}
	return keys
}

func compareBy(d function.Direction, a, b cell) int {
	flipped := d.Descending
	if a.IsNull(0) || b.IsNull(0) {
		flipped = !d.NullsFirst
	}
	if flipped {
		return compare(b, a)
	}
	return compare(a, b)
}

// sorted orders rows by the columns from first on.
func sorted(rows []row, first int, keys []plan.SortKey) []row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b row) int {
		for i, key := range keys {
			if order := compareBy(key.Direction, a[first+i], b[first+i]); order != 0 {
				return order
			}
		}
		return 0
	})
}

func TestSortAndTop(t *testing.T) {
	eachTrial(t, 120, func(t *trial) {
		scan, rows := t.table(oneOf(t, 0, 20, 1500), t.someKeyTypes(1, 3)...)
		node := &plan.Sort{Input: scan, Keys: t.sortKeys(scan.Columns[1:])}
		want := sorted(rows, 1, node.Keys)
		t.expect(node, want)
		offset, count := oneOf(t, 0, 3), oneOf(t, 1, 10, 200)
		t.expect(&plan.Limit{Input: node, Offset: int64(offset), Count: int64(count)}, want[min(offset, len(want)):min(offset+count, len(want))])
	})
}

func TestSortOnSeveralCores(t *testing.T) {
	eachTrial(t, 2, func(t *trial) {
		t.engine.Workers, t.spread = 4, 20
		scan, rows := t.table(40_000, keyTypes()[7], keyTypes()[6])
		node := &plan.Sort{Input: scan, Keys: t.sortKeys(scan.Columns[1:])}
		t.expect(node, sorted(rows, 1, node.Keys))
	})
}
