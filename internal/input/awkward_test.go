package input_test

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func wantShapes(t *testing.T, options input.Options, path string, want ...string) {
	t.Helper()
	r, err := read(t, options, true, path)
	if err != nil || len(r.rejects) > 0 {
		t.Fatalf("%s: %v, rejects %s", path, err, r.rejects)
	}
	same(t, path, r.shapes, want)
}

func wantRefusal(t *testing.T, options input.Options, path string, want ...string) {
	t.Helper()
	r, err := read(t, options, true, path)
	wantError(t, err, want...)
	same(t, "records sent before the refusal", r.records, 0)
}

func TestAwkwardFiles(t *testing.T) {
	folder := t.TempDir()
	testenv.Python(t, "testdata/make_awkward.py", folder)
	t.Chdir(folder)
	var none input.Options

	t.Run("a CRS in a string", func(t *testing.T) {
		t.Setenv("PATH", "")
		for _, name := range []string{"wkt1", "wkt2", "projjson"} {
			wantShapes(t, none, name+".parquet", "POINT (1 2) @EPSG:5070")
		}
		wantRefusal(t, none, "esri.parquet", "states no known code", "--crs")
		wantShapes(t, input.Options{Format: schemas.Format{CRS: "5070"}}, "esri.parquet", "POINT (1 2) @EPSG:5070")
	})
	t.Run("WKT without a code", func(t *testing.T) {
		testenv.Program(t, "gdalsrsinfo")
		wantShapes(t, none, "esri.parquet", "POINT (1 2) @EPSG:5070")
		wantShapes(t, none, "custom.parquet", `POINT (1 2) @{"$schema":"https://`)
	})
	t.Run("spherical", func(t *testing.T) {
		same(t, "shapes", len(must(read(t, none, true, "points.parquet")).shapes), 4)
		wantRefusal(t, none, "late_line.parquet", "--planar-edges")
	})
	t.Run("structs", func(t *testing.T) {
		wantShapes(t, none, "usual.parquet", "POINT (1 2.5) n=1", "null n=2")
		wantShapes(t, none, "degrees.parquet", "POINT (1 2.5) fix.hdop=3")
		wantRefusal(t, none, "bare.parquet", "--geometry spot")
		wantShapes(t, input.Options{Format: schemas.Format{Geometry: "spot"}}, "bare.parquet", "POINT (1 2.5)")
		wantRefusal(t, none, "two.parquet", "from or to", "--geometry")
		wantShapes(t, input.Options{Format: schemas.Format{X: "a.b.east", Y: "a.b.north"}}, "deep.parquet", "POINT (1 2.5) a.c=[7]")
		wantRefusal(t, none, "lists.parquet", `"geometry"`, "geo metadata")
		wantRefusal(t, input.Options{Format: schemas.Format{Z: "h"}}, "wkt1.parquet", "--z")
	})
	t.Run("encodings", func(t *testing.T) {
		testenv.Program(t, "ogr2ogr")
		for _, skipped := range []string{"", "Parquet"} {
			t.Setenv("OGR_SKIP", skipped)
			wantShapes(t, input.Options{Encoding: "cp1251"}, "cp1251.shp", `POINT (1 2) @EPSG:5070 Мо="Москва"`)
		}
		t.Setenv("OGR_SKIP", "")
		wantShapes(t, input.Options{Encoding: "sjis"}, zipped(t, "cp932.*"), `POINT (1 2) @EPSG:5070 東京="東京①"`)
		if r, err := read(t, input.Options{Encoding: "euc-jp"}, true, "cp932.shp"); err != nil { // as GDAL's versions differ
			wantError(t, err, "another --encoding")
		} else {
			same(t, "rejects in a wrong encoding", r.places(), []string{"cp932.shp:1"})
		}
	})
}

// convert has GDAL turn CSV, with the types of its columns, into a layer of target.
func convert(t *testing.T, target, layer, types, csv string, options ...string) {
	t.Helper()
	folder := t.TempDir()
	write(t, folder, "in.csvt", types)
	args := append(options, "-oo", "KEEP_GEOM_COLUMNS=NO", "-nlt", "POINT", "-a_srs", "EPSG:5070", "-nln", layer, target, write(t, folder, "in.csv", csv))
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, "ogr2ogr"), args...).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
}

func TestLayersKeepTheirNamesAndTimes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "layer.fgb")
	convert(t, path, "layer", "WKT,String,String,DateTime,DateTime",
		"WKT,geometry,geometry_bbox,at,local\n"+
			"POINT (1 2),a,b,1969-12-31T23:59:59.999Z,1901-02-03T04:05:06.700\n"+
			"POINT (3 4),c,d,2020-06-01T10:00:00.001-05:30,2020-06-01T10:00:00\n", "-lco", "SPATIAL_INDEX=NO")
	wantShapes(t, input.Options{}, path,
		`POINT (1 2) @EPSG:5070 geometry="a" geometry_bbox="b" at="1969-12-31T23:59:59.999Z" local="1901-02-03T04:05:06.7"`,
		`POINT (3 4) @EPSG:5070 geometry="c" geometry_bbox="d" at="2020-06-01T10:00:00.001-05:30" local="2020-06-01T10:00:00"`)
}

func TestLayerInDegreesKeepsItsCRS(t *testing.T) {
	folder := t.TempDir()
	source := write(t, folder, "in.geojson", `{"type":"Point","coordinates":[1,2]}`)
	for _, name := range []string{"a.gpkg", "a.fgb", "a.shp"} {
		path := filepath.Join(folder, name)
		must(exec.CommandContext(t.Context(), testenv.Program(t, "ogr2ogr"), path, source).Output())
		r := must(read(t, format(schemas.Format{CRS: "EPSG:5070"}), true, path))
		if len(r.shapes) != 1 || !strings.HasPrefix(r.shapes[0], "POINT (1 2) @OGC:CRS84") {
			t.Errorf("%s: got %q", name, r.shapes)
		}
	}
}

func TestLayerWithAnUndefinedCRS(t *testing.T) {
	source := write(t, t.TempDir(), "in.geojson", `{"type":"Point","coordinates":[1,2]}`)
	for _, undefined := range []string{
		`LOCAL_CS["Undefined Cartesian SRS"]`,
		`GEOGCS["Undefined geographic SRS",DATUM["unknown",SPHEROID["unknown",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]`,
	} {
		path := filepath.Join(t.TempDir(), "a.gpkg")
		must(exec.CommandContext(t.Context(), testenv.Program(t, "ogr2ogr"), "-a_srs", undefined, path, source).Output())
		for given, want := range map[schemas.CRS]string{"": "POINT (1 2) @none", "EPSG:5070": "POINT (1 2) @EPSG:5070"} {
			r := must(read(t, format(schemas.Format{CRS: given}), true, path))
			if len(r.shapes) != 1 || !strings.HasPrefix(r.shapes[0], want) {
				t.Errorf("%.30s: got %q, want %s", undefined, r.shapes, want)
			}
		}
	}
}

func TestFileGeodatabase(t *testing.T) {
	folder := t.TempDir()
	gdb := filepath.Join(folder, "survey.gdb")
	exact := []string{"-f", "OpenFileGDB", "-lco", "XORIGIN=0", "-lco", "YORIGIN=0", "-lco", "XYSCALE=1024"}
	convert(t, gdb, "wells", "WKT,String", "WKT,name\nPOINT (1 2),well\n", exact...)
	var archives []string
	for _, prefix := range []string{"", "export/survey.gdb/"} {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		for _, e := range must(os.ReadDir(gdb)) {
			must(must(w.Create(prefix + e.Name())).Write(must(os.ReadFile(filepath.Join(gdb, e.Name())))))
		}
		must(0, w.Close())
		archives = append(archives, write(t, t.TempDir(), "survey.zip", b.String()))
	}
	for _, path := range append(archives, gdb+"/", folder) {
		wantShapes(t, input.Options{}, path, `POINT (1 2) @EPSG:5070 OBJECTID=1 name="well"`)
	}
	convert(t, gdb, "pumps", "WKT,String", "WKT,name\nPOINT (3 4),pump\n", append(exact, "-update", "-lco", "FEATURE_DATASET=water")...)
	wantRefusal(t, input.Options{}, gdb, "--layer", "wells", "pumps")
	wantShapes(t, input.Options{Layer: "pumps"}, gdb, `POINT (3 4) @EPSG:5070 OBJECTID=1 name="pump"`)
}

// sparing compresses no bytes to no bytes, as parquet-java did.
type sparing struct {
	compress.Codec
	spared *int
}

func (c sparing) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		*c.spared++
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func TestEmptyCompressedPage(t *testing.T) {
	type row struct {
		X, Y  float64
		Depth *float32
	}
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Zstd, &parquet.Lz4Raw} {
		var b bytes.Buffer
		var spared int
		must(0, parquet.Write(&b, []row{{X: 1, Y: 2}}, parquet.DataPageVersion(2), parquet.Compression(sparing{codec, &spared})))
		same(t, "empty pages", spared, 1)
		wantShapes(t, input.Options{}, write(t, t.TempDir(), codec.String()+".parquet", b.String()), "POINT (1 2) Depth=null")
	}
}

func TestAFlagIsObeyedOrRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	var b bytes.Buffer
	must(0, parquet.Write(&b, []struct{ X, Y float64 }{{1, 2}}))
	write(t, ".", "a.parquet", b.String())
	write(t, ".", "unnamed", b.String())
	write(t, ".", "a.gpkg", "")
	write(t, ".", "a.csv", "title\nx;y\n3;4\n")
	for flag, options := range map[string]input.Options{
		"--encoding": {Encoding: "latin1"}, "--skip": {Skip: 1}, "--delimiter": {Format: schemas.Format{Delimiter: ";"}},
		"--decimal": {Format: schemas.Format{Decimal: ","}}, "--columns": {Format: schemas.Format{Columns: []string{"x", "y"}}},
	} {
		for _, path := range []string{"a.parquet", "unnamed", "a.gpkg", zipped(t, "a.parquet")} {
			wantRefusal(t, options, path, flag+" applies only to")
		}
	}
	for _, name := range []string{"a.wkt", "guessed"} {
		write(t, ".", name, "POINT (1 2)\n")
		wantRefusal(t, input.Options{Format: schemas.Format{Delimiter: ";"}}, name, "--delimiter applies only to")
		wantRefusal(t, input.Options{Format: schemas.Format{Geometry: "g"}}, name, "--geometry applies only to")
	}
	write(t, ".", "a.geojson", `{"type":"Point","coordinates":[1,2]}`)
	wantRefusal(t, input.Options{Format: schemas.Format{X: "a", Y: "b"}}, "a.geojson", "--x", "applies only to")
	wantRefusal(t, input.Options{PlanarEdges: true}, "a.csv", "--planar-edges applies only to")
	wantRefusal(t, input.Options{Layer: "a"}, "a.csv", "--layer applies only to")
	_, err := readFrom(t, strings.NewReader("x,y\n1,2\n"), input.Options{Layer: "a"}, true, "-")
	wantError(t, err, "--layer applies only to")
	same(t, "a mix", must(read(t, input.Options{Skip: 1}, true, "a.parquet", "a.csv")).shapes, []string{"POINT (1 2)", "POINT (3 4)"})
}
