package table

import (
	"context"
	"sync"
)

type versionsKey struct{}

// WithVersions returns the context for one run of a query, in which all the scans
// of a table see one version of it, whatever is committed meanwhile. A query that
// another runs for its own ends shares that one's versions.
func WithVersions(ctx context.Context) context.Context {
	if ctx.Value(versionsKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, versionsKey{}, &sync.Map{})
}

// Version returns what newest gave the first time that this run of a query asked
// for a table. The key tells tables apart.
func Version[T any](ctx context.Context, key any, newest func() (T, error)) (T, error) {
	versions, ok := ctx.Value(versionsKey{}).(*sync.Map)
	if !ok {
		return newest()
	}
	chosen, found := versions.Load(key)
	if !found {
		version, err := newest()
		if err != nil {
			return version, err
		}
		chosen, _ = versions.LoadOrStore(key, version)
	}
	return chosen.(T), nil
}
