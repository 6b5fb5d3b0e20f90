// Package show lays rows out as DataFrame.show() does, to the character. Start at Text.
package show

import (
	"fmt"
	"html"
	"strings"
	"time"
	"unicode/utf16"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Options are the arguments of show().
type Options struct {
	// Rows is the most rows to show. Pass one more, so that the text can say it is cut.
	Rows int
	// Truncate, if positive, is the widest cell, and aligns cells to the right.
	Truncate int
	Vertical bool
	Zone     *time.Location
}

// Text returns what show() prints, less the newline that print adds.
func Text(schema types.Schema, batches []*vector.Batch, options Options) string {
	rows, cut := cells(schema, batches, options)
	var out strings.Builder
	if options.Vertical {
		writeRecords(&out, rows)
	} else {
		writeGrid(&out, rows, options.Truncate > 0)
	}
	if options.Vertical && len(rows) == 1 {
		out.WriteString("(0 rows)")
	} else if cut {
		out.WriteString(footer(options.Rows))
	}
	return out.String()
}

// HTML returns the table of a DataFrame's _repr_html_.
func HTML(schema types.Schema, batches []*vector.Batch, options Options) string {
	rows, cut := cells(schema, batches, options)
	var out strings.Builder
	out.WriteString("<table border='1'>\n")
	tag := "th"
	for _, row := range rows {
		out.WriteString("<tr>")
		for _, cell := range row {
			fmt.Fprintf(&out, "<%s>%s</%[1]s>", tag, html.EscapeString(cell))
		}
		out.WriteString("</tr>\n")
		tag = "td"
	}
	out.WriteString("</table>\n")
	if cut {
		out.WriteString(footer(options.Rows) + "\n")
	}
	return out.String()
}

func footer(rows int) string {
	if rows == 1 {
		return "only showing top 1 row"
	}
	return fmt.Sprintf("only showing top %d rows", rows)
}

// cells returns the header and the rows as text, and whether rows were left out.
func cells(schema types.Schema, batches []*vector.Batch, options Options) (rows [][]string, cut bool) {
	escape := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\f", `\f`, "\b", `\b`, "\v", `\v`, "\a", `\a`)
	header := schema.Names()
	for i, name := range header {
		header[i] = escape.Replace(name)
	}
	rows = append(rows, header)
	zone := calendar.NewZone(options.Zone)
	var text []byte
	for _, b := range batches {
		for i := range b.Len {
			if len(rows) > options.Rows {
				return rows, true
			}
			row := make([]string, len(b.Columns))
			for c, column := range b.Columns {
				text = cast.AppendShown(text[:0], column, i, zone)
				row[c] = shorten(escape.Replace(string(text)), options.Truncate)
			}
			rows = append(rows, row)
		}
	}
	return rows, false
}

// shorten counts in UTF-16 units, as Java does.
func shorten(cell string, limit int) string {
	if limit <= 0 || len(cell) <= limit {
		return cell
	}
	units := utf16.Encode([]rune(cell))
	if len(units) <= limit {
		return cell
	}
	dots := ""
	if limit >= 4 {
		limit, dots = limit-3, "..."
	}
	if last := units[limit-1]; last >= 0xD800 && last < 0xDC00 {
		units[limit-1] = '?' // Java's spelling of half a pair
	}
	return string(utf16.Decode(units[:limit])) + dots
}

// width is the columns that Spark takes text to fill.
func width(text string) int {
	total := 0
	for _, r := range text {
		total++
		if r >= 0x1100 && isDouble(r) {
			total++
		}
	}
	return total
}

func isDouble(r rune) bool {
	for _, span := range [...][2]rune{
		{0x1100, 0x115F}, {0x2E80, 0xA4CF}, {0xAC00, 0xD7A3}, {0xF900, 0xFAFF}, {0xFE10, 0xFE19},
		{0xFE30, 0xFE6F}, {0xFF00, 0xFF60}, {0xFFE0, 0xFFE6}, {0x10000, 0x10FFFF},
	} {
		if r >= span[0] && r <= span[1] {
			return true
		}
	}
	return false
}

func padding(text string, to int) string { return strings.Repeat(" ", max(to-width(text), 0)) }

const leastWidth = 3

func writeGrid(out *strings.Builder, rows [][]string, alignRight bool) {
	widths, dashes := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for c := range widths {
		widths[c] = leastWidth
		for _, row := range rows {
			widths[c] = max(widths[c], width(row[c]))
		}
		dashes[c] = strings.Repeat("-", widths[c])
	}
	rule := "+" + strings.Join(dashes, "+") + "+\n"
	out.WriteString(rule)
	for i, row := range rows {
		for c, cell := range row {
			if alignRight {
				row[c] = padding(cell, widths[c]) + cell
			} else {
				row[c] = cell + padding(cell, widths[c])
			}
		}
		out.WriteString("|" + strings.Join(row, "|") + "|\n")
		if i == 0 {
			out.WriteString(rule)
		}
	}
	out.WriteString(rule)
}

func writeRecords(out *strings.Builder, rows [][]string) {
	names, nameWidth, valueWidth := rows[0], leastWidth, leastWidth
	for c, name := range names {
		nameWidth = max(nameWidth, width(name))
		for _, row := range rows[1:] {
			valueWidth = max(valueWidth, width(row[c]))
		}
	}
	for i, row := range rows[1:] {
		title := fmt.Sprintf("-RECORD %d", i)
		out.WriteString(title + strings.Repeat("-", max(nameWidth+valueWidth+5-len(title), 0)) + "\n")
		for c, cell := range row {
			out.WriteString(" " + names[c] + padding(names[c], nameWidth) + " | " + cell + padding(cell, valueWidth) + " \n")
		}
	}
}
