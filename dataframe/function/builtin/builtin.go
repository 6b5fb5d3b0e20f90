// Package builtin is the table of every built-in function. Start at Lookup; a
// new family of functions goes in families.go.
package builtin

import (
	"slices"
	"strings"
	"sync"

	"tarn/dataframe/function"
)

// Lookup returns the function that has this name or alias, in any case, or nil.
func Lookup(name string) *function.Definition { return byName()[strings.ToLower(name)] }

// All returns every function once, in the order of their first names. The
// definitions are shared, and must not be changed.
func All() []*function.Definition { return slices.Clone(sorted()) }

var sorted = sync.OnceValue(func() []*function.Definition {
	var all []*function.Definition
	for _, family := range Families() {
		for i := range family.Definitions {
			all = append(all, &family.Definitions[i])
		}
	}
	slices.SortFunc(all, func(a, b *function.Definition) int { return strings.Compare(a.Names[0], b.Names[0]) })
	return all
})

var byName = sync.OnceValue(func() map[string]*function.Definition {
	table := map[string]*function.Definition{}
	for _, definition := range sorted() {
		for _, name := range definition.Names {
			table[name] = definition
		}
	}
	return table
})
