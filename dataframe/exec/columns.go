package exec

import (
	"slices"

	"tarn/dataframe/plan"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

type columnSet map[*plan.Column]bool

// columnsIn returns the columns that exprs read. An expression may be nil.
func columnsIn(exprs ...plan.Expr) columnSet {
	set, seen := columnSet{}, map[plan.Expr]bool{}
	var visit func(plan.Expr)
	visit = func(e plan.Expr) {
		if column, ok := e.(*plan.Column); ok {
			set[column] = true
		} else if e != nil && !seen[e] {
			seen[e] = true
			for _, child := range e.Children() {
				visit(child)
			}
		}
	}
	for _, e := range exprs {
		visit(e)
	}
	return set
}

// among returns those of columns that are in s.
func (s columnSet) among(columns []*plan.Column) []*plan.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column *plan.Column) bool { return !s[column] })
}

func (s columnSet) within(columns []*plan.Column) bool { return len(s.among(columns)) == len(s) }

func expressions(items []plan.Named) []plan.Expr {
	exprs := make([]plan.Expr, len(items))
	for i, item := range items {
		exprs[i] = item.Expr
	}
	return exprs
}

func asExprs(columns []*plan.Column) []plan.Expr { return expressions(plan.PassOn(columns)) }

func typesOf(exprs []plan.Expr) []*types.Type {
	all := make([]*types.Type, len(exprs))
	for i, e := range exprs {
		all[i] = e.Type()
	}
	return all
}

func typesOfVectors(vectors []*vector.Vector) []*types.Type {
	all := make([]*types.Type, len(vectors))
	for i, v := range vectors {
		all[i] = v.Type
	}
	return all
}
