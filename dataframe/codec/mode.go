package codec

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Mode says what becomes of a record that does not fit the schema.
type Mode uint8

// The parse modes.
const (
	Permissive Mode = iota
	DropMalformed
	FailFast
)

// Target is the columns that a decoder fills, and the rule for malformed records.
type Target struct {
	// Fields has an entry for each column.
	Fields types.Schema
	// Corrupt is the position in Fields of the corrupt-record column, or -1.
	Corrupt int
	mode    Mode
}

// NewTarget returns the Target for these columns.
func (o *Options) NewTarget(fields types.Schema) (*Target, error) {
	t := &Target{Fields: fields, Corrupt: o.CorruptIndex(fields), mode: o.Mode}
	if t.Corrupt >= 0 && fields[t.Corrupt].Type.Kind != types.KindString {
		return nil, fault.Analysis.New("INVALID_CORRUPT_RECORD_TYPE",
			"The column %s holds the text of malformed records, so it must be a STRING, not %s.", o.CorruptColumn, fields[t.Corrupt].Type.SQL())
	}
	return t, nil
}

// CorruptIndex returns the position of the corrupt-record column, or -1.
func (o *Options) CorruptIndex(fields types.Schema) int {
	return slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == o.CorruptColumn })
}

// Settle ends row number row of columns, once a decoder has put a value in each
// but the corrupt-record column. problem is nil for a sound record. Settle
// reports whether the row stays.
func (t *Target) Settle(columns []*vector.Vector, row int, record string, problem error) (bool, error) {
	switch {
	case problem == nil:
		if t.Corrupt >= 0 {
			columns[t.Corrupt].AppendNull()
		}
	case t.mode == FailFast:
		return false, Malformed(record, problem)
	case t.mode == DropMalformed:
		for _, column := range columns {
			column.Truncate(row)
		}
		return false, nil
	case t.Corrupt >= 0:
		columns[t.Corrupt].AppendString(record)
	}
	return true, nil
}

// Malformed is the error of FAILFAST mode.
func Malformed(record string, problem error) error {
	return fault.Spark.New("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
		"The record %.200q is malformed: %s. The mode is FAILFAST; PERMISSIVE gives NULLs instead.", record, problem.Error())
}
