//go:build !shapeloom_noaws

package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"
)

const (
	// s3Silence is how long a connection may say nothing before it counts as lost.
	s3Silence = 30 * time.Second
	// s3Parallel bounds concurrent deletes, and idle connections.
	s3Parallel = 32
	// bodyAttempts covers a reply that breaks off, which the SDK does not retry.
	bodyAttempts = 3
)

// bucket is a Store under a prefix of an S3 bucket.
type bucket struct {
	client       *s3.Client
	name, prefix string
}

// openS3 opens "bucket/prefix" with the usual AWS configuration. It sends no request.
func openS3(ctx context.Context, location string) (Store, error) {
	name, prefix, _ := strings.Cut(location, "/")
	if name == "" || strings.ContainsAny(name, ":@") { // not echoed, since it may hold a secret
		return nil, errors.New("an S3 location is s3://bucket/prefix: " +
			"give the endpoint in AWS_ENDPOINT_URL, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	client := awshttp.NewBuildableClient().WithReadTimeout(s3Silence).
		WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = s3Parallel })
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return nil, fmt.Errorf("s3://%s: %w", location, err)
	}
	b := &bucket{s3.NewFromConfig(cfg, s3Options), name, strings.TrimPrefix(path.Clean("/"+prefix), "/")}
	if b.client.Options().Region == "" {
		return nil, fmt.Errorf("s3://%s: no region is configured: set AWS_REGION, or AWS_ENDPOINT_URL for another store", location)
	}
	return b, nil
}

func s3Options(o *s3.Options) {
	o.DisableLogOutputChecksumValidationSkipped = true
	// S3 answers so when two conditional creates overlap. A retry learns which won.
	o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
	if o.BaseEndpoint == nil {
		return
	}
	// Other stores seldom have a host name for each bucket, regions, or trailing checksums.
	o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
	if o.Region == "" {
		o.Region = "us-east-1"
	}
}

func (b *bucket) Location(name string) string { return "s3://" + path.Join(b.name, b.prefix, name) }

// key keeps a name that was read from a damaged log under the prefix.
func (b *bucket) key(name string) *string {
	return aws.String(strings.TrimPrefix(path.Join(b.prefix, path.Clean("/"+name)), "/"))
}

// explain names the file in an error, and gives it the class that Store promises.
func (b *bucket) explain(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		switch reply.ErrorCode() {
		case "NoSuchKey":
			err = fs.ErrNotExist
		case "PreconditionFailed":
			err = fs.ErrExist
		case "InvalidRange":
			err = io.ErrUnexpectedEOF
		case "NoSuchBucket":
			err = fmt.Errorf("bucket %s does not exist: create it first", b.name)
		}
	}
	return &fs.PathError{Op: op, Path: b.Location(name), Err: err}
}

func (b *bucket) put(ctx context.Context, name string, data []byte, ifNoneMatch *string) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: b.key(name), Body: bytes.NewReader(data), IfNoneMatch: ifNoneMatch,
	})
	return b.explain("write", name, err)
}

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, data, aws.String("*"))
}

func (b *bucket) Replace(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, data, nil)
}

// get hands a file, or a range of it, to read.
func (b *bucket) get(ctx context.Context, name string, span *string, read func(*s3.GetObjectOutput) error) error {
	for attempt := 1; ; attempt++ {
		reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name), Range: span})
		if err != nil {
			return b.explain("read", name, err)
		}
		err = errors.Join(read(reply), reply.Body.Close())
		if err == nil {
			return nil
		} else if attempt == bodyAttempts {
			// Not wrapped, or a lost connection would pass for a short file.
			return b.explain("read", name, errors.New("the reply broke off: "+err.Error()))
		}
	}
}

func (b *bucket) Read(ctx context.Context, name string) (data []byte, err error) {
	err = b.get(ctx, name, nil, func(reply *s3.GetObjectOutput) error {
		data, err = io.ReadAll(reply.Body)
		return err
	})
	return data, err
}

func (b *bucket) Open(_ context.Context, name string) (File, error) { return object{b, name}, nil }

// isDirectory reports whether b is a directory bucket, as in S3 Express, or an access point
// to one. Those refuse StartAfter.
func (b *bucket) isDirectory() bool {
	return strings.HasSuffix(b.name, "--x-s3") || strings.HasSuffix(b.name, "--xa-s3")
}

func (b *bucket) List(ctx context.Context, folder, after string) ([]Entry, error) {
	prefix := strings.TrimPrefix(*b.key(folder)+"/", "/")
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: aws.String("/")}
	if after != "" && !b.isDirectory() && strings.HasPrefix(*b.key(after), prefix) {
		request.StartAfter = b.key(after)
	}
	var entries []Entry
	for pages := s3.NewListObjectsV2Paginator(b.client, request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain("list", folder, err)
		}
		for _, o := range page.Contents {
			base := strings.TrimPrefix(aws.ToString(o.Key), prefix) // empty for a console's folder marker
			if name := path.Join(folder, base); base != "" && name > after {
				entries = append(entries, Entry{name, aws.ToInt64(o.Size), aws.ToTime(o.LastModified)})
			}
		}
	}
	// Not every store lists in order.
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Delete sends a request for each file, since stores disagree on how a batch is checksummed.
func (b *bucket) Delete(ctx context.Context, names ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s3Parallel)
	for _, name := range names {
		group.Go(func() error {
			_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
			err = b.explain("delete", name, err)
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

type object struct {
	bucket *bucket
	name   string
}

func (o object) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	end, length := offset+int64(len(p)), int64(0)
	span := fmt.Sprintf("bytes=%d-%d", offset, end-1)
	err := o.bucket.get(ctx, o.name, &span, func(reply *s3.GetObjectOutput) (err error) {
		length = aws.ToInt64(reply.ContentLength)
		if length == int64(len(p)) {
			_, err = io.ReadFull(reply.Body, p)
		}
		return err
	})
	switch {
	case err != nil || length == int64(len(p)):
		return err
	case length < int64(len(p)):
		return shortFile(o.bucket.Location(o.name), end)
	}
	return fmt.Errorf("%s: the store does not honour ranged reads", o.bucket.Location(o.name))
}

// Gap is about what a connection carries while a request waits for its first byte.
func (object) Gap() int64 { return 1 << 20 }

func (object) Close() error { return nil }
