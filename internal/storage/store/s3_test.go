package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
)

func open(t *testing.T, location string) store.Store {
	t.Helper()
	st, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	return st
}

func TestS3(t *testing.T) {
	location := storetest.S3(t)
	storetest.Conform(t, location)

	t.Run("bucket's root", func(t *testing.T) {
		st := open(t, "s3://shapes/")
		err := st.Create(t.Context(), "f", nil)
		entries, listed := st.List(t.Context(), "", "")
		if err != nil || listed != nil || len(entries) != 1 || st.Location(entries[0].Name) != "s3://shapes/f" {
			t.Errorf("got %v, %v, %v", err, entries, listed)
		}
	})
	t.Run("causes", func(t *testing.T) {
		wantError(t, store.Probe(t.Context(), open(t, "s3://typo/index")), "bucket typo does not exist")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		wantError(t, store.Probe(t.Context(), open(t, location)), "SignatureDoesNotMatch")
		storetest.UseEndpoint(t, "http://"+storetest.FreeAddress(t))
		t.Setenv("AWS_MAX_ATTEMPTS", "1")
		wantError(t, store.Probe(t.Context(), open(t, location)), "refused")
	})
}

// scripted returns a store whose server gives these replies in turn, and then the last for ever.
func scripted(t *testing.T, replies ...http.HandlerFunc) store.Store {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		replies[min(int(asked.Add(1)), len(replies))-1](w, r)
	}))
	t.Cleanup(server.Close)
	storetest.UseEndpoint(t, server.URL)
	return open(t, "s3://shapes/index")
}

func refusal(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>"+code+"</Code></Error>", status)
	}
}

func content(length int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(length))
		_, _ = io.WriteString(w, text)
	}
}

func TestS3Retries(t *testing.T) {
	st := scripted(t, refusal(409, "ConditionalRequestConflict"), refusal(412, "PreconditionFailed"))
	if err := st.Create(t.Context(), "f", nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a lost race gave %v", err)
	}
	st = scripted(t, refusal(500, "InternalError"), content(5, "wh"), content(5, "whole"))
	if got, err := st.Read(t.Context(), "f"); string(got) != "whole" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := scripted(t, content(5, "wh")).Read(t.Context(), "f")
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken connection gave %v", err)
	}
}

func TestS3ThatIgnoresConditions(t *testing.T) {
	wantError(t, store.Probe(t.Context(), scripted(t, content(0, ""))), "honours If-None-Match")
}

func TestS3AbortsAFailedUpload(t *testing.T) {
	const started = "<InitiateMultipartUploadResult><UploadId>7</UploadId></InitiateMultipartUploadResult>"
	last := make(chan string, 4)
	st := scripted(t, content(len(started), started), refusal(403, "AccessDenied"),
		func(_ http.ResponseWriter, r *http.Request) { last <- r.Method + " " + r.URL.Query().Get("uploadId") })
	wantError(t, st.Write(t.Context(), "f", func(w io.Writer) error {
		_, _ = io.WriteString(w, strings.Repeat("x", 9<<20)) // a caller that misses the error
		return nil
	}), "AccessDenied")
	if got := <-last; got != "DELETE 7" {
		t.Errorf("the next request was %s", got)
	}
}
