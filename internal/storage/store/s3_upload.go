//go:build !shapeloom_noaws

package store

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// partSize is the memory that a Write holds. S3 takes 10,000 parts, so files up to 78 GiB.
	partSize     = 8 << 20
	abortTimeout = 2 * time.Second
)

func (b *bucket) Write(ctx context.Context, name string, fill func(io.Writer) error) error {
	u := &upload{ctx: ctx, bucket: b, name: name}
	err := fill(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != nil { // or the bucket keeps the parts, unseen but billed
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: b.key(name), UploadId: u.id})
	}
	return err
}

// upload sends a small file in one request, and a large one in parts as it is written.
type upload struct {
	ctx    context.Context // since io.Writer takes none
	bucket *bucket
	name   string

	buffer []byte
	id     *string
	parts  []types.CompletedPart
	// err sticks, so that a file with a hole is never completed.
	err error
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) && u.err == nil {
		n := min(len(p)-written, partSize-len(u.buffer))
		u.buffer, written = append(u.buffer, p[written:written+n]...), written+n
		if written < len(p) {
			u.err = u.bucket.explain("write", u.name, u.sendPart())
		}
	}
	return written, u.err
}

func (u *upload) sendPart() error {
	b, key := u.bucket, u.bucket.key(u.name)
	if u.id == nil {
		request := &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: key}
		if b.client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported {
			request.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32 // which the SDK then sends with each part
		}
		started, err := b.client.CreateMultipartUpload(u.ctx, request)
		if err != nil {
			return err
		}
		u.id = started.UploadId
	}
	number := aws.Int32(int32(len(u.parts) + 1))
	part, err := b.client.UploadPart(u.ctx, &s3.UploadPartInput{
		Bucket: &b.name, Key: key, UploadId: u.id, PartNumber: number, Body: bytes.NewReader(u.buffer),
	})
	if err != nil {
		return err
	}
	u.parts = append(u.parts, types.CompletedPart{PartNumber: number, ETag: part.ETag, ChecksumCRC32: part.ChecksumCRC32})
	u.buffer = u.buffer[:0]
	return nil
}

func (u *upload) finish() error {
	b := u.bucket
	if u.err != nil {
		return u.err
	} else if u.id == nil {
		return b.put(u.ctx, u.name, u.buffer, nil)
	}
	err := u.sendPart()
	if err == nil {
		_, err = b.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: b.key(u.name), UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
		})
	}
	return b.explain("write", u.name, err)
}
