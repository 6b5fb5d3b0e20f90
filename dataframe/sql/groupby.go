package sql

import (
	"fmt"
	"slices"

	"tarn/dataframe/syntax"
)

// maxGroupingSets is as many as the widest CUBE has.
const maxGroupingSets = 1 << syntax.MaxCubeKeys

// grouping gathers the keys of one GROUP BY. Its methods return positions in keys.
type grouping struct {
	*parser
	keys []syntax.Expr
}

func (p *parser) groupBy() *syntax.GroupBy {
	if p.is("ALL") && (p.peek(1).kind != symbolToken || p.peek(1).isOneOf(")", ";")) {
		p.take()
		return &syntax.GroupBy{All: true}
	}
	g := &grouping{parser: p}
	sets, plain := [][]int{nil}, true
	for more := true; more && g.fits(len(sets)); more = p.accept(",") {
		if g.atAnalytics() {
			sets, plain = g.product(sets, g.analytics()), false
			continue
		}
		key := g.key()
		for i := range sets {
			sets[i] = append(sets[i], key)
		}
	}
	switch {
	case !plain:
	case p.accept("WITH", "ROLLUP"):
		sets = g.expand("ROLLUP", len(g.keys))
	case p.accept("WITH", "CUBE"):
		sets = g.expand("CUBE", len(g.keys))
	case p.is("GROUPING", "SETS"):
		sets = g.analytics()
	default:
		sets = nil
	}
	return &syntax.GroupBy{Keys: g.keys, Sets: sets}
}

func (g *grouping) key() int {
	start := g.peek(0)
	g.keys = append(g.keys, g.ordinal(start, g.expr(), "spark.sql.groupByOrdinal"))
	return len(g.keys) - 1
}

func (g *grouping) atAnalytics() bool {
	return g.is("ROLLUP", "(") || g.is("CUBE", "(") || g.is("GROUPING", "SETS")
}

// analytics takes ROLLUP(…), CUBE(…) or GROUPING SETS (…).
func (g *grouping) analytics() [][]int {
	defer g.leave(g.enter())
	var sets [][]int
	if g.accept("GROUPING", "SETS") {
		g.expect("(")
		for more := true; more && g.fits(len(sets)); more = g.accept(",") {
			if g.atAnalytics() {
				sets = append(sets, g.analytics()...)
			} else {
				sets = append(sets, g.set())
			}
		}
		g.expect(")")
		return sets
	}
	kind := g.take().key
	members := enclosed(g.parser, g.set)
	for _, chosen := range g.expand(kind, len(members)) {
		var set []int
		for _, member := range chosen {
			set = append(set, members[member]...)
		}
		sets = append(sets, set)
	}
	return sets
}

// set takes `()`, `(a, b)` or one key, which may itself start with a parenthesis.
func (g *grouping) set() []int {
	if g.accept("(", ")") {
		return nil
	}
	if open := g.peek(0); open.key == "(" && g.tokenAt(int(open.match)+1).isOneOf(",", ")") && !g.enclosesQuery(g.at) {
		return enclosed(g.parser, g.key)
	}
	return []int{g.key()}
}

func (g *grouping) expand(kind string, n int) [][]int {
	if !g.fits(n + 1) {
		return nil
	}
	if kind == "ROLLUP" {
		return syntax.Rollup(n)
	}
	sets, err := syntax.Cube(n)
	if err != nil {
		g.stop(err)
	}
	return sets
}

func (g *grouping) product(left, right [][]int) [][]int {
	if !g.fits(len(left) * len(right)) {
		return nil
	}
	var sets [][]int
	for _, a := range left {
		for _, b := range right {
			sets = append(sets, slices.Concat(a, b))
		}
	}
	return sets
}

func (g *grouping) fits(sets int) bool {
	if sets > maxGroupingSets {
		g.refuse(fmt.Sprintf("more than %d grouping sets", maxGroupingSets))
	}
	if sets*len(g.keys) > maxGroupingSets*maxGroupingSets {
		g.refuse(fmt.Sprintf("%d grouping sets over as many as %d keys", sets, len(g.keys)))
	}
	return g.err == nil
}
