package exec_test

import (
	"slices"
	"testing"

	"tarn/dataframe/function"
	"tarn/dataframe/function/builtin"
	"tarn/dataframe/plan"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// windowed returns a Window over the columns id, partition, order, value and filter, and its partitions.
func (t *trial) windowed(value *types.Type) (*plan.Window, [][]row) {
	t.scale = 1
	scan, rows := t.table(oneOf(t, 0, 10, 200), types.Boolean, types.Long, value, types.Boolean)
	node := &plan.Window{Input: scan, PartitionBy: []plan.Expr{scan.Columns[1]}, OrderBy: t.sortKeys(scan.Columns[2:3])}
	keys := append([]plan.SortKey{{Direction: function.Direction{NullsFirst: true}}}, node.OrderBy...)
	return node, groupBy(sorted(rows, 1, keys), 1, 2)
}

func TestWindowFrames(t *testing.T) {
	eachTrial(t, 250, func(t *trial) {
		name, valueType := oneOf(t, "count", "sum", "min", "max", "first", "last", "collect_list"), types.Long
		if name != "sum" {
			valueType = oneOf(t, types.Int, types.Double, types.String)
		}
		node, partitions := t.windowed(valueType)
		columns, direction := node.Input.Output(), node.OrderBy[0].Direction
		bound := t.aggregate(name, columns[3])
		call := plan.WindowCall{Column: bound.Column, Aggregate: bound.Func, Args: bound.Args, Range: t.IntN(2) == 0}
		if t.IntN(3) == 0 {
			call.Filter = columns[4]
		}
		offsets := []int{oneOf(t, -40, -2, 0, 0, 3), oneOf(t, -1, 0, 0, 2, 40)}
		for i, b := range []*plan.FrameBound{&call.Start, &call.End} {
			if b.Unbounded = t.IntN(3) == 0; !call.Range {
				b.Rows = int64(offsets[i])
			} else if offsets[i] != 0 && !b.Unbounded {
				if direction.Descending {
					offsets[i] = -offsets[i]
				}
				b.Value = t.call("+", columns[2], literal(offsets[i]))
			}
		}
		node.Calls = []plan.WindowCall{call}
		var want []row
		for _, rows := range partitions {
			for i, current := range rows {
				// side says where row j lies from the frame's start (0) or end (1).
				side := func(j, edge int) int {
					if !call.Range {
						return j - i - offsets[edge]
					}
					value := current[2]
					if !value.IsNull(0) {
						value = long(int(value.Int(0)) + offsets[edge])
					}
					return compareBy(direction, rows[j][2], value)
				}
				var frame []cell
				for j, r := range rows {
					if (call.Start.Unbounded || side(j, 0) >= 0) && (call.End.Unbounded || side(j, 1) <= 0) && (call.Filter == nil || isTrue(r[4])) {
						frame = append(frame, r[3])
					}
				}
				want = append(want, slices.Concat(current, row{naively(name, valueType, frame)}))
			}
		}
		t.expect(node, want)
	})
}

func TestRankAndShift(t *testing.T) {
	eachTrial(t, 60, func(t *trial) {
		node, partitions := t.windowed(types.Long)
		offset, ignoreNulls := oneOf(t, -300, -2, -1, 1, 3), t.IntN(2) == 0
		columns := node.Input.Output()
		for _, name := range []string{"rank", "lead"} {
			args := map[string][]plan.Expr{"lead": {columns[3], literal(offset), columns[0]}}[name]
			c := callOf(name, args)
			c.IgnoreNulls = ignoreNulls
			bound, err := builtin.Lookup(name).Window(c)
			if err != nil {
				t.Fatal(err)
			}
			node.Calls = append(node.Calls, plan.WindowCall{Column: &plan.Column{DataType: bound.Type}, Func: bound, Args: args})
		}
		var want []row
		for _, rows := range partitions {
			for i, current := range rows {
				rank := 1 + slices.IndexFunc(rows, func(r row) bool { return compare(r[2], current[2]) == 0 })
				shifted, step := current[0], max(min(offset, 1), -1)
				for j, left := i+step, offset; left != 0 && j >= 0 && j < len(rows); j += step {
					if !ignoreNulls || !rows[j][3].IsNull(0) {
						if left -= step; left == 0 {
							shifted = rows[j][3]
						}
					}
				}
				want = append(want, slices.Concat(current, row{vector.Of(types.Int, int32(rank)), shifted}))
			}
		}
		t.expect(node, want)
	})
}
