package delta

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/dataframe/fault"
)

// storeCalls is how many small calls are made at once, to hide an object store's latency.
const storeCalls = 16

// inParallel runs n jobs on some workers, and stops at the first failure.
func inParallel(ctx context.Context, n, workers int, job func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(n, workers) {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			for i := int(next.Add(1)) - 1; i < n && err == nil; i = int(next.Add(1)) - 1 {
				if err = ctx.Err(); err == nil {
					err = job(ctx, i)
				}
			}
			return err
		})
	}
	return group.Wait()
}
