package delta

import (
	"context"
	"slices"

	"tarn/dataframe/cast"
	"tarn/dataframe/exec/eval"
	"tarn/dataframe/fault"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// conformer is a sink that puts rows into a table's shape, computes its generated
// columns, enforces its constraints, and hands the rows on under their physical names.
type conformer struct {
	files    table.Sink
	columns  []columnRule
	physical types.Schema
	// rules is nil if the table has none.
	rules    *rowRules
	settings *types.Settings
}

type columnRule struct {
	field types.Field
	// source is the column's position in the rows, or -1.
	source             int
	declared, physical *types.Type
	// strict says that something inside the column may not be NULL.
	strict bool
}

func (w *write) newConformer(ctx context.Context, rows types.Schema, l *layout, checks []Check) (c *conformer, err error) {
	c = &conformer{settings: w.target.Settings, physical: l.physical(l.logical)}
	for i, f := range l.logical {
		c.columns = append(c.columns, columnRule{f, rows.Index(f.Name), declaredType(f), c.physical[i].Type, isStrict(f.Type)})
	}
	c.rules, err = bindRules(ctx, l, rows, checks, c.settings)
	return c, err
}

func isStrict(t *types.Type) bool {
	return t.Elem != nil && !t.ElemNullable || slices.ContainsFunc(t.Fields, func(f types.Field) bool { return !f.Nullable }) ||
		slices.ContainsFunc(t.Children(), isStrict)
}

func (c *conformer) OpenPart(ctx context.Context, number int) (table.Part, error) {
	part, err := c.files.OpenPart(ctx, number)
	if err != nil {
		return nil, err
	}
	p := &conformingPart{Part: part, conformer: c, out: vector.Batch{Columns: make([]*vector.Vector, len(c.columns))}}
	if r := c.rules; r != nil {
		p.generate, p.check = eval.Compile(ctx, r.columns, r.values...), eval.Compile(ctx, r.columns, r.conditions...)
	}
	return p, nil
}

type conformingPart struct {
	table.Part
	*conformer
	generate, check *eval.Program
	mem             vector.Arena
	out             vector.Batch
}

func (p *conformingPart) Write(b *vector.Batch) (err error) {
	p.mem.Reset()
	p.out.Len = b.Len
	for i, rule := range p.columns {
		var v *vector.Vector
		if rule.source >= 0 {
			v = b.Columns[rule.source]
		}
		if p.out.Columns[i], err = p.conform(v, b.Len, rule.declared); err != nil {
			return err
		}
	}
	if p.rules != nil {
		if err := p.applyRules(); err != nil {
			return err
		}
	}
	for i, rule := range p.columns {
		v := p.out.Columns[i]
		if rule.strict || !rule.field.Nullable && v.MayHaveNulls() {
			for row := range b.Len {
				if name := forbiddenNull(v, row, rule.field); name != nil {
					return fault.Runtime.New("DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
						"The column %s is NOT NULL, and a row has no value for it. Nothing was written.", types.Quote(name...))
				}
			}
		}
		p.out.Columns[i] = rename(&p.mem, v, rule.physical)
	}
	return p.Part.Write(&p.out)
}

func (p *conformingPart) applyRules() error {
	values, err := p.generate.Run(&p.out)
	if err != nil {
		return err
	}
	for i, at := range p.rules.positions {
		if p.out.Columns[at], err = p.conform(values.Columns[i], p.out.Len, p.columns[at].declared); err != nil {
			return err
		}
	}
	return p.rules.check(p.check, &p.out, p.settings)
}

// conform returns n values of v, which is nil for a missing column, as a type that mergeTypes gave.
func (p *conformingPart) conform(v *vector.Vector, n int, to *types.Type) (*vector.Vector, error) {
	mem := &p.mem
	switch {
	case v == nil || v.Type.Kind == types.KindNull:
		return mem.Constant(vector.Null(to.WithoutLengths()), n), nil
	case to.Length == 0 && v.Type.Equal(to):
		return v, nil
	case !to.IsNested():
		out, err := cast.Vector(mem, v, to, cast.Store, p.settings)
		return out, fault.Reclassed(err, "EXCEED_LIMIT_LENGTH", "DELTA_EXCEED_CHAR_VARCHAR_LIMIT")
	}
	v = mem.Flat(v)
	out := mem.View(v)
	out.Type, out.Children = to.WithoutLengths(), nil
	for i, childType := range to.Children() {
		if to.Kind == types.KindStruct {
			i = v.Type.Fields.Index(to.Fields[i].Name)
		}
		var child *vector.Vector
		rows := n
		if i >= 0 {
			child, rows = v.Children[i], v.Children[i].Len
		}
		child, err := p.conform(child, rows, childType)
		if err != nil {
			return nil, err
		}
		out.Children = append(out.Children, mem.Flat(child))
	}
	return out, nil
}

// forbiddenNull returns the name of a NOT NULL field that is NULL in row i, or nil.
func forbiddenNull(v *vector.Vector, i int, f types.Field) []string {
	if v.IsNull(i) {
		if f.Nullable {
			return nil
		}
		return []string{f.Name}
	}
	v, i = v.At(i)
	for at, inner := range f.Type.Fields {
		if name := forbiddenNull(v.Children[at], i, inner); name != nil {
			return append([]string{f.Name}, name...)
		}
	}
	if f.Type.Elem != nil {
		element := types.Field{Name: f.Name, Type: f.Type.Elem, Nullable: f.Type.ElemNullable}
		for at, end := v.Span(i); at < end; at++ {
			if name := forbiddenNull(v.Children[len(v.Children)-1], at, element); name != nil {
				return name
			}
		}
	}
	return nil
}
