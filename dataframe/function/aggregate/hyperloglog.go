package aggregate

import (
	"math"
	"math/bits"

	"tarn/dataframe/function"
	"tarn/dataframe/function/digest"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func bindApproximateDistinct(c *function.Call) (*function.Aggregate, error) {
	if err := c.Arity(1, 2); err != nil {
		return nil, err
	}
	s, err := signature(c, types.Long, anyTypes(c)...)
	if err != nil {
		return nil, err
	}
	s.Nullable, s.Text = false, "approx_count_distinct("+c.Args[0].Text+")"
	deviation := 0.05
	if len(c.Args) == 2 {
		value, err := constantAs(c, 1, types.Double)
		if err != nil {
			return nil, err
		}
		deviation = vector.Get[float64](value, 0)
	}
	precision := math.Ceil(2 * math.Log2(1.106/deviation))
	if !(precision >= 4 && precision <= 26) {
		return nil, c.Mismatch("VALUE_OUT_OF_RANGE", "the relative deviation must be from 0.0002 to 0.39, but is %s", c.Args[1].Text)
	}
	return &function.Aggregate{Signature: s, StateTypes: []*types.Type{types.Binary}, NewAccumulator: func() function.Accumulator {
		return &hyperLogLog{precision: int(precision)}
	}}, nil
}

// hyperLogLog has Spark's hash and number of registers, and so gives Spark's
// estimate, except from 2.5 to 5 values a register, where Spark takes off a bias of a few percent at most.
type hyperLogLog struct {
	precision int
	// registers holds 2^precision for each group.
	registers []uint8
}

func (h *hyperLogLog) Resize(groups int) { h.registers = resized(h.registers, groups<<h.precision) }

func (h *hyperLogLog) Size() int { return cap(h.registers) }

func (h *hyperLogLog) of(group int32) []uint8 {
	return h.registers[int(group)<<h.precision:][:1<<h.precision]
}

func (h *hyperLogLog) Update(_ *vector.Arena, groups []int32, args []*vector.Vector, n int) error {
	for row := range n {
		if args[0].IsNull(row) {
			continue
		}
		hash := digest.Hash(args[0], row)
		register := &h.of(groupOf(groups, row))[hash>>(64-h.precision)]
		*register = max(*register, uint8(bits.LeadingZeros64(hash<<h.precision|1<<(h.precision-1))+1))
	}
	return nil
}

func (h *hyperLogLog) Export(mem *vector.Arena, groups []int32) []*vector.Vector {
	state := mem.Empty(types.Binary)
	for _, group := range groups {
		state.AppendBytes(h.of(group))
	}
	return []*vector.Vector{state}
}

func (h *hyperLogLog) Merge(groups []int32, state []*vector.Vector) error {
	for row := range state[0].Len {
		registers := h.of(groupOf(groups, row))
		for i, rank := range state[0].Bytes(row) {
			registers[i] = max(registers[i], rank)
		}
	}
	return nil
}

func (h *hyperLogLog) Result(mem *vector.Arena, groups []int32) (*vector.Vector, error) {
	out := mem.Empty(types.Long)
	for _, group := range groups {
		vector.Append(out, int64(math.Round(estimate(h.of(group)))))
	}
	return out, nil
}

// estimate is that of Flajolet, Fusy, Gandouet and Meunier, with linear counting for few values.
func estimate(registers []uint8) float64 {
	m, empty, inverses := float64(len(registers)), 0.0, 0.0
	for _, rank := range registers {
		if inverses += 1 / float64(uint64(1)<<rank); rank == 0 {
			empty++
		}
	}
	alpha := 0.7213 / (1 + 1.079/m)
	if len(registers) <= 64 {
		alpha = [...]float64{0.673, 0.697, 0.709}[len(registers)/32]
	}
	if raw := alpha * m * m / inverses; empty == 0 || raw > 2.5*m {
		return raw
	}
	return m * math.Log(m/empty)
}
