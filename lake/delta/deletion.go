package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"tarn/lake/store"
)

// deletionVector says where to find the rows of a file that no longer count.
type deletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

const portableBitmapMagic = 1681511377

// load returns the positions of the deleted rows, of which a nil vector has none.
func (d *deletionVector) load(ctx context.Context, folder store.Path) (*roaring64.Bitmap, error) {
	if d == nil {
		return roaring64.New(), nil
	}
	data, err := d.bytes(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(data) < 12 || binary.LittleEndian.Uint32(data) != portableBitmapMagic || binary.LittleEndian.Uint64(data[4:]) > uint64(len(data)) {
		return nil, errors.New("it is not a portable Roaring bitmap")
	}
	rows := roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, err
	}
	if rows.GetCardinality() != uint64(d.Cardinality) {
		return nil, fmt.Errorf("it has %d rows where the log says %d", rows.GetCardinality(), d.Cardinality)
	}
	return rows, nil
}

// location returns the file of a vector that is not inline.
func (d *deletionVector) location(folder store.Path) (store.Path, error) {
	const encodedUUID = 20
	uri := d.PathOrInlineDv
	switch prefix := len(uri) - encodedUUID; {
	case d.StorageType == "u" && prefix >= 0:
		id, err := decodeZ85(uri[prefix:])
		if err != nil {
			return store.Path{}, err
		}
		uri = "./" + escape(uri[:prefix]) + "/deletion_vector_" + uuid.UUID(id).String() + ".bin"
	case d.StorageType != "p":
		return store.Path{}, fmt.Errorf("a deletion vector has the storage type %q, which Tarn does not know", d.StorageType)
	}
	return locate(folder, uri)
}

func (d *deletionVector) bytes(ctx context.Context, folder store.Path) ([]byte, error) {
	if d.StorageType == "i" {
		return decodeZ85(d.PathOrInlineDv)
	}
	at, err := d.location(folder)
	if err != nil {
		return nil, err
	}
	file, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The bitmap lies between its size and its checksum, four bytes each.
	offset, size := int64(1), int64(d.SizeInBytes)
	if d.Offset != nil {
		offset = int64(*d.Offset)
	}
	if size < 0 || offset < 0 || offset+size+8 > file.Size() {
		return nil, fmt.Errorf("%s is cut short", at)
	}
	framed := make([]byte, size+4)
	if n, err := file.ReadAt(framed, offset+4); n < len(framed) {
		return nil, err
	}
	if crc32.ChecksumIEEE(framed[:size]) != binary.BigEndian.Uint32(framed[size:]) {
		return nil, fmt.Errorf("the checksum in %s is wrong", at)
	}
	return framed[:size], nil
}

func decodeZ85(text string) ([]byte, error) {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	var out []byte
	var word uint32
	for i := range len(text) {
		digit := strings.IndexByte(alphabet, text[i])
		if digit < 0 || len(text)%5 != 0 {
			return nil, errors.New("its description is not valid Z85")
		}
		if word = word*85 + uint32(digit); i%5 == 4 {
			out, word = binary.BigEndian.AppendUint32(out, word), 0
		}
	}
	return out, nil
}
