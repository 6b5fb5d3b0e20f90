package csvcodec

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tarn/dataframe/calendar"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
)

func TestSimpleLinesSplitAsAnyOtherWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, raw := range []table.Options{{}, {"escape": `"`}, {"nullvalue": "N", "emptyvalue": "E"}, {"chartoescapequoteescaping": "a"}} {
		options, err := NewOptions(raw, calendar.Parsing, &types.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		simple, general := Tokenizer{Options: options}, Tokenizer{Options: options}
		taken := 0
		for range 30000 {
			line := ""
			for range random.IntN(9) {
				line += []string{"a", ",", `"`, `","`, `\`, " ", "long value"}[random.IntN(7)]
			}
			if !simple.splitSimple(line) {
				continue
			}
			taken++
			if _, err := general.splitAny(line, len(line), true); err != nil || !slices.Equal(simple.Fields, general.Fields) {
				t.Fatalf("%s with %v: %q, but in general %q, %v", line, raw, simple.Fields, general.Fields, err)
			}
		}
		if taken < 3000 {
			t.Errorf("only %d lines were simple", taken)
		}
	}
}
