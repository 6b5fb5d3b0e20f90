package delta

import (
	"time"
	"unicode/utf8"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// valueText is row 0 of v as a cast to STRING gives it in UTC.
func valueText(v *vector.Vector) string {
	return string(cast.AppendText(nil, v, 0, calendar.NewZone(time.UTC)))
}

// partitionText returns a value as the log holds it.
func partitionText(v *vector.Vector) (*string, error) {
	if v.IsNull(0) {
		return nil, nil
	}
	text := valueText(v)
	switch {
	case text == "":
		return nil, nil
	case !utf8.ValidString(text):
		return nil, fault.Runtime.New("DELTA_PARTITION_COLUMN_CAST_FAILED", "The partition value %q is not UTF-8, so a Delta log cannot hold it.", text)
	case v.Type.Kind == types.KindTimestamp:
		// Without the Z, a reader would take it to be in its own zone.
		text = time.UnixMicro(v.Int(0)).UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	return &text, nil
}

// partitionColumn returns one partition column's value in each file.
func partitionColumn(files []*File, field types.Field, settings *types.Settings) (*vector.Vector, error) {
	values, parse := vector.Empty(field.Type), cast.NewParser(field.Type, settings)
	for _, file := range files {
		if text := file.PartitionValues[field.Name]; text == nil || *text == "" {
			values.AppendNull()
		} else if !parse(values, *text) {
			return nil, fault.Runtime.New("DELTA_PARTITION_COLUMN_CAST_FAILED",
				"The log gives %s the value %q for the partition column %s, which is not a %s.", file.Path, *text, types.Quote(field.Name), field.Type.SQL())
		}
	}
	return values, nil
}

// partitionKey returns text that two files share only if they are in one partition, however it was spelled.
func (l *layout) partitionKey(file *File, settings *types.Settings) (string, error) {
	key := ""
	for _, field := range l.physical(l.logical.Select(l.partitions)) {
		value, err := partitionColumn([]*File{file}, field, settings)
		if err != nil {
			return "", err
		}
		if key += "\x00"; !value.IsNull(0) {
			key += valueText(value)
		}
	}
	return key, nil
}
