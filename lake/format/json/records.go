package json

import (
	"cmp"
	"errors"
	"strings"

	"tarn/dataframe/codec/jsoncodec"
	"tarn/dataframe/fault"
	"tarn/lake/format/textfile"
)

// sampleBytes is how much of a file's start is looked at for values that span lines.
const sampleBytes = 256 << 10

// spansLines reports whether a file starts as JSON with line breaks inside its values.
func (r *reader) spansLines(w *textfile.Window) bool {
	text, all := w.Sample(sampleBytes)
	s := jsoncodec.Scanner{Syntax: r.options.Syntax}
	s.Reset(text)
	spans := false
	for s.Err == nil && !s.AtEnd() {
		start := s.At
		s.Skip()
		spans = spans || strings.ContainsAny(strings.TrimSpace(s.Since(start)), "\r\n")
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
	s.Reset(text)
	for first := true; !s.AtEnd(); first = false {
		start := s.At
		kind := s.Next()
		if !first {
			if kind != jsoncodec.Object && kind != jsoncodec.Array {
				break // Spark never looks past the first value, so a stray comma does no harm.
			}
			if !k.guess {
				k.window.Notice("has more JSON after the first value of a record. As in Spark, that is not read; leave out the option multiLine to read it.")
				break
			}
			k.window.Notice("has JSON values side by side, and all were read. Spark would need each on a line of its own.")
		}
		var problem error
		if problem, err = k.value(kind, start, text); err == nil && problem != nil {
			if errors.Is(problem, jsoncodec.ErrTooDeep) {
				return k.window.Locate(start, fault.Runtime.New("", "A record cannot be read: %w.", problem))
			}
			if first {
				start = 0
			}
			return k.locate(start, k.malformed(text[start:], problem))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *walk) value(kind jsoncodec.Kind, start int, text string) (problem, err error) {
	s := k.scanner
	switch kind {
	case jsoncodec.Object:
		if k.whole && k.guess || start > 0 && strings.TrimSpace(text[:min(start, 64)]) != "" {
			text = ""
		}
		err = k.locate(start, k.object(start, text))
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
