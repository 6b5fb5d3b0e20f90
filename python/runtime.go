package python

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The patterns name files, because a folder would leave out __init__.py or take in __pycache__.
//
//go:embed runtime/*/*.py runtime/*/*/*.py
var runtimeFiles embed.FS

// unpackRuntime puts the embedded Python packages on disk, in a folder named
// for their content, and returns it. Kernels that race here all end with one whole copy.
func unpackRuntime() (string, error) {
	files, err := fs.Sub(runtimeFiles, "runtime")
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	err = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, path)
		fmt.Fprintf(digest, "%s %d %s", path, len(text), text)
		return err
	})
	if err != nil {
		return "", err
	}
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, fmt.Sprintf("runtime-%x", digest.Sum(nil)[:6]))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	staging, err := os.MkdirTemp(cache, "unpacking-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, files); err != nil {
		return "", err
	}
	if err := os.Rename(staging, folder); err != nil {
		if _, lostRace := os.Stat(folder); lostRace != nil {
			return "", err
		}
	}
	return folder, nil
}
