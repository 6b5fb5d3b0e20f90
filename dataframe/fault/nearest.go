package fault

import (
	"cmp"
	"slices"
	"strings"
)

// Nearest returns up to limit candidates, the most like name first, for the
// "did you mean" part of a message.
func Nearest(name string, candidates []string, limit int) []string {
	distances := make(map[string]int, len(candidates))
	var ranked []string
	for _, candidate := range candidates {
		if _, seen := distances[candidate]; !seen {
			distances[candidate] = EditDistance([]rune(strings.ToLower(name)), []rune(strings.ToLower(candidate)))
			ranked = append(ranked, candidate)
		}
	}
	slices.SortStableFunc(ranked, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return ranked[:min(limit, len(ranked))]
}

// EditDistance is the Levenshtein distance between a and b.
func EditDistance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, diagonal+1)
		}
	}
	return row[len(b)]
}
