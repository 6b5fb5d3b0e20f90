// Package editdistance measures how far apart two texts are, for the
// levenshtein function and for the near names that an error suggests.
package editdistance

import "slices"

// Meter keeps its scratch space between calls. It belongs to one goroutine.
type Meter struct {
	target []rune
	costs  []int
}

// Between returns the Levenshtein distance between a and b, in characters.
func (m *Meter) Between(a, b string) int {
	target := m.target[:0]
	for _, r := range b {
		target = append(target, r)
	}
	costs := slices.Grow(m.costs[:0], len(target)+1)[:len(target)+1]
	m.target, m.costs = target, costs
	for j := range costs {
		costs[j] = j
	}
	for _, r := range a {
		diagonal := costs[0]
		costs[0]++
		for j, other := range target {
			if r != other {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(target)]
}
