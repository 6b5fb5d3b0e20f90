package prune_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tarn/dataframe/analyze"
	"tarn/dataframe/exec/eval"
	"tarn/dataframe/exec/prune"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// fixture has an INT column with statistics, and a partition column.
type fixture struct {
	*testing.T
	x, part *plan.Column
}

func newFixture(t *testing.T) fixture {
	return fixture{t, &plan.Column{Name: "x", DataType: types.Int}, &plan.Column{Name: "part", DataType: types.Int}}
}

func (f fixture) call(name string, args ...plan.Expr) plan.Expr {
	e, err := analyze.New(nil, &types.Settings{ANSI: true, Zone: time.UTC}).Apply(f.Context(), name, args...)
	if err != nil {
		f.Fatal(err)
	}
	return e
}

func (f fixture) keep(condition plan.Expr, x table.Bounds, parts *vector.Vector) []bool {
	scan := &plan.Scan{Columns: []*plan.Column{f.x, f.part}, Fields: []int{4, 2}, Prune: []plan.Expr{condition}}
	return prune.New(f.Context(), scan).Keep(parts.Len, func(field int) table.Bounds {
		return map[int]table.Bounds{4: x, 2: {Exact: parts}}[field]
	})
}

func integer(n int) plan.Expr { return &plan.Literal{Value: vector.Of(types.Int, int32(n))} }

func TestSkipsWhatCannotMatch(t *testing.T) {
	f := newFixture(t)
	// The containers hold 0 to 9, 10 to 19 with NULLs, only 20, and only NULLs.
	x := table.Bounds{
		Min: vector.Of[int32](types.Int, 0, 10, 20), Max: vector.Of[int32](types.Int, 9, 19, 20),
		NoNulls: []bool{true, false, true, false}, AllNulls: []bool{false, false, false, true},
	}
	x.Min.AppendNull()
	x.Max.AppendNull()
	for i, test := range []struct {
		condition plan.Expr
		want      []bool
	}{
		{f.call("<", f.x, integer(10)), []bool{true, false, false, false}},
		{f.call("<=", integer(19), f.x), []bool{false, true, true, false}},
		{f.call(">", f.x, &plan.Literal{Value: vector.Of(types.Double, 9.5)}), []bool{false, true, true, false}},
		{f.call("not", f.call("=", f.x, integer(20))), []bool{true, true, false, false}},
		{f.call("in", f.x, integer(20), integer(3), integer(50)), []bool{true, false, true, false}},
		{f.call("isnull", f.x), []bool{false, true, false, true}},
		{f.call("=", f.call("%", f.part, integer(2)), integer(1)), []bool{false, true, false, true}},
		{&plan.Logic{Or: true, Terms: []plan.Expr{f.call("=", f.part, integer(3)), f.call("=", f.x, f.part)}}, []bool{true, false, false, true}},
		// A failure is left for the rows to raise.
		{f.call("=", f.call("div", integer(1), f.part), integer(5)), []bool{true, true, true, true}},
	} {
		if got := f.keep(test.condition, x, vector.Of[int32](types.Int, 0, 1, 2, 3)); !slices.Equal(got, test.want) {
			t.Errorf("condition %d keeps %v, want %v", i, got, test.want)
		}
	}
}

func (f fixture) condition(r *rand.Rand, depth int) plan.Expr {
	value := func() plan.Expr {
		return []plan.Expr{f.x, f.x, f.part, integer(r.IntN(6)), integer(r.IntN(6)), plan.Null(types.Int)}[r.IntN(6)]
	}
	switch choice := r.IntN(4); {
	case depth > 0 && choice == 0:
		return f.call("not", f.condition(r, depth-1))
	case depth > 0:
		return &plan.Logic{Or: r.IntN(2) == 0, Terms: []plan.Expr{f.condition(r, depth-1), f.condition(r, 0)}}
	case choice == 0:
		return f.call([]string{"isnull", "isnotnull"}[r.IntN(2)], value())
	case choice == 1:
		return f.call("in", value(), value(), value())
	default:
		return f.call([]string{"=", "<", "<=", ">", ">=", "<=>"}[r.IntN(6)], value(), value())
	}
}

func TestNeverSkipsAMatch(t *testing.T) {
	f, r := newFixture(t), rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		values, part := vector.Of(types.Int, r.Int32N(3), 2+r.Int32N(3)), vector.Of(types.Int, r.Int32N(6))
		x := table.Bounds{Min: values.Row(0), Max: values.Row(1), NoNulls: []bool{r.IntN(2) == 0}}
		if !x.NoNulls[0] {
			values.AppendNull()
		}
		if r.IntN(5) == 0 {
			part.SetNull(0)
		}
		condition := f.condition(r, r.IntN(3))
		program := eval.Compile(t.Context(), []*plan.Column{f.x, f.part}, condition)
		program.Load(vector.BatchOf(values, &vector.Vector{Type: types.Int, Len: values.Len, Dict: part}))
		if matches, err := program.Filter(0); err != nil || matches > 0 && !f.keep(condition, x, part)[0] {
			t.Fatalf("skipped %d matching rows (%v)", matches, err)
		}
	}
}
