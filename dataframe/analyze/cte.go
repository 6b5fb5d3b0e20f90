package analyze

import (
	"cmp"
	"strconv"

	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// cte is one entry in the chain of named queries that a scope sees. Each use
// analyzes it afresh, which gives each its own columns.
type cte struct {
	name     string
	relation func() (*relation, error)
	next     *cte
}

func (s scope) findCTE(name []string) *cte {
	for c := s.ctes; c != nil && len(name) == 1; c = c.next {
		if s.settings.SameName(c.name, name[0]) {
			return c
		}
	}
	return nil
}

// define returns the scope in which the CTEs of a WITH are known.
func (s scope) define(q *syntax.With) scope {
	for _, definition := range q.CTEs {
		around := s
		s.ctes = &cte{name: definition.Name, next: s.ctes, relation: func() (*relation, error) {
			if q.Recursive {
				return around.recursive(definition)
			}
			return around.relation(named(definition, definition.Query))
		}}
	}
	return s
}

func named(definition syntax.CTE, query syntax.Query) syntax.Query {
	return &syntax.Aliased{Input: query, Name: []string{definition.Name}, Columns: definition.Columns}
}

func (s scope) recursive(definition syntax.CTE) (*relation, error) {
	body := definition.Query
	// A WITH around the UNION serves both of its sides.
	if inner, ok := body.(*syntax.With); ok {
		if union, ok := inner.Body.(*syntax.SetOp); ok {
			spread := *union
			spread.Left = &syntax.With{CTEs: inner.CTEs, Recursive: inner.Recursive, Body: union.Left}
			spread.Right = &syntax.With{CTEs: inner.CTEs, Recursive: inner.Recursive, Body: union.Right}
			body = &spread
		}
	}
	union, ok := body.(*syntax.SetOp)
	if !ok || union.Kind != syntax.Union {
		return s.relation(named(definition, body))
	}
	seed, err := s.relation(named(definition, union.Left))
	if err != nil {
		return nil, err
	}
	fresh := func() []attr {
		return pick(seed.attrs, func(a attr) attr {
			field := types.Field{Name: a.name, Type: a.column.DataType.AsNullable(), Nullable: true}
			out := newAttr(field)
			out.qualifier = a.qualifier
			return out
		})
	}
	node, uses := &plan.Recursive{Name: &definition.Name, Seed: seed.exact()}, 0
	inner := s
	inner.ctes = &cte{name: definition.Name, next: s.ctes, relation: func() (*relation, error) {
		uses++
		attrs := fresh()
		return newRelation(&plan.Previous{Name: node.Name, Columns: columnsOf(attrs)}, attrs), nil
	}}
	step, err := inner.relation(union.Right)
	switch {
	case err != nil:
		return nil, err
	case uses == 0:
		return s.relation(named(definition, body))
	case uses > 1:
		return nil, fault.Analysis.New("INVALID_RECURSIVE_REFERENCE.NUMBER", "The recursive query %s may read itself only once.", types.Quote(definition.Name))
	case !union.All:
		return nil, fault.Analysis.New("UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", "The recursive query %s must use UNION ALL.", types.Quote(definition.Name))
	}
	attrs := fresh()
	if node.Step, err = s.recursiveStep(step, attrs); err != nil {
		return nil, err
	}
	configured, _ := strconv.Atoi(s.settings.Conf["spark.sql.cteRecursionLevelLimit"])
	node.Columns, node.MaxRounds = columnsOf(attrs), cmp.Or(definition.MaxRounds, configured, 100)
	for i := range attrs {
		attrs[i].nullable = seed.attrs[i].nullable || step.attrs[i].nullable
	}
	return newRelation(node, attrs), nil
}

// recursiveStep casts the step's columns to the seed's types, which the step may not widen.
func (s scope) recursiveStep(step *relation, seed []attr) (plan.Node, error) {
	if len(step.attrs) != len(seed) {
		return nil, columnCountMismatch(len(seed), len(step.attrs))
	}
	values := step.values()
	for i, v := range values {
		want := seed[i].column.DataType
		common, ok := coerce.Common(s.settings, want, v.Type())
		if !ok || !common.Equal(want) {
			return nil, fault.Analysis.New("CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
				"Column %d of a recursive query starts as %s, but its step gives %s. Cast one of them.", i+1, want.SQL(), v.Type().SQL())
		}
		var err error
		if values[i], err = s.cast(v, want, cast.Default); err != nil {
			return nil, err
		}
	}
	return step.project(values).node, nil
}
