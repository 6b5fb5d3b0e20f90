// Package analyze turns a syntax tree into a logical plan in one pass, from the
// leaves up. It resolves names, binds functions, inserts every implicit cast,
// and works out Spark's column names and nullability. Start at scope.relation
// for queries, and at binder.bind for expressions.
package analyze

import (
	"context"
	"fmt"

	"tarn/dataframe/exec"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Env is what a session lends to the analyzer.
type Env interface {
	// Table returns the query that a table or view name stands for. Its Version
	// and Timestamp, if any, are literals.
	Table(ctx context.Context, name *syntax.Table) (syntax.Query, error)
	// Function returns a function that the session has registered, or nil.
	Function(name string) *function.Definition
	// Cached returns the rows kept for a Tagged frame, or nil.
	Cached(frame int64) table.Table
	// Collect runs a query, as a pivot must to learn its columns.
	Collect(ctx context.Context, query *plan.Query) ([]*vector.Batch, error)
}

// Analyzer analyzes queries against one session's state.
type Analyzer struct {
	env      Env
	settings *types.Settings
}

// New returns an analyzer. With a nil env it knows no tables, and only the built-in functions.
func New(env Env, settings *types.Settings) *Analyzer { return &Analyzer{env, settings} }

// Query analyzes a query.
func (a *Analyzer) Query(ctx context.Context, query syntax.Query) (_ *plan.Query, err error) {
	defer fault.Recover(&err)
	r, err := a.scope(ctx).relation(query)
	if err != nil {
		return nil, err
	}
	return r.query(), nil
}

// Constant computes an expression that uses no column.
func (a *Analyzer) Constant(ctx context.Context, e syntax.Expr) (_ *vector.Vector, err error) {
	defer fault.Recover(&err)
	return a.scope(ctx).constant(e)
}

// Apply calls a built-in scalar function on expressions that are already analyzed.
func (a *Analyzer) Apply(ctx context.Context, name string, args ...plan.Expr) (plan.Expr, error) {
	values := make([]value, len(args))
	for i, arg := range args {
		values[i] = value{expr: arg, nullable: true}
	}
	v, err := a.scope(ctx).apply(name, values...)
	return v.expr, err
}

// scope is the surroundings of a query: the CTEs that it sees, and the
// expression that it is a subquery of.
type scope struct {
	*Analyzer
	ctx   context.Context
	ctes  *cte
	outer *binder
	// views counts the views being expanded, to catch one that reads itself.
	views int
	// loan is set while only a schema is wanted.
	loan *loan
	// replace, if set, is given each table before it is scanned.
	replace func(table.Table) (table.Table, error)
}

func (a *Analyzer) scope(ctx context.Context) scope { return scope{Analyzer: a, ctx: ctx} }

func (s scope) constant(e syntax.Expr) (*vector.Vector, error) {
	s.outer = nil
	v, err := s.binder(&relation{}, "a constant").bind(e)
	if err != nil {
		return nil, err
	}
	if plan.HasSubquery(v.expr) {
		return s.first(newRelation(plan.OneRow(), nil).project([]value{v}))
	}
	return exec.Evaluate(s.ctx, v.expr)
}

// first runs a relation that has exactly one row, and returns its first column.
func (s scope) first(r *relation) (*vector.Vector, error) {
	rows, err := s.collect(r)
	if err != nil {
		return nil, err
	}
	return rows.Columns[0], nil
}

func (s scope) collect(r *relation) (*vector.Batch, error) {
	if s.loan != nil {
		return nil, errMustRun
	}
	query := r.query()
	batches, err := s.env.Collect(s.ctx, query)
	rows := vector.NewBatch(query.Schema)
	for _, b := range batches {
		rows.Append(b)
	}
	return rows, err
}

// analyzed stands in a syntax tree for a query that is analyzed already. A
// relation may have only one parent, so a second use analyzes Query afresh.
type analyzed struct {
	syntax.Query
	relation *relation
}

func (s scope) relation(query syntax.Query) (*relation, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	switch q := query.(type) {
	case *analyzed:
		if r := q.relation; r != nil {
			q.relation = nil
			return r, nil
		}
		return s.relation(q.Query)
	case *syntax.Table:
		return s.table(q)
	case *syntax.Source:
		return s.source(q.Table)
	case *syntax.TableFunc:
		return s.tableFunc(q)
	case *syntax.Values:
		return s.values(q)
	case *syntax.With:
		return s.define(q).relation(q.Body)
	case *syntax.Join:
		return s.join(q)
	case *syntax.SetOp:
		return s.setOp(q)
	case *syntax.Transform:
		return s.transform(q)
	case *syntax.Tagged:
		if r := s.loan.take(q); r != nil {
			return r, nil
		}
		return over(s, q, q.Input, scope.tagged)
	case *syntax.Aliased:
		return over(s, q, q.Input, scope.aliased)
	case *syntax.Select:
		return over(s, q, q.Input, scope.selectList)
	case *syntax.Filter:
		return over(s, q, q.Input, scope.filter)
	case *syntax.Sort:
		return over(s, q, q.Input, scope.sort)
	case *syntax.Limit:
		return over(s, q, q.Input, scope.limit)
	case *syntax.LateralView:
		return over(s, q, q.Input, scope.lateralView)
	case *syntax.Pivot:
		return over(s, q, q.Input, scope.pivot)
	case *syntax.Unpivot:
		return over(s, q, q.Input, scope.unpivot)
	case *syntax.Sample:
		return over(s, q, q.Input, scope.sample)
	case *syntax.Repartition:
		return over(s, q, q.Input, scope.repartition)
	case *syntax.Hint:
		return over(s, q, q.Input, scope.hint)
	case *syntax.WithColumns:
		return over(s, q, q.Input, scope.withColumns)
	case *syntax.Rename:
		return over(s, q, q.Input, scope.rename)
	case *syntax.Drop:
		return over(s, q, q.Input, scope.drop)
	case *syntax.Deduplicate:
		return over(s, q, q.Input, scope.deduplicate)
	case *syntax.ToSchema:
		return over(s, q, q.Input, scope.toSchema)
	case *syntax.Watermark:
		return over(s, q, q.Input, scope.watermark)
	case *syntax.Observe:
		return over(s, q, q.Input, scope.observe)
	case *syntax.Derived:
		return over(s, q, q.Input, scope.derived)
	}
	return nil, fmt.Errorf("the analyzer has no rule for %T", query)
}

// over analyzes a query that has one input.
func over[Q any](s scope, q Q, input syntax.Query, rule func(scope, Q, *relation) (*relation, error)) (*relation, error) {
	in, err := s.relation(input)
	if err != nil {
		return nil, err
	}
	return rule(s, q, in)
}

// each applies a conversion that may fail to every item.
func each[From, To any](items []From, convert func(From) (To, error)) ([]To, error) {
	out := make([]To, len(items))
	for i, item := range items {
		var err error
		if out[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// pick applies a conversion to every item.
func pick[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
