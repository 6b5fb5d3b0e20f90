package generate

import (
	_ "embed"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

var (
	//go:embed columns.txt
	columnsText string
	//go:embed expressions.txt
	expressionsText string
	//go:embed clauses.txt
	clausesText string
)

// sections calls visit with the heading of each section of a file, and the choices on each of its lines.
func sections(text string, visit func(heading string, lines [][]string)) {
	for _, section := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n[")[1:] {
		heading, body, _ := strings.Cut(section, "]\n")
		var lines [][]string
		for line := range strings.SplitSeq(body, "\n") {
			if line != "" && line[0] != '#' {
				lines = append(lines, strings.Split(line, " ; "))
			}
		}
		visit(heading, lines)
	}
}

// grammar holds the forms of each kind of expression, and the columns that they end in.
type grammar struct {
	forms   map[string][]string
	columns []column
	// kinds are the kinds that columns have, and elements those that an array column holds.
	kinds, elements []string
	// strays is the share of arguments, in percent, that are of another kind than their form asks for.
	strays int
}

func newGrammar(text, table string, strays int) *grammar {
	g := &grammar{forms: map[string][]string{}, columns: columnsOf(table), strays: strays}
	sections(text, func(heading string, lines [][]string) {
		for _, kind := range strings.Fields(heading) {
			own := strings.NewReplacer("$T", kind, "$E", inner(kind))
			for _, form := range slices.Concat(lines...) {
				g.forms[kind] = append(g.forms[kind], own.Replace(form))
			}
		}
	})
	for _, c := range g.columns {
		if !slices.Contains(g.kinds, c.kind) {
			g.kinds = append(g.kinds, c.kind)
			if strings.HasPrefix(c.kind, "array<") {
				g.elements = append(g.elements, inner(c.kind))
			}
		}
	}
	return g
}

// inner returns the x of a kind such as array<x>.
func inner(kind string) string {
	_, rest, _ := strings.Cut(kind, "<")
	return strings.TrimSuffix(rest, ">")
}

// variable is a column or a lambda variable that an expression may use.
type variable struct{ name, kind string }

// writer writes one case.
type writer struct {
	*grammar
	*rand.Rand
	// names counts the aliases given out, so that each is new.
	names int
}

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func (w *writer) chance(percent int) bool { return w.IntN(100) < percent }

var hole = regexp.MustCompile(`\{=?[a-z][^{}"]*\}`)

// expr writes an expression of a kind, with calls nested at most depth deep.
func (w *writer) expr(kind string, scope []variable, depth int) string {
	if slices.Contains(w.kinds, kind) {
		if depth <= 0 || w.forms[kind] == nil {
			return w.leaf(kind, scope)
		}
	}
	form := strings.NewReplacer("$A", pick(w.Rand, w.kinds), "$S", pick(w.Rand, w.elements)).Replace(pick(w.Rand, w.forms[kind]))
	// A form that is one hole only passes the choice on.
	isCall := hole.FindString(form) != form
	return hole.ReplaceAllStringFunc(form, func(text string) string {
		words := strings.Fields(text[1 : len(text)-1])
		kind, exact := strings.CutPrefix(words[0], "=")
		if !exact && slices.Contains(w.kinds, kind) && depth < 2 && w.chance(w.strays) {
			if w.chance(25) {
				return "null"
			}
			kind = pick(w.Rand, w.kinds)
		}
		depth := depth
		if isCall && depth > 0 {
			depth = w.IntN(depth)
			if len(words) > 1 {
				depth = max(depth, 1)
			}
		}
		return w.expr(kind, withLambda(scope, words[1:]), depth)
	})
}

// withLambda adds variables, written as name:kind, to a scope. Each goes in several times, to be used more often.
func withLambda(scope []variable, declared []string) []variable {
	for _, text := range declared {
		name, kind, _ := strings.Cut(text, ":")
		scope = slices.DeleteFunc(slices.Clone(scope), func(v variable) bool { return v.name == name })
		scope = append(scope, slices.Repeat([]variable{{name, kind}}, 8)...)
	}
	return scope
}

func (w *writer) leaf(kind string, scope []variable) string {
	if fitting := ofKind(scope, kind); len(fitting) > 0 && w.chance(75) {
		return pick(w.Rand, fitting).name
	}
	c := pick(w.Rand, slices.DeleteFunc(slices.Clone(w.columns), func(c column) bool { return c.kind != kind }))
	if w.chance(4) {
		return c.typed("null")
	}
	value := c.draw(w.Rand, 25)
	// An empty array or map has no type of its own.
	if w.chance(10) || strings.HasSuffix(value, "()") {
		return c.typed(value)
	}
	return value
}

func ofKind(scope []variable, kind string) []variable {
	return slices.DeleteFunc(slices.Clone(scope), func(v variable) bool { return v.kind != kind })
}
