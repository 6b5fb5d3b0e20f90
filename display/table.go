// Package display turns rows into the MIME bundles that a notebook shows. Start at Table.
package display

import (
	_ "embed"
	"fmt"
	"html"
	"html/template"
	"strings"
	"unicode/utf8"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
	"tarn/kernel"
)

const (
	// MaxRows is the most rows that a table shows. Give Table one more, if there is one, and it says that it is cut.
	MaxRows = 1000
	// maxValueBytes and maxTableBytes keep huge values and very wide tables from swelling a notebook.
	maxValueBytes = 2000
	maxTableBytes = 2 << 20
	// maxPadding keeps one long value from widening every line of the text form.
	maxPadding = 40
)

//go:embed table.html
var tableTemplate string

// Table is a result, ready to show.
type Table struct {
	schema types.Schema
	rows   [][]value
	// cut says that there are more rows, and shortened that some value is not whole.
	cut, shortened bool
}

type value struct {
	text string
	null bool
}

// NewTable formats the first rows of a result as Spark's show() would, with timestamps in zone.
func NewTable(schema types.Schema, batches []*vector.Batch, zone *calendar.Zone) *Table {
	t := &Table{schema: schema}
	var text []byte
	size := 0
	for _, batch := range batches {
		for i := range batch.Len {
			if t.cut = len(t.rows) == MaxRows || size > maxTableBytes; t.cut {
				return t
			}
			row := make([]value, len(schema))
			for c, column := range batch.Columns {
				text = cast.AppendShown(text[:0], column, i, zone)
				row[c] = value{text: t.shorten(text), null: column.IsNull(i)}
				size += len(row[c].text)
			}
			t.rows = append(t.rows, row)
		}
	}
	return t
}

func (t *Table) shorten(text []byte) string {
	if len(text) <= maxValueBytes {
		return strings.ToValidUTF8(string(text), "\uFFFD")
	}
	t.shortened = true
	return strings.ToValidUTF8(string(text[:maxValueBytes]), "") + "…"
}

// Bundle returns the table as HTML, with Text for front ends that have none.
func (t *Table) Bundle() (kernel.Bundle, error) {
	page, err := template.New("table").Parse(tableTemplate)
	if err != nil {
		return nil, err
	}
	var markup strings.Builder
	err = page.Execute(&markup, map[string]any{"Columns": t.schema, "Rows": t.rowsHTML(), "Caption": t.caption()})
	return kernel.Bundle{"text/html": markup.String(), "text/plain": t.Text()}, err
}

// rowsHTML bypasses the template, which takes microseconds for each value.
func (t *Table) rowsHTML() template.HTML {
	var out strings.Builder
	for _, row := range t.rows {
		out.WriteString("<tr>")
		for c, v := range row {
			open := "<td>"
			if t.schema[c].Type.IsNumeric() {
				open = `<td class="number">`
			}
			if v.null {
				// An element, so that NULL differs from the text "NULL" even where styles are stripped.
				out.WriteString(open + "<i>NULL</i></td>")
			} else {
				out.WriteString(open + html.EscapeString(v.text) + "</td>")
			}
		}
		out.WriteString("</tr>\n")
	}
	return template.HTML(out.String())
}

func (t *Table) caption() string {
	count := fmt.Sprint(len(t.rows))
	if len(t.rows) >= 1000 {
		count = fmt.Sprintf("%d,%03d", len(t.rows)/1000, len(t.rows)%1000)
	}
	caption := count + " rows"
	if len(t.rows) == 1 {
		caption = "1 row"
	}
	if t.cut {
		caption = "Showing only the first " + caption + "; there are more"
	}
	if t.shortened {
		caption += ". Long values are cut at …"
	}
	return caption
}

// Text returns the table in aligned columns.
func (t *Table) Text() string {
	visible := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\b", `\b`, "\x1b", `\e`)
	lines := make([][]string, 2, len(t.rows)+2)
	for _, name := range t.schema.Names() {
		lines[0] = append(lines[0], visible.Replace(name))
	}
	for _, row := range t.rows {
		line := make([]string, len(row))
		for c, v := range row {
			line[c] = visible.Replace(v.text)
		}
		lines = append(lines, line)
	}
	widths := make([]int, len(t.schema))
	for _, line := range lines {
		for c, text := range line {
			widths[c] = max(widths[c], min(utf8.RuneCountInString(text), maxPadding))
		}
	}
	for _, width := range widths {
		lines[1] = append(lines[1], strings.Repeat("-", width))
	}
	var out strings.Builder
	for _, line := range lines {
		for c, text := range line {
			if c > 0 {
				out.WriteString("  ")
			}
			padding := strings.Repeat(" ", max(widths[c]-utf8.RuneCountInString(text), 0))
			switch {
			case t.schema[c].Type.IsNumeric():
				out.WriteString(padding + text)
			case c == len(line)-1:
				out.WriteString(text)
			default:
				out.WriteString(text + padding)
			}
		}
		out.WriteByte('\n')
	}
	return out.String() + "(" + t.caption() + ")"
}
