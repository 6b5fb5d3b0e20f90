package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"tarn/lake/store"
)

// Contract checks what every Store promises, in folders below root.
func Contract(t *testing.T, root store.Path) {
	for name, check := range map[string]func(contract){
		"files": contract.files, "names": contract.names, "listing": contract.listing, "folders": contract.folders,
		"renames": contract.renames, "ranges": contract.ranges, "race": contract.race, "locks": contract.locks,
	} {
		t.Run(name, func(t *testing.T) { check(contract{t, root.Join(name)}) })
	}
}

type contract struct {
	*testing.T
	root store.Path
}

func (c contract) expect(err, want error) {
	c.Helper()
	if !errors.Is(err, want) {
		c.Fatalf("got %v, want %v", err, want)
	}
}

// put writes files that each hold their own name.
func (c contract) put(names ...string) {
	c.Helper()
	for _, name := range names {
		c.expect(c.root.Join(name).Replace(c.Context(), []byte(name)), nil)
	}
}

func (c contract) holds(want ...string) {
	c.Helper()
	var found []string
	c.expect(c.root.Walk(c.Context(), func(p store.Path, entry store.Entry) error {
		if entry.IsDir {
			return nil
		}
		name, _ := p.Within(c.root)
		data, err := p.Read(c.Context())
		found = append(found, name+"="+string(data))
		return err
	}), nil)
	if !slices.Equal(found, want) {
		c.Fatalf("%s holds %q, want %q", c.root, found, want)
	}
}

func (c contract) files() {
	ctx, changed := c.Context(), make(chan struct{}, 100)
	c.expect(c.root.MakeDir(ctx), nil)
	c.expect(c.root.Watch(ctx, func() { changed <- struct{}{} }), nil)
	c.expect(c.root.Join("once").PutIfAbsent(ctx, []byte("first")), nil)
	<-changed
	c.expect(c.root.Join("once").PutIfAbsent(ctx, []byte("first")), fs.ErrExist)
	c.put("twice")
	c.holds("once=first", "twice=twice")
	c.expect(c.root.Join("twice").Replace(ctx, []byte("again")), nil)
	c.expect(c.root.Join("empty").Replace(ctx, nil), nil)

	w, err := c.root.Join("twice").Create(ctx)
	c.expect(err, nil)
	_, err = w.Write([]byte("aborted"))
	c.expect(err, nil)
	w.Abort()
	c.holds("empty=", "once=first", "twice=again")

	for _, name := range []string{"missing", "onc", "once/below"} {
		_, err := c.root.Join(name).Stat(ctx)
		c.expect(err, fs.ErrNotExist)
		_, err = c.root.Join(name).Open(ctx)
		c.expect(err, fs.ErrNotExist)
		_, err = c.root.Join(name).List(ctx)
		c.expect(err, fs.ErrNotExist)
	}
	c.expect(c.root.Join("missing").Delete(ctx), nil)
	c.expect(c.root.Join("empty").Delete(ctx), nil)
	c.expect(c.root.Join("once").DeleteAll(ctx), nil)
	c.holds("twice=again")
}

func (c contract) names() {
	var want []string
	for _, name := range []string{"p=%20", "p=A%2FA", "p=B B", "p=a#b&c", "p=a+b", "p=é"} {
		c.put("from/" + name + "/x")
		want = append(want, "to/"+name+"/x=from/"+name+"/x")
	}
	c.expect(c.root.Join("from").Rename(c.Context(), c.root.Join("to")), nil)
	c.holds(want...)
}

func (c contract) listing() {
	// As keys, "a-b" and "a.b" come before "a/x".
	c.put("a/x", "a-b", "a.b", "b/y/z", "c")
	for after, want := range map[string]string{"": "a/ a-b:3 a.b:3 b/ c:1 ", "a": "a-b:3 a.b:3 b/ c:1 ", "a.b": "b/ c:1 ", "b": "c:1 ", "c": ""} {
		entries, err := c.root.ListAfter(c.Context(), after)
		c.expect(err, nil)
		got := ""
		for _, entry := range entries {
			if entry.IsDir {
				got += entry.Name + "/ "
			} else if !entry.Modified.IsZero() {
				got += fmt.Sprintf("%s:%d ", entry.Name, entry.Size)
			}
		}
		if got != want {
			c.Errorf("after %q come %q, want %q", after, got, want)
		}
	}
}

func (c contract) folders() {
	ctx := c.Context()
	c.put("a/b/c", "ab")
	for _, name := range []string{"empty", "empty", "a/b/empty"} {
		c.expect(c.root.Join(name).MakeDir(ctx), nil)
	}
	for _, name := range []string{"empty", "a", "a/b/empty"} {
		if entry, err := c.root.Join(name).Stat(ctx); err != nil || !entry.IsDir {
			c.Fatalf("%s is %+v, %v", name, entry, err)
		}
	}
	if entries, err := c.root.Join("empty").List(ctx); err != nil || len(entries) > 0 {
		c.Fatalf("an empty folder lists %v, %v", entries, err)
	}
	if c.root.Join("a").Delete(ctx) == nil {
		c.Error("Delete accepted a folder that is not empty")
	}
	c.holds("a/b/c=a/b/c", "ab=ab")
	c.expect(c.root.Join("empty").Delete(ctx), nil)
	c.expect(c.root.Join("a").DeleteAll(ctx), nil)
	for _, name := range []string{"empty", "a"} {
		_, err := c.root.Join(name).Stat(ctx)
		c.expect(err, fs.ErrNotExist)
	}
	c.holds("ab=ab")
}

func (c contract) renames() {
	ctx := c.Context()
	c.put("a/b/c", "ab", "new", "old")
	c.expect(c.root.Join("a").Rename(ctx, c.root.Join("d/e")), nil)
	c.expect(c.root.Join("new").Rename(ctx, c.root.Join("old")), nil)
	c.expect(c.root.Join("missing").Rename(ctx, c.root.Join("ab")), fs.ErrNotExist)
	c.holds("ab=ab", "d/e/b/c=a/b/c", "old=new")
}

// ranges uses a file large enough to be uploaded in parts.
func (c contract) ranges() {
	data := make([]byte, 17<<20+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w, err := c.root.Join("large").Create(c.Context())
	c.expect(err, nil)
	for piece := range slices.Chunk(data, 3<<20+1) {
		_, err := w.Write(piece)
		c.expect(err, nil)
	}
	_, err = c.root.Join("large").Stat(c.Context())
	c.expect(err, fs.ErrNotExist)
	c.expect(w.Commit(), nil)
	w.Abort()

	file, err := c.root.Join("large").Open(c.Context())
	c.expect(err, nil)
	defer file.Close()
	var readers sync.WaitGroup
	for _, span := range [][2]int{{0, 1}, {1<<20 - 1, 2}, {1 << 20, 1 << 20}, {7, len(data) - 7}, {len(data) - 3, 10}, {len(data), 1}} {
		readers.Go(func() {
			got, want := make([]byte, span[1]), data[span[0]:min(span[0]+span[1], len(data))]
			n, err := file.ReadAt(got, int64(span[0]))
			if !bytes.Equal(got[:n], want) || n < len(got) && !errors.Is(err, io.EOF) {
				c.Errorf("the range %v gave %d bytes and %v", span, n, err)
			}
		})
	}
	readers.Wait()
}

func (c contract) race() {
	var writers sync.WaitGroup
	failures := make([]error, 8)
	for i := range failures {
		writers.Go(func() { failures[i] = c.root.Join("one").PutIfAbsent(c.Context(), fmt.Append(nil, i)) })
	}
	writers.Wait()
	winner := slices.Index(failures, nil)
	for i, err := range failures {
		if i != winner {
			c.expect(err, fs.ErrExist)
		}
	}
	c.holds(fmt.Sprint("one=", winner))
}

func (c contract) locks() {
	for range 2 {
		release, err := c.root.Join("lock").TryLock(c.Context())
		c.expect(err, nil)
		_, err = c.root.Join("lock").TryLock(c.Context())
		c.expect(err, fs.ErrExist)
		c.put("guarded")
		release()
	}
}
