package catalog

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/lake/store"
)

// Inside returns the tables that lie below a folder, other than in its partitions,
// where a table is only another name for some of the folder's own rows.
func (c *Catalog) Inside(ctx context.Context, folder store.Path) (inside []*Table, err error) {
	if entry, err := folder.Stat(ctx); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil || !entry.IsDir {
		return nil, err
	}
	// Most folders have no such subfolder, which saves reading the whole catalog.
	folders, err := subfolders(ctx, folder)
	folders = slices.DeleteFunc(folders, func(sub store.Path) bool { return sub.Base() == "_change_data" })
	if err != nil || len(folders) == 0 {
		return nil, err
	}
	databases, err := c.Databases(ctx)
	if err != nil {
		return nil, err
	}
	for _, database := range databases {
		tables, err := c.Tables(ctx, database.Name)
		if err != nil && fault.ClassOf(err) != "SCHEMA_NOT_FOUND" {
			return nil, err
		}
		for _, t := range tables {
			if slices.ContainsFunc(folders, func(sub store.Path) bool { _, below := t.Location.Within(sub); return below }) {
				inside = append(inside, t)
			}
		}
	}
	return inside, nil
}

// CheckAlone must pass before a table's folder is deleted or moved, which would take the tables inside it too.
func (c *Catalog) CheckAlone(ctx context.Context, t *Table) error {
	inside, err := c.Inside(ctx, t.Location)
	if len(inside) == 0 {
		return err
	}
	return fault.Analysis.New("UNSUPPORTED_FEATURE.TABLE_OPERATION",
		"The folder of %s also holds the table %s, at %s, which would lose its files. Copy that table elsewhere if you need it, and drop it first.",
		types.Quote(t.Database, t.Name), types.Quote(inside[0].Database, inside[0].Name), inside[0].Location)
}

// CheckOverwrite refuses a folder above a managed table, or above one that is known only by its folder.
// An external table does not count: a notebook that is run again overwrites a folder, and then fills what is below it.
func (c *Catalog) CheckOverwrite(ctx context.Context, folder store.Path) error {
	// A folder that holds the whole lake is refused for that, and not for one table in it.
	if err := folder.CheckRemovable(); err != nil {
		return err
	}
	inside, err := c.Inside(ctx, folder)
	for _, t := range inside {
		if t.Kind == Managed || t.Discovered {
			return fault.Analysis.New("UNSUPPORTED_OVERWRITE.PATH",
				"Tarn will not overwrite %s, because that would take the table %s (%s). Write to a folder of its own.", folder, types.Quote(t.Database, t.Name), t.Location)
		}
	}
	return err
}
