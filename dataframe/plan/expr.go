package plan

import (
	"slices"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Expr is a typed expression with every implicit cast in place. It never changes once made.
type Expr interface {
	Type() *types.Type
	Children() []Expr
	// WithChildren returns a copy that has other children, which it keeps.
	WithChildren([]Expr) Expr
}

// Column is a value that one node defines and the nodes above it use. Its
// address is its identity; the name is only for people.
type Column struct {
	Name     string
	DataType *types.Type
}

// Literal is a constant, as a flat vector of one row on the heap.
type Literal struct {
	Value *vector.Vector
}

// Call applies a scalar function. Casts and operators are calls too.
type Call struct {
	Func *function.Scalar
	Args []Expr
}

// Logic is AND or OR of two or more terms. A term is evaluated only for rows
// that the earlier terms leave undecided.
type Logic struct {
	Or    bool
	Terms []Expr
}

// Case holds condition, value, condition, value, …, and last the ELSE value.
// Each is evaluated only for the rows that reach it.
type Case struct {
	Parts []Expr
}

// Coalesce is its first argument that is not NULL, evaluated as lazily as Case.
type Coalesce struct {
	Args []Expr
}

// Lambda is an argument of a higher-order Call.
type Lambda struct {
	Params []*Column
	Body   Expr
}

// SubqueryKind says what a Subquery yields.
type SubqueryKind uint8

// The kinds of subquery.
const (
	ScalarSubquery SubqueryKind = iota // the one value, or NULL
	ExistsSubquery                     // whether there is a row
	InSubquery                         // whether Match is true for some row, else NULL if it is NULL for some
)

// Subquery is a query used as a value. Its plan may use the outer query's
// columns. The optimizer turns every subquery into a join.
type Subquery struct {
	Kind SubqueryKind
	Plan Node
	// Match compares outer values with the plan's columns, for InSubquery.
	Match Expr
}

func (e *Column) Type() *types.Type        { return e.DataType }
func (e *Column) Children() []Expr         { return nil }
func (e *Column) WithChildren([]Expr) Expr { return e }

func (e *Literal) Type() *types.Type        { return e.Value.Type }
func (e *Literal) Children() []Expr         { return nil }
func (e *Literal) WithChildren([]Expr) Expr { return e }

func (e *Call) Type() *types.Type          { return e.Func.Type }
func (e *Call) Children() []Expr           { return e.Args }
func (e *Call) WithChildren(c []Expr) Expr { return &Call{e.Func, c} }

func (e *Logic) Type() *types.Type          { return types.Boolean }
func (e *Logic) Children() []Expr           { return e.Terms }
func (e *Logic) WithChildren(c []Expr) Expr { return &Logic{e.Or, c} }

func (e *Case) Type() *types.Type          { return e.Parts[len(e.Parts)-1].Type() }
func (e *Case) Children() []Expr           { return e.Parts }
func (e *Case) WithChildren(c []Expr) Expr { return &Case{c} }

func (e *Coalesce) Type() *types.Type          { return e.Args[0].Type() }
func (e *Coalesce) Children() []Expr           { return e.Args }
func (e *Coalesce) WithChildren(c []Expr) Expr { return &Coalesce{c} }

func (e *Lambda) Type() *types.Type          { return e.Body.Type() }
func (e *Lambda) Children() []Expr           { return []Expr{e.Body} }
func (e *Lambda) WithChildren(c []Expr) Expr { return &Lambda{e.Params, c[0]} }

func (e *Subquery) Type() *types.Type {
	if e.Kind == ScalarSubquery {
		return e.Plan.Output()[0].DataType
	}
	return types.Boolean
}

func (e *Subquery) Children() []Expr {
	if e.Match == nil {
		return nil
	}
	return []Expr{e.Match}
}

func (e *Subquery) WithChildren(c []Expr) Expr {
	if e.Match == nil {
		return e
	}
	return &Subquery{e.Kind, e.Plan, c[0]}
}

// Bool returns the literal TRUE or FALSE.
func Bool(value bool) *Literal { return &Literal{vector.Of(types.Boolean, value)} }

// Null returns the NULL literal of a type.
func Null(t *types.Type) *Literal { return &Literal{vector.Null(t)} }

// And joins conditions. It returns nil for none.
func And(terms ...Expr) Expr {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	default:
		return &Logic{Terms: terms}
	}
}

// Conjuncts splits a condition, which may be nil, at its ANDs.
func Conjuncts(e Expr) []Expr {
	if e == nil {
		return nil
	}
	logic, ok := e.(*Logic)
	if !ok || logic.Or {
		return []Expr{e}
	}
	var terms []Expr
	for _, term := range logic.Terms {
		terms = append(terms, Conjuncts(term)...)
	}
	return terms
}

// Any reports whether test holds for e or an expression inside it. It does not
// enter a subquery's plan.
func Any(e Expr, test func(Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Children(), func(c Expr) bool { return Any(c, test) })
}

// IsVolatile reports whether e may give different values for equal inputs.
func IsVolatile(e Expr) bool {
	return Any(e, func(e Expr) bool {
		call, ok := e.(*Call)
		return ok && call.Func.Volatile
	})
}

// IsCostly reports whether e calls code outside the process.
func IsCostly(e Expr) bool {
	return Any(e, func(e Expr) bool {
		call, ok := e.(*Call)
		return ok && call.Func.Costly
	})
}

// HasSubquery reports whether e holds a subquery.
func HasSubquery(e Expr) bool {
	return Any(e, func(e Expr) bool {
		_, ok := e.(*Subquery)
		return ok
	})
}

// MapChildren returns e with change applied to each child, or e itself if none changes.
func MapChildren(e Expr, change func(Expr) Expr) Expr {
	old := e.Children()
	var changed []Expr
	for i, child := range old {
		if next := change(child); next != child {
			if changed == nil {
				changed = slices.Clone(old)
			}
			changed[i] = next
		}
	}
	if changed == nil {
		return e
	}
	return e.WithChildren(changed)
}

// Rewrite applies change to every expression in e, innermost first.
func Rewrite(e Expr, change func(Expr) Expr) Expr {
	return change(MapChildren(e, func(c Expr) Expr { return Rewrite(c, change) }))
}

// Equal reports whether a and b always give the same value.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	same := false
	switch a := a.(type) {
	case *Literal:
		b, ok := b.(*Literal)
		// Compare takes -0 for 0; the bytes tell them apart.
		return ok && a.Type().Equal(b.Type()) && vector.Compare(a.Value, 0, b.Value, 0) == 0 &&
			(!a.Type().IsFloating() || a.Value.IsNull(0) || slices.Equal(a.Value.Data, b.Value.Data))
	case *Call:
		b, ok := b.(*Call)
		same = ok && !a.Func.Volatile && a.Func.Name == b.Func.Name && a.Type().Equal(b.Type())
	case *Logic:
		b, ok := b.(*Logic)
		same = ok && a.Or == b.Or
	case *Case:
		_, same = b.(*Case)
	case *Coalesce:
		_, same = b.(*Coalesce)
	case *Lambda:
		b, ok := b.(*Lambda)
		return ok && len(a.Params) == len(b.Params) && Equal(a.Body, Rewrite(b.Body, func(e Expr) Expr {
			if c, ok := e.(*Column); ok && slices.Contains(b.Params, c) {
				return a.Params[slices.Index(b.Params, c)]
			}
			return e
		}))
	}
	return same && slices.EqualFunc(a.Children(), b.Children(), Equal)
}
