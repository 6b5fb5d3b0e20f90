package frame

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
)

// rewriteColumns changes the named columns, or all if none are named. Change is
// told which name found the column, and returns nil to leave it alone.
func rewriteColumns(input syntax.Query, names []string, change func(name int, t *types.Type, column syntax.Expr) syntax.Expr) syntax.Query {
	if len(names) == 0 {
		names = []string{"*"}
	}
	return &syntax.Derived{Input: input, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		items := slices.Clone(columns)
		for n, name := range names {
			found, err := positions(schema, name)
			if err != nil {
				return nil, err
			}
			for _, i := range found {
				if changed := change(n, schema[i].Type, columns[i]); changed != nil {
					items[i] = syntax.As(changed, schema[i].Name)
				}
			}
		}
		return &syntax.Select{Input: input, Items: items}, nil
	}}
}

// suits reports whether fillna and replace apply a value to a column of a type.
func suits(value *syntax.Literal, column *types.Type) bool {
	t := value.Value.Type
	return t.Kind == column.Kind || t.IsNumeric() && column.IsNumeric()
}

// nullIfNaN makes a column's NaN count as missing.
func nullIfNaN(t *types.Type, column syntax.Expr) syntax.Expr {
	if !t.IsFloating() {
		return column
	}
	return syntax.Func("nanvl", column, as(syntax.Null(), t))
}

// FillNA replaces NULL and NaN. One value goes to each named column whose type it
// suits. Several values are one for each name, and are cast.
func FillNA(input syntax.Query, names []string, values []*syntax.Literal) syntax.Query {
	return rewriteColumns(input, names, func(name int, t *types.Type, column syntax.Expr) syntax.Expr {
		var value syntax.Expr = values[0]
		switch {
		case len(values) > 1:
			value = values[name]
		case !suits(values[0], t):
			return nil
		case t.IsNumeric():
			// Classic PySpark sends a lone number as a double, which leaves an integer column nullable.
			value = as(value, types.Double)
		}
		return syntax.Func("coalesce", nullIfNaN(t, column), as(value, t))
	})
}

// DropNA keeps the rows in which at least some of the named columns, or with nil
// all of them, are neither NULL nor NaN. No names means every column.
func DropNA(input syntax.Query, names []string, least *int32) syntax.Query {
	return &syntax.Derived{Input: input, Build: func(input syntax.Query, schema types.Schema, columns []syntax.Expr) (syntax.Query, error) {
		present, err := presence(schema, columns, names)
		if err != nil {
			return nil, err
		}
		if least == nil {
			return &syntax.Filter{Input: input, Condition: fold("and", append(present, syntax.Bool(true)))}, nil
		}
		counts := []syntax.Expr{syntax.Int(0)}
		for _, test := range present {
			counts = append(counts, as(test, types.Int))
		}
		return &syntax.Filter{Input: input, Condition: syntax.Func(">=", fold("+", counts), syntax.Int(*least))}, nil
	}}
}

// presence returns, for each named column or field, the test that it has a value.
func presence(schema types.Schema, columns []syntax.Expr, names []string) (tests []syntax.Expr, err error) {
	if len(names) == 0 {
		names = []string{"*"}
	}
	for _, name := range names {
		parsed, err := sql.ParseColumn(name)
		if err != nil {
			return nil, err
		}
		found, err := positions(schema, name)
		if fault.ClassOf(err) == "AMBIGUOUS_REFERENCE" || found == nil && name != "*" {
			// The analyzer finds a field or a qualified name, or says why it cannot.
			tests = append(tests, syntax.Func("isnotnull", parsed))
		}
		for _, i := range found {
			tests = append(tests, syntax.Func("isnotnull", nullIfNaN(schema[i].Type, columns[i])))
		}
	}
	return tests, nil
}

// fold joins terms by an operator, as a balanced tree so that a wide frame is not a deep one.
func fold(operator string, terms []syntax.Expr) syntax.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return syntax.Func(operator, fold(operator, terms[:len(terms)/2]), fold(operator, terms[len(terms)/2:]))
}

// Replacement is one pair of DataFrame.replace.
type Replacement struct {
	Old, New *syntax.Literal
}

// Replace swaps values in the named columns, or in all if none are named, where their types suit.
func Replace(input syntax.Query, names []string, replacements []Replacement) syntax.Query {
	return rewriteColumns(input, names, func(_ int, t *types.Type, column syntax.Expr) syntax.Expr {
		choice := &syntax.Case{Else: column}
		for _, r := range replacements {
			if suits(r.Old, t) {
				choice.Parts = append(choice.Parts, syntax.Func("=", column, r.Old), as(r.New, t))
			}
		}
		if choice.Parts == nil {
			return nil
		}
		return choice
	})
}
