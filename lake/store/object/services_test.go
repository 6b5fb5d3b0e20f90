package object_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"tarn/dataframe/fault"
	"tarn/lake/store"
	"tarn/lake/store/azure"
	"tarn/lake/store/object"
	"tarn/lake/store/s3"
	"tarn/lake/store/storetest"
	"tarn/workspace"
)

// tamper stands between a store and the real server.
type tamper func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error)

// site is a folder on a server that "make test-services" has started.
type site struct {
	*testing.T
	url  string
	conf map[string]string
	// secret is the setting that has the credential.
	secret string
}

func eachService(t *testing.T, check func(site)) {
	if os.Getenv("TARN_TEST_AZURE") == "" {
		t.Skip("make test-services starts Azurite and SeaweedFS for this")
	}
	for name, s := range map[string]site{
		"azure key": {url: "abfss://files@tarn.dfs.azure.test", secret: "fs.azure.account.key.tarn.dfs.azure.test", conf: map[string]string{
			"fs.azure.account.endpoint.tarn.dfs.azure.test": os.Getenv("TARN_TEST_AZURE"),
			"fs.azure.account.key.tarn.dfs.azure.test":      os.Getenv("TARN_TEST_AZURE_KEY"),
		}},
		"azure sas": {url: "wasbs://files@tarn.blob.azure.test", secret: "fs.azure.sas.files.tarn.blob.azure.test", conf: map[string]string{
			"fs.azure.account.endpoint.tarn.blob.azure.test": os.Getenv("TARN_TEST_AZURE"),
			"fs.azure.sas.files.tarn.blob.azure.test":        "?" + os.Getenv("TARN_TEST_AZURE_SAS"),
		}},
		"s3": {url: "s3a://files", secret: "fs.s3a.secret.key", conf: map[string]string{
			"fs.s3a.endpoint": os.Getenv("TARN_TEST_S3"), "fs.s3a.access.key": "tarn", "fs.s3a.secret.key": os.Getenv("TARN_TEST_S3_SECRET"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.T, s.url = t, s.url+"/"+rand.Text()
			check(s)
		})
	}
}

func (t tamper) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := object.NewClient().Transport
	request.Close = true
	return t(request, func() (*http.Response, error) { return transport.RoundTrip(request) })
}

// open returns the folder as a new process sees it. Either argument may be nil.
func (s site) open(cache *object.Cache, between tamper) store.Path {
	client := object.NewClient()
	if between != nil {
		client.Transport = between
	}
	if cache == nil {
		cache = object.NewCache(s.TempDir(), 1<<30)
	}
	folder := s.TempDir()
	resolver, err := store.NewResolver(&workspace.Workspace{Root: folder, Dir: folder, Lake: folder},
		&azure.Service{Client: client, Cache: cache}, &s3.Service{Client: client, Cache: cache})
	s.expect(err, nil)
	path, err := resolver.With(s.conf).Resolve(s.url)
	s.expect(err, nil)
	return path
}

func (s site) expect(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s site) reads(file store.Path, want []byte) {
	s.Helper()
	if got, err := file.Read(s.Context()); err != nil || !bytes.Equal(got, want) {
		s.Fatalf("read %d bytes, which are not the %d written: %v", len(got), len(want), err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestServicesKeepTheContract(t *testing.T) {
	eachService(t, func(s site) { storetest.Contract(s.T, s.open(nil, nil)) })
}

func TestAPutWhoseAnswerIsLostHasStillWon(t *testing.T) {
	eachService(t, func(s site) {
		var puts atomic.Int32
		file := s.open(nil, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			answer, err := send()
			if r.Method == http.MethodPut && puts.Add(1) == 1 {
				return nil, io.ErrUnexpectedEOF
			}
			return answer, err
		}).Join("commit")
		s.expect(file.PutIfAbsent(s.Context(), []byte("same")), nil)
		if puts.Load() != 2 {
			s.Errorf("%d puts, want a second that fails its condition", puts.Load())
		}
		s.expect(file.PutIfAbsent(s.Context(), []byte("same")), fs.ErrExist)
	})
}

func TestAPutThatCannotBeReadBackIsInDoubt(t *testing.T) {
	eachService(t, func(s site) {
		var puts atomic.Int32
		err := s.open(nil, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if answer, err := send(); r.Method == http.MethodPut && puts.Add(1) > 1 {
				return answer, err
			}
			return nil, io.ErrUnexpectedEOF
		}).Join("commit").PutIfAbsent(s.Context(), []byte("x"))
		if s.expect(err, store.ErrInDoubt); errors.Is(err, fs.ErrExist) {
			s.Error("it passes for a lost race, after which a writer would commit again")
		}
	})
}

func TestReadsOutlastFaultsAndAreFetchedOnce(t *testing.T) {
	eachService(t, func(s site) {
		data, folder := noise(3<<20+1), s.TempDir()
		s.expect(s.open(nil, nil).Join("f").Replace(s.Context(), data), nil)
		var gets atomic.Int32
		flaky := func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			answer, err := send()
			if r.Method == http.MethodGet && err == nil {
				switch gets.Add(1) {
				case 1:
					answer.StatusCode, answer.Body = http.StatusServiceUnavailable, http.NoBody
				case 2:
					answer.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
				}
			}
			return answer, err
		}
		read := func(wantGets int32) {
			s.Helper()
			if s.reads(s.open(object.NewCache(folder, 1<<30), flaky).Join("f"), data); gets.Load() != wantGets {
				s.Fatalf("%d requests so far, want %d", gets.Load(), wantGets)
			}
		}
		read(6)
		read(6)

		blocks, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
		s.expect(os.WriteFile(blocks[0], make([]byte, 2<<20), 0o600), nil)
		read(7)

		data = noise(len(data))
		s.expect(s.open(nil, nil).Join("f").Replace(s.Context(), data), nil)
		read(11)
	})
}

func TestAFileThatIsReplacedIsNeverReadMixed(t *testing.T) {
	eachService(t, func(s site) {
		large, small := s.open(nil, nil).Join("large"), s.open(nil, nil).Join("small")
		s.expect(large.Replace(s.Context(), noise(2<<20)), nil)
		file, err := large.Open(s.Context())
		s.expect(err, nil)
		defer file.Close()
		s.expect(large.Replace(s.Context(), noise(2<<20)), nil)
		if _, err := file.ReadAt(make([]byte, 1), 0); err == nil || !strings.Contains(err.Error(), "replaced") {
			s.Errorf("got %v", err)
		}

		s.expect(small.Replace(s.Context(), []byte("old")), nil)
		var gets atomic.Int32
		s.reads(s.open(nil, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Method == http.MethodGet && gets.Add(1) == 1 {
				_ = small.Replace(s.Context(), []byte("newer"))
			}
			return send()
		}).Join("small"), []byte("newer"))
	})
}

func TestALeaseAgesAndItsHolderThenStops(t *testing.T) {
	eachService(t, func(s site) {
		holder := s.open(nil, nil)
		release, err := holder.Join("lock").TryLock(s.Context())
		s.expect(err, nil)
		_, err = s.open(nil, nil).Join("lock").TryLock(s.Context())
		s.expect(err, fs.ErrExist)

		releaseLater, err := s.open(nil, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			answer, err := send()
			if err == nil && r.Method == http.MethodHead {
				answer.Header.Set("Date", time.Now().Add(2*time.Minute).UTC().Format(http.TimeFormat))
			}
			return answer, err
		}).Join("lock").TryLock(s.Context())
		s.expect(err, nil)
		defer releaseLater()

		holder.Store.(*object.Store).Sleep(2 * time.Minute)
		if err := holder.Join("file").Replace(s.Context(), nil); fault.ClassOf(err) != "STORAGE_LOCK_LOST" {
			s.Errorf("got %v", err)
		}
		release()
		_, err = holder.Join("lock").TryLock(s.Context())
		s.expect(err, fs.ErrExist)
	})
}

func TestFailuresNameTheCauseAndNoSecret(t *testing.T) {
	eachService(t, func(s site) {
		fails := func(path store.Path, words string) {
			s.Helper()
			_, err := path.Stat(s.Context())
			if fault.ClassOf(err) != "STORAGE_REQUEST_FAILED" || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), words) {
				s.Fatalf("got %v, want %q", err, words)
			}
			if strings.Contains(err.Error(), "sig=") || strings.Contains(err.Error(), "d3Jvbmcx") {
				s.Errorf("a secret shows in %v", err)
			}
		}
		fails(s.open(nil, func(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
			return nil, errors.New("no route")
		}), "no route")

		elsewhere := s
		elsewhere.url = strings.Replace(s.url, "files", "absent", 1)
		if !strings.Contains(s.secret, ".sas.") {
			fails(elsewhere.open(nil, nil), "does not create")
		}

		if before, _, signed := strings.Cut(s.conf[s.secret], "sig="); signed {
			s.conf[s.secret] = before + "sig=d3Jvbmcx"
		} else {
			s.conf[s.secret] = "d3Jvbmcx"
		}
		fails(s.open(nil, nil), "has not expired")
		s.conf[s.secret], s.conf["fs.s3a.access.key"] = "", ""
		fails(s.open(nil, nil), "No credential is set")
	})
}
