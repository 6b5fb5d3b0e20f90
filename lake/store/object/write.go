package object

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/dataframe/fault"
	"tarn/lake/store"
)

// settleTime bounds the requests that go on after their caller has given up.
const settleTime = 2 * time.Minute

// PutIfAbsent is one conditional put.
func (s *Store) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if err := s.checkLeases(ctx, name); err != nil {
		return err
	}
	_, err := s.putIf(ctx, name, data, "")
	return err
}

// putIf replaces the object that has this ETag, or with none, makes one that is
// not there. It fails with fs.ErrExist if another writer came first.
func (s *Store) putIf(ctx context.Context, name string, data []byte, etag string) (newETag string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// Giving up halfway would leave the outcome unknown.
	ctx = context.WithoutCancel(ctx)
	var lost, inDoubt bool
	err = s.do(ctx, "write", name, func(bucket Bucket) error {
		condition := Condition{Absent: etag == "", ETag: etag, Mark: rand.Text()}
		putCtx, cancel := context.WithTimeout(ctx, settleTime+time.Duration(len(data))*10*time.Microsecond)
		defer cancel()
		var putErr error
		if newETag, putErr = bucket.Put(putCtx, keyOf(name), data, condition); putErr == nil {
			return nil
		}
		// Even a failed condition proves nothing: the library may have tried again after
		// losing the answer to an attempt that took effect. Only the mark tells.
		headCtx, cancel := context.WithTimeout(ctx, settleTime)
		defer cancel()
		found, err := bucket.Head(headCtx, keyOf(name))
		switch status := statusOf(putErr); {
		case err == nil && found.Mark == condition.Mark:
			newETag = found.ETag
			return nil
		case err == nil && found.ETag != etag:
			lost = true
		case errors.Is(err, fs.ErrNotExist) && (etag != "" || status == http.StatusPreconditionFailed):
			lost = true
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			inDoubt = !errors.Is(putErr, fs.ErrPermission)
		default:
			inDoubt = status == 0 || status >= http.StatusInternalServerError
		}
		return putErr
	})
	s.notify(name)
	switch {
	case lost:
		return "", &fs.PathError{Op: "write", Path: s.URI(name), Err: fs.ErrExist}
	case inDoubt:
		return "", fault.Spark.New("STORAGE_REQUEST_FAILED", "%s Before trying again, look whether it is there: %w.", messageOf(err), store.ErrInDoubt)
	}
	return newETag, err
}

func messageOf(err error) string {
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return ours.Message
	}
	return err.Error()
}

const (
	// partBytes doubles after each partsOfOneSize, since S3 takes only 10,000 parts.
	partBytes      = 8 << 20
	partsOfOneSize = 1000
	partsInFlight  = 4
)

// writer sends a small file in one request, and a large one in parts while it is being written.
type writer struct {
	store *Store
	name  string
	ctx   context.Context
	// stop ends ctx, with the first failure of a part.
	stop context.CancelCauseFunc

	held    []byte
	upload  Upload
	parts   int
	sending errgroup.Group
	ended   bool
}

func (s *Store) Create(ctx context.Context, name string) (store.Writer, error) {
	if err := s.do(ctx, "write", name, func(Bucket) error { return ctx.Err() }); err != nil {
		return nil, err
	}
	w := &writer{store: s, name: name}
	w.ctx, w.stop = context.WithCancelCause(ctx)
	w.sending.SetLimit(partsInFlight)
	return w, nil
}

func (w *writer) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		size := partBytes << (w.parts / partsOfOneSize)
		if len(w.held) == size {
			if err := w.sendPart(); err != nil {
				return len(data) - len(rest), err
			}
			w.held = make([]byte, 0, size)
			continue
		}
		n := min(len(rest), size-len(w.held))
		w.held, rest = append(w.held, rest[:n]...), rest[n:]
	}
	return len(data), context.Cause(w.ctx)
}

func (w *writer) sendPart() error {
	if w.upload == nil {
		err := w.store.do(w.ctx, "write", w.name, func(bucket Bucket) (err error) {
			w.upload, err = bucket.Upload(w.ctx, keyOf(w.name))
			return err
		})
		if err != nil {
			w.stop(err)
			return err
		}
	}
	number, data := w.parts, w.held
	w.parts, w.held = w.parts+1, nil
	w.sending.Go(func() (err error) {
		defer func() {
			if err != nil {
				w.stop(err)
			}
		}()
		defer fault.Recover(&err)
		return w.store.failure(w.ctx, "write", w.name, w.upload.Part(w.ctx, number, data))
	})
	return context.Cause(w.ctx)
}

func (w *writer) Commit() error {
	if w.ended {
		return fmt.Errorf("write %s: %w", w.store.URI(w.name), fs.ErrClosed)
	}
	defer w.Abort()
	if w.upload != nil && w.sendPart() == nil {
		_ = w.sending.Wait() // A part's failure is the context's cause.
	}
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	return w.store.change(w.ctx, "write", w.name, func(bucket Bucket) (err error) {
		if w.upload == nil {
			_, err = bucket.Put(w.ctx, keyOf(w.name), w.held, Condition{})
		} else if err = w.upload.Finish(w.ctx, w.parts); err == nil {
			w.upload = nil
		}
		return err
	})
}

func (w *writer) Abort() {
	w.ended = true
	w.stop(fs.ErrClosed)
	_ = w.sending.Wait()
	if w.upload != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), 10*time.Second)
		defer cancel()
		w.upload.Abort(ctx)
	}
	w.upload, w.held = nil, nil
}
