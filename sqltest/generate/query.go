package generate

import (
	"fmt"
	"slices"
	"strings"
)

func queryTables() []string { return []string{"ta", "tb", "tc"} }

// relation is a query, or an item of FROM, with the columns that it gives.
type relation struct {
	sql     string
	columns []variable
}

// place is what a query can see from where it stands.
type place struct {
	// named holds the common table expressions.
	named []relation
	depth int
}

func (p place) deeper() place { return place{p.named, p.depth - 1} }

func (w *writer) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *writer) word(kind string) string { return w.expr(kind, nil, 0) }

// someKinds returns the kinds of a query's columns. The first is int, so that there is always a key to join on.
func (w *writer) someKinds() []string {
	kinds := []string{"int"}
	for range 1 + w.IntN(3) {
		kinds = append(kinds, pick(w.Rand, w.columns).kind)
	}
	return kinds
}

// statement writes a whole query whose rows do not depend on how it is run.
func (w *writer) statement() string {
	p, with := place{depth: 1 + w.IntN(2)}, ""
	if w.chance(20) {
		q, name := w.query(p.deeper(), w.someKinds()), w.name("w")
		p.named, with = []relation{{name, q.columns}}, fmt.Sprintf("with %s as (%s) ", name, q.sql)
	}
	q := w.query(p, w.someKinds())
	if w.chance(25) {
		q.sql += w.orderBy(q.columns) + pick(w.Rand, []string{"", " limit 4", " limit 3 offset 1"})
	}
	return with + q.sql
}

// orderBy sorts by every column, so that only equal rows tie.
func (w *writer) orderBy(columns []variable) string {
	var keys []string
	for _, i := range w.Perm(len(columns)) {
		keys = append(keys, columns[i].name+" "+w.word("direction"))
	}
	return " order by " + strings.Join(keys, ", ")
}

func (w *writer) query(p place, kinds []string) relation {
	if p.depth > 0 && w.chance(15) {
		left, right := w.query(p.deeper(), kinds), w.query(p.deeper(), kinds)
		return relation{fmt.Sprintf("(%s) %s (%s)", left.sql, w.word("set"), right.sql), left.columns}
	}
	from := w.from(p)
	rest := " from " + from.sql
	if w.chance(55) {
		rest += " where " + w.condition(p, from.columns)
	}
	switch n := w.IntN(100); {
	case n < 30:
		return w.grouped(kinds, from.columns, rest)
	case n < 48:
		order := w.orderBy(from.columns)
		return w.selectList("", kinds, rest, func(kind string) string {
			if w.chance(40) {
				return w.leaf(kind, from.columns)
			}
			text := w.window(kind, from.columns, order)
			// Two functions of position could number equal rows differently.
			if strings.Contains(text, order) {
				order = ""
			}
			return text
		})
	default:
		return w.selectList(pick(w.Rand, []string{"", "", "", "distinct "}), kinds, rest, func(kind string) string {
			if p.depth > 0 && w.chance(8) {
				return w.scalar(p, kind, from.columns)
			}
			return w.expr(kind, from.columns, w.IntN(2))
		})
	}
}

func (w *writer) selectList(quantifier string, kinds []string, rest string, item func(kind string) string) relation {
	var items []string
	var columns []variable
	for _, kind := range kinds {
		name := w.name("c")
		items, columns = append(items, item(kind)+" as "+name), append(columns, variable{name, kind})
	}
	return relation{"select " + quantifier + strings.Join(items, ", ") + rest, columns}
}

func (w *writer) grouped(kinds []string, scope []variable, rest string) relation {
	var keys []variable
	var names []string
	for _, i := range w.Perm(len(scope))[:min(len(scope), w.IntN(3))] {
		keys, names = append(keys, scope[i]), append(names, scope[i].name)
	}
	list, hasSets := strings.Join(names, ", "), len(keys) > 0 && w.chance(35)
	switch {
	case hasSets:
		rest += " group by " + pick(w.Rand, []string{"rollup(" + list + ")", "cube(" + list + ")", "grouping sets ((" + list + "), (" + names[0] + "), ())"})
	case len(keys) > 0:
		rest += " group by " + list
	}
	if w.chance(25) {
		// Under grouping sets, Spark cannot resolve a qualified key in HAVING.
		visible := keys
		if hasSets {
			visible = nil
		}
		rest += fmt.Sprintf(" having %s %s %s", w.expr("group<int>", scope, 1), w.word("compare"), w.leaf("int", visible))
	}
	// Without an aggregate or a key, the query would not be grouped at all.
	aggregated := len(keys) > 0
	return w.selectList("", kinds, rest, func(kind string) string {
		switch fitting := ofKind(keys, kind); {
		case len(fitting) > 0 && w.chance(70):
			return pick(w.Rand, fitting).name
		case hasSets && kind == "int" && w.chance(40):
			return pick(w.Rand, []string{"grouping_id()", "grouping(" + names[0] + ")"})
		case aggregated && w.chance(10):
			return w.expr(kind, keys, 1)
		}
		aggregated = true
		return w.expr("group<"+kind+">", scope, 1+w.IntN(2))
	})
}

// window writes a window function. One that depends on the rows' positions needs the total order.
func (w *writer) window(kind string, scope []variable, total string) string {
	partition := ""
	if w.chance(70) {
		partition = "partition by " + pick(w.Rand, scope).name
	}
	family, order := "total", w.orderBy([]variable{pick(w.Rand, scope)})
	switch n := w.IntN(100); {
	case n < 25 && total != "":
		family, order = "positional", total
	case n < 55 && total != "":
		family, order = "framed", total+" rows "+w.word("frame")
	case n < 70 && w.forms["rank<"+kind+">"] != nil:
		family = "rank"
	case n < 85:
		order = w.orderBy([]variable{pick(w.Rand, ofKind(scope, "int"))}) + " range " + w.word("frame")
	case n < 92:
		order = ""
	}
	return fmt.Sprintf("%s over (%s%s)", w.expr(family+"<"+kind+">", scope, 1), partition, order)
}

func (w *writer) from(p place) relation {
	left := w.source(p)
	for range pick(w.Rand, []int{0, 0, 1, 1, 2}[:3+min(p.depth, 2)]) {
		left = w.join(p, left)
	}
	if arrays := ofKind(left.columns, "array<int>"); len(arrays) > 0 && w.chance(8) {
		item := w.name("e")
		left.sql += fmt.Sprintf(" lateral view %sexplode(%s) %s as %s", pick(w.Rand, []string{"", "outer "}), pick(w.Rand, arrays).name, w.name("v"), item)
		left.columns = append(left.columns, variable{item, "int"})
	}
	return left
}

func (w *writer) source(p place) relation {
	switch {
	case len(p.named) > 0 && w.chance(50):
		return w.aliased(pick(w.Rand, p.named))
	case p.depth > 0 && w.chance(35):
		q := w.query(p.deeper(), w.someKinds())
		if w.chance(15) {
			q.sql += w.orderBy(q.columns) + " limit 3"
		}
		return w.aliased(relation{"(" + q.sql + ")", q.columns})
	}
	table := relation{sql: pick(w.Rand, queryTables())}
	for _, c := range w.columns {
		table.columns = append(table.columns, c.variable)
	}
	return w.aliased(table)
}

func (w *writer) aliased(r relation) relation {
	alias := w.name("r")
	out := relation{sql: r.sql + " " + alias}
	for _, c := range r.columns {
		out.columns = append(out.columns, variable{alias + "." + c.name, c.kind})
	}
	return out
}

func (w *writer) join(p place, left relation) relation {
	right := w.source(p.deeper())
	both := slices.Concat(left.columns, right.columns)
	on := " on " + w.link(left.columns, right.columns)
	switch n := w.IntN(100); {
	case n < 15:
		return relation{left.sql + pick(w.Rand, []string{" left semi join ", " left anti join "}) + right.sql + on, left.columns}
	case n < 22:
		return relation{left.sql + " cross join " + right.sql, both}
	case n < 30:
		rest := " from " + right.sql + " where " + w.link(left.columns, right.columns)
		family := pick(w.Rand, []string{"%s", "%s", "total<%s>"})
		q := w.selectList("", w.someKinds(), rest, func(kind string) string { return w.expr(fmt.Sprintf(family, kind), right.columns, w.IntN(2)) })
		lateral := w.aliased(relation{"(" + q.sql + ")", q.columns})
		return relation{left.sql + pick(w.Rand, []string{" join", " left join"}) + " lateral " + lateral.sql, slices.Concat(left.columns, lateral.columns)}
	case n < 38 && !strings.Contains(left.sql, "join") && hasKey(left) && hasKey(right):
		return relation{fmt.Sprintf("%s %s %s using (k)", left.sql, w.word("join"), right.sql), both}
	}
	return relation{left.sql + " " + w.word("join") + " " + right.sql + on, both}
}

func hasKey(r relation) bool { return strings.HasSuffix(r.columns[0].name, ".k") }

// link writes a condition between two sets of columns: mostly an equality, often with more.
func (w *writer) link(left, right []variable) string {
	key := pick(w.Rand, left)
	if w.chance(50) || len(ofKind(right, key.kind)) == 0 {
		key = pick(w.Rand, ofKind(left, "int"))
	}
	text := fmt.Sprintf("%s %s %s", key.name, pick(w.Rand, []string{"=", "=", "=", w.word("compare")}), pick(w.Rand, ofKind(right, key.kind)).name)
	if w.chance(40) {
		text += pick(w.Rand, []string{" and ", " and ", " or "}) + w.expr("bool", pick(w.Rand, [][]variable{left, right, slices.Concat(left, right)}), 1)
	}
	return text
}

func (w *writer) condition(p place, scope []variable) string {
	plain := w.expr("bool", scope, 1+w.IntN(2))
	if p.depth <= 0 || w.chance(55) {
		return plain
	}
	var text string
	not, kind := pick(w.Rand, []string{"", "not "}), pick(w.Rand, []string{"int", pick(w.Rand, scope).kind})
	switch w.IntN(3) {
	case 0:
		inside, rest := w.correlated(p, scope)
		if w.chance(25) {
			rest += " group by " + pick(w.Rand, inside).name + " having count(*) > 1"
		}
		text = not + "exists (select 1" + rest + ")"
	case 1:
		inside, rest := w.correlated(p, scope)
		left, right := w.leaf(kind, scope), w.leaf(kind, inside)
		if w.chance(20) {
			left, right = "("+left+", "+w.leaf("int", scope)+")", right+", "+w.leaf("int", inside)
		}
		text = fmt.Sprintf("%s %sin (select %s%s)", left, not, right, rest)
	default:
		text = fmt.Sprintf("%s %s %s", w.leaf(kind, scope), w.word("compare"), w.scalar(p, kind, scope))
	}
	return text + pick(w.Rand, []string{"", "", " and " + plain, " or " + plain})
}

// correlated writes a subquery from its FROM on, which mostly refers to the outer columns.
func (w *writer) correlated(p place, outer []variable) (inside []variable, rest string) {
	from := w.source(p.deeper())
	if w.chance(25) {
		return from.columns, " from " + from.sql + " where " + w.condition(p.deeper(), from.columns)
	}
	return from.columns, " from " + from.sql + " where " + w.link(outer, from.columns)
}

func (w *writer) scalar(p place, kind string, outer []variable) string {
	if keys := slices.DeleteFunc(slices.Clone(outer), func(v variable) bool { return !strings.HasSuffix(v.name, ".k") }); len(keys) > 0 && w.chance(20) {
		// The keys are of one type, because Spark loses rows under a correlated LIMIT if either needs a cast.
		table := w.source(place{})
		column := pick(w.Rand, ofKind(table.columns, kind))
		return fmt.Sprintf("(select %s from %s where %s = %s%s limit 1)", column.name, table.sql, pick(w.Rand, keys).name, table.columns[0].name, w.orderBy([]variable{column}))
	}
	inside, rest := w.correlated(p, outer)
	return "(select " + w.expr("total<"+kind+">", inside, 1) + rest + ")"
}
