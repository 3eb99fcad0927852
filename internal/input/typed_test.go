package input_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

func zipped(t *testing.T, pattern string) string {
	t.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, path := range must(filepath.Glob(pattern)) {
		must(must(w.Create("inner/" + filepath.Base(path))).Write(must(os.ReadFile(path))))
	}
	must(0, w.Close())
	return write(t, t.TempDir(), "archive.zip", b.String())
}

func TestFilesOfOtherWriters(t *testing.T) {
	folder := t.TempDir()
	testenv.Python(t, "testdata/make_files.py", folder)
	t.Chdir(folder)
	for name, test := range map[string]func(*testing.T){"types": testTypes, "pages": testPages, "damage": testDamage, "GDAL": testGDAL, "deferred": testDeferred} {
		t.Run(name, test)
	}
}

func testTypes(t *testing.T) {
	r := must(read(t, input.Options{}, true, "types.parquet", "legacy.parquet", "hive", "layer.parquet", "typed.parquet"))
	want := `POINT (1 2) flag=true small=-5 big=9007199254740993 u32=4294967295 u64=18446744073709551615 half=-1.5 single=0.25` +
		` zip="00501" blank="" blob="AP8=" price=-1.25 wide=-12345678901234567890.123456789 day="2024-02-29" clock="12:30:01.005"` +
		` zoned="2024-02-29T12:30:01.005Z" nanos="1970-01-01T00:00:00.000000001Z" naive="2024-02-29T12:30:01.005"` +
		` id="00000000-0000-0000-0000-000000000001" doc={"a":1} never=null lists=[[1,null],[],null] tags={"k":["v"]}` +
		` record={"b":[{"c":1.5},null],"a":"x"}`
	nulls := regexp.MustCompile(`=\S+`).ReplaceAllString(strings.Replace(want, "POINT (1 2)", "null", 1), "=null")
	same(t, "shapes", r.shapes, []string{
		want, nulls, `POINT (1 2) naive="2024-02-29T12:30:01.005" price=-1.25`, "null naive=null price=null",
		`POINT (1 2) state="New York"`, layerShape, "POINT (1 2) @OGC:CRS84 n=7",
	})
}

func testPages(t *testing.T) {
	var want []string
	for i := range 10_000 {
		if i != 7000 {
			want = append(want, fmt.Sprintf("POINT (%d 0) list=[%s]", i, strings.Join(slices.Repeat([]string{fmt.Sprintf(`"%d"`, i)}, i%4), ",")))
		}
	}
	r := must(readFrom(t, bytes.NewReader(must(os.ReadFile("pages.parquet"))), input.Options{}, true, "-"))
	same(t, "shapes", slices.Sorted(slices.Values(r.shapes)), slices.Sorted(slices.Values(want)))
	same(t, "rejects", r.places(), []string{"stdin:7001"})
}

func testDamage(t *testing.T) {
	whole := must(os.ReadFile("pages.parquet"))
	zeroed := slices.Clone(whole)
	clear(zeroed[1000:3000])
	for want, contents := range map[string][]byte{"not a whole Parquet file": whole[:len(whole)/2], "damaged": zeroed, "no bytes": nil} {
		_, err := read(t, input.Options{}, true, write(t, t.TempDir(), "f.parquet", string(contents)))
		wantError(t, err, "f.parquet", want)
	}
}

const layerShape = `POLYGON Z ((0.30000000000000004 0 1, 0 1 2, 1 1 3, 0.30000000000000004 0 1)) @EPSG:5070` +
	` zip="00501" code="12" big=9007199254740993 real=0.5`

func testGDAL(t *testing.T) {
	ogr2ogr := testenv.Program(t, "ogr2ogr")
	for _, skipped := range []string{"", "Parquet"} { // as in builds that lack the driver
		t.Setenv("OGR_SKIP", skipped)
		r := must(read(t, input.Options{}, true, "-layer.shp", "layer.fgb", "layer.gpkg", zipped(t, "-layer.*")))
		for _, shape := range r.shapes {
			same(t, "shape", strings.Replace(shape, " fid=1", "", 1), layerShape)
		}
		same(t, "shapes", len(r.shapes), 4)
	}

	measured := exec.CommandContext(t.Context(), ogr2ogr, "-dim", "XYZM", "measured.gpkg", "layer.gpkg")
	must(measured.Output())
	_, err := read(t, input.Options{}, true, "measured.gpkg")
	wantError(t, err, "M values")
	t.Setenv("OGR_SKIP", "")
	if r, err := read(t, input.Options{}, true, "measured.gpkg"); err != nil {
		wantError(t, err, "M values")
	} else {
		same(t, "type", r.shapes[0][:10], "POLYGON ZM")
	}

	testTimesAndCurves(t, ogr2ogr)

	_, err = read(t, input.Options{}, true, "layers.gpkg")
	wantError(t, err, "--layer", "first", "second")
	if r := must(read(t, input.Options{Layer: "second"}, true, "layers.gpkg")); !strings.Contains(r.shapes[0], `code="second"`) {
		t.Errorf("the second layer gave %s", r.shapes)
	}

	disguised := `<OGRVRTDataSource><OGRVRTLayer name="layer"><SrcDataSource>layer.fgb</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>`
	_, err = read(t, input.Options{}, true, write(t, ".", "disguised.shp", disguised))
	wantError(t, err, "ogrinfo failed")

	shapes := must(os.ReadFile("-layer.shp"))
	write(t, ".", "-layer.shp", string(shapes[:len(shapes)-80]))
	_, err = read(t, input.Options{}, true, "-layer.shp")
	wantError(t, err, "failed")
}

func testTimesAndCurves(t *testing.T, ogr2ogr string) {
	t.Helper()
	convert := func(wkt string) (*result, error) {
		folder := t.TempDir()
		csv := write(t, folder, "t.csv", "WKT,naive,zoned\n\""+wkt+"\",2024-01-01 10:00:00,2024-01-01T10:00:00Z\n")
		must(exec.CommandContext(t.Context(), ogr2ogr, "-oo", "AUTODETECT_TYPE=YES", "-oo", "KEEP_GEOM_COLUMNS=NO", csv+".gpkg", csv).Output())
		return read(t, input.Options{}, true, csv+".gpkg")
	}
	if got := must(convert("POINT (1 2)")).shapes[0]; !strings.HasSuffix(got, `naive="2024-01-01T10:00:00" zoned="2024-01-01T10:00:00Z"`) {
		t.Errorf("the times came back as %s", got)
	}
	_, err := convert("CIRCULARSTRING (0 0,1 1,2 0)")
	wantError(t, err, "curves")
}

func TestWithoutGDAL(t *testing.T) {
	t.Setenv("PATH", "")
	_, err := read(t, input.Options{}, true, write(t, t.TempDir(), "a.shp", "shapes"))
	wantError(t, err, "a.shp", "apt install gdal-bin")
}

func TestZippedText(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "a.csv", "x,y\n1,2\n3\n")
	write(t, folder, "LICENSE", "not data")
	r := must(read(t, input.Options{}, true, zipped(t, filepath.Join(folder, "*"))))
	same(t, "shapes and rejects", append(r.shapes, r.places()...), []string{"POINT (1 2)", "a.csv:3"})
}

func TestNamesInAnArchive(t *testing.T) {
	archive := func(member string) string {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		must(must(w.Create(member)).Write([]byte("x,y\n1,2\n")))
		must(0, w.Close())
		return write(t, t.TempDir(), "archive", b.String())
	}
	same(t, "shapes", must(read(t, input.Options{}, true, archive("out/state=CA/a.csv"))).shapes, []string{`POINT (1 2) state="CA"`})
	_, err := read(t, input.Options{}, true, archive("xl/workbook.xml"))
	wantError(t, err, "Excel")
}

// The specification gives each type as CSV, which is the right answer, and in two encodings.
func TestGeoParquetEncodings(t *testing.T) {
	for _, kind := range []string{"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon"} {
		stem := filepath.Join(testenv.Data(t, "geoparquet-spec"), "data-"+kind)
		options := input.Options{}
		options.Format.CRS = "EPSG:5070"
		want := must(read(t, options, true, stem+"-wkt.csv")).shapes
		r := must(read(t, options, true, stem+"-encoding_wkb.parquet", stem+"-encoding_native.parquet"))
		same(t, kind, r.shapes, slices.Concat(want, want))
	}
}

func TestSphericalEdges(t *testing.T) {
	path := testenv.Data(t, "files/natural-earth_countries-geography_geo.parquet")
	_, err := read(t, input.Options{}, true, path)
	wantError(t, err, "--planar-edges")
	same(t, "shapes", len(must(read(t, input.Options{PlanarEdges: true}, true, path)).shapes), 177)
}
