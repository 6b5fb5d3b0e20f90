// Package store is where every file is read and every durable write is made.
// A Resolver turns what a user wrote into a Path, and a Path's methods reach
// the Store behind it. Start at Store.
package store

import (
	"context"
	"io"
	"time"
)

// Store is a disk or an object store. A name is absolute, clean and divided by
// "/". A missing file is fs.ErrNotExist. Writes make the folders that they need.
type Store interface {
	// URI spells a name as Spark prints it, without escapes.
	URI(name string) string
	// Same reports whether two names reach one existing file or folder, as
	// through a link or on a disk that ignores case.
	Same(a, b string) bool

	Stat(ctx context.Context, name string) (Entry, error)
	// List returns what is directly in a folder and sorts after the given base name, in order.
	List(ctx context.Context, dir, after string) ([]Entry, error)
	Open(ctx context.Context, name string) (File, error)

	// Create starts a file, which appears or replaces the old one at Commit.
	Create(ctx context.Context, name string) (Writer, error)
	// PutIfAbsent publishes a whole file durably, or fails with fs.ErrExist.
	// After any other error the file may have been published or not.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Rename durably moves a file, over any file at the new name, or a folder, to a free name.
	Rename(ctx context.Context, from, to string) error
	MakeDir(ctx context.Context, dir string) error
	// Delete removes a file or an empty folder, if it is there. A crash may
	// bring it back, until the next durable write in the same folder.
	Delete(ctx context.Context, name string) error
	// DeleteAll durably removes a name and all below it. Only on a disk is that one step.
	DeleteAll(ctx context.Context, name string) error

	// Watch calls changed, from another goroutine, soon after any process
	// changes a folder's entries, until ctx ends. It is only a hint: network
	// disks and object stores do not tell of every change.
	Watch(ctx context.Context, dir string, changed func()) error
	// TryLock takes a lock that ends with release or with the process. It fails
	// with fs.ErrExist while another holds it.
	TryLock(ctx context.Context, name string) (release func(), err error)
}

// Entry describes a file or a folder.
type Entry struct {
	// Name is the last part of the path.
	Name     string
	IsDir    bool
	Size     int64
	Modified time.Time
}

// File is an open file. ReadAt may be called from several goroutines at once.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Writer streams one file. It does no buffering. It ends in Commit or Abort.
type Writer interface {
	io.Writer
	// Commit makes the whole file durable and visible in one step.
	Commit() error
	// Abort discards the file. It does nothing after Commit, so it may be deferred.
	Abort()
}
