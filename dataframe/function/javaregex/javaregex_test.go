package javaregex

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func matches(t *testing.T, re *Regexp, s string) (all [][]int) {
	t.Helper()
	err := re.Each(s, func(match []int) bool {
		all = append(all, slices.Clone(match))
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func compile(t *testing.T, pattern string) *Regexp {
	t.Helper()
	re, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

// The backtracker follows Java step for step, so the quicker engines must agree with it.
func TestEnginesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	piece := func() string {
		return pick("a", "b", "é", ".", `\d`, `\W`, "[ab]", "[^a]", `\s`) + pick("", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{2,}?")
	}
	for range 3000 {
		pattern := pick("", "", "", "^", "(?i)", "(?m)^")
		for range 1 + random.IntN(3) {
			pattern += pick(piece(), piece(), piece(), "("+piece()+piece()+")", "(("+piece()+")"+piece()+")", pick(`\b`, "|", "$", "(a|b)"))
		}
		quick, slow := compile(t, pattern), compile(t, pattern)
		slow.needs.backtracking, slow.chain = true, nil
		for range 10 {
			s := ""
			for range random.IntN(9) {
				s += pick("a", "a", "b", "A", "é", "1", " ", "\n")
			}
			if want, got := matches(t, slow, s), matches(t, quick, s); !reflect.DeepEqual(want, got) {
				t.Fatalf("%q in %q: got %v, want %v", pattern, s, got, want)
			}
			want, _ := slow.Replacement("-").Append(nil, s)
			if got, _ := quick.Replacement("-").Append(nil, s); string(got) != string(want) {
				t.Fatalf("replacing %q in %q: got %q, want %q", pattern, s, got, want)
			}
		}
	}
}

func TestCostlyChainFallsBackToLinearTime(t *testing.T) {
	s := strings.Repeat("a", 100_000) + "-ab"
	if got := matches(t, compile(t, "a*a*a*a*a*b"), s); !reflect.DeepEqual(got, [][]int{{100_001, 100_003}}) {
		t.Errorf("got %v", got)
	}
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{
		"(", ")", "[a", "a{", "*a", "a{2,1}", `\`, `\y`, `\p{Nothing}`, "[b-a]", "(?P<n>a)", `\k<n>`, `\x{110000}`, `\u12`,
		strings.Repeat("(", maxDepth+1) + strings.Repeat(")", maxDepth+1),
	} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%.20q was accepted", pattern)
		}
	}
}
