package shapeloom_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/render/report"
)

// The indexes in testdata/format1 are never written again: every release must open
// them whole. "stream" has a checkpoint, a compaction, a late column, a reject and
// every geometry type; "built" is 100 of the example airports.
func TestFormatVersion1KeepsOpening(t *testing.T) {
	for _, c := range []struct {
		name, cache, reject string
	}{
		{"stream", "with", "garbage"}, {"stream", "without", "garbage"}, {"built", "with", ""},
	} {
		t.Run(c.name+" "+c.cache+" its cache", func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			fixture, dir := filepath.Join("testdata", "format1", c.name), t.TempDir()
			must(os.CopyFS(dir, os.DirFS(fixture)))
			if c.cache == "without" {
				must(os.Remove(filepath.Join(dir, "_delta_log", "_shapeloom_snapshot")))
			}
			want, err := os.ReadFile(fixture + ".csv")
			must(err)

			x, err := index.Open(t.Context(), dir)
			must(err)
			defer x.Close()
			var rows, rejects bytes.Buffer
			must(x.Export(t.Context(), &rows, index.CSV, index.Query{Origin: true}))
			sorted := func(text []byte) []string { return slices.Sorted(strings.Lines(string(text))) }
			if !slices.Equal(sorted(rows.Bytes()), sorted(want)) {
				t.Errorf("got\n%s\nwant\n%s", &rows, want)
			}

			found, err := x.Verify(t.Context())
			must(errors.Join(append(found.Faults, err)...))
			must(report.Rejects(&rejects, x.Rejects(t.Context())))
			if !strings.Contains(rejects.String(), c.reject) {
				t.Errorf("rejects: %s", &rejects)
			}
		})
	}
}
