package fault

import (
	"log/slog"
	"runtime/debug"
)

// Recover turns a panic into an error in *err. Defer it at the top of every
// goroutine that runs a query, so that a bug fails one query and not the kernel.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("panic in a query", "cause", cause, "stack", string(debug.Stack()))
		*err = Spark.New("INTERNAL_ERROR", "The query hit a bug in Tarn: %v. The kernel's log has the stack.", cause)
	}
}
