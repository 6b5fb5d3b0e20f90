package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/dataframe/fault"
	"tarn/lake/store"
)

const (
	// blockBytes is what one request fetches, and what the cache keeps as one file.
	blockBytes = 1 << 20
	// blocksAhead are fetched early for a reader that has moved on from one block to the next.
	blocksAhead = 4
	// blocksHeld is how many an open file keeps in memory, for a reader with a place in many columns.
	blocksHeld = 32
	// blockTime bounds one attempt at a block, so that a stalled connection is dropped.
	blockTime = 2 * time.Minute
)

// file is one version of an object.
type file struct {
	store  *Store
	bucket Bucket
	name   string
	info   Info
	ctx    context.Context
	close  context.CancelFunc

	mu sync.Mutex
	// blocks has the one last used at its end.
	blocks []*block
}

type block struct {
	number int64
	// ready closes once data or err is set.
	ready chan struct{}
	data  []byte
	err   error
}

// Open reads a file of one block at once, so that a small file that others
// replace, such as a catalog's entry, is always read whole.
func (s *Store) Open(ctx context.Context, name string) (store.File, error) {
	for attempt := 1; ; attempt++ {
		f := &file{store: s, name: name}
		err := s.do(ctx, "read", name, func(bucket Bucket) (err error) {
			f.bucket = bucket
			if f.info, err = bucket.Head(ctx, keyOf(name)); err == nil && f.info.IsFolder {
				return errors.New("it is a folder")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		f.ctx, f.close = context.WithCancel(ctx)
		if f.info.Size > 0 && f.info.Size <= blockBytes {
			_, err = f.ReadAt(make([]byte, 1), 0)
		}
		if err == nil {
			return f, nil
		}
		if f.close(); statusOf(err) != http.StatusPreconditionFailed || attempt == 4*Attempts {
			return nil, err
		}
	}
}

func (f *file) Size() int64 { return f.info.Size }

func (f *file) Close() error {
	f.close()
	return nil
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, &fs.PathError{Op: "read", Path: f.store.URI(f.name), Err: fs.ErrInvalid}
	}
	end := max(offset, min(offset+int64(len(data)), f.info.Size))
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for at := offset; at < end; at += blockBytes - at%blockBytes {
		part := func() error {
			b := f.block(at / blockBytes)
			if <-b.ready; b.err == nil {
				copy(data[at-offset:], b.data[at%blockBytes:])
			}
			return b.err
		}
		if at/blockBytes < (end-1)/blockBytes {
			group.Go(part)
		} else if err := part(); err != nil {
			_ = group.Wait()
			return 0, err
		}
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if n := int(end - offset); n < len(data) {
		return n, io.EOF
	}
	return len(data), nil
}

// block returns a block, which may still be on its way.
func (f *file) block(number int64) *block {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.find(number-1) >= 0 {
		for next := number + 1; next <= number+blocksAhead && next*blockBytes < f.info.Size; next++ {
			f.hold(next)
		}
	}
	return f.hold(number)
}

func (f *file) find(number int64) int {
	return slices.IndexFunc(f.blocks, func(b *block) bool { return b.number == number })
}

func (f *file) hold(number int64) *block {
	if i := f.find(number); i >= 0 {
		b := f.blocks[i]
		f.blocks = append(slices.Delete(f.blocks, i, i+1), b)
		return b
	}
	if len(f.blocks) == blocksHeld {
		f.blocks = slices.Delete(f.blocks, 0, 1)
	}
	b := &block{number: number, ready: make(chan struct{})}
	f.blocks = append(f.blocks, b)
	go func() {
		defer close(b.ready)
		defer fault.Recover(&b.err)
		b.data, b.err = f.load(number)
	}()
	return b
}

func (f *file) load(number int64) ([]byte, error) {
	start := number * blockBytes
	data := make([]byte, min(blockBytes, f.info.Size-start))
	id := fmt.Sprintf("%q %q %d %d %d", f.store.URI(f.name), f.info.ETag, f.info.Size, f.info.Modified.Unix(), number)
	if f.store.cache.get(id, data) {
		return data, nil
	}
	// The bucket tries again until an answer begins. One that breaks off is tried again here.
	for attempt := 1; ; attempt++ {
		began, err := f.fetch(data, start)
		if err == nil {
			f.store.cache.put(id, data)
			return data, nil
		}
		if statusOf(err) == http.StatusPreconditionFailed {
			err = &Refusal{Status: http.StatusPreconditionFailed, Advice: "The file was replaced while it was being read. Run the query again."}
		}
		if !began || attempt == Attempts || Pause(f.ctx, attempt) != nil {
			return nil, f.store.failure(f.ctx, "read", f.name, err)
		}
	}
}

func (f *file) fetch(data []byte, start int64) (began bool, err error) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	body, err := f.bucket.Get(ctx, keyOf(f.name), f.info.ETag, start, int64(len(data)))
	if err != nil {
		return false, err
	}
	defer body.Close()
	defer time.AfterFunc(blockTime, cancel).Stop()
	if _, err := io.ReadFull(body, data); err != nil {
		// With %v, this passes neither for the end of the file nor for the query's own cancellation.
		return true, fmt.Errorf("the answer broke off (%v)", err) //nolint:errorlint // See above.
	}
	return true, nil
}
