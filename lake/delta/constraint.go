package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/dataframe/analyze"
	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/exec/eval"
	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

const (
	// constraintPrefix starts the property that holds a CHECK constraint's condition.
	constraintPrefix = syntax.ConstraintPrefix
	invariantKey     = "delta.invariants"
)

// Check is a condition that each written row must make true. As in Delta, and unlike in SQL, NULL fails it.
type Check struct {
	Condition syntax.Expr
	// Class and Label go into the error, which calls the condition "the " + Label.
	Class, Label string
}

// generated returns the expression of each generated column, by the column's name.
func (l *layout) generated(settings *types.Settings) (map[string]syntax.Expr, error) {
	exprs := map[string]syntax.Expr{}
	for _, f := range l.logical {
		if text, ok := f.Metadata[syntax.GenerationKey].(string); ok {
			var err error
			if exprs[f.Name], err = sql.ParseExpr(text, settings); err != nil {
				return nil, fmt.Errorf("in the generated column %s: %w", types.Quote(f.Name), err)
			}
		}
	}
	return exprs, nil
}

// Generated returns the SQL of each generated column, by the column's name.
func (t *Table) Generated() map[string]string {
	texts := map[string]string{}
	for _, f := range t.opened.layout.logical {
		if text, ok := f.Metadata[syntax.GenerationKey].(string); ok {
			texts[f.Name] = text
		}
	}
	return texts
}

// constraints returns the table's CHECK constraints, and its invariants, which are their older form.
func (d definition) constraints(settings *types.Settings) (checks []Check, err error) {
	add := func(label, text string) {
		condition, failure := sql.ParseExpr(text, settings)
		if failure != nil {
			err = fmt.Errorf("in the %s: %w", label, failure)
		}
		checks = append(checks, Check{condition, violatedClass, label + " (" + text + ")"})
	}
	for _, key := range slices.Sorted(maps.Keys(d.metadata.Configuration)) {
		if strings.HasPrefix(strings.ToLower(key), constraintPrefix) {
			add("CHECK constraint "+key[len(constraintPrefix):], d.metadata.Configuration[key])
		}
	}
	rewriteFields(d.layout.logical, func(f *types.Field) {
		if text, ok := f.Metadata[invariantKey].(string); ok {
			var invariant struct{ Expression struct{ Expression string } }
			_ = json.Unmarshal([]byte(text), &invariant) // Bad JSON leaves no text, which does not parse.
			add("invariant of "+types.Quote(f.Name), invariant.Expression.Expression)
		}
	})
	return checks, err
}

const violatedClass = "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES"

// rowRules are the expressions that a write computes on rows of the table's columns.
type rowRules struct {
	columns []*plan.Column
	// values are for the generated columns, at positions, that the rows lack.
	values    []plan.Expr
	positions []int
	// conditions are those of checks.
	conditions []plan.Expr
	checks     []Check
}

// bindRules binds the rules for rows that have the given columns. A generated column among them is checked, not computed.
func bindRules(ctx context.Context, l *layout, given types.Schema, checks []Check, settings *types.Settings) (*rowRules, error) {
	generated, err := l.generated(settings)
	if err != nil || len(generated)+len(checks) == 0 {
		return nil, err
	}
	r := &rowRules{checks: slices.Clip(checks)}
	var exprs []syntax.Expr
	for i, f := range l.logical {
		value := &syntax.Cast{Value: generated[f.Name], Type: f.Type.AsNullable()}
		switch {
		case value.Value == nil:
		case given.Index(f.Name) < 0:
			r.positions, exprs = append(r.positions, i), append(exprs, value)
		default:
			label := fmt.Sprintf("generated column %s (%s)", types.Quote(f.Name), f.Metadata[syntax.GenerationKey])
			r.checks = append(r.checks, Check{syntax.Func("<=>", syntax.Column(f.Name), value), violatedClass, label})
		}
	}
	for _, check := range r.checks {
		exprs = append(exprs, check.Condition)
	}
	columns, bound, err := analyze.New(nil, settings).Over(ctx, l.visible.AsNullable(), "a table's constraint", exprs...)
	if err != nil {
		return nil, err
	}
	r.columns, r.values, r.conditions = columns, bound[:len(r.positions)], bound[len(r.positions):]
	for i, condition := range r.conditions {
		if condition.Type().Kind != types.KindBoolean {
			return nil, fault.Analysis.New("DELTA_NON_BOOLEAN_CHECK_CONSTRAINT", "The %s must be BOOLEAN, but it is %s.", r.checks[i].Label, condition.Type().SQL())
		}
	}
	return r, nil
}

// checkRules refuses a definition whose generated columns, constraints or change data feed could not work.
func (d definition) checkRules(ctx context.Context, settings *types.Settings) error {
	for _, f := range changeColumns() {
		if d.metadata.enabled(changeFeedKey) && d.layout.logical.Index(f.Name) >= 0 {
			return fault.Analysis.New("DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS", "The change data feed keeps the name %s for itself. Rename or drop that column.", f.Name)
		}
	}
	generated, err := d.layout.generated(settings)
	if err != nil {
		return err
	}
	plain := slices.DeleteFunc(slices.Clone(d.layout.visible), func(f types.Field) bool { return generated[f.Name] != nil })
	for _, f := range d.layout.logical {
		if generated[f.Name] == nil {
			continue
		}
		_, bound, err := analyze.New(nil, settings).Over(ctx, plain, "a generated column", generated[f.Name])
		switch {
		case strings.HasPrefix(fault.ClassOf(err), "UNRESOLVED_COLUMN"):
			return fault.Analysis.New("DELTA_INVALID_GENERATED_COLUMN_REFERENCES", "The generated column %s may use only columns that are not generated: %v", types.Quote(f.Name), err)
		case err != nil:
			return err
		case plan.IsVolatile(bound[0]):
			return fault.Analysis.New("DELTA_NON_DETERMINISTIC_EXPRESSION_IN_GENERATED_COLUMN", "The generated column %s cannot be random.", types.Quote(f.Name))
		case !bound[0].Type().Equal(f.Type):
			return fault.Analysis.New("DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH",
				"The generated column %s is %s, and its expression is %s. Add a cast.", types.Quote(f.Name), f.Type.SQL(), bound[0].Type().SQL())
		}
	}
	checks, err := d.constraints(settings)
	if err == nil {
		_, err = bindRules(ctx, d.layout, nil, checks, settings)
	}
	return err
}

// check fails at the first row that breaks a rule. The program computes r.conditions.
func (r *rowRules) check(program *eval.Program, rows *vector.Batch, settings *types.Settings) error {
	results, err := program.Run(rows)
	if err != nil {
		return err
	}
	for i, passed := range results.Columns {
		if passed.IsFlat() && !passed.MayHaveNulls() && !slices.Contains(vector.Values[bool](passed), false) {
			continue
		}
		for row := range rows.Len {
			if !passed.IsNull(row) && vector.Get[bool](passed, row) {
				continue
			}
			var values []byte
			for _, column := range plan.Uses(r.conditions[i]) {
				values = fmt.Appendf(values, "\n - %s : ", column.Name)
				values = cast.AppendText(values, rows.Columns[slices.Index(r.columns, column)], row, calendar.NewZone(settings.Zone))
			}
			exception := fault.Runtime
			if r.checks[i].Class != violatedClass {
				exception = fault.Analysis
			}
			return exception.New(r.checks[i].Class, "Nothing was written, because the %s is violated by a row with these values:%s", r.checks[i].Label, values)
		}
	}
	return nil
}
