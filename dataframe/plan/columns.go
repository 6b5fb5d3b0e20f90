package plan

import "slices"

// MapExprs returns a copy of n with change applied to each of its own
// expressions. The columns that n defines stay the same.
func MapExprs(n Node, change func(Expr) Expr) Node {
	m := mapper(change)
	switch n := n.WithInputs(n.Inputs()).(type) {
	case *Scan:
		scan := *n
		scan.Prune = m.list(n.Prune)
		return &scan
	case *Project:
		n.Items = m.named(n.Items)
		return n
	case *Filter:
		n.Condition = m(n.Condition)
		return n
	case *Aggregate:
		n.Keys, n.Calls = m.named(n.Keys), m.calls(n.Calls)
		return n
	case *Join:
		n.Keys = mapSlice(n.Keys, func(k JoinKey) JoinKey { return JoinKey{m(k.Left), m(k.Right), k.NullSafe} })
		n.Condition, n.Unknown = m.optional(n.Condition), m.optional(n.Unknown)
		return n
	case *Sort:
		n.Keys = m.sortKeys(n.Keys)
		return n
	case *Expand:
		n.Rows = mapSlice(n.Rows, m.list)
		return n
	case *Window:
		n.PartitionBy, n.OrderBy = m.list(n.PartitionBy), m.sortKeys(n.OrderBy)
		n.Calls = mapSlice(n.Calls, func(c WindowCall) WindowCall {
			c.Args, c.Filter = m.list(c.Args), m.optional(c.Filter)
			c.Start.Value, c.End.Value = m.optional(c.Start.Value), m.optional(c.End.Value)
			return c
		})
		return n
	case *Generate:
		n.Args = m.list(n.Args)
		return n
	case *Repartition:
		n.Target, n.ByRange = m.optional(n.Target), m.sortKeys(n.ByRange)
		return n
	case *Observe:
		n.Calls, n.Metrics = m.calls(n.Calls), m.named(n.Metrics)
		return n
	default:
		return n
	}
}

type mapper func(Expr) Expr

func (m mapper) optional(e Expr) Expr {
	if e == nil {
		return nil
	}
	return m(e)
}

func (m mapper) list(exprs []Expr) []Expr { return mapSlice(exprs, m) }

func (m mapper) named(items []Named) []Named {
	return mapSlice(items, func(item Named) Named { return Named{item.Column, m(item.Expr)} })
}

func (m mapper) sortKeys(keys []SortKey) []SortKey {
	return mapSlice(keys, func(key SortKey) SortKey { return SortKey{m(key.Expr), key.Direction} })
}

func (m mapper) calls(calls []AggregateCall) []AggregateCall {
	return mapSlice(calls, func(c AggregateCall) AggregateCall {
		c.Args, c.Filter = m.list(c.Args), m.optional(c.Filter)
		return c
	})
}

func mapSlice[T any](items []T, change func(T) T) []T {
	out := slices.Clone(items)
	for i, item := range items {
		out[i] = change(item)
	}
	return out
}

// Exprs returns n's own expressions.
func Exprs(n Node) []Expr {
	var exprs []Expr
	MapExprs(n, func(e Expr) Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

// ColumnSet is a set of columns.
type ColumnSet map[*Column]bool

// SetOf returns the set of these columns.
func SetOf(columns []*Column) ColumnSet {
	set := make(ColumnSet, len(columns))
	set.Add(columns...)
	return set
}

// Add puts columns in the set.
func (s ColumnSet) Add(columns ...*Column) {
	for _, column := range columns {
		s[column] = true
	}
}

// Covers reports whether the set holds every column that e uses.
func (s ColumnSet) Covers(e Expr) bool {
	return !slices.ContainsFunc(Uses(e), func(c *Column) bool { return !s[c] })
}

// Meets reports whether the set holds some column that e uses.
func (s ColumnSet) Meets(e Expr) bool {
	return slices.ContainsFunc(Uses(e), func(c *Column) bool { return s[c] })
}

// Uses returns the columns that the expressions take from outside themselves,
// each once, in order of first use. It looks inside subqueries.
func Uses(exprs ...Expr) []*Column {
	var u uses
	for _, e := range exprs {
		u.expr(e)
	}
	return u.found
}

// OuterColumns returns the columns that a plan uses and does not define.
func OuterColumns(n Node) []*Column {
	var u uses
	u.node(n)
	return u.found
}

type uses struct {
	found []*Column
	// known holds what is found already, or is defined inside what is being searched.
	known ColumnSet
}

func (u *uses) know(columns ...*Column) {
	if u.known == nil {
		u.known = ColumnSet{}
	}
	u.known.Add(columns...)
}

func (u *uses) expr(e Expr) {
	switch e := e.(type) {
	case *Column:
		if !u.known[e] {
			u.know(e)
			u.found = append(u.found, e)
		}
	case *Lambda:
		u.know(e.Params...)
	case *Subquery:
		u.node(e.Plan)
	}
	for _, child := range e.Children() {
		u.expr(child)
	}
}

func (u *uses) node(n Node) {
	for _, input := range n.Inputs() {
		u.node(input)
	}
	if observe, ok := n.(*Observe); ok {
		for _, call := range observe.Calls {
			u.know(call.Column)
		}
	}
	u.know(n.Output()...)
	for _, e := range Exprs(n) {
		u.expr(e)
	}
}

// Substitute returns e with each column replaced by its entry in values, if it
// has one. It looks inside subqueries.
func Substitute(e Expr, values map[*Column]Expr) Expr {
	return Rewrite(e, func(e Expr) Expr {
		switch e := e.(type) {
		case *Column:
			if value, ok := values[e]; ok {
				return value
			}
		case *Subquery:
			return &Subquery{e.Kind, SubstituteAll(e.Plan, values), e.Match}
		}
		return e
	})
}

// SubstituteAll applies Substitute to every expression of a plan.
func SubstituteAll(n Node, values map[*Column]Expr) Node {
	return RewriteNodes(n, func(n Node) Node {
		return MapExprs(n, func(e Expr) Expr { return Substitute(e, values) })
	})
}
