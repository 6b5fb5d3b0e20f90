package catalog

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/lake/store"
)

// Kind says who owns a table's data.
type Kind string

// The kinds, as Spark spells them.
const (
	Managed  Kind = "MANAGED"  // dropping the table deletes its data
	External Kind = "EXTERNAL" // the data outlives the table
	View     Kind = "VIEW"
)

// Table is a table or a view. For a Delta table, the log at Location has the
// last word on the schema, partitions, properties and comment.
type Table struct {
	Database    string            `json:"-"`
	Name        string            `json:"-"`
	Kind        Kind              `json:"kind"`
	Format      string            `json:"format,omitempty"`
	Location    store.Path        `json:"-"`
	Schema      types.Schema      `json:"schema,omitempty"`
	PartitionBy []string          `json:"partitionBy,omitempty"`
	Options     table.Options     `json:"options,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Comment     string            `json:"comment,omitempty"`
	// Dropped names the folders and files, under Location, of an external table's dropped partitions.
	Dropped []string `json:"dropped,omitempty"`
	// ViewText is a view's query, whose bare names are looked up in ViewDatabase.
	ViewText     string `json:"viewText,omitempty"`
	ViewDatabase string `json:"viewDatabase,omitempty"`
	// Created is filled in when the table is first stored.
	Created time.Time `json:"created"`
}

type tableEntry struct {
	stored
	Table
}

func (c *Catalog) tableFile(database, name string) store.Path {
	return c.root.Join(strings.ToLower(database), strings.ToLower(name)+entrySuffix)
}

// Tables lists a database's tables and views, by name.
func (c *Catalog) Tables(ctx context.Context, database string) ([]*Table, error) {
	found, err := c.Database(ctx, database)
	if err != nil {
		return nil, err
	}
	names, err := entryNames(ctx, c.root.Join(found.Name))
	if err != nil {
		return nil, err
	}
	return loadAll(names, func(name string) (*Table, error) { return c.Table(ctx, database, name) })
}

// Table returns a table or a view, or nil if there is none.
func (c *Catalog) Table(ctx context.Context, database, name string) (*Table, error) {
	if !validName.MatchString(database) || !validName.MatchString(name) {
		return nil, nil
	}
	var entry tableEntry
	found, err := c.load(ctx, c.tableFile(database, name), &entry, &entry.Location)
	if !found {
		return nil, err
	}
	entry.Database, entry.Name = strings.ToLower(database), strings.ToLower(name)
	return &entry.Table, nil
}

// ManagedLocation returns the folder that a managed table of this name gets.
func (c *Catalog) ManagedLocation(ctx context.Context, database, name string) (store.Path, error) {
	if err := checkName(name); err != nil {
		return store.Path{}, err
	}
	found, err := c.Database(ctx, database)
	if err != nil {
		return store.Path{}, err
	}
	return found.Location.Join(strings.ToLower(name)), nil
}

// CreateTable records a table whose data, if any, is already written.
func (c *Catalog) CreateTable(ctx context.Context, t *Table) error {
	err := c.saveTable(ctx, t, c.tableFile(t.Database, t.Name).PutIfAbsent)
	if errors.Is(err, fs.ErrExist) {
		return fault.Analysis.New("TABLE_OR_VIEW_ALREADY_EXISTS",
			"The table or view %s already exists. Choose another name, drop or replace it, or add IF NOT EXISTS.", types.Quote(t.Database, t.Name))
	}
	return err
}

// ReplaceTable records a table over any of its name. It touches no data.
func (c *Catalog) ReplaceTable(ctx context.Context, t *Table) error {
	return c.saveTable(ctx, t, c.tableFile(t.Database, t.Name).Replace)
}

func (c *Catalog) saveTable(ctx context.Context, t *Table, put func(context.Context, []byte) error) error {
	if _, err := c.ManagedLocation(ctx, t.Database, t.Name); err != nil {
		return err
	}
	if err := t.CheckNoSecrets(); err != nil {
		return err
	}
	entry := tableEntry{stored{formatVersion, t.Location.Portable()}, *t}
	if entry.Created.IsZero() {
		entry.Created = time.Now().UTC().Truncate(time.Second)
	}
	return save(ctx, entry, put)
}

// DropTable forgets a table, and deletes the data of a managed one. The data
// goes first, so that a drop that was cut short can be run again.
func (c *Catalog) DropTable(ctx context.Context, t *Table) error {
	if t.Kind == Managed {
		if err := t.Location.DeleteAll(ctx); err != nil {
			return err
		}
	}
	return c.tableFile(t.Database, t.Name).DeleteAll(ctx)
}
