package order

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// The engine's tests cover every type. This covers runs long enough to be sorted in pieces.
func TestLongRuns(t *testing.T) {
	const n = 3*pieceRows + 17
	r := rand.New(rand.NewPCG(1, 1))
	few, skewed := make([]int32, n), make([]float64, n)
	for i := range n {
		few[i], skewed[i] = r.Int32N(2), float64(int(r.ExpFloat64()*1000))
	}
	keys := []Key{{Values: vector.Of(types.Int, few...)}, {vector.Of(types.Double, skewed...), function.Direction{Descending: true}}}
	rows, err := Rows(t.Context(), 3, keys, n)
	if err != nil {
		t.Fatal(err)
	}
	byKeys := func(a, b int32) int {
		return cmp.Or(cmp.Compare(few[a], few[b]), cmp.Compare(skewed[b], skewed[a]), cmp.Compare(a, b))
	}
	if !slices.IsSortedFunc(rows, byKeys) || len(slices.Compact(rows)) != n {
		t.Error("the rows are not a stable ordering")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Rows(ctx, 3, keys, n); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}
