package generate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
)

// column is one section of columns.txt.
type column struct {
	variable
	sqlType        string
	everyday, edge []string
}

func columnsOf(table string) []column {
	var columns []column
	sections(columnsText, func(heading string, lines [][]string) {
		if rest, ok := strings.CutPrefix(heading, table+"."); ok {
			words := strings.SplitN(rest, " ", 3)
			columns = append(columns, column{variable{words[0], words[1]}, words[2], lines[0], slices.Concat(lines[1:]...)})
		}
	})
	return columns
}

// draw returns a value, which is an edge value so many times in a hundred.
func (c column) draw(r *rand.Rand, edges int) string {
	values := c.everyday
	if r.IntN(100) < edges {
		values = c.edge
	}
	return strings.Map(func(char rune) rune {
		switch char {
		case '#':
			return '0' + r.Int32N(10)
		case '@':
			return '1' + r.Int32N(9)
		}
		return char
	}, pick(r, values))
}

func (c column) typed(value string) string { return fmt.Sprintf("cast(%s as %s)", value, c.sqlType) }

// Table is a few random rows.
type Table struct {
	Name    string
	columns []column
	// Rows holds the SQL of each value.
	Rows [][]string
}

func newTable(r *rand.Rand, name string, columns []column, rows, edges int) Table {
	t := Table{Name: name, columns: columns, Rows: make([][]string, rows)}
	for _, c := range columns {
		nulls := pick(r, []int{0, 15, 15, 30})
		for i := range t.Rows {
			value := c.draw(r, edges)
			if r.IntN(100) < nulls {
				value = "null"
			}
			t.Rows[i] = append(t.Rows[i], c.typed(value))
		}
	}
	return t
}

// View returns the statement that makes the table a temporary view.
func (t Table) View() string {
	return "create or replace temporary view " + t.Name + " as " + t.values(func(string) bool { return true })
}

// Inline returns a query for the columns of the table that the text names.
func (t Table) Inline(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if !slices.ContainsFunc(t.columns, func(c column) bool { return slices.Contains(words, c.name) }) {
		words = []string{t.columns[0].name}
	}
	return t.values(func(name string) bool { return slices.Contains(words, name) })
}

func (t Table) values(wanted func(name string) bool) string {
	list := func(text func(i int) string) string {
		var texts []string
		for i, c := range t.columns {
			if wanted(c.name) {
				texts = append(texts, text(i))
			}
		}
		return "(" + strings.Join(texts, ", ") + ")"
	}
	var rows []string
	for _, row := range t.Rows {
		rows = append(rows, list(func(i int) string { return row[i] }))
	}
	return "select * from values " + strings.Join(rows, ", ") + " v" + list(func(i int) string { return t.columns[i].name })
}
