package table

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestCorruptions(t *testing.T) {
	start := newIndex(t)
	start.run(3)
	swap := func(old, by string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(by), 1) }
	}
	gone := func([]byte) []byte { return nil }
	for name, test := range map[string]struct {
		version schemas.Version
		edit    func([]byte) []byte
		class   error
		words   string
	}{
		"gap":        {2, gone, ErrCorrupt, "gap: "},
		"no start":   {0, gone, ErrCorrupt, "0.json is missing"},
		"empty":      {3, func([]byte) []byte { return []byte{} }, ErrCorrupt, "not a commitInfo"},
		"cut":        {3, func(data []byte) []byte { return data[:len(data)/2] }, ErrCorrupt, "unexpected EOF"},
		"lost line":  {3, func(data []byte) []byte { return data[:bytes.LastIndex(data, []byte(`{"add"`))] }, ErrCorrupt, "checksum mismatch"},
		"digit":      {1, swap(`\"rows\":7`, `\"rows\":8`), ErrCorrupt, "1.json: checksum mismatch"},
		"other plan": {2, swap(`"parentPlan":"`, `"parentPlan":"x`), ErrCorrupt, "does not follow"},
		"newer":      {0, swap(`formatVersion":"1"`, `formatVersion":"2"`), ErrUnsupported, "format version 2, newer than the 1"},
		"foreign":    {0, swap(formatVersionKey, "delta.appendOnly"), ErrUnsupported, "shapeloom did not write"},
	} {
		t.Run(name, func(t *testing.T) {
			x, ctx := start.clone(t), t.Context()
			if data := test.edit(must(x.st.Read(ctx, commitName(test.version)))); data == nil {
				check(t, x.st.Delete(ctx, commitName(test.version)))
			} else {
				check(t, x.st.Replace(ctx, commitName(test.version), data))
			}
			_, err := Load(ctx, x.st)
			wantError(t, err, test.class, test.words)
			_, err = LoadVersion(ctx, x.st, 3)
			wantError(t, err, test.class, test.words)
		})
	}
	_, err := Load(t.Context(), store.NewLocal(t.TempDir()))
	wantError(t, err, ErrNoIndex, "no index at ")
}

func TestCheckLogSeesWhatLoadPassesOver(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.janitor = NewJanitor(x.st, time.Hour)
	x.run(21)
	for _, name := range []string{commitName(5), checkpointName(10)} {
		data := must(x.st.Read(ctx, name))
		check(t, x.st.Replace(ctx, name, data[:len(data)-10]))
		wantError(t, CheckLog(ctx, x.st), ErrCorrupt, x.st.Location(name))
		check(t, x.st.Replace(ctx, name, data))
	}
	check(t, x.st.Delete(ctx, commitName(5)))
	same(t, must(Load(ctx, x.st)), x.head())
	wantError(t, CheckLog(ctx, x.st), ErrCorrupt, "5.json is missing")
}

func TestFlippedBitsGiveAnErrorOrTheTruth(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.janitor = NewJanitor(x.st, 0)
	x.run(2)
	for name, load := range map[string]func() (*Snapshot, error){
		packedName:        func() (*Snapshot, error) { return Load(ctx, x.st) },
		checkpointName(2): func() (*Snapshot, error) { return loadHead(ctx, x.st) },
	} {
		data := must(x.st.Read(ctx, name))
		for i := 0; i < len(data); i += 3 {
			damaged := bytes.Clone(data)
			damaged[i] ^= 1 << (i % 8)
			check(t, os.WriteFile(x.st.Location(name), damaged, 0o600))
			got, err := load()
			if name == packedName || !errors.Is(err, ErrCorrupt) {
				check(t, err)
				same(t, got, x.head())
			}
		}
		check(t, x.st.Replace(ctx, name, data))
	}
}
