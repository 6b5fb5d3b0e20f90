package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"tarn/lake/store/object"
)

type bucket struct {
	settings
	client *s3.Client
}

func (b *bucket) refusal(err error) error {
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || answer.HTTPStatusCode() < http.StatusMultipleChoices {
		return err
	}
	r := &object.Refusal{Status: answer.HTTPStatusCode()}
	if coded, ok := errors.AsType[smithy.APIError](err); ok {
		r.Code = coded.ErrorCode()
	}
	switch region := answer.Response.Header.Get("X-Amz-Bucket-Region"); {
	case r.Code == "NoSuchBucket":
		r.Advice = "Check the bucket's name. Tarn does not create buckets."
	case r.Status == http.StatusNotFound:
		r.Missing = r.Code != "NoSuchUpload"
	case region != "" && region != b.client.Options().Region:
		r.Advice = fmt.Sprintf("The bucket is in another region: set fs.s3a.bucket.%s.endpoint.region to %s.", b.name, region)
	case r.Status == http.StatusForbidden && b.method == anonymous:
		r.Advice = "No credential is set for it. Set fs.s3a.access.key and fs.s3a.secret.key."
	case r.Status == http.StatusForbidden:
		r.Advice = fmt.Sprintf("Tarn used %s: check that it is right, has not expired, and allows this.", b.method)
	}
	return r
}

func (b *bucket) Head(ctx context.Context, key string) (object.Info, error) {
	got, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return object.Info{}, b.refusal(err)
	}
	now, _ := middleware.GetServerTime(got.ResultMetadata)
	return object.Info{
		Key: key, Size: aws.ToInt64(got.ContentLength), Modified: aws.ToTime(got.LastModified),
		ETag: aws.ToString(got.ETag), Mark: got.Metadata[object.MarkKey], Now: now,
	}, nil
}

// optional returns nil for the zero value.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func (b *bucket) List(ctx context.Context, listing object.Listing, visit func(object.Info) bool) error {
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &listing.Prefix, StartAfter: optional(listing.After), MaxKeys: optional(listing.PageSize)}
	if !listing.Deep {
		request.Delimiter = new("/")
	}
	for pages := s3.NewListObjectsV2Paginator(b.client, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return b.refusal(err)
		}
		for _, prefix := range page.CommonPrefixes {
			if !visit(object.Info{Key: aws.ToString(prefix.Prefix), IsFolder: true}) {
				return nil
			}
		}
		for _, item := range page.Contents {
			key := aws.ToString(item.Key)
			if !visit(object.Info{Key: key, IsFolder: strings.HasSuffix(key, "/"), Size: aws.ToInt64(item.Size), Modified: aws.ToTime(item.LastModified)}) {
				return nil
			}
		}
	}
	return nil
}

func (b *bucket) Get(ctx context.Context, key, etag string, offset, length int64) (io.ReadCloser, error) {
	got, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key, IfMatch: optional(etag), Range: new(object.RangeHeader(offset, length))})
	if err != nil {
		return nil, b.refusal(err)
	}
	return got.Body, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, condition object.Condition) (string, error) {
	request := &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), IfMatch: optional(condition.ETag)}
	if condition.Absent {
		request.IfNoneMatch = new("*")
	}
	if condition.Mark != "" {
		request.Metadata = map[string]string{object.MarkKey: condition.Mark}
	}
	got, err := b.client.PutObject(ctx, request)
	if err != nil {
		return "", b.refusal(err)
	}
	return aws.ToString(got.ETag), nil
}

func (b *bucket) PutFolder(ctx context.Context, key string) error {
	_, err := b.Put(ctx, key+"/", nil, object.Condition{})
	return err
}

func (b *bucket) Copy(ctx context.Context, from, to string) error {
	// S3 would read a bare "+" as a space.
	source := strings.ReplaceAll((&url.URL{Path: b.name + "/" + from}).EscapedPath(), "+", "%2B")
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, Key: &to, CopySource: &source})
	return b.refusal(err)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return b.refusal(err)
}

type upload struct {
	*bucket
	key, uploadID *string
	// etags maps a part's number to its ETag.
	etags sync.Map
}

func (b *bucket) Upload(ctx context.Context, key string) (object.Upload, error) {
	got, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return nil, b.refusal(err)
	}
	return &upload{bucket: b, key: &key, uploadID: got.UploadId}, nil
}

func (u *upload) Part(ctx context.Context, number int, data []byte) error {
	got, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &u.name, Key: u.key, UploadId: u.uploadID, PartNumber: new(int32(number + 1)), Body: bytes.NewReader(data),
	})
	if err == nil {
		u.etags.Store(number, got.ETag)
	}
	return u.refusal(err)
}

func (u *upload) Finish(ctx context.Context, parts int) error {
	all := &types.CompletedMultipartUpload{}
	for number := range parts {
		etag, _ := u.etags.Load(number)
		all.Parts = append(all.Parts, types.CompletedPart{ETag: etag.(*string), PartNumber: new(int32(number + 1))})
	}
	_, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: &u.name, Key: u.key, UploadId: u.uploadID, MultipartUpload: all})
	return u.refusal(err)
}

func (u *upload) Abort(ctx context.Context) {
	_, _ = u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.name, Key: u.key, UploadId: u.uploadID})
}
