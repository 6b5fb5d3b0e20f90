package object

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"tarn/dataframe/fault"
)

// A service cannot tell that a process has died, so a lock is a lease: an object
// that its holder writes again and again, and that anyone may take once it has
// grown old by the service's clock. The holder also locks a file on its own
// machine, so that a process there need not wait to learn of its death.
const (
	leaseTime  = time.Minute
	renewEvery = leaseTime / 6
	// trustedFor is how long after a renewal the holder goes on writing without another.
	trustedFor   = leaseTime / 2
	leaseVersion = 1
)

type leaseRecord struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"`
	// Nonce changes the content, and so S3's ETag, at each renewal.
	Nonce string `json:"nonce"`
}

type lease struct {
	store        *Store
	name, holder string

	mu   sync.Mutex
	etag string
	// renewed has no monotonic reading, which would stand still while a laptop sleeps.
	renewed time.Time
}

// TryLock also guards the lock's folder: if the lease is lost, as by a long
// sleep, changes to that folder through this Store fail until release.
func (s *Store) TryLock(ctx context.Context, name string) (func(), error) {
	l := &lease{store: s, name: name, holder: rand.Text()}
	unmark := s.cache.markAlive(l.holder)
	err := l.renew(ctx, 0)
	if errors.Is(err, fs.ErrExist) {
		err = l.takeOver(ctx)
	}
	if err != nil {
		unmark()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leases[l] = struct{}{}
	ctx = context.WithoutCancel(ctx)
	released, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-released:
				return
			case <-time.After(renewEvery):
				_ = l.renew(ctx, 0) // checkLeases reports a failure, if it comes to matter.
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(released)
		<-stopped
		l.release(ctx)
		unmark()
	}), nil
}

// renew writes the lease, unless that was done less than age ago.
func (l *lease) renew(ctx context.Context, age time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(l.renewed).Abs() < age {
		return nil
	}
	record, _ := json.Marshal(leaseRecord{leaseVersion, l.holder, rand.Text()})
	etag, err := l.store.putIf(ctx, l.name, record, l.etag)
	if err == nil {
		l.etag, l.renewed = etag, now
	}
	return err
}

// takeOver fails with fs.ErrExist while the holder may be alive.
func (l *lease) takeOver(ctx context.Context) error {
	opened, err := l.store.Open(ctx, l.name)
	if errors.Is(err, fs.ErrNotExist) {
		return l.renew(ctx, 0)
	} else if err != nil {
		return err
	}
	defer opened.Close()
	// What is no record, such as the lock file of a lake that was copied from a disk, only ages.
	var record leaseRecord
	_ = json.NewDecoder(io.NewSectionReader(opened, 0, min(opened.Size(), 1<<10))).Decode(&record)
	info := opened.(*file).info
	if info.Now.Sub(info.Modified) <= leaseTime && !l.store.cache.hasDied(record.Holder) {
		return &fs.PathError{Op: "lock", Path: l.store.URI(l.name), Err: fs.ErrExist}
	}
	l.etag = info.ETag
	return l.renew(ctx, 0)
}

// release deletes the lease if it is still this holder's. One that is left behind only ages.
func (l *lease) release(ctx context.Context) {
	l.store.mu.Lock()
	delete(l.store.leases, l)
	l.store.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	if l.renew(ctx, trustedFor) == nil {
		_ = l.store.do(ctx, "delete", l.name, func(bucket Bucket) error { return bucket.Delete(ctx, keyOf(l.name)) })
	}
}

// checkLeases fails if name is in the folder of a lock that this process has lost.
func (s *Store) checkLeases(ctx context.Context, name string) error {
	s.mu.Lock()
	leases := slices.Collect(maps.Keys(s.leases))
	s.mu.Unlock()
	for _, l := range leases {
		if !strings.HasPrefix(keyOf(name), prefixOf(path.Dir(l.name))) {
			continue
		}
		if err := l.renew(ctx, trustedFor); errors.Is(err, fs.ErrExist) {
			return fault.Spark.New("STORAGE_LOCK_LOST", "This process was out of touch for so long that another has taken over %s. Run it again.", s.URI(path.Dir(l.name)))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// holderFile returns "" if there is no place for a holder's file.
func (c *Cache) holderFile(holder string) string {
	if c.folder == "" || holder == "" || strings.Trim(holder, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return ""
	}
	return filepath.Join(c.folder, "holders-v1", holder)
}

// markAlive locks a holder's file. If it cannot, others only have to wait out the lease.
func (c *Cache) markAlive(holder string) (unmark func()) {
	name := c.holderFile(holder)
	if name == "" || os.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return func() {}
	}
	lock := flock.New(name)
	unmark = func() {
		_ = lock.Unlock()
		_ = os.Remove(name)
	}
	if held, _ := lock.TryLock(); !held {
		unmark()
	}
	return unmark
}

// hasDied reports whether a holder was on this machine and is gone.
func (c *Cache) hasDied(holder string) bool {
	lock := flock.New(c.holderFile(holder), flock.SetFlag(os.O_RDONLY))
	free, _ := lock.TryLock()
	if free {
		_ = lock.Unlock()
		_ = os.Remove(lock.Path())
	}
	return free
}
