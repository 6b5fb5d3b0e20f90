package store

import (
	"errors"
	"strings"
)

// Service is a kind of storage that is reached by URL.
type Service interface {
	// Store returns the store that holds an address, or nil if the scheme is
	// another service's. It sends no request, and a fault in the settings shows
	// when the store is used.
	Store(at Address, settings Settings) (Store, error)
}

// Address is a URL in parts.
type Address struct {
	// Scheme and Authority are in lower case, and hold no secret.
	Scheme, Authority string
	// Name is as in a Path.
	Name string
	// Written is the whole URL, with any password and signed query. It must never be shown.
	Written string
}

// Settings are Hadoop's settings for file systems, with keys in lower case.
type Settings map[string]string

// First returns the first of these settings that has a value.
func (s Settings) First(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(s[key]); value != "" {
			return value
		}
	}
	return ""
}

// IsSetting reports whether a Spark setting or an option is one that a Service may read.
func IsSetting(key string) bool {
	key = strings.TrimPrefix(strings.ToLower(key), hadoopPrefix)
	return strings.HasPrefix(key, "fs.") || strings.HasPrefix(key, "spark.storage.synapse.")
}

const hadoopPrefix = "spark.hadoop."

// settingsOf picks the Settings out of Spark settings or options. A later layer
// wins, and within one, the spelling without spark.hadoop.
func settingsOf(layers []map[string]string) Settings {
	settings := Settings{}
	for _, layer := range layers {
		for _, wantPrefixed := range []bool{true, false} {
			for key, value := range layer {
				if bare, prefixed := strings.CutPrefix(strings.ToLower(key), hadoopPrefix); prefixed == wantPrefixed && IsSetting(bare) {
					settings[bare] = value
				}
			}
		}
	}
	return settings
}

// ErrInDoubt marks a failed PutIfAbsent that may yet take effect, even though
// the file is not there now: the request may still be on its way.
var ErrInDoubt = errors.New("the write may still take effect")
