package syntax

// GenerationKey is where a field's Metadata has the SQL of GENERATED ALWAYS AS.
const GenerationKey = "delta.generationExpression"

// Delete is DELETE FROM. Target is a Table or the Source of a Delta table, under
// any Aliased, Tagged or temporary view that leaves its columns as they are.
type Delete struct {
	// With, if not nil, defines CTEs for the statement. It has no Body.
	With   *With
	Target Query
	// Condition is nil for every row.
	Condition Expr
}

// Update is UPDATE. Target and Condition are as in Delete.
type Update struct {
	With      *With
	Target    Query
	Set       []Assignment
	Condition Expr
}

// Assignment gives a value to a column of the target, or to a field inside one.
type Assignment struct {
	// Column is a Name, or an Extract of one. It may start with the target's alias.
	Column, Value Expr
}

// Merge is MERGE INTO. Target is as in Delete, and Source is any query.
type Merge struct {
	With           *With
	Target, Source Query
	Condition      Expr
	// In each list, the first clause whose condition a row meets decides.
	Matched, NotMatched, NotMatchedBySource []MergeClause
	SchemaEvolution                         bool
}

// MergeClause is one WHEN of a Merge. It deletes the row, or else updates it, or
// among NotMatched, inserts it.
type MergeClause struct {
	// Condition may be nil.
	Condition Expr
	Delete    bool
	// Star is UPDATE SET * or INSERT *, and takes the place of Set.
	Star bool
	Set  []Assignment
}

func (*Delete) statement() {}
func (*Update) statement() {}
func (*Merge) statement()  {}
