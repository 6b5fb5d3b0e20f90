package syntax

import "tarn/dataframe/types"

// AlterTable is ALTER TABLE, ALTER VIEW, and the statements that are other
// spellings of a change: COMMENT ON, MSCK REPAIR TABLE and ANALYZE TABLE.
type AlterTable struct {
	Name   []string
	View   bool
	Change TableChange
}

// AlterDatabase is ALTER DATABASE or COMMENT ON DATABASE. It makes one change.
type AlterDatabase struct {
	Name []string
	// Change is a SetProperties, an UnsetProperties or a SetLocation.
	Change TableChange
}

// TableChange is what an AlterTable does. A column's name has several parts if it is a field of a struct.
type TableChange interface{ tableChange() }

// CommentProperty is the property that stands for a table's or a database's comment.
const CommentProperty = "comment"

// ConstraintPrefix starts the property that holds a CHECK constraint's condition.
const ConstraintPrefix = "delta.constraints."

// RenameTable is RENAME TO.
type RenameTable struct{ To []string }

// SetProperties is SET TBLPROPERTIES or DBPROPERTIES.
type SetProperties struct{ Values map[string]string }

// UnsetProperties is UNSET TBLPROPERTIES or DBPROPERTIES.
type UnsetProperties struct {
	Keys     []string
	IfExists bool
}

// SetOptions is SET SERDEPROPERTIES.
type SetOptions struct{ Values map[string]string }

// SetLocation is SET LOCATION.
type SetLocation struct{ Location string }

// SetQuery is ALTER VIEW … AS.
type SetQuery struct {
	Query Query
	Text  string
}

// ColumnPlace is FIRST, or AFTER a sibling. The zero value says neither.
type ColumnPlace struct {
	First bool
	After string
}

// NewColumn is one column of an AddColumns.
type NewColumn struct {
	// Parent is the struct that gains the field, or nil.
	Parent []string
	Field  types.Field
	Place  ColumnPlace
}

// AddColumns is ADD COLUMNS.
type AddColumns struct{ Columns []NewColumn }

// DropColumns is DROP COLUMNS.
type DropColumns struct {
	Names    [][]string
	IfExists bool
}

// RenameColumn is RENAME COLUMN.
type RenameColumn struct {
	Name []string
	To   string
}

// ColumnChange is one column of a ChangeColumns. What is nil stays as it is.
type ColumnChange struct {
	Name     []string
	Type     *types.Type
	Comment  *string
	Nullable *bool
	Place    ColumnPlace
}

// ChangeColumns is ALTER COLUMN or CHANGE COLUMN.
type ChangeColumns struct{ Columns []ColumnChange }

// ReplaceColumns is REPLACE COLUMNS.
type ReplaceColumns struct{ Columns types.Schema }

// AddConstraint is ADD CONSTRAINT … CHECK. Text is the condition as written.
type AddConstraint struct{ Name, Text string }

// DropConstraint is DROP CONSTRAINT.
type DropConstraint struct {
	Name     string
	IfExists bool
}

// NewPartition is one partition of an AddPartitions. Location may be empty.
type NewPartition struct {
	Values   []PartitionValue
	Location string
}

// AddPartitions is ADD PARTITION.
type AddPartitions struct{ Partitions []NewPartition }

// DropPartitions is DROP PARTITION. Each may leave some partition columns out.
type DropPartitions struct {
	Partitions [][]PartitionValue
	IfExists   bool
}

// RenamePartition is PARTITION (…) RENAME TO PARTITION (…).
type RenamePartition struct{ From, To []PartitionValue }

// RepairPartitions is MSCK REPAIR TABLE or RECOVER PARTITIONS. Add is false for DROP PARTITIONS.
type RepairPartitions struct{ Add bool }

// ComputeStatistics is ANALYZE TABLE.
type ComputeStatistics struct{}

func (*AlterTable) statement()    {}
func (*AlterDatabase) statement() {}

func (*RenameTable) tableChange()       {}
func (*SetProperties) tableChange()     {}
func (*UnsetProperties) tableChange()   {}
func (*SetOptions) tableChange()        {}
func (*SetLocation) tableChange()       {}
func (*SetQuery) tableChange()          {}
func (*AddColumns) tableChange()        {}
func (*DropColumns) tableChange()       {}
func (*RenameColumn) tableChange()      {}
func (*ChangeColumns) tableChange()     {}
func (*ReplaceColumns) tableChange()    {}
func (*AddConstraint) tableChange()     {}
func (*DropConstraint) tableChange()    {}
func (*AddPartitions) tableChange()     {}
func (*DropPartitions) tableChange()    {}
func (*RenamePartition) tableChange()   {}
func (*RepairPartitions) tableChange()  {}
func (*ComputeStatistics) tableChange() {}
