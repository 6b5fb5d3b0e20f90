package csvcodec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"tarn/dataframe/cast"
	"tarn/dataframe/codec"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Decoder turns the fields of records into rows. It belongs to one goroutine.
type Decoder struct {
	target *codec.Target
	null   string
	steps  []step
	// width is the number of fields that a sound record has, or -1 for any.
	width int
	// problem is reused, so that a malformed record costs no allocation.
	problem mismatch
}

// step converts one field of a record.
type step struct {
	types.Field
	field int
	parse codec.Parser
	// column is the position in the output, or -1 if the value goes to spare
	// only to be checked.
	column int
	spare  *vector.Vector
}

type mismatch struct {
	step        *step
	text        string
	found, want int
}

func (m *mismatch) Error() string {
	if m.step == nil {
		return fmt.Sprintf("it has %d fields, not %d", m.found, m.want)
	}
	return fmt.Sprintf("%.60q in the column %s is not a valid %s", m.text, types.Quote(m.step.Name), m.step.Type.SQL())
}

// NewDecoder returns a Decoder that gives these columns of schema, which are those of target.
func (o *Options) NewDecoder(schema types.Schema, columns []int, target *codec.Target) *Decoder {
	// As in Spark, only the columns that a query reads can make a record
	// malformed. If it reads only the corrupt-record column, all of them can.
	checkAll := target.Corrupt >= 0 && len(columns) == 1 || strings.EqualFold(o.Settings.Conf["spark.sql.csv.parser.columnPruning.enabled"], "false")
	d := &Decoder{target: target, null: o.Null}
	corrupt := o.CorruptIndex(schema)
	for i, f := range schema {
		if i == corrupt {
			continue
		}
		s := step{Field: f, field: d.width, column: slices.Index(columns, i)}
		d.width++
		if s.column < 0 {
			if !checkAll {
				continue
			}
			s.spare = vector.Empty(f.Type)
		}
		s.parse = o.newParser(f.Type)
		d.steps = append(d.steps, s)
	}
	if len(d.steps) < d.width {
		d.width = -1
	}
	return d
}

func (o *Options) newParser(t *types.Type) codec.Parser {
	switch t.Kind {
	case types.KindString, types.KindBinary:
		return func(out *vector.Vector, text string) error {
			out.AppendString(text)
			return nil
		}
	case types.KindFloat:
		return codec.ParserOf(func(text string) (float32, bool) {
			f, ok := o.parseFloat(text, 32)
			return float32(f), ok
		})
	case types.KindDouble:
		return codec.ParserOf(func(text string) (float64, bool) { return o.parseFloat(text, 64) })
	}
	return o.NewParser(t)
}

func (o *Options) parseFloat(text string, bits int) (float64, bool) {
	switch text {
	case o.nan:
		return math.NaN(), true
	case o.positiveInf:
		return math.Inf(1), true
	case o.negativeInf:
		return math.Inf(-1), true
	}
	f, ok := cast.ParseFloat(text, bits)
	if ok && f-f != 0 {
		// A cast takes more names for these than Java's own two.
		word := strings.TrimLeft(strings.TrimSpace(text), "+-")
		ok = word == "NaN" || word == "Infinity" || word != "" && word[0] <= '9'
	}
	return f, ok
}

// Append adds a record to columns as row number row, and reports whether it stayed.
func (d *Decoder) Append(columns []*vector.Vector, row int, fields []string, record string) (bool, error) {
	var problem error
	if d.width >= 0 && len(fields) != d.width {
		d.problem, problem = mismatch{found: len(fields), want: d.width}, &d.problem
	}
	for i := range d.steps {
		s := &d.steps[i]
		out := s.spare
		if out == nil {
			out = columns[s.column]
		} else {
			out.Truncate(0)
		}
		if s.field >= len(fields) || fields[s.field] == d.null {
			out.AppendNull()
		} else if err := s.parse(out, fields[s.field]); err != nil {
			if !errors.Is(err, codec.ErrMismatch) {
				return false, err
			}
			if out.AppendNull(); problem == nil {
				d.problem, problem = mismatch{step: s, text: fields[s.field]}, &d.problem
			}
		}
	}
	return d.target.Settle(columns, row, record, problem)
}

// IgnoresFields reports whether Append needs neither a record's fields nor its text.
func (d *Decoder) IgnoresFields() bool {
	return len(d.target.Fields) == 0 && len(d.steps) == 0 && d.width < 0
}
