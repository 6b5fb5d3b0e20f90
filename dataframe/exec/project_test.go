package exec_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"tarn/dataframe/function"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// expressions makes random expressions over BIGINT columns, and uses some of them twice.
type expressions struct {
	*trial
	columns []*plan.Column
	numbers []plan.Expr
}

func (g *expressions) number(depth int) plan.Expr {
	var e plan.Expr
	switch choice := g.IntN(7); {
	case depth == 0:
		return oneOf[plan.Expr](g.trial, g.columns[1], g.columns[1], g.columns[2], literal(g.IntN(3)), plan.Null(types.Long))
	case choice == 0 && len(g.numbers) > 0:
		return oneOf(g.trial, g.numbers...)
	case choice == 1:
		e = &plan.Case{Parts: []plan.Expr{g.condition(depth - 1), g.number(depth - 1), g.condition(depth - 1), g.number(0), g.number(depth - 1)}}
	case choice == 2:
		e = &plan.Coalesce{Args: []plan.Expr{g.number(depth - 1), g.number(depth - 1), g.number(0)}}
	case choice == 3:
		// Only the guard keeps this from dividing by zero.
		divisor := g.number(depth - 1)
		e = &plan.Case{Parts: []plan.Expr{g.call("=", divisor, literal(0)), literal(7), g.call("div", literal(100), divisor)}}
	case choice == 4:
		e = &plan.Case{Parts: []plan.Expr{g.condition(depth - 1), literal(1), literal(2)}}
	default:
		e = g.call("+", g.number(depth-1), g.number(depth-1))
	}
	g.numbers = append(g.numbers, e)
	return e
}

func (g *expressions) condition(depth int) plan.Expr {
	if depth == 0 || g.IntN(2) == 0 {
		return g.call(oneOf(g.trial, "<", "="), g.number(depth), g.number(0))
	}
	return &plan.Logic{Or: g.IntN(2) == 0, Terms: []plan.Expr{g.condition(depth - 1), g.condition(depth - 1), g.condition(0)}}
}

func (g *expressions) naively(e plan.Expr, r row) cell {
	switch e := e.(type) {
	case *plan.Column:
		return r[slices.Index(g.columns, e)]
	case *plan.Literal:
		return e.Value
	case *plan.Case:
		parts := e.Parts
		for len(parts) > 1 && !isTrue(g.naively(parts[0], r)) {
			parts = parts[2:]
		}
		return g.naively(parts[min(1, len(parts)-1)], r)
	case *plan.Coalesce:
		args := e.Args
		for len(args) > 1 && g.naively(args[0], r).IsNull(0) {
			args = args[1:]
		}
		return g.naively(args[0], r)
	case *plan.Logic:
		result := vector.Of(types.Boolean, !e.Or)
		for _, term := range e.Terms {
			if value := g.naively(term, r); value.IsNull(0) {
				result = value
			} else if isTrue(value) == e.Or {
				return value
			}
		}
		return result
	}
	a, b := g.naively(e.Children()[0], r), g.naively(e.Children()[1], r)
	switch name := e.(*plan.Call).Func.Name; {
	case a.IsNull(0) || b.IsNull(0):
		return vector.Null(e.Type())
	case name == "+":
		return long(int(a.Int(0) + b.Int(0)))
	case name == "div":
		return long(int(a.Int(0) / b.Int(0)))
	default:
		return vector.Of(types.Boolean, compare(a, b) == map[string]int{"<": -1, "=": 0}[name])
	}
}

func TestExpressions(t *testing.T) {
	eachTrial(t, 250, func(t *trial) {
		scan, rows := t.table(200, types.Long, types.Long)
		g := &expressions{trial: t, columns: scan.Columns}
		filter := &plan.Filter{Input: scan, Condition: &plan.Logic{Or: t.IntN(3) > 0, Terms: []plan.Expr{g.condition(2), g.condition(1)}}}
		node := &plan.Project{Input: filter}
		for _, e := range []plan.Expr{scan.Columns[0], g.number(3), g.condition(2), g.number(2)} {
			node.Items = append(node.Items, plan.Define("", e))
		}
		var want []row
		for _, r := range rows {
			if isTrue(g.naively(filter.Condition, r)) {
				var out row
				for _, item := range node.Items {
					out = append(out, g.naively(item.Expr, r))
				}
				want = append(want, out)
			}
		}
		t.expect(node, want)
	})
}

func TestWorkIsDoneOncePerDictionaryEntry(t *testing.T) {
	eachTrial(t, 1, func(t *trial) {
		b := vector.BatchOf(&vector.Vector{Type: types.Long, Len: 9000, Dict: vector.Of[int64](types.Long, 1, 2, 3), Index: make([]int32, 9000)})
		scan := scanOver(&table.Memory{Batches: []*vector.Batch{b}}, b)
		for volatile, want := range map[bool]int64{false: 3, true: 18000} {
			var seen atomic.Int64
			counted := &function.Scalar{Signature: function.Signature{Name: "counted", Type: types.Long}, Volatile: volatile, NewKernel: func() function.Kernel {
				return func(in *function.Input) (*vector.Vector, error) { seen.Add(int64(in.Len)); return in.Args[0], nil }
			}}
			use := func() plan.Named {
				return plan.Define("", &plan.Call{Func: counted, Args: []plan.Expr{scan.Columns[0]}})
			}
			if t.rows(&plan.Project{Input: scan, Items: []plan.Named{use(), use()}}); seen.Load() != want {
				t.Errorf("volatile=%v: the kernel saw %d rows, want %d", volatile, seen.Load(), want)
			}
		}
	})
}
