package store_test

import (
	"strings"
	"testing"

	"tarn/lake/store"
	"tarn/lake/store/storetest"
	"tarn/workspace"
)

// anyService keeps every container in memory, and notes the settings that it was last given.
type anyService struct {
	settings store.Settings
}

type renamed struct {
	store.Store
	root string
}

func (r renamed) URI(name string) string { return r.root + name }

func (s *anyService) Store(at store.Address, settings store.Settings) (store.Store, error) {
	s.settings = settings
	return renamed{(&storetest.Memory{}).Root().Store, at.Scheme + "://" + at.Authority}, nil
}

func TestALakeInAService(t *testing.T) {
	const lake = "abfss://c@a.dfs.azure.test/team/lake"
	dir, service := t.TempDir(), &anyService{}
	resolver, err := store.NewResolver(&workspace.Workspace{Root: dir, Dir: dir, Lake: lake + "?sv=1&sig=hunter2", Mounts: map[string]string{"s3://b": dir}}, service)
	must(t, err)
	for written, want := range map[string][2]string{
		"/x":      {lake + "/x", "/lakehouse/default/x"},
		"Files/x": {lake + "/Files/x", "/lakehouse/default/Files/x"},
		"wasbs://c@a.blob.azure.test/team/lake/x": {"wasbs://c@a.blob.azure.test/team/lake/x", "/lakehouse/default/x"},
		"abfss://d@a.dfs.azure.test/team/lake/x":  {"abfss://d@a.dfs.azure.test/team/lake/x", "abfss://d@a.dfs.azure.test/team/lake/x"},
		"file:/team/lake/x":                       {"file:/team/lake/x", "file:/team/lake/x"},
		"s3a://b/x":                               {store.Local(dir).Join("x").String(), "s3://b/x"},
	} {
		path := resolve(t, resolver, written)
		if got := [2]string{path.String(), path.Portable()}; got != want || strings.Contains(path.NotFound().Error(), "hunter2") {
			t.Errorf("%s gave %q, want %q", written, got, want)
		}
		must(t, path.CheckRemovable())
	}
	if resolver.Warehouse().IsSigned() || !resolve(t, resolver, lake+"/x?sig=1").IsSigned() {
		t.Error("only a path that has its own signature cannot be stored")
	}
	for _, written := range []string{"/", "wasb://c@a.blob.azure.test/team", "s3://other"} {
		refused(t, resolve(t, resolver, written).CheckRemovable(), "UNSUPPORTED_OVERWRITE.PATH")
	}

	session := resolver.With(map[string]string{"spark.hadoop.fs.a": "session", "fs.B": "session", "spark.app.name": "x"})
	resolve(t, session.With(map[string]string{"fs.b": "option"}), "/x")
	if got := service.settings; len(got) != 2 || got["fs.a"] != "session" || got["fs.b"] != "option" {
		t.Errorf("the service got %v", got)
	}
	if resolver.Lake(); len(service.settings) > 0 {
		t.Errorf("another session's service got %v", service.settings)
	}
}
