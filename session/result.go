package session

import (
	"context"

	"tarn/dataframe/sql"
	"tarn/dataframe/syntax"
	"tarn/dataframe/table"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// result builds the few rows that a command answers with.
type result struct {
	schema types.Schema
	rows   *vector.Batch
}

func newResult(fields ...types.Field) *result { return &result{fields, vector.NewBatch(fields)} }

// required returns text columns that are never NULL.
func required(names ...string) types.Schema {
	fields := make(types.Schema, len(names))
	for i, name := range names {
		fields[i] = types.Field{Name: name, Type: types.String}
	}
	return fields
}

func optional(name string) types.Field {
	return types.Field{Name: name, Type: types.String, Nullable: true}
}

func flag(name string) types.Field { return types.Field{Name: name, Type: types.Boolean} }

// add appends a row of strings, booleans, lists of strings and nils.
func (r *result) add(values ...any) *result {
	for i, column := range r.rows.Columns {
		switch value := values[i].(type) {
		case string:
			column.AppendString(value)
		case bool:
			vector.Append(column, value)
		case []string:
			column.Children[0].AppendAll(vector.OfStrings(value...))
			column.EndRow()
		default:
			column.AppendNull()
		}
	}
	r.rows.Len++
	return r
}

func (r *result) table() *table.Memory {
	return &table.Memory{Label: "command result", Fields: r.schema, Batches: []*vector.Batch{r.rows}}
}

// orNull turns an empty text into NULL.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func discard(*vector.Batch) error { return nil }

// distinct returns each combination of values that some columns of a table have.
func (a *Action) distinct(ctx context.Context, t table.Table, columns ...string) (*vector.Batch, error) {
	query := &syntax.Select{Input: &syntax.Source{Table: t}, Distinct: true}
	for _, name := range columns {
		column, err := sql.ParseColumn(name)
		if err != nil {
			return nil, err
		}
		query.Items = append(query.Items, column)
	}
	rows, err := a.Rows(ctx, query)
	if err != nil {
		return nil, err
	}
	all := vector.NewBatch(rows.Fields)
	for _, b := range rows.Batches {
		all.Append(b)
	}
	return all, nil
}
