package object

import (
	"errors"
	"net/http"
	"net/url"
	"testing"
)

type passes struct{}

func (passes) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported }

// Nothing lies behind the gate here, so no request goes anywhere.
func TestOfflineLetsOnlyLoopbackThrough(t *testing.T) {
	for host, kept := range map[string]bool{"127.0.0.1:1": false, "[::1]:1": false, "localhost": false, "storage.test": true, "127.0.0.1.test": true} {
		if _, err := (gate{true, passes{}}).RoundTrip(&http.Request{URL: &url.URL{Host: host}}); IsOffline(err) != kept {
			t.Errorf("%s: %v", host, err)
		}
	}
}
