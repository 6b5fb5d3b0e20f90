package kernel

import (
	"context"

	"golang.org/x/sys/windows"
)

// awaitExit takes an inherited handle, which is what JPY_PARENT_PID holds on Windows.
func awaitExit(ctx context.Context, handle int) {
	if _, err := windows.WaitForSingleObject(windows.Handle(handle), windows.INFINITE); err != nil {
		<-ctx.Done()
	}
}
