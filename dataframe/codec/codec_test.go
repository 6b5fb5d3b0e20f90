package codec

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"tarn/dataframe/calendar"
	"tarn/dataframe/cast"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

func TestAmountsAreWrittenAsACastWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		f := float64(random.Int64N(1<<random.IntN(40))-3) / []float64{1, 10, 100, 1000, 3}[random.IntN(5)]
		if got, want := string(AppendDouble(nil, f)), string(cast.AppendFloat(nil, f, 64)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestUsualTimestampsAreReadAsACastReadsThem(t *testing.T) {
	options := Options{Zone: time.FixedZone("", -5*3600)}
	parse, zone := options.NewParser(types.Timestamp), calendar.NewZone(options.Zone)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		text := fmt.Appendf(nil, "%04d-%02d-%02dT%02d:%02d:%02d%s", random.IntN(3000), random.IntN(14), random.IntN(33), random.IntN(25), random.IntN(61), random.IntN(61),
			[]string{"", "Z", ".123", ".045Z", ".123456", ".1 Z", "+01:00"}[random.IntN(7)])
		if random.IntN(4) == 0 {
			text[random.IntN(len(text))] = " 0:-x"[random.IntN(5)]
		}
		out := vector.Empty(types.Timestamp)
		want, valid := calendar.ParseTimestamp(string(text), zone)
		if err := parse(out, string(text)); (err == nil) != valid || valid && out.Int(0) != want {
			t.Fatalf("%s: got %v, %v, want %d", text, vector.Values[int64](out), err, want)
		}
	}
}
