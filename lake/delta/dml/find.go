package dml

import (
	"context"
	"slices"

	"tarn/dataframe/analyze"
	"tarn/dataframe/exec/prune"
	"tarn/dataframe/plan"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

// find gives each row its verdict.
func (j *job) find(ctx context.Context) error {
	var rows plan.Node = j.Target
	place := plan.Expr(j.Target.Columns[len(j.Target.Columns)-1])
	verdict := plan.Expr(verdictOf(1))
	switch {
	case j.Source == nil:
		if more, err := j.takeWholeFiles(ctx); !more {
			return err
		}
		if condition := j.clauses[0].Condition; condition != nil {
			rows = &plan.Filter{Input: rows, Condition: condition}
		}
	case len(j.Inserts) == len(j.clauses):
		rows = &plan.Join{Kind: plan.Anti, Left: j.Source, Right: j.Target, Condition: j.On}
		place, verdict = plan.Null(types.Long), firstOf(j.Inserts, 1, untouched)
	default:
		rows, verdict = j.join(ctx, place)
	}
	items := []plan.Named{plan.Define("place", place), plan.Define("verdict", verdict)}
	return j.write(ctx, &plan.Project{Input: rows, Items: append(items, plan.PassOn(j.verdicts.carried)...)}, j.verdicts)
}

// join pairs the target with the source, and keeps the lone rows of a side only if a clause is for them.
func (j *job) join(ctx context.Context, place plan.Expr) (plan.Node, plan.Expr) {
	join := &plan.Join{Left: j.Target, Right: j.Source, Condition: j.On}
	var parts []plan.Expr
	if len(j.Inserts) > 0 {
		join.Kind = plan.Right
		parts = append(parts, j.apply(ctx, "isnull", place), firstOf(j.Inserts, 1+len(j.Matched), untouched))
	}
	if len(j.Unmatched) > 0 {
		if join.Kind = plan.Left; len(j.Inserts) > 0 {
			join.Kind = plan.Full
		}
		present := plan.Define("present", plan.Bool(true))
		join.Right = &plan.Project{Input: j.Source, Items: append(plan.PassOn(j.Source.Output()), present)}
		parts = append(parts, j.apply(ctx, "isnull", present.Column), firstOf(j.Unmatched, 1+len(j.Matched)+len(j.Inserts), untouched))
	}
	return join, choice(parts, firstOf(j.Matched, 1, onlyPaired))
}

// firstOf gives the number of the first clause whose condition holds.
func firstOf(clauses []analyze.Clause, first, otherwise int) plan.Expr {
	var parts []plan.Expr
	for i, clause := range clauses {
		if clause.Condition == nil {
			otherwise = first + i
		} else {
			parts = append(parts, clause.Condition, verdictOf(first+i))
		}
	}
	return choice(parts, verdictOf(otherwise))
}

func choice(parts []plan.Expr, otherwise plan.Expr) plan.Expr {
	if parts == nil {
		return otherwise
	}
	return &plan.Case{Parts: append(parts, otherwise)}
}

// takeWholeFiles settles, from the log alone, the files in which every row meets
// the condition of an UPDATE or a DELETE. It reports whether other files may have such rows.
func (j *job) takeWholeFiles(ctx context.Context) (more bool, err error) {
	pruner := func(conditions ...plan.Expr) table.Pruner {
		scan := *j.Target
		scan.Prune = conditions
		return prune.New(ctx, &scan)
	}
	condition := j.clauses[0].Condition
	if condition == nil {
		condition = plan.Bool(true)
	}
	possible, err := j.edit.DependOn(pruner(slices.DeleteFunc(plan.Conjuncts(condition), plan.HasSubquery)...))
	if err != nil {
		return false, err
	}
	doubtful, err := j.edit.Choose(pruner(j.mayFail(ctx, condition)))
	if err != nil {
		return false, err
	}
	for _, file := range possible {
		_, inDoubt := slices.BinarySearch(doubtful, file)
		if rows := j.edit.Rows(file); inDoubt || rows < 0 {
			more = true
		} else if err := j.edit.Remove(file); err != nil {
			return false, err
		} else {
			j.verdicts.takeWhole(file, rows)
		}
	}
	return more, nil
}

// mayFail returns a condition that holds for every row for which e is false or NULL, in a form that a pruner can judge.
func (j *job) mayFail(ctx context.Context, e plan.Expr) plan.Expr {
	if plan.HasSubquery(e) {
		return plan.Bool(true)
	}
	if logic, ok := e.(*plan.Logic); ok {
		either := &plan.Logic{Or: !logic.Or}
		for _, term := range logic.Terms {
			either.Terms = append(either.Terms, j.mayFail(ctx, term))
		}
		return either
	}
	call, _ := e.(*plan.Call)
	switch {
	case call == nil:
	case call.Func.Name == "isnull" || call.Func.Name == "isnotnull":
		return j.apply(ctx, "not", e)
	case slices.Contains([]string{"=", "<", "<=", ">", ">="}, call.Func.Name):
		return &plan.Logic{Or: true, Terms: []plan.Expr{j.apply(ctx, "not", e), j.apply(ctx, "isnull", call.Args[0]), j.apply(ctx, "isnull", call.Args[1])}}
	}
	// A pruner can judge this only from partition values.
	return j.apply(ctx, "not", &plan.Coalesce{Args: []plan.Expr{e, plan.Bool(false)}})
}
