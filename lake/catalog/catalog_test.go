package catalog_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"tarn/dataframe/types"
	"tarn/lake/catalog"
	"tarn/lake/laketest"
	"tarn/lake/store"
	"tarn/workspace"
)

var must, refused = laketest.Must, laketest.Refused

func open(t *testing.T, dir string) (*catalog.Catalog, store.Path) {
	resolver, err := store.NewResolver(&workspace.Workspace{Root: dir, Dir: dir, Lake: filepath.Join(dir, "lake")})
	must(t, err)
	return catalog.New(resolver), resolver.Lake()
}

func TestTablesFollowAMovedLakeAndOnlyManagedDataIsDropped(t *testing.T) {
	ctx, before, after := t.Context(), t.TempDir(), t.TempDir()
	c, _ := open(t, before)
	must(t, c.CreateDatabase(ctx, catalog.Database{Name: "Sales"}, false))
	refused(t, c.CreateDatabase(ctx, catalog.Database{Name: "sales"}, false), "SCHEMA_ALREADY_EXISTS")
	for name, kind := range map[string]catalog.Kind{"Ours": catalog.Managed, "theirs": catalog.External} {
		folder, err := c.ManagedLocation(ctx, "SALES", name)
		must(t, err)
		must(t, folder.Join("data").Replace(ctx, nil))
		must(t, c.CreateTable(ctx, &catalog.Table{Database: "sales", Name: name, Kind: kind, Location: folder, Schema: types.Schema{{Name: "a", Type: types.Int}}}))
	}
	must(t, os.Rename(filepath.Join(before, "lake"), filepath.Join(after, "lake")))

	c, lake := open(t, after)
	tables, err := c.Tables(ctx, "sales")
	must(t, err)
	if want := lake.Join("synapse/workspaces/local/warehouse/sales.db/ours"); len(tables) != 2 || tables[0].Location.Name != want.Name || tables[0].Schema[0].Name != "a" {
		t.Fatalf("got %+v, want the first at %s", tables, want)
	}
	refused(t, c.DropDatabase(ctx, "sales", false, false), "SCHEMA_NOT_EMPTY")
	must(t, c.DropDatabase(ctx, "sales", false, true))
	for _, dropped := range tables {
		if kept, _ := dropped.Location.Join("data").Exists(ctx); kept != (dropped.Kind == catalog.External) {
			t.Errorf("the data of the %s table was kept: %v", dropped.Kind, kept)
		}
	}
	_, err = c.Database(ctx, "sales")
	refused(t, err, "SCHEMA_NOT_FOUND")
}

func TestOneOfSeveralKernelsWinsAName(t *testing.T) {
	dir := t.TempDir()
	var wins atomic.Int32
	var kernels sync.WaitGroup
	for range 8 {
		c, _ := open(t, dir)
		kernels.Go(func() {
			if c.CreateTable(t.Context(), &catalog.Table{Database: "default", Name: "v", Kind: catalog.View}) == nil {
				wins.Add(1)
			}
		})
	}
	if kernels.Wait(); wins.Load() != 1 {
		t.Fatalf("%d kernels created the view", wins.Load())
	}
}

func TestBadNamesAndEntries(t *testing.T) {
	c, lake := open(t, t.TempDir())
	refused(t, c.CreateTable(t.Context(), &catalog.Table{Database: "default", Name: "../x"}), "INVALID_SCHEMA_OR_RELATION_NAME")
	for text, phrase := range map[string]string{`{"formatVersion":2}`: "upgrade Tarn", `{"formatVer`: "damaged"} {
		must(t, lake.Join("_catalog/default/t.json").Replace(t.Context(), []byte(text)))
		_, err := c.Table(t.Context(), "default", "t")
		refused(t, err, "", phrase, "t.json")
	}
}
