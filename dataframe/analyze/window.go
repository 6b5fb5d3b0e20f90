package analyze

import (
	"fmt"
	"slices"
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// windows collects the window calls of one query, as nodes that have no input yet.
type windows struct {
	named map[string]*syntax.WindowSpec
	nodes []*plan.Window
}

// add puts a node's one call into an earlier node that sorts the same way,
// unless the call needs a result that only comes later.
func (w *windows) add(node *plan.Window) {
	uses := plan.SetOf(plan.Uses(plan.Exprs(node)...))
	for _, old := range slices.Backward(w.nodes) {
		if slices.ContainsFunc(old.Calls, func(call plan.WindowCall) bool { return uses[call.Column] }) {
			break
		}
		sameKey := func(a, b plan.SortKey) bool { return a.Direction == b.Direction && plan.Equal(a.Expr, b.Expr) }
		if slices.EqualFunc(old.PartitionBy, node.PartitionBy, plan.Equal) && slices.EqualFunc(old.OrderBy, node.OrderBy, sameKey) {
			old.Calls = append(old.Calls, node.Calls...)
			return
		}
	}
	w.nodes = append(w.nodes, node)
}

func (w *windows) results() plan.ColumnSet {
	set := plan.ColumnSet{}
	for _, node := range w.nodes {
		for _, call := range node.Calls {
			set.Add(call.Column)
		}
	}
	return set
}

func (b *binder) over(e *syntax.Over) (value, error) {
	switch {
	case b.inAggregate:
		return value{}, fault.Analysis.New("WINDOW_FUNCTION_IN_AGGREGATE_FUNCTION", "A window function cannot be inside an aggregate. Compute it in a subquery.")
	case b.windows == nil:
		return value{}, fault.Analysis.New("UNSUPPORTED_EXPR_FOR_OPERATOR", "A window function cannot be used in %s. Select it first, then use its column.", b.clause)
	}
	spec, err := b.windowSpec(e.Window)
	if err != nil {
		return value{}, err
	}
	call, v, fixedFrame, err := b.windowFunction(e.Func, spec)
	if err != nil {
		return v, err
	}
	partition, err := b.bindAll(spec.PartitionBy)
	if err == nil {
		err = refuseVariants("EXPRESSION_TYPE_IS_NOT_ORDERABLE", "to partition a window", partition...)
	}
	if err != nil {
		return v, err
	}
	order, keys, err := b.sortKeys(spec.OrderBy)
	if err != nil {
		return v, err
	}
	frameText, err := b.frame(&call, spec, order, keys)
	if err != nil {
		return v, err
	}
	if fixedFrame != "" {
		frameText = fixedFrame
	}
	v = computed(call.Column, v.nullable, v.text+" OVER ("+specText(partition, order, keys)+frameText+")")
	call.Column.Name = v.text
	b.windows.add(&plan.Window{Input: plan.OneRow(), PartitionBy: exprsOf(partition), OrderBy: keys, Calls: []plan.WindowCall{call}})
	return v, nil
}

func (b *binder) windowSpec(spec *syntax.WindowSpec) (*syntax.WindowSpec, error) {
	for hops := 0; spec.Name != ""; hops++ {
		name := spec.Name
		spec = nil
		for other, defined := range b.windows.named {
			if b.settings.SameName(name, other) {
				spec = defined
			}
		}
		if spec == nil || hops > len(b.windows.named) {
			return nil, fault.Analysis.New("MISSING_WINDOW_SPECIFICATION", "No WINDOW clause defines %s.", types.Quote(name))
		}
	}
	return spec, nil
}

// windowFunction binds the function before OVER. FixedFrame is the text of the
// frame that Spark gives to a function that takes none.
func (b *binder) windowFunction(expr syntax.Expr, spec *syntax.WindowSpec) (call plan.WindowCall, v value, fixedFrame string, err error) {
	e, _ := expr.(*syntax.Call)
	if e == nil {
		return call, v, "", fault.Analysis.New("UNSUPPORTED_EXPR_FOR_WINDOW", "OVER must follow an aggregate or a window function itself.")
	}
	switch d := b.definition(e); {
	case d == nil:
		return call, v, "", fault.At(unknownFunction(e.Name), e.Position)
	case e.Distinct:
		return call, v, "", fault.Analysis.New("DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "DISTINCT cannot be used over a window. For a count, use size(collect_set(x) OVER …).")
	case d.Aggregate != nil:
		aggregate, text, err := b.aggregateCall(d, e)
		if err != nil {
			return call, v, "", err
		}
		column := &plan.Column{DataType: aggregate.Func.Type}
		call = plan.WindowCall{Column: column, Aggregate: aggregate.Func, Args: aggregate.Args, Filter: aggregate.Filter}
		return call, computed(column, aggregate.Func.Nullable, text), "", nil
	case d.Window != nil:
		p, err := b.prepare(d, e)
		if err == nil {
			call.Func, err = d.Window(p.call)
		}
		if err == nil {
			call.Args, err = b.settle(p, &call.Func.Signature)
		}
		if err != nil {
			return call, v, "", err
		}
		if call.Func.NeedsOrder && len(spec.OrderBy) == 0 {
			return call, v, "", fault.Analysis.New("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "%s needs a window with ORDER BY.", e.Name)
		}
		call.Column = &plan.Column{DataType: call.Func.Type}
		return call, computed(call.Column, call.Func.Nullable, call.Func.Text), ownFrame(p), nil
	}
	return call, v, "", fault.Analysis.New("UNSUPPORTED_EXPR_FOR_WINDOW", "%s is neither an aggregate nor a window function, so it takes no OVER.", e.Name)
}

func ownFrame(p *pending) string {
	switch name := p.definition.Names[0]; name {
	case "nth_value", "cume_dist":
		return ""
	case "lag", "lead":
		offset := int64(1)
		if len(p.args) > 1 && p.args[1].constant() != nil {
			offset = p.args[1].constant().Int(0)
		}
		if name == "lag" {
			offset = -offset
		}
		return fmt.Sprintf("ROWS BETWEEN %d FOLLOWING AND %[1]d FOLLOWING", offset)
	}
	return "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
}

func specText(partition, order []value, keys []plan.SortKey) string {
	text := ""
	if len(partition) > 0 {
		text = "PARTITION BY " + textOf(partition) + " "
	}
	var parts []string
	for i, key := range keys {
		direction, nulls := " ASC", " NULLS LAST"
		if key.Descending {
			direction = " DESC"
		}
		if key.NullsFirst {
			nulls = " NULLS FIRST"
		}
		parts = append(parts, order[i].text+direction+nulls)
	}
	if parts != nil {
		text += "ORDER BY " + strings.Join(parts, ", ") + " "
	}
	return text
}

// frame sets a call's frame, and returns its text.
func (b *binder) frame(call *plan.WindowCall, spec *syntax.WindowSpec, order []value, keys []plan.SortKey) (string, error) {
	frame := spec.Frame
	if frame == nil {
		ordered := len(order) > 0
		frame = &syntax.Frame{Range: ordered, Start: syntax.FrameBound{Unbounded: true}, End: syntax.FrameBound{Unbounded: !ordered}}
	}
	call.Range = frame.Range
	var texts [2]string
	for i, written := range []syntax.FrameBound{frame.Start, frame.End} {
		bound := [...]*plan.FrameBound{&call.Start, &call.End}[i]
		switch {
		case written.Unbounded:
			bound.Unbounded, texts[i] = true, [...]string{"UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING"}[i]
		case written.Offset == nil:
			texts[i] = "CURRENT ROW"
		default:
			offset, err := b.bind(written.Offset)
			if err != nil {
				return "", err
			}
			if texts[i] = offset.text + " FOLLOWING"; written.Preceding {
				texts[i] = offset.text + " PRECEDING"
			}
			if frame.Range && written.Preceding && len(order) == 1 && !offset.Type().Equal(order[0].Type()) && order[0].Type().IsNumeric() {
				// Spark's cast of the offset hides the minus sign that it prints as PRECEDING.
				texts[i] = "(- " + offset.text + ") FOLLOWING"
			}
			if frame.Range {
				bound.Value, err = b.rangeBound(offset, written.Preceding, order, keys)
			} else {
				bound.Rows, err = rowsBound(offset, written.Preceding)
			}
			if err != nil {
				return "", err
			}
		}
	}
	if frame.Range {
		return "RANGE BETWEEN " + texts[0] + " AND " + texts[1], nil
	}
	if !call.Start.Unbounded && !call.End.Unbounded && call.Start.Rows > call.End.Rows {
		return "", fault.Analysis.New("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON", "The frame starts at %s, after its end at %s.", texts[0], texts[1])
	}
	return "ROWS BETWEEN " + texts[0] + " AND " + texts[1], nil
}

func rowsBound(offset value, preceding bool) (int64, error) {
	n := offset.constant()
	if n == nil || !n.Type.IsIntegral() || n.IsNull(0) {
		return 0, fault.Analysis.New("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE", "A ROWS frame needs a constant whole number, not %q.", offset.text)
	}
	if preceding {
		return -n.Int(0), nil
	}
	return n.Int(0), nil
}

func (s scope) rangeBound(offset value, preceding bool, order []value, keys []plan.SortKey) (plan.Expr, error) {
	switch {
	case len(order) == 0:
		return nil, fault.Analysis.New("DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER", "A RANGE frame needs an ORDER BY.")
	case len(order) > 1:
		return nil, fault.Analysis.New("DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER", "A RANGE frame with an offset needs exactly one ORDER BY key.")
	}
	key, err := order[0], error(nil)
	switch t, by := key.Type(), offset.Type(); {
	case t.IsNumeric() && by.IsNumeric():
		offset, err = s.cast(offset, t, cast.Default)
	case t.Kind == types.KindDate && by.IsIntegral():
		offset, err = s.cast(offset, types.Int, cast.Default)
	case !t.IsNumeric() && !t.IsDatetime() && !t.IsInterval():
		err = fault.Analysis.New("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE", "A RANGE frame with an offset cannot be ordered by %s.", t.SQL())
	case !by.IsInterval() || !t.IsDatetime() && t.Kind != by.Kind:
		err = fault.Analysis.New("DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE", "A RANGE frame over %s cannot have an offset of type %s.", t.SQL(), by.SQL())
	}
	if err != nil {
		return nil, err
	}
	operator := "+"
	if preceding != keys[0].Descending {
		operator = "-"
	}
	bound, err := s.apply(operator, key, offset)
	if err == nil {
		bound, err = s.cast(bound, key.Type(), cast.Default)
	}
	return bound.expr, err
}
