package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tarn/dataframe/cast"
	"tarn/dataframe/exec/eval"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Spark's own answers are in sqltest. These tests cover what small inputs do not reach.

func bindCall(t *testing.T, name string, args ...*vector.Vector) *function.Aggregate {
	t.Helper()
	c := &function.Call{Name: name, Settings: new(types.Settings)}
	for _, arg := range args {
		c.Args = append(c.Args, function.Arg{Type: arg.Type, Value: arg.Dict})
	}
	all := Definitions()
	bound, err := all[slices.IndexFunc(all, func(d function.Definition) bool { return slices.Contains(d.Names, name) })].Aggregate(c)
	if err != nil {
		t.Fatal(err)
	}
	return bound
}

// inParts aggregates each part of the rows by itself, and merges the states.
func inParts(t *testing.T, name string, partRows int, args ...*vector.Vector) (value *vector.Vector, size int) {
	t.Helper()
	bound, b := bindCall(t, name, args...), vector.BatchOf(args[0], args[1:]...)
	whole, part, group := bound.NewAccumulator(), bound.NewAccumulator(), eval.Sequence(nil, 0, 1)
	whole.Resize(1)
	for start := 0; start < b.Len; start += partRows {
		rows := b.Slice(nil, start, min(start+partRows, b.Len))
		part.Resize(0)
		part.Resize(1)
		if err := part.Update(nil, nil, rows.Columns, rows.Len); err != nil {
			t.Fatal(err)
		}
		if err := whole.Merge(group, part.Export(nil, group)); err != nil {
			t.Fatal(err)
		}
	}
	value, err := whole.Result(nil, group)
	if err != nil {
		t.Fatal(err)
	}
	return value, whole.Size()
}

func constant(value *vector.Vector, n int) *vector.Vector {
	return &vector.Vector{Type: value.Type, Len: n, Dict: value}
}

func TestMergingChangesNoResult(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	x, y := vector.Empty(types.Double), vector.Empty(types.Double)
	for i := range 500 {
		vector.Append(x, float64(r.IntN(40))/20+0.1)
		if vector.Append(y, r.NormFloat64()); i%7 < 3 {
			x.SetNull(i)
		}
	}
	for arity, names := range [][]string{
		{"avg", "product", "stddev", "var_pop", "skewness", "kurtosis", "median", "mode", "approx_count_distinct"},
		{"corr", "covar_samp", "regr_intercept", "regr_r2", "regr_avgy", "regr_count", "min_by", "max_by"},
	} {
		args := []*vector.Vector{x, y}[:arity+1]
		for _, name := range names {
			want, _ := inParts(t, name, x.Len, args...)
			for _, partRows := range []int{1, 3, 200} {
				got, _ := inParts(t, name, partRows, args...)
				if a, b := floatAt(got, 0), floatAt(want, 0); got.IsNull(0) != want.IsNull(0) || !(math.Abs(a-b) <= 1e-9*math.Abs(b)) {
					t.Errorf("%s in parts of %d is %v, and %v whole", name, partRows, a, b)
				}
			}
		}
	}
}

// The answers are Spark's. SQL cannot call these there, so sqltest cannot record them.
func TestPandasForms(t *testing.T) {
	values := vector.Of[float64](types.Double, 1, 2, 2, 7, 7)
	values.AppendNull()
	two := constant(vector.Of[int32](types.Int, 2), values.Len)
	yes, no := constant(vector.Of(types.Boolean, true), values.Len), constant(vector.Of(types.Boolean, false), values.Len)
	for _, test := range []struct {
		name string
		args []*vector.Vector
		want string
	}{
		{"pandas_var", []*vector.Vector{two}, "11.6"},
		{"pandas_skew", nil, "0.5182899194342969"},
		{"pandas_kurt", nil, "-3.1747919143876295"},
		{"pandas_product", []*vector.Vector{no}, "NULL"},
		{"pandas_mode", []*vector.Vector{yes}, "[2.0, 7.0]"},
		{"collect_top_k", []*vector.Vector{two, yes}, "[1.0, 2.0]"},
	} {
		got, _ := inParts(t, test.name, values.Len, append([]*vector.Vector{values}, test.args...)...)
		if text := string(cast.AppendShown(nil, got, 0, nil)); text != test.want {
			t.Errorf("%s is %s, want %s", test.name, text, test.want)
		}
	}
}

func TestSelectionAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for trial := range 200 {
		values := make([]float64, 1+r.IntN(300))
		for i := range values {
			values[i] = []float64{float64(r.IntN(1 + trial)), float64(r.IntN(1 + trial)), math.Inf(1), math.Inf(-1), math.NaN()}[r.IntN(1+trial%5)]
		}
		want, got := slices.SortedFunc(slices.Values(values), vector.CompareFloats[float64]), unweighted(values, false)
		for _, rank := range r.Perm(len(values))[:min(5, len(values))] {
			if value := got.at(int64(rank)); vector.CompareFloats(value, want[rank]) != 0 {
				t.Fatalf("trial %d: rank %d is %v, want %v", trial, rank, value, want[rank])
			}
		}
	}
}

func TestApproximatePercentileMeetsItsAccuracyInLittleMemory(t *testing.T) {
	const n, accuracy = 300_000, 100
	values := vector.Empty(types.Long)
	for _, value := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		values.AppendInt(int64(value))
	}
	for share, slack := range map[float64]float64{0: 0, 0.3: n / accuracy, 0.99: n / accuracy, 1: 0} {
		got, size := inParts(t, "approx_percentile", 70_000, values, constant(vector.Of(types.Double, share), n), constant(vector.Of[int32](types.Int, accuracy), n))
		if math.Abs(float64(got.Int(0))-share*(n-1)) > slack || size > n {
			t.Errorf("the percentile %v is %d, from %d bytes", share, got.Int(0), size)
		}
	}
}

func TestPickForgetsRowsThatLost(t *testing.T) {
	values := vector.Empty(types.String)
	for range 20_000 {
		values.AppendString("a value that is long enough to be worth forgetting")
	}
	values.AppendString("last")
	if got, size := inParts(t, "last", 1, values); got.Str(0) != "last" || size > values.Size()/10 {
		t.Errorf("got %q, from %d bytes", got.Str(0), size)
	}
}
