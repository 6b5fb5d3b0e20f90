package csv

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/codec/csvcodec"
	"tarn/dataframe/fault"
	"tarn/lake/format/textfile"
)

// How much of a file's start is looked at, and how tall a title may be.
const (
	sampleBytes   = 128 << 10
	sampleRecords = 100
	maxTitleRows  = 30
)

// singleQuoted matches a line of several fields that are all in single quotes.
var singleQuoted = regexp.MustCompile(`\A'[^'"]*'([,;\t|]'[^'"]*')+\z`)

// spacedQuotes matches a line of quoted fields with a space after each separator.
var spacedQuotes = regexp.MustCompile(`\A"[^"]*"([,;|] +"[^"]*")+\z`)

// sniff returns the dialect of the file that the window is at the start of. It
// changes only options that the user left out, and only where Spark's default
// would garble the file. width is the number of columns that the table has.
func (r *reader) sniff(w *textfile.Window, width int) (*csvcodec.Options, error) {
	d := *r.options
	d.SpanLines = !r.given.Has("multiLine")
	if !r.given.Has("escape", "charToEscapeQuoteEscaping", "unescapedQuoteHandling") {
		d.AltEscape = d.Quote
	}
	// A table of one column asks for whole lines.
	guessSeparator := !r.given.Has("sep", "delimiter") && width != 1
	if end, ok := w.Line(); ok {
		d.CRLF = d.LineSep == "" && strings.HasPrefix(w.Text()[end:], "\r\n")
		if named, found := strings.CutPrefix(w.Text()[:end], "sep="); found && len(named) == 1 && !r.given.Has("skipRows") && (guessSeparator || named == d.Separator) {
			d.Separator, guessSeparator = strings.Clone(named), false
			w.Notice(fmt.Sprintf(`starts with Excel's line sep=%s, and was read so. Spark would need that line removed, and .option("sep", %[1]q).`, named))
			w.Consume(end)
		} else if !r.given.Has("quote") && width != 1 && singleQuoted.MatchString(w.Text()[:end]) {
			if d.Quote = "'"; d.AltEscape != "" {
				d.AltEscape = d.Quote
			}
			w.Notice(`has its fields in single quotes, and was read so. Spark would need .option("quote", "'").`)
		} else if !r.given.Has("ignoreLeadingWhiteSpace", "quote") && width != 1 && spacedQuotes.MatchString(w.Text()[:end]) {
			d.TrimLeading = true
			w.Notice(`has spaces before its quoted fields, and was read so. Spark would need .option("ignoreLeadingWhiteSpace", True).`)
		}
	}
	text, all := w.Sample(sampleBytes)
	s := takeSample(d, text, all)
	if guessSeparator {
		var err error
		if s, err = chooseSeparator(w, s, text, all, width); err != nil {
			return nil, err
		}
	}
	if rows := s.titleRows(); rows > 0 && !r.given.Has("skipRows", "mode") && (width == unknownWidth || d.Header && width == s.rows[rows].fields) {
		return nil, s.titleError(w, text, rows)
	}
	if d.Separator != s.dialect.Separator {
		d.Separator = s.dialect.Separator
		w.Notice(fmt.Sprintf(`has %q between its fields, and was read so. Spark would need .option("sep", %[1]q).`, d.Separator))
	}
	if width > 1 && len(s.rows) > 0 && !slices.ContainsFunc(s.rows, func(row sampleRow) bool { return row.fields > 1 }) {
		w.Notice(fmt.Sprintf(`has one field a line when divided by %q, but the table has %d columns, so the others are NULL. Check .option("sep", …) and .option("quote", …).`, d.Separator, width))
	}
	if s.doubledQuotes {
		// In such a file a backslash is an ordinary character.
		d.Escape, d.AltEscape = d.AltEscape, d.Escape
		w.Notice(doubledQuotesNotice(d.Quote))
	}
	return &d, nil
}

func doubledQuotesNotice(quote string) string {
	return fmt.Sprintf(`doubles the quotes inside its fields, and was read so. Spark would need .option("escape", %q).`, quote)
}

// sample is the shape of a file's first records in one dialect.
type sample struct {
	dialect       csvcodec.Options
	rows          []sampleRow
	doubledQuotes bool
}

type sampleRow struct {
	offset int
	// fields counts them all, filled those that are not empty, and words those
	// that are not numbers either.
	fields, filled, words int
	startsFilled          bool
}

func takeSample(dialect csvcodec.Options, text string, all bool) *sample {
	s := &sample{dialect: dialect}
	t := csvcodec.Tokenizer{Options: &s.dialect}
	for at := 0; at < len(text) && len(s.rows) < sampleRecords; {
		rest := text[at:]
		end := strings.IndexAny(rest, "\r\n")
		if dialect.LineSep != "" {
			end = strings.Index(rest, dialect.LineSep)
		}
		if end < 0 && all {
			end = len(rest)
		}
		if end >= 0 && !isNoRecord(rest[:end], t.Options) {
			// The real read will report a record that passes a limit.
			if end, _ = t.Split(rest, end, all); end >= 0 {
				s.add(at, &t)
			}
		}
		if end < 0 {
			break
		}
		at += end + max(1, len(dialect.LineSep))
	}
	return s
}

func (s *sample) add(offset int, t *csvcodec.Tokenizer) {
	row := sampleRow{offset: offset, fields: len(t.Fields), startsFilled: t.Fields[0] != t.Null}
	for _, field := range t.Fields {
		if field != t.Null && field != "" {
			row.filled++
			if _, isNumber := cast.ParseFloat(field, 64); !isNumber {
				row.words++
			}
		}
	}
	s.rows, s.doubledQuotes = append(s.rows, row), s.doubledQuotes || t.UsedAltEscape
}

// agreement returns the share of the rows from first on that have as many
// fields as that one. One field is no sign of a table, and gives 0.
func (s *sample) agreement(first int) float64 {
	if first >= len(s.rows) || s.rows[first].fields < 2 {
		return 0
	}
	same := 0
	for _, row := range s.rows[first:] {
		if row.fields == s.rows[first].fields {
			same++
		}
	}
	return float64(same) / float64(len(s.rows)-first)
}

// titleRows counts the records that stand above the table, like a report's title.
func (s *sample) titleRows() int {
	widest, fullest := 0, 0
	for first, row := range s.rows[:min(max(len(s.rows)-1, 0), maxTitleRows)] {
		if first > 0 && s.agreement(first) > 0.75 {
			narrow := 2*widest <= row.fields || widest < row.fields && row.words == row.fields && row.filled > fullest && s.rows[first+1].words < row.words
			// A spreadsheet pads its title with empty fields.
			padded := s.dialect.Header && 2*fullest <= row.fields && (s.rows[0].startsFilled || s.rows[0].filled == 0) &&
				row.filled == row.fields && row.words == row.fields
			if narrow || padded {
				return first
			}
		}
		widest, fullest = max(widest, row.fields), max(fullest, row.filled)
	}
	return 0
}

func (s *sample) titleError(w *textfile.Window, text string, rows int) error {
	above := text[:s.rows[rows].offset]
	lines := strings.Count(above, "\n") + strings.Count(above, "\r") - strings.Count(above, "\r\n")
	if s.dialect.LineSep != "" {
		lines = strings.Count(above, s.dialect.LineSep)
	}
	return w.Locate(s.rows[0].offset, fault.Runtime.New("MALFORMED_CSV_RECORD",
		`%.60q looks like a title: a table of %d columns, with %q between them, starts on line %d. `+
			`Set .option("skipRows", %d) to start there, or .option("skipRows", 0) to read from the top as Spark does.`,
		strings.TrimSpace(above), s.rows[rows].fields, s.dialect.Separator, lines+1, lines))
}

// The characters that files are divided by. A rare one is more often part of a value.
const (
	usualSeparators = ";\t|"
	rareSeparators  = "~^¦§\x01\x1f"
)

// otherSeparators returns a sample for each separator but the comma under which the text looks like a table.
func otherSeparators(commas *sample, text string, all bool, width int) (fitting []*sample) {
	try := func(separator string) *sample {
		dialect := commas.dialect
		dialect.Separator = separator
		if s := takeSample(dialect, text, all); s.score() > 0.5 {
			return s
		}
		return nil
	}
	for _, mark := range usualSeparators + rareSeparators {
		separator, rare := string(mark), strings.ContainsRune(rareSeparators, mark)
		if !strings.Contains(text, separator) || rare && commas.score() > 0.5 {
			continue
		}
		readings := []*sample{try(separator)}
		run := runAround(text, separator)
		// With no header or schema to go by, a||b may as well hold an empty column.
		doubled := strings.Trim(run, separator) == ""
		if run != separator && (!doubled || readings[0] == nil || readings[0].width() != width) {
			either := doubled && !commas.dialect.Header && width == unknownWidth
			if s := try(run); s != nil && either {
				readings = append(readings, s)
			} else if s != nil {
				readings[0] = s
			}
		}
		for _, s := range readings {
			if s != nil && (!rare || mark < ' ' || s.width() > 2 || s.width() == width) &&
				!slices.ContainsFunc(fitting, func(old *sample) bool { return old.dialect.Separator == s.dialect.Separator }) {
				fitting = append(fitting, s)
			}
		}
	}
	return fitting
}

// runAround returns a separator such as || or |~|, if the first line that has mark has it only so. Otherwise it returns mark.
func runAround(text, mark string) string {
	const marks = usualSeparators + rareSeparators
	before, after, _ := strings.Cut(text, mark)
	rest := strings.TrimLeft(after, marks)
	run := text[len(strings.TrimRight(before, marks)) : len(text)-len(rest)]
	if end := strings.IndexAny(rest, "\r\n"); end >= 0 {
		rest = rest[:end]
	}
	// Marks at the end of a line are a spreadsheet's empty cells.
	if rest == "" || strings.Contains(strings.ReplaceAll(rest, run, ""), mark) {
		return mark
	}
	return strings.Clone(run)
}

// chooseSeparator returns the sample under the separator that fits. The comma stands unless another is plainly better.
func chooseSeparator(w *textfile.Window, commas *sample, text string, all bool, width int) (*sample, error) {
	fitting := otherSeparators(commas, text, all, width)
	if len(fitting) == 0 {
		return commas, nil
	}
	slices.SortStableFunc(fitting, func(a, b *sample) int { return cmp.Compare(b.score(), a.score()) })
	best, rival := fitting[0], commas
	if len(fitting) > 1 && fitting[1].score() > commas.score() {
		rival = fitting[1]
	}
	switch {
	case best.score() > rival.score():
		return best, nil
	case best.score() < rival.score(), rival == commas && best.width() <= commas.width() && !decimalCommas(text, best.dialect.Separator):
		return commas, nil
	}
	return nil, w.Locate(best.rows[0].offset, fault.Runtime.New("MALFORMED_CSV_RECORD",
		`The fields could be set apart by %q (%d columns) or by %q (%d columns). Say which, as in .option("sep", %[1]q).`,
		best.dialect.Separator, best.width(), rival.dialect.Separator, rival.width()))
}

// score says how much the sample looks like a table, from 0 to 1. One that
// starts at the top beats one that starts below a title.
func (s *sample) score() float64 {
	if rows := s.titleRows(); rows > 0 {
		return 0.75 * s.agreement(rows)
	}
	return s.agreement(0)
}

func (s *sample) width() int { return s.rows[s.titleRows()].fields }

// decimalCommas reports whether each comma in the first line is the only one in a number.
func decimalCommas(text, separator string) bool {
	line, _, _ := strings.Cut(text, "\n")
	for field := range strings.SplitSeq(line, separator) {
		if _, isNumber := cast.ParseFloat(strings.Replace(field, ",", ".", 1), 64); !isNumber && strings.Contains(field, ",") {
			return false
		}
	}
	return true
}
