package delta

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"tarn/dataframe/fault"
)

// Change is what one commit did to a table's rows. Compaction is left out.
type Change struct {
	Added []*File
	// Removed is the path of one file whose rows were taken away, or "".
	Removed string
}

// Change returns what a commit did. It fails if the commit is gone, or if it
// gave the table other columns than the reader has.
func (r *Reader) Change(ctx context.Context, version int64) (Change, error) {
	opened := r.opened
	actions, err := opened.log.readCommit(ctx, version)
	if err != nil {
		return Change{}, err
	}
	var change Change
	for _, a := range actions {
		switch {
		case a.Add != nil && a.Add.DataChange:
			change.Added = append(change.Added, a.Add)
		case a.Remove != nil && a.Remove.DataChange:
			change.Removed = a.Remove.Path
		case a.Protocol != nil:
			err = a.Protocol.checkReadable(opened.log.folder)
		case a.Metadata != nil:
			err = r.checkColumns(a.Metadata, version)
		}
		if err != nil {
			return Change{}, err
		}
	}
	return change, nil
}

// HasStreamedRows reports whether the table has rows, and a streaming query has
// written to it. Such a query commits under its id, which is a UUID.
func (s *Snapshot) HasStreamedRows(ctx context.Context) (bool, error) {
	for app := range s.transactions {
		if uuid.Validate(app) == nil {
			files, err := s.Files(ctx)
			return len(files) > 0, err
		}
	}
	return false, nil
}

// CheckReads fails if the reader cannot read the files of another snapshot.
func (r *Reader) CheckReads(other *Snapshot) error {
	return r.checkColumns(other.metadata, other.Version)
}

// checkColumns lets a version have fewer columns than the reader only if it is
// the older, since a column added later would be dropped in silence.
func (r *Reader) checkColumns(m *metadata, version int64) error {
	opened := r.opened
	then, err := newLayout(m, opened.protocol)
	if err != nil {
		return opened.log.damaged(opened.log.commitFile(version), err)
	}
	ours, theirs := opened.layout.rowType(), then.rowType()
	if slices.Equal(m.PartitionColumns, opened.metadata.PartitionColumns) && stillHolds(theirs.AsNullable(), ours.AsNullable()) &&
		(version <= opened.Version || stillHolds(ours, theirs)) {
		return nil
	}
	return fault.Spark.New("DELTA_SCHEMA_CHANGED_WITH_VERSION",
		"At version %d the Delta table at %s is %s partitioned by %v, and this stream reads %s partitioned by %v. "+
			"If columns were only added, define the stream again and restart it; otherwise it needs a new checkpoint.",
		version, opened.log.folder, theirs, m.PartitionColumns, ours, opened.metadata.PartitionColumns)
}
