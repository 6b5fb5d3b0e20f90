package laketest

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"tarn/lake/store"
	"tarn/lake/store/storetest"
)

// Unpack returns a folder in memory that has the files of a .tar.zst archive.
func Unpack(t testing.TB, archive string) store.Path {
	file, err := os.Open(archive)
	Must(t, err)
	defer file.Close()
	plain, err := zstd.NewReader(file)
	Must(t, err)
	defer plain.Close()
	root := (&storetest.Memory{}).Root().Join("t")
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		Must(t, err)
		if header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(files)
			Must(t, err)
			Must(t, root.Join(header.Name).Replace(t.Context(), data))
		}
	}
}
