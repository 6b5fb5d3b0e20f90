package store_test

import (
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

func TestTheDiskKeepsTheContract(t *testing.T) { storetest.Contract(t, store.Local(t.TempDir())) }

func TestMemoryKeepsTheContract(t *testing.T) { storetest.Contract(t, (&storetest.Memory{}).Root()) }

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
