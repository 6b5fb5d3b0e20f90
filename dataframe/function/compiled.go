package function

import "strings"

// maxCompiled bounds what a kernel keeps when a pattern is a column.
const maxCompiled = 256

// Compiled returns compile with a memory, for an argument that is nearly always
// the same, such as a pattern. The result belongs to one goroutine: see PerKernel.
func Compiled[T any](compile func(text string) (T, error)) func(text string) (T, error) {
	var lastText string
	var last T
	var kept map[string]T
	return func(text string) (T, error) {
		if kept != nil && text == lastText {
			return last, nil
		}
		text = strings.Clone(text)
		value, ok := kept[text]
		if !ok {
			var err error
			if value, err = compile(text); err != nil {
				return value, err
			}
			if kept == nil || len(kept) == maxCompiled {
				kept = map[string]T{}
			}
			kept[text] = value
		}
		lastText, last = text, value
		return value, nil
	}
}
