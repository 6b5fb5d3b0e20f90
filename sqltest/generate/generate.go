// Package generate writes random tables, and random expressions and queries over
// them, to hold Tarn against Apache Spark. The same seed gives the same cases.
// Start at Groups; the text files beside it hold the values and the forms.
package generate

import (
	"math/rand/v2"
	"strings"
)

// Group is a run of cases over the same tables.
type Group struct {
	Tables []Table
	// Whole says that the cases are queries. Otherwise they are expressions over the one table.
	Whole bool
	Cases []string
}

// Of every thousand cases, 120 are whole queries.
const (
	expressionGroups, expressionsInGroup = 11, 80
	queryGroups, queriesInGroup          = 6, 20
)

// Groups returns so many cases in all. A smaller count gives the first cases of a larger one.
func Groups(seed uint64, cases int) []Group {
	expressions, clauses := newGrammar(expressionsText, "t", 9), newGrammar(clausesText, "q", 0)
	var groups []Group
	for number := uint64(0); cases > 0; number++ {
		// Each case has its own stream, so that a new form changes few of the others.
		stream := func(i int) *rand.Rand { return rand.New(rand.NewPCG(seed, number<<16|uint64(i))) }
		r := stream(0)
		group, size := Group{Whole: number%(expressionGroups+queryGroups) >= expressionGroups}, expressionsInGroup
		if group.Whole {
			size = queriesInGroup
			for _, name := range queryTables() {
				group.Tables = append(group.Tables, newTable(r, name, clauses.columns, 3+r.IntN(7), 20))
			}
		} else {
			// One bad value fails a whole case in ANSI mode, so some tables have few.
			group.Tables = []Table{newTable(r, "t", expressions.columns, 3+r.IntN(8), pick(r, []int{10, 40, 70}))}
		}
		for i := range min(size, cases) {
			if group.Whole {
				group.Cases = append(group.Cases, (&writer{grammar: clauses, Rand: stream(i + 1)}).statement())
			} else {
				group.Cases = append(group.Cases, (&writer{grammar: expressions, Rand: stream(i + 1)}).expression())
			}
		}
		groups, cases = append(groups, group), cases-size
	}
	return groups
}

func (w *writer) expression() string {
	var scope []variable
	for _, c := range w.columns {
		scope = append(scope, c.variable)
	}
	return w.expr("case", scope, pick(w.Rand, []int{1, 1, 2, 2, 3, 4}))
}

// Statement returns the query that answers some of the group's cases: one query, or any number of expressions.
func (g Group) Statement(cases ...string) string {
	if g.Whole {
		return cases[0]
	}
	return "select " + strings.Join(cases, ", ") + " from t"
}

// Standalone returns a statement for a case that needs no views.
func (g Group) Standalone(text string) string {
	if !g.Whole {
		return "select " + text + "\n  " + strings.TrimPrefix(g.Tables[0].Inline(text), "select * ")
	}
	var tables []string
	for _, t := range g.Tables {
		if strings.Contains(text, t.Name+" ") {
			tables = append(tables, t.Name+" as ("+t.Inline(text)+")")
		}
	}
	if rest, ok := strings.CutPrefix(text, "with "); ok {
		return "with " + strings.Join(tables, ",\n  ") + ",\n  " + rest
	}
	return "with " + strings.Join(tables, ",\n  ") + "\n  " + text
}
