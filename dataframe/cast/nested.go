package cast

import (
	"slices"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// children pairs up the types inside two nested types of one shape.
func (c conversion) children() []conversion {
	targets := c.to.Children()
	pairs := make([]conversion, len(targets))
	for i, from := range c.from.Children() {
		pairs[i] = c.between(from, targets[i])
	}
	return pairs
}

func (c conversion) nestedExists() bool {
	if c.from.Kind != c.to.Kind || len(c.from.Fields) != len(c.to.Fields) {
		return false
	}
	children := c.children()
	if c.from.Kind == types.KindMap && !c.raises && c.from.Key.Kind != types.KindNull && children[0].nullable() {
		return false // A key must not become NULL.
	}
	return !slices.ContainsFunc(children, func(child conversion) bool {
		// Inside a nested value, try_cast takes every pair of types that a cast with ANSI off does.
		child.exact = child.exact && c.mode != Try
		return !child.exists()
	})
}

func (c conversion) nested() function.Body {
	var bodies []function.Body
	for _, child := range c.children() {
		bodies = append(bodies, child.body())
	}
	return function.Body{Kernel: func(result *types.Type) function.Kernel {
		kernels := make([]function.Kernel, len(bodies))
		for i, t := range result.Children() {
			kernels[i] = bodies[i].Kernel(t)
		}
		return func(in *function.Input) (*vector.Vector, error) {
			source := withoutHiddenValues(in.Mem, in.Mem.Flat(in.Args[0]))
			out := in.Mem.View(source)
			out.Type, out.Children = result, make([]*vector.Vector, len(kernels))
			for i, kernel := range kernels {
				var err error
				if out.Children[i], err = run(kernel, in.Mem, source.Children[i]); err != nil {
					return nil, err
				}
			}
			return out, nil
		}
	}}
}

// withoutHiddenValues drops the children of NULL rows and of rows outside v,
// since those hold arbitrary values on which a cast could fail.
func withoutHiddenValues(mem *vector.Arena, v *vector.Vector) *vector.Vector {
	if !slices.Contains(v.Nulls, true) && (v.Offsets == nil || v.Offsets[0] == 0 && v.Offsets[v.Len] == v.Children[0].Len) {
		return v
	}
	out := mem.Empty(v.Type)
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNull()
		} else {
			out.AppendRow(v, row)
		}
	}
	return out
}
