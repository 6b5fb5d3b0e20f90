package analyze

import (
	"slices"
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/function/builtin"
	"tarn/dataframe/keytable"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func (s scope) setOp(q *syntax.SetOp) (*relation, error) {
	sides, err := each([]syntax.Query{q.Left, q.Right}, s.relation)
	if err == nil && q.ByName {
		sides, err = s.alignByName(sides[0], sides[1], q.AllowMissing)
	}
	if err != nil {
		return nil, err
	}
	var r *relation
	if q.Kind == syntax.Union {
		r, err = s.union(sides)
	} else if r, err = s.difference(sides, q); err == nil {
		err = refuseVariantsInSet(r.values()...)
	}
	if err != nil || q.All {
		return r, err
	}
	return r.distinct()
}

func columnCountMismatch(first, other int) error {
	return fault.Analysis.New("NUM_COLUMNS_MISMATCH", "The sides of a set operation must have as many columns, but one has %d and another %d.", first, other)
}

// widen casts the columns of each side to the types that all share, and hands each to finish.
func (s scope) widen(sides []*relation, finish func(original, converted value) value) ([]*relation, error) {
	common := make([]*types.Type, len(sides[0].attrs))
	for _, side := range sides {
		if len(side.attrs) != len(common) {
			return nil, columnCountMismatch(len(common), len(side.attrs))
		}
	}
	for i := range common {
		column := pick(sides, func(side *relation) value { return side.attrs[i].value() })
		var ok bool
		if common[i], ok = coerce.Common(s.settings, pick(column, value.Type)...); !ok {
			return nil, fault.Analysis.New("INCOMPATIBLE_COLUMN_TYPE", "Column %d, %s, has the types %s on the sides of a set operation. Cast them to one.",
				i+1, types.Quote(column[0].name), typeList(column))
		}
	}
	return each(sides, func(side *relation) (*relation, error) {
		values, changed := side.values(), false
		for i, v := range values {
			converted, err := s.cast(v, common[i], cast.Default)
			if err != nil {
				return nil, err
			}
			converted.attr = v.attr
			converted = finish(v, converted)
			values[i], changed = converted, changed || converted.expr != v.expr
		}
		if !changed && slices.Equal(side.node.Output(), columnsOf(side.attrs)) {
			return side, nil
		}
		return side.project(values), nil
	})
}

func (s scope) union(sides []*relation) (*relation, error) {
	sides, err := s.widen(sides, func(_, converted value) value { return converted })
	if err != nil {
		return nil, err
	}
	attrs := pick(sides[0].attrs, func(a attr) attr { return a.as(a.column.DataType) })
	node := &plan.Union{Columns: columnsOf(attrs)}
	for _, side := range sides {
		for i, a := range side.attrs {
			attrs[i].nullable = attrs[i].nullable || a.nullable
		}
		if inner, ok := side.node.(*plan.Union); ok {
			node.Branches = append(node.Branches, inner.Branches...)
		} else {
			node.Branches = append(node.Branches, side.node)
		}
	}
	return newRelation(node, attrs, sides[0]), nil
}

// difference is INTERSECT or EXCEPT, as a semi or anti join. With ALL, the copies
// of each row are numbered first, so that each can cancel only one other.
func (s scope) difference(sides []*relation, q *syntax.SetOp) (*relation, error) {
	// Unless some column must widen, the left side's types stand, whatever NULLs the right side's may hold.
	alike := slices.EqualFunc(sides[0].values(), sides[1].values(), func(a, b value) bool { return a.Type().Equal(b.Type()) })
	sides, err := s.widen(sides, func(original, v value) value {
		if alike {
			v = original
		}
		if q.All {
			v.expr = asKey(v.expr)
		}
		return v
	})
	if err != nil {
		return nil, err
	}
	left, right := sides[0].node, sides[1].node
	if q.All {
		if left, err = NumberRows(s.settings, left, exprsOf(sides[0].values()), nil); err != nil {
			return nil, err
		}
		if right, err = NumberRows(s.settings, right, exprsOf(sides[1].values()), nil); err != nil {
			return nil, err
		}
	}
	node := &plan.Join{Kind: plan.Anti, Left: left, Right: right}
	rightColumns := right.Output()
	for i, column := range left.Output() {
		node.Keys = append(node.Keys, plan.JoinKey{Left: column, Right: rightColumns[i], NullSafe: true})
	}
	attrs := slices.Clone(sides[0].attrs)
	if q.Kind == syntax.Intersect {
		node.Kind = plan.Semi
		for i := range attrs {
			attrs[i].nullable = attrs[i].nullable && sides[1].attrs[i].nullable
		}
	}
	return newRelation(node, attrs, sides[0]), nil
}

// asKey turns -0 into 0, as grouping does.
func asKey(e plan.Expr) plan.Expr {
	if t := e.Type(); !t.Contains(types.KindFloat) && !t.Contains(types.KindDouble) {
		return e
	}
	scalar := (&function.Call{}).Scalar(e.Type(), function.Whole(func(in *function.Input, _ *types.Type) (*vector.Vector, error) {
		return keytable.Normalized(in.Mem, in.Args[0]), nil
	}))
	scalar.Name = "normalize"
	return &plan.Call{Func: scalar, Args: []plan.Expr{e}}
}

// NumberRows adds a last column that holds row_number() over a window.
func NumberRows(settings *types.Settings, input plan.Node, partitionBy []plan.Expr, orderBy []plan.SortKey) (*plan.Window, error) {
	rowNumber, err := builtin.Lookup("row_number").Window(&function.Call{Name: "row_number", Settings: settings})
	if err != nil {
		return nil, err
	}
	rowNumber.Name = "row_number"
	call := plan.WindowCall{Column: &plan.Column{Name: "row_number", DataType: rowNumber.Type}, Func: rowNumber, Start: plan.FrameBound{Unbounded: true}}
	return &plan.Window{Input: input, PartitionBy: partitionBy, OrderBy: orderBy, Calls: []plan.WindowCall{call}}, nil
}

// alignByName gives both sides the left side's columns, then with allowMissing the right side's others.
func (s scope) alignByName(left, right *relation, allowMissing bool) ([]*relation, error) {
	for _, side := range []*relation{left, right} {
		if name, found := side.schema().Duplicate(); found && !s.settings.CaseSensitive {
			return nil, fault.Analysis.New("COLUMN_ALREADY_EXISTS", "A union by name cannot match the column %s, because one side has it twice.", types.Quote(name))
		}
	}
	if !allowMissing {
		for _, a := range left.attrs {
			if m, _ := s.find(right.attrs, []string{a.name}); m == nil {
				return nil, fault.Analysis.New("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", "The column %s is not among the other side's (%s). Pass allowMissingColumns=True to fill it with NULL.",
					types.Quote(a.name), strings.Join(right.schema().Names(), ", "))
			}
		}
		if len(left.attrs) != len(right.attrs) {
			return nil, columnCountMismatch(len(left.attrs), len(right.attrs))
		}
	}
	merged, err := s.mergeByName(types.Struct(left.schema()...), types.Struct(right.schema()...))
	if err != nil {
		return nil, err
	}
	return each([]*relation{left, right}, func(side *relation) (*relation, error) {
		values, err := s.conformAll(side.values(), merged.Fields, cast.Default)
		if err != nil {
			return nil, err
		}
		return side.project(values), nil
	})
}

// mergeByName returns a type that has the fields of both, at every depth.
func (s scope) mergeByName(a, b *types.Type) (_ *types.Type, err error) {
	switch {
	case a.Kind == types.KindStruct && b.Kind == types.KindStruct:
		fields := slices.Clone(a.Fields)
		for _, f := range b.Fields {
			i := slices.IndexFunc(fields, func(g types.Field) bool { return s.settings.SameName(f.Name, g.Name) })
			if i < 0 {
				fields = append(fields, f)
			} else if fields[i].Type, err = s.mergeByName(fields[i].Type, f.Type); err != nil {
				return nil, err
			}
		}
		return types.Struct(fields...), nil
	case a.Kind == types.KindArray && b.Kind == types.KindArray:
		elem, err := s.mergeByName(a.Elem, b.Elem)
		return types.Array(elem, a.ElemNullable || b.ElemNullable), err
	}
	if common, ok := coerce.Common(s.settings, a, b); ok {
		return common, nil
	}
	return nil, fault.Analysis.New("INCOMPATIBLE_COLUMN_TYPE", "A column is %s on one side of the union and %s on the other. Cast them to one type.", a.SQL(), b.SQL())
}
