package analyze

import (
	"context"
	"fmt"
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

// Changeable is a table whose rows a statement can change.
type Changeable interface {
	table.WithHidden
	// Generated returns the expressions of the columns that are computed from others, by name.
	Generated() (map[string]syntax.Expr, error)
}

// Change is an analyzed MERGE. An UPDATE or a DELETE is one with no Source and a single Unmatched clause.
type Change struct {
	Target *plan.Scan
	Source plan.Node
	// On is the condition that pairs rows, and OnText how it reads.
	On     plan.Expr
	OnText string
	// Matched clauses are for pairs of rows, Inserts for source rows that have no pair, and Unmatched for such target rows.
	Matched, Inserts, Unmatched []Clause
	// Schema is the target's columns afterwards, and Kept an unchanged row as those.
	Schema types.Schema
	Kept   []plan.Expr
}

// Clause is one thing that a Change may do to a row.
type Clause struct {
	// Condition is nil for every row.
	Condition     plan.Expr
	ConditionText string
	// Values is the new row, or nil to delete it.
	Values []plan.Expr
}

// Opener is given the table that a statement's target names, and returns the one to scan in its place.
type Opener func(table.Table) (Changeable, error)

// Change analyzes a Delete, an Update or a Merge.
func (a *Analyzer) Change(ctx context.Context, statement syntax.Statement, open Opener) (_ *Change, err error) {
	defer fault.Recover(&err)
	c := &changer{scope: a.scope(ctx), open: open}
	switch s := statement.(type) {
	case *syntax.Delete:
		err = c.single("DELETE", s.With, s.Target, syntax.MergeClause{Condition: s.Condition, Delete: true})
	case *syntax.Update:
		err = c.single("UPDATE", s.With, s.Target, syntax.MergeClause{Condition: s.Condition, Set: s.Set})
	case *syntax.Merge:
		err = c.merge(s)
	default:
		err = fmt.Errorf("the analyzer has no rule for %T", statement)
	}
	return &c.Change, err
}

// Over binds expressions that are computed from one row of a schema, whose columns it returns too.
func (a *Analyzer) Over(ctx context.Context, schema types.Schema, place string, exprs ...syntax.Expr) (_ []*plan.Column, _ []plan.Expr, err error) {
	defer fault.Recover(&err)
	row := scan(&table.Memory{Fields: schema})
	values, err := each(exprs, a.scope(ctx).binder(row, place).bind)
	if err == nil && slices.ContainsFunc(exprsOf(values), plan.HasSubquery) {
		err = fault.Analysis.New("DELTA_UNSUPPORTED_SUBQUERY", "A subquery cannot be used in %s.", place)
	}
	return columnsOf(row.attrs), exprsOf(values), err
}

// changer analyzes one statement that changes rows.
type changer struct {
	scope
	Change
	verb           string
	open           Opener
	target, source *relation
	generated      map[string]syntax.Expr
	// evolves lets assignments add the source's columns to the target.
	evolves bool
}

// uncached hides the cache, whose rows do not know their files.
type uncached struct{ Env }

func (uncached) Cached(int64) table.Table { return nil }

func (c *changer) begin(verb string, with *syntax.With, target syntax.Query) error {
	c.verb = verb
	inner, tables := New(uncached{c.env}, c.settings).scope(c.ctx), []table.Table(nil)
	inner.replace = func(t table.Table) (table.Table, error) {
		if tables = append(tables, t); len(tables) > 1 {
			return t, nil
		}
		opened, err := c.open(t)
		if err == nil {
			c.generated, err = opened.Generated()
		}
		return opened, err
	}
	if with != nil {
		c.scope, inner = c.define(with), inner.define(with)
	}
	r, err := inner.relation(target)
	if err != nil {
		return err
	}
	if tables == nil {
		return fault.Unsupported.New("UNSUPPORTED_FEATURE.TABLE_OPERATION", "%s needs a Delta table, and this view reads none.", verb)
	}
	node, columns := r.node, exprsOf(r.values())
	for project, ok := node.(*plan.Project); ok; project, ok = node.(*plan.Project) {
		for i, column := range columns {
			if at := slices.IndexFunc(project.Items, func(item plan.Named) bool { return column == plan.Expr(item.Column) }); at >= 0 {
				columns[i] = project.Items[at].Expr
			}
		}
		node = project.Input
	}
	c.Target, _ = node.(*plan.Scan)
	if c.Target == nil || len(tables) != 1 || len(columns) != len(c.Target.Columns)-c.Target.Table.(Changeable).HiddenColumns() ||
		!slices.EqualFunc(columns, c.Target.Columns[:len(columns)], func(e plan.Expr, column *plan.Column) bool { return e == plan.Expr(column) }) {
		return fault.Analysis.New("DELTA_UNSUPPORTED_SOURCE", "%s changes a Delta table, or a view of all its rows and columns. Name the table itself.", verb)
	}
	c.Schema = slices.Clone(c.Target.Table.Schema()[:len(columns)])
	c.target = &relation{node: c.Target, attrs: slices.Clone(r.attrs), hidden: r.hidden, inputs: []*relation{r}}
	for i := range columns {
		c.target.attrs[i].column, c.target.attrs[i].name = c.Target.Columns[i], c.Schema[i].Name
	}
	return nil
}

func (c *changer) single(verb string, with *syntax.With, target syntax.Query, clause syntax.MergeClause) error {
	if err := c.begin(verb, with, target); err != nil {
		return err
	}
	drafts, err := c.drafts(c.target, false, clause)
	if err != nil {
		return err
	}
	return c.finish(nil, nil, drafts)
}

func (c *changer) merge(s *syntax.Merge) (err error) {
	if err := checkClauses(s); err != nil {
		return err
	}
	if err := c.begin("MERGE", s.With, s.Target); err != nil {
		return err
	}
	c.evolves = s.SchemaEvolution || c.settings.Enabled("spark.databricks.delta.schema.autoMerge.enabled")
	if c.source, err = c.relation(s.Source); err != nil {
		return err
	}
	both := joined(&plan.Join{Left: c.target.node, Right: c.source.node}, c.target, c.source)
	on, err := c.condition(both, s.Condition, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
	if err != nil {
		return err
	}
	if plan.IsVolatile(on.expr) {
		return fault.Analysis.New("DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED", "The ON condition of MERGE cannot be random. Compute the value in the source.")
	}
	c.Source, c.On, c.OnText = c.source.node, on.expr, on.text
	matched, err := c.drafts(both, false, s.Matched...)
	if err != nil {
		return err
	}
	inserts, err := c.drafts(c.source, true, s.NotMatched...)
	if err != nil {
		return err
	}
	unmatched, err := c.drafts(c.target, false, s.NotMatchedBySource...)
	if err != nil {
		return err
	}
	return c.finish(matched, inserts, unmatched)
}

func checkClauses(s *syntax.Merge) error {
	if len(s.Matched)+len(s.NotMatched)+len(s.NotMatchedBySource) == 0 {
		return fault.Analysis.New("DELTA_MERGE_MISSING_WHEN", "A MERGE needs at least one WHEN clause.")
	}
	for i, clauses := range [][]syntax.MergeClause{s.Matched, s.NotMatched, s.NotMatchedBySource} {
		kind := [...]string{"MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE"}[i]
		if at := slices.IndexFunc(clauses, func(c syntax.MergeClause) bool { return c.Condition == nil }); at >= 0 && at < len(clauses)-1 {
			return fault.Analysis.New("NON_LAST_"+[...]string{"MATCHED", "NOT_MATCHED_BY_TARGET", "NOT_MATCHED_BY_SOURCE"}[i]+"_CLAUSE_OMIT_CONDITION",
				"Only the last WHEN %s clause may go without a condition, since it takes every row.", kind)
		}
	}
	return nil
}

// bind gives a MERGE's errors the classes that Delta does.
func (c *changer) bind(input *relation, e syntax.Expr) (value, error) {
	v, err := c.binder(input, c.verb).bind(e)
	if c.source != nil {
		err = fault.Reclassed(err, "UNRESOLVED_COLUMN", "DELTA_MERGE_UNRESOLVED_EXPRESSION")
		err = fault.Reclassed(err, "UNSUPPORTED_EXPR_FOR_OPERATOR", "DELTA_AGGREGATION_NOT_SUPPORTED")
	}
	return v, err
}

func (c *changer) condition(input *relation, e syntax.Expr, class string) (value, error) {
	v, err := c.bind(input, e)
	if err != nil {
		return v, err
	}
	return c.boolean(v, class)
}

// draft is a clause whose values are not yet cast, because a later clause may add to the target's columns.
type draft struct {
	Clause
	deletes, inserts bool
	set              []assignment
}

// drafts binds clauses whose expressions see input.
func (c *changer) drafts(input *relation, inserts bool, clauses ...syntax.MergeClause) ([]draft, error) {
	return each(clauses, func(clause syntax.MergeClause) (d draft, err error) {
		d.deletes, d.inserts = clause.Delete, inserts
		if clause.Condition != nil {
			condition, err := c.condition(input, clause.Condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
			if err != nil {
				return d, err
			}
			d.Condition, d.ConditionText = condition.expr, condition.text
		}
		if clause.Star {
			d.set, err = c.starAssignments()
		} else {
			d.set, err = each(clause.Set, func(a syntax.Assignment) (assignment, error) { return c.assignment(a, input) })
		}
		return d, err
	})
}

func (c *changer) finish(matched, inserts, unmatched []draft) (err error) {
	if c.evolves {
		for _, d := range slices.Concat(matched, inserts) {
			if err := c.evolve(d.set); err != nil {
				return err
			}
		}
	}
	kept, err := c.conformAll(c.target.values(), c.Schema, storeMode)
	if err != nil {
		return err
	}
	c.Kept = exprsOf(kept)
	complete := func(d draft) (Clause, error) {
		if d.deletes {
			return d.Clause, nil
		}
		row, err := c.newRow(d, kept)
		d.Values = exprsOf(row)
		return d.Clause, err
	}
	if c.Matched, err = each(matched, complete); err != nil {
		return err
	}
	if c.Inserts, err = each(inserts, complete); err != nil {
		return err
	}
	c.Unmatched, err = each(unmatched, complete)
	return err
}
