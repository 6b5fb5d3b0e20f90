package session

import (
	"context"

	"tarn/dataframe/fault"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/lake/catalog"
)

// streamEntry returns the query of readStream.table.
func (a *Action) streamEntry(context.Context, *catalog.Table, table.Options) (syntax.Query, error) {
	return nil, fault.NotSupported("streaming reads")
}
