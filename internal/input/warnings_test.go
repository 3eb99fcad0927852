package input_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

// warnings returns what reading a file logs.
func warnings(t *testing.T, options input.Options, path string) string {
	t.Helper()
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	must(read(t, options, true, path))
	return log.String()
}

func TestFilesLeftOutOfAnArchiveAreNamed(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "zones.geojson", opening+feature(1)+"]}")
	write(t, folder, "halts.txt", "halt_lat,halt_lon\n2,1\n")
	path := zipped(t, folder+"/*")
	if got := warnings(t, input.Options{}, path); !strings.Contains(got, "halts.txt") || !strings.Contains(got, "--layer") {
		t.Errorf("logged %q", got)
	}
	same(t, "with --layer", warnings(t, input.Options{Layer: "zones"}, path), "")
}

func TestPagesOfRowsAreNamed(t *testing.T) {
	const page = `{"lon":9,"lat":9,"hits":[{"lon":1,"lat":2}]}` + "\n"
	for name, text := range map[string]string{"a.json": page + page, "a.jsonl": page} {
		path := write(t, t.TempDir(), name, text)
		if got := warnings(t, input.Options{}, path); !strings.Contains(got, "--layer hits") {
			t.Errorf("%s: logged %q", name, got)
		}
		same(t, "with --layer", warnings(t, input.Options{Layer: "hits"}, path), "")
		same(t, "with --x and --y", warnings(t, format(schemas.Format{X: "lon", Y: "lat"}), path), "")
	}
}
