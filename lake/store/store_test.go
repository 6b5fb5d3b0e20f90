package store_test

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

func files(t *testing.T, root store.Path) (found []string) {
	must(t, root.Walk(t.Context(), func(p store.Path, entry store.Entry) error {
		if entry.IsDir {
			return nil
		}
		name, _ := p.Within(root)
		data, err := p.Read(t.Context())
		found = append(found, name+"="+string(data))
		return err
	}))
	return found
}

func TestStoresKeepOneContract(t *testing.T) {
	for _, root := range []store.Path{store.Local(t.TempDir()), (&storetest.Memory{}).Root()} {
		ctx := t.Context()
		expect := func(err, want error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Fatalf("%s: got %v, want %v", root, err, want)
			}
		}
		changed := make(chan struct{}, 100)
		must(t, root.Join("a").MakeDir(ctx))
		must(t, root.Join("a").Watch(ctx, func() { changed <- struct{}{} }))
		must(t, root.Join("a/1").PutIfAbsent(ctx, []byte("first")))
		<-changed
		expect(root.Join("a/1").PutIfAbsent(ctx, []byte("second")), fs.ErrExist)
		must(t, root.Join("b/c/2").Replace(ctx, []byte("old")))
		must(t, root.Join("b/c/2").Replace(ctx, []byte("new")))
		must(t, root.Join("b").Rename(ctx, root.Join("d/e")))
		must(t, root.Join("missing").Delete(ctx))
		_, err := root.Join("a/1/x").Stat(ctx)
		expect(err, fs.ErrNotExist)

		w, err := root.Join("a/aborted").Create(ctx)
		must(t, err)
		_, err = w.Write([]byte("x"))
		must(t, err)
		w.Abort()
		if got, want := files(t, root), []string{"a/1=first", "d/e/c/2=new"}; !slices.Equal(got, want) {
			t.Fatalf("%s holds %v, want %v", root, got, want)
		}

		release, err := root.Join("lock").TryLock(ctx)
		must(t, err)
		_, err = root.Join("lock").TryLock(ctx)
		expect(err, fs.ErrExist)
		release()
		release, err = root.Join("lock").TryLock(ctx)
		must(t, err)
		release()
	}
}

func TestACrashForgetsWhatWasNotSynced(t *testing.T) {
	disk, ctx := &storetest.Memory{}, t.Context()
	root := disk.Root()
	must(t, root.Join("a/deleted").Replace(ctx, nil))
	must(t, root.Join("a/deleted").Delete(ctx))
	unfinished, err := root.Join("unfinished").Create(ctx)
	must(t, err)
	disk.Inject(1, storetest.CrashAfter)
	if root.Join("landed").Replace(ctx, nil) == nil || !disk.Restart() || unfinished.Commit() == nil {
		t.Fatal("a write outlived the crash")
	}
	if got, want := files(t, root), []string{"a/deleted=", "landed="}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
