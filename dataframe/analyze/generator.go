package analyze

import (
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/plan"
	"tarn/dataframe/syntax"
)

// generator binds a call that makes rows. Names, if given, rename its columns.
func (b *binder) generator(e *syntax.Call, outer bool, names []string) (*plan.Generate, []attr, error) {
	d := b.definition(e)
	if d == nil {
		return nil, nil, fault.At(unknownFunction(e.Name), e.Position)
	}
	if d.Generator == nil {
		return nil, nil, fault.Analysis.New("UNSUPPORTED_GENERATOR.NOT_GENERATOR", "%s does not generate rows, as explode does.", e.Name)
	}
	node := &plan.Generate{}
	p, err := b.prepare(d, e)
	if err == nil {
		node.Func, err = d.Generator(p.call)
	}
	if err == nil {
		node.Args, err = b.settle(p, &node.Func.Signature)
	}
	if err != nil {
		return nil, nil, fault.At(err, e.Position)
	}
	fields := slices.Clone(node.Func.Type.Fields)
	if names != nil && len(names) != len(fields) {
		return nil, nil, fault.Analysis.New("UDTF_ALIAS_NUMBER_MISMATCH", "%s gives %d columns, but %d names were given for them.", e.Name, len(fields), len(names))
	}
	node.Outer = outer || node.Func.Outer
	for i := range fields {
		if fields[i].Nullable = fields[i].Nullable || node.Outer; names != nil {
			fields[i].Name = names[i]
		}
	}
	attrs := pick(fields, newAttr)
	node.Columns = columnsOf(attrs)
	return node, attrs, nil
}

func (s scope) lateralView(q *syntax.LateralView, input *relation) (*relation, error) {
	var names []string
	if len(q.Columns) > 0 {
		names = q.Columns
	}
	node, attrs, err := s.binder(input, "LATERAL VIEW").generator(q.Call, q.Outer, names)
	if err != nil {
		return nil, err
	}
	for i := range attrs {
		attrs[i].qualifier = []string{q.Name}
	}
	node.Input = input.node
	r := input.under(node)
	r.attrs = slices.Concat(input.attrs, attrs)
	return r, nil
}
