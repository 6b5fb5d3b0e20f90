package object

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// gen2 has what Azurite lacks: every folder is a blob too, and stays while anything is in it.
type gen2 struct {
	Bucket
	mu sync.Mutex
	// isFolder has every key.
	isFolder map[string]bool
}

func (g *gen2) Head(_ context.Context, key string) (Info, error) {
	if folder, found := g.isFolder[key]; found {
		return Info{Key: key, IsFolder: folder}, nil
	}
	return Info{}, &Refusal{Missing: true}
}

func (g *gen2) List(_ context.Context, listing Listing, visit func(Info) bool) error {
	for _, key := range slices.Sorted(maps.Keys(g.isFolder)) {
		if rest, below := strings.CutPrefix(key, listing.Prefix); below && (listing.Deep || !strings.Contains(rest, "/")) {
			if !visit(Info{Key: key, IsFolder: g.isFolder[key]}) || g.isFolder[key] && !listing.Deep && !visit(Info{Key: key + "/", IsFolder: true}) {
				break
			}
		}
	}
	return nil
}

func (g *gen2) Delete(_ context.Context, key string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for other := range g.isFolder {
		if strings.HasPrefix(other, key+"/") {
			return &Refusal{Status: http.StatusConflict, Code: "DirectoryIsNotEmpty"}
		}
	}
	delete(g.isFolder, key)
	return nil
}

func TestGen2FoldersAreListedOnceAndDeletedLast(t *testing.T) {
	bucket := &gen2{isFolder: map[string]bool{"t": true, "t/_SUCCESS": false, "t/p=1": true, "t/p=1/q=1": true, "t/p=1/q=1/f": false, "t/p=2": true}}
	s := New(func(name string) string { return name }, &Cache{}, func() (Bucket, error) { return bucket, nil })
	entries, err := s.List(t.Context(), "/t", "")
	if err != nil || len(entries) != 3 || entries[0].IsDir || !entries[1].IsDir || !entries[2].IsDir {
		t.Fatalf("listed %+v, %v", entries, err)
	}
	if err := s.DeleteAll(t.Context(), "/t"); err != nil || len(bucket.isFolder) > 0 {
		t.Fatalf("left %v, %v", bucket.isFolder, err)
	}
}
