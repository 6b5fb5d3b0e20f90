package operator

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tarn/dataframe/decimal"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// apply runs an operator on arguments that need no cast. It returns nil if the operator takes no such arguments.
func apply(t *testing.T, name string, args ...*vector.Vector) *vector.Vector {
	t.Helper()
	call := &function.Call{Name: name, Settings: &types.Settings{}}
	for _, arg := range args {
		call.Args = append(call.Args, function.Arg{Type: arg.Type, Value: arg.Dict})
	}
	all := Definitions()
	scalar, err := all[slices.IndexFunc(all, func(d function.Definition) bool { return d.Names[0] == name })].Scalar(call)
	if err != nil || !scalar.ArgTypes[0].Equal(args[0].Type) {
		return nil
	}
	out, err := scalar.NewKernel()(&function.Input{Len: args[0].Len, Args: args})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// samples returns awkward values of several types, each ending in a NULL.
func samples() []*vector.Vector {
	all := []*vector.Vector{
		vector.Of[int8](types.Byte, 0, 1, -1, 7, math.MinInt8, math.MaxInt8),
		vector.Of[int64](types.Long, 0, 1, -1, 7, 1<<32, math.MinInt64, math.MaxInt64),
		vector.Of(types.Double, 0, math.Copysign(0, -1), 1.5, -2, math.NaN(), math.Inf(1), math.Inf(-1)),
		vector.Of(types.Decimal(38, 2), vector.DecimalOf(0), vector.DecimalOf(-1), vector.DecimalOf(150), decimal.Pow10(19), decimal.Neg(decimal.Pow10(37))),
		vector.OfStrings("", "a", "ab", "b", "é"),
	}
	for _, v := range all {
		v.AppendNull()
	}
	return all
}

func repeat(v *vector.Vector, row int) *vector.Vector {
	return new(vector.Arena).Constant(v.Row(row), v.Len)
}

func TestConstantLoopsAgreeWithFlatOnes(t *testing.T) {
	var heap *vector.Arena
	for _, name := range []string{"+", "-", "*", "/", "%", "pmod", "div", "&", "|", "^", "=", "<=>", "<", "<=", ">", ">=", "in", "least"} {
		for _, v := range samples() {
			for row := range v.Len {
				c := repeat(v, row)
				for _, args := range [][]*vector.Vector{{v, c}, {c, v}, {c, c}} {
					got, want := apply(t, name, args...), apply(t, name, heap.Flat(args[0]), heap.Flat(args[1]))
					for i := 0; got != nil && i < v.Len; i++ {
						if vector.Compare(got, i, want, i) != 0 {
							t.Fatalf("%s on %s: rows %d and %d differ by encoding", name, v.Type, i, row)
						}
					}
				}
			}
		}
	}
}

func TestComparisonsFollowTheSortOrder(t *testing.T) {
	for name, orders := range map[string][]int{"=": {0}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}} {
		for _, v := range samples() {
			for row := range v.Len - 1 {
				out := apply(t, name, v, repeat(v, row))
				for i := range v.Len - 1 {
					if vector.Get[bool](out, i) != slices.Contains(orders, vector.Compare(v, i, v, row)) {
						t.Errorf("%s on %s is wrong for rows %d and %d", name, v.Type, i, row)
					}
				}
			}
		}
	}
}

func TestModIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		b := float64(1+r.IntN(30)) / 10
		for _, a := range []float64{b * float64(r.IntN(1000)), r.NormFloat64() * math.Pow10(r.IntN(20))} {
			if got, want := mod(a, b), math.Mod(a, b); math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%v %% %v: got %v, want %v", a, b, got, want)
			}
		}
	}
}

func TestHashedInAgreesWithScanned(t *testing.T) {
	for _, v := range samples() {
		for first := range v.Len {
			for second := range v.Len {
				items := []*vector.Vector{repeat(v, first), repeat(v, second)}
				want := apply(t, "in", append([]*vector.Vector{v}, items...)...)
				got := apply(t, "in", append([]*vector.Vector{v}, slices.Repeat(items, maxScannedItems)...)...)
				for i := range v.Len {
					if vector.Compare(got, i, want, i) != 0 {
						t.Fatalf("%s: row %d in rows %d and %d", v.Type, i, first, second)
					}
				}
			}
		}
	}
}
