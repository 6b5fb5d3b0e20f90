package kernel

import (
	"context"
	"os"
	"strconv"
)

// WithParent returns a context that ends when the Jupyter process that launched this one does.
func WithParent(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if parent, err := strconv.Atoi(os.Getenv("JPY_PARENT_PID")); err == nil && parent > 1 {
		go func() {
			defer cancel()
			awaitExit(ctx, parent)
		}()
	}
	return ctx, cancel
}
