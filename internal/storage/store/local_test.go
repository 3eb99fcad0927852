package store_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %q", err, words)
	}
}

func TestLocalConforms(t *testing.T) { storetest.Conform(t, t.TempDir()) }

func TestOpenRefuses(t *testing.T) {
	storetest.UseEndpoint(t, "http://"+storetest.FreeAddress(t))
	for location, words := range map[string]string{
		"": "path is empty", "local_test.go": "is a file", "gs://bucket/index": "gs:// URL",
		"s3://": "s3://bucket/prefix", "s3://key:hunter2@bucket/index": "AWS_ACCESS_KEY_ID",
	} {
		_, err := store.Open(t.Context(), location)
		wantError(t, err, words)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows a secret", err)
		}
	}
	wantError(t, store.Probe(t.Context(), store.NewLocal("local_test.go/index")), "cannot write to local_test.go")
}

func TestOnlyWritesMakeFolders(t *testing.T) {
	dir, ctx := filepath.Join(t.TempDir(), "new", "index"), t.Context()
	st := store.NewLocal(dir)
	for range 2 { // the second time, after the folder was deleted
		_, _ = st.Read(ctx, "a/f")
		_, _ = st.List(ctx, "a", "")
		_ = st.Delete(ctx, "a/f")
		if _, err := os.Stat(filepath.Dir(dir)); err == nil {
			t.Fatal("a read made the folder")
		}
		if err := st.Create(ctx, "a/f", nil); err != nil {
			t.Fatal(err)
		}
		if err := os.RemoveAll(filepath.Dir(dir)); err != nil {
			t.Fatal(err)
		}
	}
	wantError(t, st.Create(ctx, "../f", nil), "not a name inside")
}

type overwriting struct{ store.Store }

func (o overwriting) Create(ctx context.Context, name string, data []byte) error {
	return o.Replace(ctx, name, data)
}

func TestProbeCatchesOverwrites(t *testing.T) {
	wantError(t, store.Probe(t.Context(), overwriting{store.NewLocal(t.TempDir())}), "created twice")
}
