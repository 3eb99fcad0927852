package store_test

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/testing/storetest"
)

// directoryBucket serves what we ask of S3 as the manual says that a directory bucket
// does. It lists in no order, and wants a session.
type directoryBucket struct {
	mu      sync.Mutex
	objects map[string][]byte
	uploads map[string][]byte
	// listings hold the keys that each continuation token has yet to give.
	listings [][]string
	random   *rand.Rand
}

func (b *directoryBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query := r.URL.Query()
	data, exists := b.objects[key]
	switch {
	case query.Has("session"):
		fmt.Fprintf(w, "<CreateSessionResult><Credentials><SessionToken>token</SessionToken><SecretAccessKey>secret</SecretAccessKey>"+
			"<AccessKeyId>key</AccessKeyId><Expiration>%s</Expiration></Credentials></CreateSessionResult>", stamp(time.Hour))
	case r.Header.Get("X-Amz-S3session-Token") != "token":
		refusal(403, "AccessDenied")(w, r)
	case query.Has("list-type"):
		b.list(w, r)
	case query.Has("uploads"):
		b.uploads[key] = nil
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case query.Has("partNumber"):
		b.uploads[key] = append(b.uploads[key], body...)
	case query.Has("uploadId") && r.Method == http.MethodPost:
		b.objects[key] = b.uploads[key]
		fmt.Fprint(w, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
		refusal(412, "PreconditionFailed")(w, r)
	case r.Method == http.MethodPut:
		b.objects[key] = body
	case !exists:
		refusal(404, "NoSuchKey")(w, r)
	default:
		var start int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start); err == nil && start >= len(data) {
			refusal(416, "InvalidRange")(w, r)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func stamp(ahead time.Duration) string { return time.Now().Add(ahead).UTC().Format(time.RFC3339) }

func (b *directoryBucket) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	prefix := query.Get("prefix")
	if query.Has("start-after") || query.Get("delimiter") != "/" || prefix != "" && !strings.HasSuffix(prefix, "/") {
		refusal(400, "InvalidRequest")(w, r)
		return
	}
	var keys []string
	if token, err := strconv.Atoi(query.Get("continuation-token")); err == nil {
		keys = b.listings[token]
	} else {
		keys = slices.DeleteFunc(slices.Sorted(maps.Keys(b.objects)), func(key string) bool {
			name, ok := strings.CutPrefix(key, prefix)
			return !ok || strings.Contains(name, "/")
		})
		b.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	page := keys[:min(len(keys), b.random.IntN(400))]
	fmt.Fprint(w, "<ListBucketResult>")
	for _, key := range page {
		fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>%s</LastModified></Contents>", html.EscapeString(key), len(b.objects[key]), stamp(0))
	}
	if len(page) < len(keys) {
		fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%d</NextContinuationToken>", len(b.listings))
		b.listings = append(b.listings, keys[len(page):])
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func TestS3DirectoryBucket(t *testing.T) {
	for _, name := range []string{"shapes--usw2-az1--x-s3", "point--usw2-az1--xa-s3"} {
		server := httptest.NewServer(&directoryBucket{
			objects: map[string][]byte{}, uploads: map[string][]byte{}, random: rand.New(rand.NewPCG(1, 2)),
		})
		t.Cleanup(server.Close)
		storetest.UseEndpoint(t, server.URL)
		storetest.Conform(t, "s3://"+name+"/index")
	}
}
