package aggregate

import (
	"tarn/dataframe/coerce"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func bitwise() []function.Definition {
	and := combineBits(func(a, b int64) int64 { return a & b })
	or := combineBits(func(a, b int64) int64 { return a | b })
	xor := combineBits(func(a, b int64) int64 { return a ^ b })
	return []function.Definition{
		define("bit_and", "expr", "The bitwise AND of the values.", fixed(and, nil, coerce.Integral)),
		define("bit_or", "expr", "The bitwise OR of the values.", fixed(or, nil, coerce.Integral)),
		define("bit_xor", "expr", "The bitwise XOR of the values.", fixed(xor, nil, coerce.Integral)),
		define("bool_and every", "expr", "Whether every value is true.", fixed(and, nil, types.Boolean)),
		define("bool_or any some", "expr", "Whether some value is true.", fixed(or, nil, types.Boolean)),
	}
}

type bitState struct{ bits, seen int64 }

// combineBits serves booleans too, which are the integers 0 and 1.
func combineBits(combine func(a, b int64) int64) fold[bitState] {
	add := func(s *bitState, value int64) {
		if s.seen != 0 {
			value = combine(s.bits, value)
		}
		*s = bitState{value, 1}
	}
	return fold[bitState]{
		update: func(states []bitState, groups []int32, args []*vector.Vector, n int) {
			for row := range n {
				add(&states[groupOf(groups, row)], args[0].Int(row))
			}
		},
		merge: func(into, later *bitState) {
			if later.seen != 0 {
				add(into, later.bits)
			}
		},
		finish: func(out *vector.Vector, s *bitState) error {
			if s.seen == 0 {
				out.AppendNull()
			} else {
				out.AppendInt(s.bits)
			}
			return nil
		},
	}
}
