package variant

import (
	"strconv"
	"strings"
)

// Path leads to a part of a variant.
type Path []step

// step is a member's name if index is negative.
type step struct {
	name  string
	index int
}

// ParsePath reads a path such as $.a[0]['b c'].
func ParsePath(text string) (path Path, ok bool) {
	for text, ok = strings.CutPrefix(text, "$"); ok && text != ""; {
		next := step{index: -1}
		switch {
		case text[0] == '.':
			end := strings.IndexAny(text[1:], ".[") + 1
			if end == 0 {
				end = len(text)
			}
			next.name, text, ok = text[1:end], text[end:], end > 1
		case strings.HasPrefix(text, "['"), strings.HasPrefix(text, `["`):
			if next.name, text, ok = strings.Cut(text[2:], text[1:2]); ok {
				text, ok = strings.CutPrefix(text, "]")
			}
		default:
			digits, rest, closed := strings.Cut(text[1:], "]")
			index, err := strconv.ParseUint(digits, 10, 31)
			next.index, text, ok = int(index), rest, text[0] == '[' && closed && err == nil
		}
		path = append(path, next)
	}
	return path, ok
}

// Find returns the part of v that the path leads to, if v has one.
func (p Path) Find(v Value) (_ Value, found bool) {
	for _, next := range p {
		if kind := v.Kind(); next.index < 0 && kind != Object || next.index >= 0 && kind != Array {
			return v, false
		}
		switch items := v.Items(); {
		case next.index >= items.Len:
			return v, false
		case next.index >= 0:
			v = items.At(next.index)
		default:
			if v, found = items.Member(next.name); !found {
				return v, false
			}
		}
	}
	return v, true
}
