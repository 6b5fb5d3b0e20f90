package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/lake/catalog"
)

// inTable adds a table's name to an error from the lake, which knows only its
// folder. The entry is nil for files that were read by path.
func inTable(entry *catalog.Table, err error) error {
	if err == nil || entry == nil || isPath(entry) || errors.Is(err, context.Canceled) || strings.Contains(err.Error(), quotedName(entry)) {
		return err
	}
	const opening = "\nThe table is "
	if strings.Contains(err.Error(), opening) {
		return err // A write failed in a table that it reads.
	}
	if e, ours := errors.AsType[*fault.Error](err); ours && errors.Is(e, err) {
		named := *e
		named.Message += opening + quotedName(entry) + "."
		return &named
	}
	return fmt.Errorf("in the table %s: %w", quotedName(entry), err)
}

// Scan names the table in a failure to read one of its files. Other errors
// that pass through a split are those of the query above it.
func (t *lakeTable) Scan(ctx context.Context, request table.Request) ([]table.Split, error) {
	splits, err := t.WithHidden.Scan(ctx, request)
	for i, split := range splits {
		splits[i] = func(ctx context.Context, emit table.Emit) error {
			err := split(ctx, emit)
			if strings.HasPrefix(fault.ClassOf(err), "FAILED_READ_FILE") {
				return inTable(t.entry, err)
			}
			return err
		}
	}
	return splits, inTable(t.entry, err)
}
