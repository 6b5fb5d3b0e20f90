package web_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tarn/lake/store"
	"tarn/lake/store/object"
	"tarn/lake/store/web"
	"tarn/workspace"
)

func TestURLsAreReadWithOrWithoutRanges(t *testing.T) {
	text := strings.Repeat("0123456789", 250_000)
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch count := requests.Add(1); {
		case count == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/a b":
			http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(text))
		case r.URL.Path == "/empty":
			http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(""))
		case r.URL.Path == "/plain":
			_, _ = io.WriteString(w, text+r.FormValue("id"))
		case r.URL.Path == "/private":
			w.WriteHeader(http.StatusForbidden)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	resolver, err := store.NewResolver(&workspace.Workspace{Lake: t.TempDir()}, &web.Service{Client: server.Client(), Cache: object.NewCache(t.TempDir(), 1<<30)})
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) store.Path {
		path, err := resolver.Resolve(server.URL + name)
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, want := range map[string]string{"/a%20b": text, "/empty": "", "/plain?id=1": text + "1", "/plain?id=2": text + "2"} {
		if got, err := at(name).Read(t.Context()); err != nil || string(got) != want {
			t.Errorf("%s gave %d bytes, %v", name, len(got), err)
		}
	}
	if at("/plain?id=1").String() == at("/plain?id=2").String() {
		t.Error("two files have one URI, so a cache would mix them up")
	}
	before := requests.Load()
	if _, err := at("/a%20b").Read(t.Context()); err != nil || requests.Load() != before+1 {
		t.Errorf("a second read took %d requests, %v", requests.Load()-before, err)
	}
	if _, err := at("/missing").Stat(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := at("/private?sig=hunter2").Stat(t.Context()); !errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	if err := at("/plain").Replace(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "writing") {
		t.Errorf("got %v", err)
	}
}
