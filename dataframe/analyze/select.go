package analyze

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
)

// The clauses whose errors have classes of their own.
const (
	selectClause  = "the select list"
	whereClause   = "a filter"
	groupByClause = "GROUP BY"
)

// selection is a select list on its way to becoming a stack of nodes: the
// aggregate, HAVING, generators and windows, and the final projection.
type selection struct {
	*binder
	values     []value
	generators []*plan.Generate
	having     plan.Node
	grouped    bool
}

func (s scope) selection(input *relation, named map[string]*syntax.WindowSpec) *selection {
	b := s.binder(input, selectClause)
	b.group, b.windows = newAggregation(input), &windows{named: named}
	return &selection{binder: b}
}

func (s scope) selectList(q *syntax.Select, input *relation) (*relation, error) {
	list := s.selection(input, q.Windows)
	list.grouped = q.GroupBy != nil || q.Having != nil
	items, err := list.expandStars(q.Items)
	if err != nil {
		return nil, err
	}
	if q.GroupBy != nil && !q.GroupBy.All {
		if err := list.groupBy(q.GroupBy, items); err != nil {
			return nil, err
		}
		if q.GroupBy.Sets != nil {
			// The columns of a star are blanked by grouping sets like any other.
			items, _ = list.expandStars(q.Items)
		}
	}
	for _, item := range items {
		values, err := list.item(item)
		if err != nil {
			return nil, err
		}
		list.values = append(list.values, values...)
	}
	if q.GroupBy != nil && q.GroupBy.All {
		if err := list.groupByAll(); err != nil {
			return nil, err
		}
	}
	if q.Having != nil {
		b := *list.binder
		b.clause, b.windows, b.aliasesFirst = "HAVING", nil, true
		condition, err := b.condition(q.Having, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
		if err != nil {
			return nil, err
		}
		list.having = &plan.Filter{Condition: condition.expr}
	}
	r, err := list.finish()
	if err != nil || !q.Distinct {
		return r, err
	}
	return r.distinct()
}

// item binds one item of the list. Only a generator gives more than one value.
func (l *selection) item(e syntax.Expr) ([]value, error) {
	inner, names := e, []string(nil)
	alias, isAlias := e.(*syntax.Alias)
	if isAlias {
		inner, names = alias.Value, alias.Names
	}
	if call, ok := inner.(*syntax.Call); ok {
		if d := l.definition(call); d != nil && d.Generator != nil {
			node, attrs, err := l.generator(call, false, names)
			l.generators = append(l.generators, node)
			l.aliases = append(l.aliases, pick(attrs, attr.value)...)
			return pick(attrs, attr.value), err
		}
	}
	v, err := l.bind(e)
	if isAlias {
		l.aliases = append(l.aliases, v)
	}
	return []value{v}, err
}

func (l *selection) groupBy(by *syntax.GroupBy, items []syntax.Expr) error {
	exprs, err := l.expandStars(by.Keys)
	if err == nil {
		err = l.findSessions(l.input, exprs)
	}
	if err != nil {
		return err
	}
	keys, err := each(exprs, func(e syntax.Expr) (value, error) { return l.groupKey(e, items, by.InOutput) })
	if err == nil {
		err = refuseVariants("GROUP_EXPRESSION_TYPE_IS_NOT_ORDERABLE", "as a grouping key", keys...)
	}
	if err != nil {
		return err
	}
	if by.InOutput {
		for _, key := range keys {
			key.nullable = key.nullable || by.Sets != nil
			l.values = append(l.values, key)
		}
	}
	return l.group.groupBy(keys, by.Sets)
}

// groupKey binds a key, which in SQL may be the position or the alias of an item.
func (l *selection) groupKey(e syntax.Expr, items []syntax.Expr, fromFrame bool) (value, error) {
	b := l.scope.binder(l.input, groupByClause)
	position := -1
	switch e := e.(type) {
	case *syntax.Ordinal:
		if position = e.N - 1; position < 0 || position >= len(items) {
			return value{}, fault.Analysis.New("GROUP_BY_POS_OUT_OF_RANGE", "GROUP BY %d is outside the select list, which has %d items.", e.N, len(items))
		}
	default:
		v, err := b.bind(e)
		if fromFrame || fault.ClassOf(err) != "UNRESOLVED_COLUMN.WITH_SUGGESTION" && fault.ClassOf(err) != "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION" {
			return v, err
		}
	}
	// Items that cannot be keys, such as aggregates, offer no alias.
	for i, item := range items {
		v, err := b.bind(item)
		if i == position {
			if fault.ClassOf(err) == "GROUP_BY_AGGREGATE" {
				return v, fault.Analysis.New("GROUP_BY_POS_AGGREGATE", "GROUP BY %d refers to an aggregate.", i+1)
			}
			return v, err
		}
		if _, isAlias := item.(*syntax.Alias); isAlias && err == nil {
			b.aliases = append(b.aliases, v)
		}
	}
	return b.bind(e)
}

func (l *selection) groupByAll() error {
	keys := slices.DeleteFunc(slices.Clone(l.values), func(v value) bool {
		return l.group.isResult(v.expr) || l.windows.results().Meets(v.expr)
	})
	return l.group.groupBy(keys, nil)
}

func (l *selection) finish() (*relation, error) {
	// A generator multiplies rows before windows see them, unless it needs their result.
	steps, late := []plan.Node{}, []plan.Node{}
	if l.having != nil {
		steps = append(steps, l.having)
	}
	results := l.windows.results()
	for _, node := range l.generators {
		if slices.ContainsFunc(node.Args, results.Meets) {
			late = append(late, node)
		} else {
			steps = append(steps, node)
		}
	}
	for _, node := range l.windows.nodes {
		steps = append(steps, node)
	}
	grouped := l.grouped || len(l.group.node.Calls) > 0
	node := l.input.node
	if grouped {
		node = l.group.build()
	}
	var err error
	for _, step := range append(steps, late...) {
		if node = step.WithInputs([]plan.Node{node}); grouped {
			if node, err = l.group.liftNode(node); err != nil {
				return nil, err
			}
		}
	}
	if !grouped {
		r := l.input.project(l.values)
		r.node.(*plan.Project).Input = node
		return r, nil
	}
	for i, v := range l.values {
		if l.values[i].expr, err = l.group.lift(v.expr); err != nil {
			return nil, err
		}
	}
	r := newRelation(node, nil).project(l.values)
	r.behind, r.group, r.inputs = nil, l.group, []*relation{l.input}
	return r, nil
}

// distinct keeps one copy of each row.
func (r *relation) distinct() (*relation, error) {
	if err := refuseVariantsInSet(r.values()...); err != nil {
		return nil, err
	}
	for _, v := range r.values() {
		if err := checkOrderable(v, "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE", "in DISTINCT or a set operation"); err != nil {
			return nil, err
		}
	}
	exact := r.project(r.values())
	if len(r.attrs) == 0 {
		return newRelation(&plan.Limit{Input: r.node, Count: 1}, nil, r), nil
	}
	return newRelation(&plan.Aggregate{Input: exact.node, Keys: plan.PassOn(columnsOf(exact.attrs))}, exact.attrs, r), nil
}
