package azure

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"tarn/lake/store/object"
)

// folderKey is the metadata by which Data Lake Gen2, and Hadoop on other accounts, mark an empty blob as a folder.
const folderKey = "hdi_isfolder"

type bucket struct {
	settings
	client *container.Client
}

func (b *bucket) refusal(err error) error {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	r := &object.Refusal{Status: answer.StatusCode, Code: answer.ErrorCode}
	switch {
	case r.Code == "BlobNotFound", r.Status == http.StatusNotFound && r.Code == "CannotVerifyCopySource":
		r.Missing = true
	case r.Status != http.StatusUnauthorized && r.Status != http.StatusForbidden && r.Status != http.StatusNotFound && r.Code != "PublicAccessNotPermitted":
	case b.method == anonymous:
		// Azure tells a stranger that a private container does not exist.
		r.Advice = fmt.Sprintf("No credential is set for it. Set fs.azure.account.key.%[1]s or fs.azure.sas.%[2]s.%[1]s, or a service principal.", b.host, b.container)
	case r.Status == http.StatusNotFound:
		r.Advice = "Check the container's name. Tarn does not create containers."
	default:
		r.Advice = fmt.Sprintf("Tarn used %s: check that it is right, has not expired, and allows this.", b.method)
	}
	return r
}

func value[T any](pointer *T) (zero T) {
	if pointer == nil {
		return zero
	}
	return *pointer
}

// metadata ignores case, which HTTP does not keep.
func metadata(all map[string]*string, key string) string {
	for name, text := range all {
		if strings.EqualFold(name, key) {
			return value(text)
		}
	}
	return ""
}

func isFolder(all map[string]*string) bool {
	return strings.EqualFold(metadata(all, folderKey), "true")
}

func (b *bucket) Head(ctx context.Context, key string) (object.Info, error) {
	got, err := b.client.NewBlobClient(key).GetProperties(ctx, nil)
	if err != nil {
		return object.Info{}, b.refusal(err)
	}
	return object.Info{
		Key: key, IsFolder: isFolder(got.Metadata), Size: value(got.ContentLength), Modified: value(got.LastModified),
		ETag: string(value(got.ETag)), Mark: metadata(got.Metadata, object.MarkKey), Now: value(got.Date),
	}, nil
}

func (b *bucket) List(ctx context.Context, listing object.Listing, visit func(object.Info) bool) error {
	var marker *string
	for {
		page, next, err := b.page(ctx, listing, marker)
		if err != nil {
			return b.refusal(err)
		}
		for _, prefix := range page.BlobPrefixes {
			if !visit(object.Info{Key: value(prefix.Name), IsFolder: true}) {
				return nil
			}
		}
		for _, item := range page.BlobItems {
			key, properties := value(item.Name), value(item.Properties)
			if !visit(object.Info{Key: key, IsFolder: isFolder(item.Metadata) || strings.HasSuffix(key, "/"),
				Size: value(properties.ContentLength), Modified: value(properties.LastModified)}) {
				return nil
			}
		}
		if marker = next; value(marker) == "" {
			return nil
		}
	}
}

func (b *bucket) page(ctx context.Context, listing object.Listing, marker *string) (page container.BlobHierarchyListSegment, next *string, err error) {
	include := container.ListBlobsInclude{Metadata: true}
	var size *int32
	if listing.PageSize > 0 {
		size = &listing.PageSize
	}
	if listing.Deep {
		got, err := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Include: include, Marker: marker, MaxResults: size, Prefix: &listing.Prefix}).NextPage(ctx)
		page.BlobItems = value(got.Segment).BlobItems
		return page, got.NextMarker, err
	}
	got, err := b.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Include: include, Marker: marker, MaxResults: size, Prefix: &listing.Prefix}).NextPage(ctx)
	return value(got.Segment), got.NextMarker, err
}

func access(condition object.Condition) *blob.AccessConditions {
	modified := &blob.ModifiedAccessConditions{}
	if condition.Absent {
		modified.IfNoneMatch = new(azcore.ETagAny)
	} else if condition.ETag != "" {
		modified.IfMatch = new(azcore.ETag(condition.ETag))
	}
	return &blob.AccessConditions{ModifiedAccessConditions: modified}
}

func (b *bucket) Get(ctx context.Context, key, etag string, offset, length int64) (io.ReadCloser, error) {
	got, err := b.client.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range: blob.HTTPRange{Offset: offset, Count: length}, AccessConditions: access(object.Condition{ETag: etag}),
	})
	return got.Body, b.refusal(err)
}

func body(data []byte) io.ReadSeekCloser { return streaming.NopCloser(bytes.NewReader(data)) }

func (b *bucket) Put(ctx context.Context, key string, data []byte, condition object.Condition) (string, error) {
	options := &blockblob.UploadOptions{AccessConditions: access(condition)}
	if condition.Mark != "" {
		options.Metadata = map[string]*string{object.MarkKey: &condition.Mark}
	}
	got, err := b.client.NewBlockBlobClient(key).Upload(ctx, body(data), options)
	return string(value(got.ETag)), b.refusal(err)
}

func (b *bucket) PutFolder(ctx context.Context, key string) error {
	_, err := b.client.NewBlockBlobClient(key).Upload(ctx, body(nil), &blockblob.UploadOptions{
		Metadata: map[string]*string{folderKey: new("true")}, AccessConditions: access(object.Condition{Absent: true}),
	})
	if err != nil {
		if there, headErr := b.Head(ctx, key); headErr == nil && there.IsFolder {
			return nil
		}
	}
	return b.refusal(err)
}

func (b *bucket) Copy(ctx context.Context, from, to string) error {
	target := b.client.NewBlobClient(to)
	started, err := target.StartCopyFromURL(ctx, b.client.NewBlobClient(from).URL(), nil)
	// Within an account a copy is nearly always over at once.
	status := value(started.CopyStatus)
	for look := 1; err == nil && status == blob.CopyStatusTypePending; look++ {
		if err = object.Pause(ctx, min(look, object.Attempts)); err == nil {
			var got blob.GetPropertiesResponse
			got, err = target.GetProperties(ctx, nil)
			status = value(got.CopyStatus)
		}
	}
	if err == nil && status != blob.CopyStatusTypeSuccess {
		return fmt.Errorf("the copy ended as %q", status)
	}
	return b.refusal(err)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, nil)
	return b.refusal(err)
}

type upload struct {
	*bucket
	blob *blockblob.Client
	// id keeps the blocks apart from those of another writer of the same blob.
	id string
}

func (b *bucket) Upload(_ context.Context, key string) (object.Upload, error) {
	return &upload{b, b.client.NewBlockBlobClient(key), rand.Text()}, nil
}

func (u *upload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%06d", u.id, number))
}

func (u *upload) Part(ctx context.Context, number int, data []byte) error {
	_, err := u.blob.StageBlock(ctx, u.blockID(number), body(data), nil)
	return u.refusal(err)
}

func (u *upload) Finish(ctx context.Context, parts int) error {
	ids := make([]string, parts)
	for i := range ids {
		ids[i] = u.blockID(i)
	}
	_, err := u.blob.CommitBlockList(ctx, ids, nil)
	return u.refusal(err)
}

// Abort does nothing: Azure drops uncommitted blocks by itself after a week.
func (*upload) Abort(context.Context) {}
