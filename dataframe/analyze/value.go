package analyze

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/coerce"
	"tarn/dataframe/exec"
	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/plan"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// value is an analyzed expression, with what Spark would call it.
type value struct {
	expr     plan.Expr
	nullable bool
	// literal is true only for what was written as a literal, not for what folded to one.
	literal bool
	// text is how the value reads inside a longer generated name.
	text string
	// name is set for a column, a field or an alias, and names a struct's field.
	name string
	// title, if set, names a column in place of text.
	title    string
	metadata map[string]any
	// attr is set for a plain column.
	attr *attr
	// items is function.Arg's Items.
	items []bool
}

// maxText bounds a generated name, which would otherwise make long expressions cost quadratic time.
const maxText = 10_000

func computed(e plan.Expr, nullable bool, text string) value {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "")
	}
	return value{expr: e, nullable: nullable, text: text}
}

func (v value) Type() *types.Type { return v.expr.Type() }

func (v value) columnName() string {
	if v.title != "" || v.name != "" {
		return v.title
	}
	return v.text
}

func (v value) named(name string) value {
	return value{expr: v.expr, nullable: v.nullable, literal: v.literal, text: cmp.Or(name, v.text), name: name, title: name, metadata: v.metadata}
}

// constant returns the one-row value of a constant, or nil.
func (v value) constant() *vector.Vector {
	if literal, ok := v.expr.(*plan.Literal); ok {
		return literal.Value
	}
	return nil
}

func (v value) arg() function.Arg {
	return function.Arg{Type: v.Type(), Nullable: v.nullable, Value: v.constant(), Literal: v.literal, Text: v.text, Name: v.name, Items: v.items}
}

func exprsOf(values []value) []plan.Expr {
	return pick(values, func(v value) plan.Expr { return v.expr })
}

func textOf(values []value) string {
	return strings.Join(pick(values, func(v value) string { return v.text }), ", ")
}

func anyNullable(values []value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.nullable })
}

// Fold computes e if all its children are literals. An expression that fails
// is left as it is, because no row may ever reach it.
func Fold(ctx context.Context, e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Column, *plan.Literal, *plan.Lambda, *plan.Subquery:
		return e
	case *plan.Call:
		if e.Func.Volatile || e.Func.Costly {
			return e
		}
	}
	for _, child := range e.Children() {
		if _, ok := child.(*plan.Literal); !ok {
			return e
		}
	}
	result, err := exec.Evaluate(ctx, e)
	if err != nil {
		return e
	}
	typed := *result
	typed.Type = e.Type()
	return &plan.Literal{Value: &typed}
}

func (s scope) literal(v *vector.Vector) value {
	out := computed(&plan.Literal{Value: v}, v.IsNull(0), s.literalText(v))
	out.literal = true
	return out
}

func (s scope) integer(n int) value { return s.literal(vector.Of(types.Int, int32(n))) }

func (s scope) null() value { return s.literal(vector.Null(types.Null)) }

// plainText is row 0 of v cast to a string.
func (s scope) plainText(v *vector.Vector) string {
	return string(cast.AppendText(nil, v, 0, calendar.NewZone(s.settings.Zone)))
}

func (s scope) literalText(v *vector.Vector) string {
	switch t := v.Type; {
	case v.IsNull(0):
		return "NULL"
	case t.Kind == types.KindString:
		return v.Str(0)
	case t.Kind == types.KindBinary:
		return fmt.Sprintf("X'%X'", v.Bytes(0))
	case t.IsDatetime() || t.Kind == types.KindCalendarInterval:
		return t.SQL() + " '" + s.plainText(v) + "'"
	case t.Kind == types.KindArray:
		var items []string
		for i, end := v.Span(0); i < end && i < maxText; i++ {
			items = append(items, s.literalText(v.Children[0].Row(i)))
		}
		return "ARRAY(" + strings.Join(items, ", ") + ")"
	default:
		return s.plainText(v)
	}
}

// cast converts v without changing what it is called.
func (s scope) cast(v value, to *types.Type, mode cast.Mode) (value, error) {
	if to == nil || identical(v.Type(), to) {
		return v, nil
	}
	scalar, err := cast.Bind(v.Type(), to, mode, s.settings)
	if err != nil {
		return v, err
	}
	v.expr = Fold(s.ctx, &plan.Call{Func: scalar, Args: []plan.Expr{v.expr}})
	v.nullable = v.nullable || scalar.Nullable
	v.literal, v.attr, v.items = false, nil, nil
	return v, nil
}

// identical is Type.Equal with nullability counted.
func identical(a, b *types.Type) bool {
	if a == b {
		return true
	}
	return a.Equal(b) && a.ElemNullable == b.ElemNullable &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y types.Field) bool { return x.Nullable == y.Nullable }) &&
		slices.EqualFunc(a.Children(), b.Children(), identical)
}

func (s scope) castAll(values []value, to *types.Type) ([]value, error) {
	return each(values, func(v value) (value, error) { return s.cast(v, to, cast.Default) })
}

// unify casts values to their common type. What names the expression that needs it.
func (s scope) unify(values []value, what string) ([]value, error) {
	common, ok := coerce.Common(s.settings, pick(values, value.Type)...)
	if !ok {
		return nil, fault.Analysis.New("DATATYPE_MISMATCH.DATA_DIFF_TYPES",
			"The values of %q must have one type, but they are %s. Cast them to the same type.", what, typeList(values))
	}
	return s.castAll(values, common)
}

func typeList(values []value) string {
	return strings.Join(pick(values, func(v value) string { return v.Type().SQL() }), ", ")
}

// boolean checks a condition. Class is Spark's error class for one of another type.
func (s scope) boolean(v value, class string) (value, error) {
	kind := v.Type().Kind
	implicit := kind == types.KindNull || kind == types.KindString && s.settings.ANSI
	if kind != types.KindBoolean && !implicit {
		return v, notBoolean(v, class)
	}
	return s.cast(v, types.Boolean, cast.Default)
}

func notBoolean(v value, class string) error {
	return fault.Analysis.New(class, "The condition %q must be BOOLEAN, but it is %s.", v.text, v.Type().SQL())
}

// checkOrderable refuses a value that cannot be sorted or compared.
func checkOrderable(v value, class, use string) error {
	if err := refuseVariants(class, use, v); err != nil {
		return err
	}
	if v.Type().Contains(types.KindMap) {
		return fault.Analysis.New(class, "%q has the type %s, and a map cannot be used %s. Use map_entries or to_json on it.", v.text, v.Type().SQL(), use)
	}
	return nil
}

// refuseVariants refuses values that hold a variant. Equal variants may differ in their bytes, so none can be a key.
func refuseVariants(class, use string, values ...value) error {
	for _, v := range values {
		if v.Type().Contains(types.KindVariant) {
			return fault.Analysis.New(class, "%q has the type %s, and a variant cannot be used %s. Cast it, or use to_json on it.", v.text, v.Type().SQL(), use)
		}
	}
	return nil
}

func refuseVariantsInSet(values ...value) error {
	return refuseVariants("UNSUPPORTED_FEATURE.SET_OPERATION_ON_VARIANT_TYPE", "in DISTINCT or a set operation", values...)
}
