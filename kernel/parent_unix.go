//go:build unix

package kernel

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

func awaitExit(ctx context.Context, pid int) {
	direct := os.Getppid() == pid
	for ctx.Err() == nil {
		// A dead parent that nobody has reaped still takes signals, but its children move.
		if direct && os.Getppid() != pid || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}
