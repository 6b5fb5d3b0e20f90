package syntax

import "tarn/dataframe/types"

// In these statements of Delta's, a quoted path is the name {"delta", path}.

// Optimize is OPTIMIZE.
type Optimize struct {
	Name []string
	// Where holds SQL conditions that a partition must all meet. They stay text, for the table's history.
	Where    []string
	ZOrderBy [][]string
}

// Vacuum is VACUUM.
type Vacuum struct {
	Name []string
	// Hours is RETAIN, or nil for the table's own retention.
	Hours  *float64
	DryRun bool
}

// Restore is RESTORE. Its table has a Version or a Timestamp.
type Restore struct {
	Table *Table
}

// Convert is CONVERT TO DELTA.
type Convert struct {
	Name         []string
	PartitionBy  types.Schema
	NoStatistics bool
}

func (*Optimize) statement() {}
func (*Vacuum) statement()   {}
func (*Restore) statement()  {}
func (*Convert) statement()  {}
