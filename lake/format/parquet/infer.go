package parquet

import (
	"context"
	"encoding/json"
	"slices"

	"tarn/dataframe/fault"
	"tarn/dataframe/types"
	"tarn/lake/format"
)

// InferSchema reads the files' footers.
func (r *reader) InferSchema(ctx context.Context, files []format.File) (types.Schema, error) {
	schema, err := format.Inference{MergeSchema: r.mergeSchema, Tolerance: r.tolerance, Settings: r.settings, Describe: r.schemaOf}.Schema(ctx, files)
	if schema == nil {
		return nil, err
	}
	return types.Struct(schema...).Rewrite(func(t *types.Type) *types.Type {
		if t == untyped {
			return types.Int
		}
		return t
	}).Fields, nil
}

// untyped stands for a column of only NULLs that Spark did not write. It
// yields to the type that any other file has, and Spark reads it as INT.
var untyped = &types.Type{Kind: types.KindNull}

func (r *reader) schemaOf(ctx context.Context, file format.File) (*types.Type, error) {
	f, err := r.readFooter(ctx, file)
	if err != nil {
		return nil, err
	}
	// Spark's own record also has what Parquet cannot say: intervals, comments.
	if text, found := f.lookup(keySchema); found {
		var recorded types.Schema
		if json.Unmarshal([]byte(text), &recorded) == nil && slices.Equal(recorded.Names(), f.root.typ.Fields.Names()) {
			return types.Struct(recorded...).AsNullable(), nil
		}
	}
	if err := refuseForeign(f.root); err != nil {
		return nil, err
	}
	return f.root.typ.Rewrite(func(t *types.Type) *types.Type {
		if t.Kind == types.KindNull {
			return untyped
		}
		return t
	}), nil
}

func refuseForeign(n *node) error {
	if n.leaf != nil && n.leaf.foreign != "" {
		return fault.Analysis.New("PARQUET_TYPE_ILLEGAL",
			"The column %s is a Parquet %s, which has no Spark type. Give a schema that leaves it out, or that reads it as %s.",
			types.Quote(n.name), n.leaf.foreign, n.typ.SQL())
	}
	for _, child := range n.children {
		if err := refuseForeign(child); err != nil {
			return err
		}
	}
	return nil
}
