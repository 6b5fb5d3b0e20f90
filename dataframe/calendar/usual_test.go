package calendar

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestUsualStampsAgreeWithTheGeneralPath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		text := fmt.Appendf(nil, "%04d-%02d-%02dT%02d:%02d:%02d%s", random.IntN(3000), random.IntN(14), random.IntN(33),
			random.IntN(25), random.IntN(61), random.IntN(61), []string{"", "Z", ".123", ".045Z", ".123456", ".1 Z", "+01:00"}[random.IntN(7)])
		if random.IntN(4) == 0 {
			text[random.IntN(len(text))] = " 0:-x"[random.IntN(5)]
		}
		got, ok := parseStamp(string(text))
		// A leading blank keeps a text off the fast path.
		if want, valid := parseStamp(" " + string(text)); ok != valid || ok && got != want {
			t.Fatalf("%s: got %v, %t, want %v, %t", text, got, ok, want, valid)
		}
	}
}
