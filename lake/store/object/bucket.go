// Package object makes a store.Store of a flat bucket of objects: folders,
// locks, ranged reads through a cache, uploads in parts, and a put-if-absent
// that survives a lost answer. The packages azure, s3 and web supply the
// buckets. Start at Bucket, then read Store.
package object

import (
	"context"
	"io"
	"time"
)

// Bucket is a container of objects. A key has no leading "/". Each method
// retries what is worth it, and reports the service's refusal as a *Refusal.
type Bucket interface {
	Head(ctx context.Context, key string) (Info, error)
	// List hands visit the objects that a Listing asks for, until it returns false.
	List(ctx context.Context, listing Listing, visit func(Info) bool) error
	// Get reads a range of an object that still has this ETag.
	Get(ctx context.Context, key, etag string, offset, length int64) (io.ReadCloser, error)

	// Put returns the new object's ETag.
	Put(ctx context.Context, key string, data []byte, condition Condition) (string, error)
	// PutFolder makes the object that stands for an empty folder.
	PutFolder(ctx context.Context, key string) error
	Upload(ctx context.Context, key string) (Upload, error)
	// Copy copies up to maxCopyBytes within the service.
	Copy(ctx context.Context, from, to string) error
	Delete(ctx context.Context, key string) error
}

// maxCopyBytes is the most that S3 copies in one request.
const maxCopyBytes = 5 << 30

// Info describes an object, or a prefix that objects share.
type Info struct {
	// Key ends in "/" for a prefix, and for a folder's object on S3.
	Key      string
	IsFolder bool
	Size     int64
	Modified time.Time

	// Only Head sets the rest.
	ETag string
	// Mark is the Condition's.
	Mark string
	// Now is the service's clock.
	Now time.Time
}

// Listing asks for the objects whose keys start with Prefix.
type Listing struct {
	Prefix string
	// Deep asks for every object. Without it, those with a further "/" come as one prefix.
	Deep bool
	// After is a key up to which objects may be left out.
	After string
	// PageSize, unless zero, says that few are wanted.
	PageSize int32
}

// Condition says when a Put may take effect. The zero value says always.
type Condition struct {
	Absent bool
	// ETag, if set, is the one that the object must have.
	ETag string
	// Mark is kept in the object's metadata under MarkKey, so that a writer can tell its own work.
	Mark string
}

// MarkKey is a valid name for metadata on every service.
const MarkKey = "tarnmark"

// Upload is an object that is sent in parts.
type Upload interface {
	// Part may be called from several goroutines. Numbers start at 0.
	Part(ctx context.Context, number int, data []byte) error
	// Finish makes an object of all the parts.
	Finish(ctx context.Context, parts int) error
	// Abort drops the parts, as far as it can.
	Abort(ctx context.Context)
}
