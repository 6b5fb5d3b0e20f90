package eval

import (
	"errors"
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/plan"
	"tarn/dataframe/vector"
)

// Spark works row by row, so it never computes an argument that follows a NULL one,
// and some try_ functions absorb the failure of an argument. Neither shows until an
// argument fails. From then on, a Program is wary, and does as Spark does.

// isBadValue reports whether err is the fault of a row's values.
func isBadValue(err error) bool {
	e, ok := errors.AsType[*fault.Error](err)
	return ok && slices.Contains([]fault.Exception{
		fault.Arithmetic, fault.ArrayIndex, fault.DateTime, fault.IllegalArgument, fault.NumberFormat, fault.Runtime,
	}, e.Exception)
}

// waryArguments computes each argument only for the rows that those before it have not made NULL.
func (p *Program) waryArguments(n *node, call *function.Scalar, f *frame) error {
	open, compute := p.allOf(f), p.value
	if call.Catches {
		compute = p.valueOrNull
	}
	for i := range n.args {
		if call.SecondFirst {
			i = 1 - i
		}
		if _, ok := n.args[i].expr.(*plan.Lambda); ok {
			continue
		}
		v, err := compute(n.args[i], open.frame)
		if err != nil {
			return err
		}
		if literal, ok := n.args[i].expr.(*plan.Literal); ok {
			// A kernel may count on a constant to be one in every row.
			n.in.Args[i] = p.mem.Constant(literal.Value, f.len)
		} else {
			pile, places := p.mem.Empty(v.Type), Positions(p.mem, f.len)
			pile.AppendNull()
			clear(places)
			addToPile(pile, places, v, open.rows)
			n.in.Args[i] = p.mem.Take(pile, places)
		}
		nulls := Positions(p.mem, v.Len)[:0]
		for row := range v.Len {
			if (call.Strict || i < call.StrictIn) && v.IsNull(row) {
				nulls = append(nulls, int32(row))
			}
		}
		p.remove(&open, nulls)
	}
	return nil
}

// valueOrNull is value, with NULL for the rows that fail. It finds them by halving.
func (p *Program) valueOrNull(n *node, f *frame) (*vector.Vector, error) {
	v, err := p.value(n, f)
	if !isBadValue(err) {
		return v, err
	}
	out := p.mem.Empty(n.expr.Type())
	if f.len == 1 {
		out.AppendNull()
		return out, nil
	}
	for rows := range slices.Chunk(Sequence(p.mem, 0, f.len), (f.len+1)/2) {
		if v, err = p.valueOrNull(n, p.subset(f, rows)); err != nil {
			return nil, err
		}
		out.AppendAll(v)
	}
	return out, nil
}
