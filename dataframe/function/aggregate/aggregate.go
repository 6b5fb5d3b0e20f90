// Package aggregate holds the aggregate functions. Start at Definitions.
//
// Each is built on one of three kinds of state: a fold keeps a few numbers for
// each group (sum, stddev), a pick keeps one row (first, max_by), and a bag keeps
// every row (collect_list, percentile).
package aggregate

import (
	"slices"
	"strings"

	"tarn/dataframe/coerce"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
)

type binder = func(*function.Call) (*function.Aggregate, error)

// Definitions lists the aggregate functions.
func Definitions() []function.Definition {
	return slices.Concat(sums(), picks(), bitwise())
}

func define(names, usage, doc string, bind binder) function.Definition {
	return function.Definition{Names: strings.Fields(names), Usage: usage, Doc: doc, Aggregate: bind}
}

// signature checks that the call has one argument for each of params, and gives
// a nullable result. A nil result is the type that the first argument takes.
func signature(c *function.Call, result *types.Type, params ...*types.Type) (function.Signature, error) {
	scalar, err := c.Bind(result, function.Body{Nullable: true}, params...)
	if err != nil {
		return function.Signature{}, err
	}
	return scalar.Signature, nil
}

// fixed binds a fold that has one signature.
func fixed[S any](f fold[S], result *types.Type, params ...*types.Type) binder {
	return func(c *function.Call) (*function.Aggregate, error) {
		s, err := signature(c, result, params...)
		return f.bind(s), err
	}
}

func checkOrderable(c *function.Call, i int) error {
	if coerce.Orderable(c.Args[i].Type) {
		return nil
	}
	return c.Mismatch("INVALID_ORDERING_TYPE", "values of %s have no order", c.Args[i].Type.SQL())
}

// anyTypes returns the params of a call whose arguments may be of any type.
func anyTypes(c *function.Call) []*types.Type { return make([]*types.Type, len(c.Args)) }
