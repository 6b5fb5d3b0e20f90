package cast

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAmountsGetTheirShortestDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		f := float64(random.Int64N(1<<random.IntN(27))+1) / []float64{10, 100, 1000, 30}[random.IntN(4)]
		if got, want := string(AppendFloat(nil, f, 64)), strconv.FormatFloat(f, 'f', -1, 64); got != want && got != want+".0" {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
