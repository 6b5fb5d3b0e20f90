package json

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"tarn/dataframe/codec/jsoncodec"
	"tarn/dataframe/fault"
	"tarn/lake/format/textfile"
)

// sampleBytes is how much of a file's start is looked at for values that span lines.
const sampleBytes = 256 << 10

// prettyStart finds a lone bracket and then an indented line, below any lines
// that start no JSON. Only a pretty-printer writes that, even if the rest is broken.
var prettyStart = regexp.MustCompile(`\A([^\[{\n].*\n|\n){0,20}[\[{]\r?\n[ \t]`)

// spansLines reports whether a file starts as JSON with line breaks inside its values.
func (r *reader) spansLines(w *textfile.Window) bool {
	text, all := w.Sample(sampleBytes)
	if prettyStart.MatchString(text) {
		return true
	}
	s := jsoncodec.Scanner{Syntax: r.options.Syntax}
	s.Reset(text)
	spans := false
	for s.Err == nil && !s.AtEnd() {
		start := s.At
		s.Skip()
		spans = spans || strings.ContainsAny(strings.TrimSpace(s.Since(start)), "\r\n")
		s.SkipComma()
	}
	return spans && (s.Err == nil || !all && errors.Is(s.Err, jsoncodec.ErrCut))
}

// visitor is what reading and inference each do with a file's records.
type visitor interface {
	// object takes the object that the scanner is at, which starts at offset
	// start. If the scanner then has an error, it must have kept nothing of it.
	// line is the record's text, or "" if that is just the object.
	object(start int, line string) error
	// malformed takes a text that gives no object.
	malformed(text string, problem error) error
}

// walk finds the records of one piece.
type walk struct {
	*reader
	visitor
	window  *textfile.Window
	scanner *jsoncodec.Scanner
	// whole takes the file as one text, where otherwise each line is one.
	whole bool
}

func (k *walk) run() error {
	w := k.window
	if k.whole {
		text, err := w.Rest()
		if err != nil {
			return err
		}
		return k.text(text)
	}
	for end, ok := w.Line(); ok; end, ok = w.Line() {
		if err := k.text(w.Text()[:end]); err != nil {
			return err
		}
		w.Consume(end)
	}
	return w.Err()
}

// text takes the records of a line or a document: an object, or an array of them.
func (k *walk) text(text string) error {
	text, err := k.window.Valid(text)
	if err != nil {
		return err
	}
	s := k.scanner
	// Where the layout was only guessed, a fault must not turn all the rest into one malformed record.
	strict := k.whole && k.guess
	s.Reset(text)
	for record := text; !s.AtEnd(); record = "" {
		start, kind := s.At, s.Next()
		if record == "" && !strict {
			if kind != jsoncodec.Object && kind != jsoncodec.Array {
				break // Spark never looks past the first value.
			}
			if !k.guess {
				k.window.Notice("has more JSON after the first value of a record. As in Spark, that is not read; leave out the option multiLine to read it.")
				break
			}
			k.window.Notice("has JSON values side by side, and all were read. Spark would need each on a line of its own.")
		}
		if strict {
			record = ""
		}
		problem, err := k.value(kind, start, record)
		switch {
		case err != nil:
			return err
		case errors.Is(problem, jsoncodec.ErrTooDeep):
			return k.window.Locate(s.ErrAt, fault.Runtime.New("EXCEED_LIMIT_LENGTH", "A record cannot be read: %w.", problem))
		case strict && s.Err != nil:
			return k.window.Locate(s.ErrAt, fault.Runtime.New("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
				`The file starts as JSON that runs over several lines, but here %w. `+
					`Mend it, set .option("allowComments", True) for a comment, or set .option("multiLine", False) to take each line as a record.`, problem))
		case problem != nil:
			if err := k.locate(start, k.malformed(cmp.Or(record, s.Since(start)), problem)); err != nil || record != "" {
				return err
			}
		}
		s.SkipComma()
	}
	return nil
}

func (k *walk) value(kind jsoncodec.Kind, start int, record string) (problem, err error) {
	s := k.scanner
	switch kind {
	case jsoncodec.Object:
		err = k.locate(start, k.object(start, record))
		return s.Err, err
	case jsoncodec.Array:
		// No row may be emitted before the whole array is known to be sound.
		for s.Open(); s.Element(); s.Skip() {
			if s.Next() != jsoncodec.Object {
				problem = jsoncodec.ErrNotObject
			}
		}
		if s.Err != nil || problem != nil {
			return cmp.Or(s.Err, problem), nil
		}
		s.At = start
		for s.Open(); err == nil && s.Element(); {
			s.Next()
			start = s.At
			err = k.locate(start, k.object(start, ""))
		}
		return nil, err
	}
	s.Skip()
	return cmp.Or(s.Err, jsoncodec.ErrNotObject), nil
}

// recordError marks an error that is about the record at hand, unlike one from emitting a batch.
type recordError struct{ error }

func (k *walk) locate(at int, err error) error {
	if about, ok := errors.AsType[recordError](err); ok {
		return k.window.Locate(at, about.error)
	}
	return err
}
