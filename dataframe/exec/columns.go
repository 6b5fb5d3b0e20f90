package exec

import (
	"slices"

	"tarn/dataframe/plan"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// columnsIn returns the columns that exprs read. An expression may be nil.
func columnsIn(exprs ...plan.Expr) plan.ColumnSet {
	return plan.SetOf(plan.Uses(slices.DeleteFunc(slices.Clone(exprs), func(e plan.Expr) bool { return e == nil })...))
}

// among returns those of columns that are in set.
func among(set plan.ColumnSet, columns []*plan.Column) []*plan.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column *plan.Column) bool { return !set[column] })
}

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
