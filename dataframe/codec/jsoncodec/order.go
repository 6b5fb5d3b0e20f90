package jsoncodec

import "strings"

// maxRemembered bounds a memberOrder, for objects that are really maps.
const maxRemembered = 1024

// memberOrder remembers the members of the first object that was read in one
// place. Most others have the same, byte for byte, and comparing those bytes is
// much cheaper than scanning a name and hashing it.
type memberOrder[T any] []knownMember[T]

type knownMember[T any] struct {
	label string
	value T
}

// next is Member for an object's i-th member. It returns what lookup makes of the name.
func (o *memberOrder[T]) next(s *Scanner, i int, lookup func(name string) T) (value T, found bool) {
	if i < len(*o) && s.takeLabel((*o)[i].label) {
		return (*o)[i].value, true
	}
	start := s.At
	name, found := s.Member()
	if !found {
		return value, false
	}
	value = lookup(name)
	if i == len(*o) && i < maxRemembered {
		*o = append(*o, knownMember[T]{strings.Clone(s.Since(start)), value})
	}
	return value, true
}
