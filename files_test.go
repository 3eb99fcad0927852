package shapeloom_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// indexOfFile builds an index that must take every row, and returns its folder.
func indexOfFile(t *testing.T, options shapeloom.Options, path string) string {
	t.Helper()
	options.Index = filepath.Join(t.TempDir(), "index")
	result, err := shapeloom.Build(t.Context(), options, shapeloom.Files(path))
	if err != nil || result.Rejects > 0 {
		t.Fatalf("%s: %d rejects, error %v", path, result.Rejects, err)
	}
	return options.Index
}

func TestEveryRealFileRoundTrips(t *testing.T) {
	ogrinfo := testenv.Program(t, "ogrinfo")
	var pairs []string
	for _, folder := range []string{"files", "geoparquet-spec"} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, folder), "*"))
		for _, path := range paths {
			if slices.Contains([]string{".cpg", ".dbf", ".prj", ".shx", ".json"}, filepath.Ext(path)) {
				continue
			}
			var options shapeloom.Options
			options.Input.PlanarEdges = strings.Contains(path, "geography")
			built := indexOfFile(t, options, path)
			segments, _ := filepath.Glob(filepath.Join(built, "*.parquet"))
			summary, err := exec.CommandContext(t.Context(), ogrinfo, "-json", "-so", segments[0]).Output()
			if err != nil {
				testenv.Missing(t, "this GDAL cannot read Parquet: "+err.Error())
			}
			if err := os.WriteFile(filepath.Join(built, "..", "ogrinfo.json"), summary, 0o600); err != nil {
				t.Fatal(err)
			}
			pairs = append(pairs, path, built)
		}
	}
	if differences := testenv.Python(t, "testdata/compare_files.py", pairs...); len(differences) > 0 || len(pairs) == 0 {
		t.Errorf("of %d files:\n%s", len(pairs)/2, differences)
	}
}

// sortedFeatures returns an index's CRS, and then its rows as GeoJSON.
func sortedFeatures(t *testing.T, location string) []string {
	t.Helper()
	x, err := index.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	var out bytes.Buffer
	if err := x.Export(t.Context(), &out, index.GeoJSONLines, index.Query{}); err != nil {
		t.Fatal(err)
	}
	return append([]string{string(x.CRS())}, slices.Sorted(strings.Lines(out.String()))...)
}

func TestAnIndexIsAnInput(t *testing.T) {
	rows := `{"x":1e6,"y":2e6,"never":null,"mixed":1,"geometry_1":{"a":[1]},"when":"2024-01-01T00:00:00Z"}` + "\n" +
		`{"x":3e6,"y":4e6,"mixed":"one","_key":"00501"}`
	first := indexOfFile(t, shapeloom.Options{CRS: "EPSG:5070", Stdin: strings.NewReader(rows)}, "-")
	want, got := sortedFeatures(t, first), sortedFeatures(t, indexOfFile(t, shapeloom.Options{}, first))
	if len(want) != 3 || want[0] != "EPSG:5070" || !slices.Equal(got, want) {
		t.Errorf("indexed again:\n%s\nat first:\n%s", got, want)
	}
}

func TestAParquetExportIsAnInput(t *testing.T) {
	rows := `{"x":1,"y":2,"nested":{"a":[1]},"mixed":1,"huge":123456789012345678901234567890,"text":"[1]"}` + "\n" +
		`{"x":3,"y":4,"mixed":"one"}`
	first := indexOfFile(t, shapeloom.Options{Stdin: strings.NewReader(rows)}, "-")
	x, err := index.Open(t.Context(), first)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	var exported bytes.Buffer
	path := filepath.Join(t.TempDir(), "export.parquet")
	if err := errors.Join(x.Export(t.Context(), &exported, index.Parquet, index.Query{}), os.WriteFile(path, exported.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if want, got := sortedFeatures(t, first), sortedFeatures(t, indexOfFile(t, shapeloom.Options{}, path)); !slices.Equal(got, want) {
		t.Errorf("indexed again:\n%s\nat first:\n%s", got, want)
	}
}

func TestEmptyFilesMakeAnEmptyIndex(t *testing.T) {
	for _, text := range []string{"", "lon,lat\n", "[]", `{"type":"FeatureCollection","features":[]}`} {
		x, err := index.Open(t.Context(), indexOfFile(t, shapeloom.Options{Stdin: strings.NewReader(text)}, "-"))
		if err != nil {
			t.Fatal(err)
		}
		if rows, err := x.Count(t.Context(), index.Query{}); rows != 0 || err != nil || !x.Extent().IsEmpty() {
			t.Errorf("%q: %d rows in %v, error %v", text, rows, x.Extent(), err)
		}
		_ = x.Close()
	}
}

func TestWindowsOfSpatialHadoopsTests(t *testing.T) {
	var options shapeloom.Options
	options.Input.Format.Name = "point"
	x, err := index.Open(t.Context(), indexOfFile(t, options, testenv.Data(t, "spatialhadoop/test.points")))
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	for window, want := range map[schemas.Box]int64{{MaxX: 4.5, MaxY: 10}: 3, {MinX: 10, MinY: 6, MaxX: 11, MaxY: 7}: 0} {
		if got, err := x.Count(t.Context(), index.Query{Window: &window}); got != want || err != nil || x.CRS() != schemas.Planar {
			t.Errorf("%v holds %d in the CRS %s, error %v; want %d", window, got, x.CRS(), err, want)
		}
	}
}
