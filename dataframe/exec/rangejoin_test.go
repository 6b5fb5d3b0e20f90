package exec_test

import (
	"slices"
	"strings"
	"testing"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func TestRangeJoin(t *testing.T) {
	eachTrial(t, 400, func(t *trial) {
		bound := oneOf(t, keyTypes()...)
		columnTypes := []*types.Type{types.Int, types.Int, types.Boolean, bound, bound}
		left, leftRows := t.table(oneOf(t, 1, 40, 75), columnTypes...)
		right, rightRows := t.table(oneOf(t, 33, 64, 110), columnTypes...)
		j := &plan.Join{Kind: plan.JoinKind(t.IntN(int(plan.Mark) + 1)), Left: left, Right: right, BuildLeft: t.IntN(2) == 0}
		if t.IntN(3) == 0 {
			j.Keys = []plan.JoinKey{{Left: left.Columns[3], Right: right.Columns[3], NullSafe: t.IntN(2) == 0}}
		}
		if j.Mark = (&plan.Column{DataType: types.Boolean}); j.Kind == plan.Mark && t.IntN(2) == 0 {
			j.Unknown = t.call("=", left.Columns[2], right.Columns[2])
		}
		var terms []plan.Expr
		var fails []func(l, r row) bool
		for range oneOf(t, 1, 2, 2, 3) {
			name, a, b := oneOf(t, "<", "<=", ">", ">="), 4+t.IntN(2), 4+t.IntN(2)
			args, sign := []plan.Expr{left.Columns[a], right.Columns[b]}, 1
			if t.IntN(2) == 0 {
				args[0], args[1], sign = args[1], args[0], -1
			}
			terms, fails = append(terms, t.call(name, args...)), append(fails, func(l, r row) bool {
				return l[a].IsNull(0) || r[b].IsNull(0) || !strings.Contains(name, []string{"<", "=", ">"}[1+sign*compare(l[a], r[b])])
			})
		}
		j.Condition = plan.And(terms...)
		t.expectJoin(j, leftRows, rightRows, func(l, r row) bool {
			return !slices.ContainsFunc(fails, func(fails func(l, r row) bool) bool { return fails(l, r) })
		})
	})
}

// counting returns a scan of the numbers below n.
func counting(n int) *plan.Scan {
	values := vector.Empty(types.Long)
	for i := range int64(n) {
		values.AppendInt(i)
	}
	b := vector.BatchOf(values)
	return scanOver(&table.Memory{Batches: []*vector.Batch{b}}, b)
}

func (t *trial) count(n plan.Node) plan.Node {
	return &plan.Aggregate{Input: n, Calls: []plan.AggregateCall{t.aggregate("count", n.Output()[0])}}
}

// Comparing every pair would take most of an hour.
func TestRangeJoinIsNotQuadratic(t *testing.T) {
	const rows = 500_000
	eachTrial(t, 1, func(t *trial) {
		points, intervals := counting(rows), counting(rows)
		point, start := points.Columns[0], intervals.Columns[0]
		within := plan.And(t.call(">=", point, start), t.call("<", point, t.call("+", start, literal(2))))
		for _, buildLeft := range []bool{false, true} {
			t.expect(t.count(&plan.Join{Left: points, Right: intervals, Condition: within, BuildLeft: buildLeft}), []row{{long(2*rows - 1)}})
		}
	})
}

func TestRangeJoinFailsOnlyWhereItsConditionDoes(t *testing.T) {
	eachTrial(t, 4, func(t *trial) {
		left, right := counting(100), counting(100)
		a, b := left.Columns[0], right.Columns[0]
		divides := t.call("<", a, t.call("div", literal(2), b))
		for _, buildLeft := range []bool{false, true} {
			j := &plan.Join{Left: left, Right: right, Condition: plan.And(t.call(">", b, literal(0)), divides), BuildLeft: buildLeft}
			t.expect(t.count(j), []row{{long(3)}})
			j.Condition = divides
			if _, err := t.run(j); fault.ClassOf(err) != "DIVIDE_BY_ZERO" {
				t.Errorf("got %v, want a division by zero", err)
			}
		}
	})
}
