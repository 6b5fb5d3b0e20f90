package parquet

import (
	"slices"

	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// skipUnused treats the struct fields that a query does not use as missing from the file.
func (b *binding) skipUnused(used table.Used) {
	if used == nil || b.node == nil {
		return
	}
	if b.want.Kind == types.KindArray {
		b.children[0].skipUnused(used)
		return
	}
	// Some column must be read, to tell which structs are NULL.
	witness := slices.IndexFunc(b.children, func(child *binding) bool { return child.node != nil })
	for i, child := range b.children {
		if within, wanted := used[i]; wanted && child.node != nil {
			child.skipUnused(within)
			witness = -1
		}
	}
	for i, child := range b.children {
		if _, wanted := used[i]; !wanted && i != witness {
			b.children[i] = &binding{want: child.want, path: child.path, null: vector.Null(child.want)}
		}
	}
}
