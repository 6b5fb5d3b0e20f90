// Package sqltest runs the SQL files in testdata through a session, and holds
// the results against the answers that record.py took from Apache Spark.
// docs/testing.md describes the format. Start at TestRecorded.
package sqltest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// knownMark starts a comment which says that Tarn gets the next statement wrong.
const knownMark = "# known failure"

// statement is one statement of a file, with what Spark answered.
type statement struct {
	line  int
	sql   string
	known bool
	// answers holds the lines of the answer under each mode's name.
	answers map[string][]string
}

// answer returns what Spark gave in a mode. A file repeats only the answers that differ.
func (s *statement) answer(mode string) []string {
	if lines, ok := s.answers[mode]; ok {
		return lines
	}
	return s.answers[""]
}

func parseFile(text string) ([]*statement, error) {
	var all []*statement
	var last *statement
	known := false
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		switch {
		case line == "" || line[0] == '#':
			known = known || strings.HasPrefix(line, knownMark)
		case strings.HasPrefix(line, "> "):
			last = &statement{line: i + 1, sql: line[2:], known: known, answers: map[string][]string{}}
			all, known = append(all, last), false
		case last != nil && strings.HasPrefix(line, "  "):
			last.sql += "\n" + line
		case last == nil || !last.addAnswer(line):
			return nil, fmt.Errorf("line %d is neither a statement, a comment nor an answer", i+1)
		}
	}
	if i := slices.IndexFunc(all, func(s *statement) bool { return s.answers[""] == nil }); i >= 0 {
		return nil, fmt.Errorf("line %d has no answer: run make record", all[i].line)
	}
	return all, nil
}

func (s *statement) addAnswer(line string) bool {
	var label string
	if rest, ok := strings.CutPrefix(line, "@"); ok {
		label, line, _ = strings.Cut(rest, " ")
	}
	mode, column, oneColumn := strings.Cut(label, ":")
	if !oneColumn {
		s.answers[mode] = append(s.answers[mode], line)
		return strings.HasPrefix(line, "= ") || strings.HasPrefix(line, "! ")
	}
	lines := slices.Clone(s.answer(mode))
	number, err := strconv.Atoi(column)
	if err != nil || number < 1 || number > len(lines) {
		return false
	}
	lines[number-1], s.answers[mode] = line, lines
	return true
}

// isOrdered reports whether the statement has an ORDER BY outside all parentheses.
func (s *statement) isOrdered() bool {
	var outer []rune
	depth := 0
	for _, r := range strings.ToLower(s.sql) {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case depth == 0:
			outer = append(outer, r)
		}
	}
	return strings.Contains(strings.Join(strings.Fields(string(outer)), " "), "order by")
}

func failed(answer []string) bool { return strings.HasPrefix(answer[0], "! ") }

// differences describes how an answer departs from the wanted one, or returns nothing.
func differences(want, got []string, ordered bool) []string {
	if failed(got) && (want[0] == "! any" || strings.HasPrefix(got[0], want[0]+" (")) {
		return nil
	}
	if len(want) != len(got) || failed(got) {
		return []string{"want " + strings.Join(want, "\n     "), "got  " + strings.Join(got, "\n     ")}
	}
	if !ordered && slices.Equal(sortedRows(want), sortedRows(got)) {
		return nil
	}
	var lines []string
	for i := range want {
		if want[i] != got[i] {
			lines = append(lines, "want "+want[i], "got  "+got[i])
		}
	}
	return lines
}

// sortedRows turns an answer's columns into the row of headings, then the other rows in order.
func sortedRows(columns []string) []string {
	var rows []string
	for _, column := range columns {
		for i, cell := range strings.Split(column, " | ") {
			if i == len(rows) {
				rows = append(rows, "")
			}
			rows[i] += cell + " | "
		}
	}
	slices.Sort(rows[1:])
	return rows
}
