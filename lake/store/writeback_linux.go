package store

import "golang.org/x/sys/unix"

// writebackBytes is the size of a write that is worth sending to the disk at once.
const writebackBytes = 1 << 20

// Write has the disk work while the caller computes, so that Commit's sync finds
// little left to wait for.
func (w *localWriter) Write(data []byte) (int, error) {
	n, err := w.File.Write(data)
	if n >= writebackBytes {
		// This is only a hint: a failure to write shows again in the sync.
		_ = unix.SyncFileRange(int(w.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
	return n, err
}
