// Package function declares what a built-in function is. Each family of
// functions is a package below this one, and builtin lists them all. Start at
// Definition.
package function

import (
	"context"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Definition is one entry of the function table.
type Definition struct {
	// Names holds the name, then its aliases, in lower case. Operators go by
	// their symbols. A name that starts with "$" is for the analyzer's use alone.
	Names []string
	// Usage is the parameter list, such as "str, pos[, len]". Named arguments
	// match these names.
	Usage string
	// Doc is one sentence for the manual.
	Doc string
	// Exactly one of these is set. It checks a call's arguments and picks the code to run.
	Scalar    func(*Call) (*Scalar, error)
	Aggregate func(*Call) (*Aggregate, error)
	Window    func(*Call) (*Window, error)
	Generator func(*Call) (*Generator, error)
}

// Call is one use of a function, as the analyzer sees it.
type Call struct {
	// Name is the name or alias that was written, in lower case.
	Name     string
	Args     []Arg
	Settings *types.Settings
	// IgnoreNulls is SQL's IGNORE NULLS.
	IgnoreNulls bool
	// Order is WITHIN GROUP (ORDER BY …): one direction for each of the last len(Order) Args.
	Order []Direction
	// Seed is random, and the same each time this call is analyzed.
	Seed int64
}

// Direction is how one key is sorted.
type Direction struct {
	Descending, NullsFirst bool
}

// Arg is one argument of a Call.
type Arg struct {
	Type     *types.Type
	Nullable bool
	// Value is the one-row value of an argument that is the same for every row, else nil.
	Value *vector.Vector
	// Literal is true if the argument is written as a literal.
	Literal bool
	// Text is how the argument reads in a generated column name: "a", "(a + 1)", "abc".
	Text string
	// Name is set if the argument is a column, a struct's field or an alias.
	Name string
	// Items is set if the argument is written as array(…). It says which of those may be NULL.
	Items []bool
	// Lambda is set instead of all the above if the argument is a lambda.
	Lambda *LambdaArg
}

// LambdaArg is a lambda whose parameters have no types yet.
type LambdaArg struct {
	Arity int
	// Bind types the parameters and describes the body. It must be called, and the last call counts.
	Bind func(params ...Arg) (Arg, error)
}

// Signature is what binding a Call settles.
type Signature struct {
	// Name identifies the operation to the optimizer, whatever alias was written:
	// "=", "<", "cast", "count". If empty, the analyzer fills in the definition's first name.
	Name string
	// ArgTypes are the types that the analyzer casts the arguments (or a lambda's
	// body) to. A nil or missing entry leaves its argument as it is.
	ArgTypes []*types.Type
	Type     *types.Type
	Nullable bool
	// Text is the generated column name. If empty, it is "name(arg, arg)".
	Text string
}

// Scalar is a bound function that gives one value for each row.
type Scalar struct {
	Signature
	// Strict promises that a NULL in any argument gives NULL.
	Strict bool
	// StrictIn makes that promise for only so many of the first arguments.
	StrictIn int
	// Catches, for a strict function, gives NULL for a row on which an argument fails.
	Catches bool
	// SecondFirst, for a strict function of two arguments, spares the first where
	// the second is NULL. Otherwise a NULL spares the arguments after it.
	SecondFirst bool
	// Volatile means that equal arguments may give different values, so the call
	// is never folded, shared, moved or run once per dictionary entry.
	Volatile bool
	// Costly marks a call that leaves the process, such as a Python UDF. It is
	// never folded or copied, and runs after cheaper conditions.
	Costly bool
	// NewKernel is called once for each goroutine, so a kernel may keep scratch space.
	NewKernel func() Kernel
}

// Kernel computes in.Len values. It may return any encoding, or one of its
// arguments. It must not fail on the arbitrary value that lies under a NULL.
type Kernel func(in *Input) (*vector.Vector, error)

// Input is the rows that one run of a kernel works on.
type Input struct {
	Context context.Context
	// Mem is where the result and any scratch vectors come from.
	Mem *vector.Arena
	Len int
	// Args are flat or constant, never dictionaries. A lambda's place holds nil.
	Args []*vector.Vector
	// Lambdas holds each lambda argument at its place in Args.
	Lambdas []Lambda
	// Partition numbers the split that the rows come from. Offset counts that
	// split's rows that this kernel has seen before these.
	Partition int
	Offset    int64
}

// Lambda evaluates a lambda's body len(rows) times and returns a flat vector.
// Run i takes row i of each param, and sees the columns of row rows[i] of the Input.
type Lambda func(rows []int32, params ...*vector.Vector) (*vector.Vector, error)

// Generator is a bound function that gives any number of rows for each row.
// Its Type is a struct with one field for each output column.
type Generator struct {
	Signature
	// Outer keeps, with NULLs, a row that generates nothing.
	Outer bool
	// Generate returns an array of structs of the generator's Type for each row.
	// A NULL array generates nothing.
	Generate func() Kernel
}
