package input_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

type textCase struct {
	name, text string
	input      input.Options
	// A case has shapes and the places of rejects, or else part of an error.
	shapes, rejects []string
	err             string
}

// check reads each case packed and unpacked from a file, and a byte at a time from a stream.
func check(t *testing.T, cases []textCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			path := write(t, t.TempDir(), "f", c.text)
			for _, mode := range []string{"packed", "unpacked", "stream"} {
				if mode == "stream" {
					path = "-"
				}
				r, err := readFrom(t, iotest.OneByteReader(strings.NewReader(c.text)), c.input, mode != "unpacked", path)
				if c.err != "" {
					wantError(t, err, c.err)
					continue
				}
				if err != nil {
					t.Fatalf("%s: %v", mode, err)
				}
				same(t, mode+" shapes", r.shapes, c.shapes)
				same(t, mode+" rejects", strings.ReplaceAll(fmt.Sprint(r.places()), "stdin", "f"), fmt.Sprint(c.rejects))
				if mode == "unpacked" && c.input.Format.Corner == nil {
					same(t, "records", r.records, len(c.shapes)+len(c.rejects))
				}
			}
		})
	}
}

// bzipped is "x,y\n1,2\n", from libbzip2.
const bzipped = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xdf\x0b\x50\x3f\x00\x00\x03\x58\x80\x00\x10\x00\x04\x30" +
	"\x00\x00\x60\x20\x00\x30\xc0\x08\x69\xb2\x88\x23\x27\x8b\xb9\x22\x9c\x28\x48\x6f\x85\xa8\x1f\x80"

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return b.String()
}

func format(f schemas.Format) input.Options { return input.Options{Format: f} }

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "name,lon,lat,size\nZürich,8.5,47.25,1.5\n\"a, \"\"b\"\"\",-3,4,2\n"
	const german = "name;lon;lat;size\nZürich;8,5;47,25;1,5\n\"a, \"\"b\"\"\";-3;4;2\n"
	cases := []textCase{
		{name: "clean", text: clean},
		{name: "decimal commas", text: german},
		{name: "quoted decimal commas", text: "name,lon,lat,size\nZürich,\"8,5\",\"47,25\",\"1,5\"\n\"a, \"\"b\"\"\",-3,4,2\n"},
		{name: "tabs", text: "name\tlon\tlat\tsize\nZürich\t8.5\t47.25\t1.5\na, \"b\"\t-3\t4\t2"},
		{name: "BOM and CRLF", text: "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		{name: "CR", text: strings.ReplaceAll(clean, "\n", "\r")},
		{name: "UTF-16", text: must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))},
		{name: "Windows-1252", text: strings.ReplaceAll(clean, "ü", "\xfc"), input: input.Options{Encoding: "windows-1252"}},
		{name: "title", text: "Places, 2024\n,,,\n\n" + clean},
		{name: "Excel's hint", text: "sep=;\n" + german},
		{name: "skipped", text: "a,b,c,d\n" + clean, input: input.Options{Skip: 1}},
		{name: "empty rows", text: strings.ReplaceAll(clean, "\n", "\n\n,,,\n\"\",\"\",\"\",\"\"\n")},
		{name: "trailing delimiters", text: strings.ReplaceAll(clean, "\n", ",\n")},
		{name: "letter case", text: strings.Replace(clean, "lon,lat", "LONGITUDE,Lat", 1)},
		{name: "padded", text: "name, lon, lat, size\nZürich, 8.5, 47.25, 1.5\n \"a, \"\"b\"\"\" , -3, 4, 2\n"},
		{name: "named", text: strings.Replace(clean, "lon,lat", "e,n", 1), input: format(schemas.Format{X: "e", Y: "N"})},
		{name: "no header", text: german[18:], input: format(schemas.Format{Columns: []string{"name", "x", "y", "size"}})},
		{name: "WKT", text: "name,WKT,size\nZürich,POINT (8.5 47.25),1.5\n\"a, \"\"b\"\"\",POINT(-3 4),2\n"},
		{name: "gzip", text: gzipped(clean)},
		{name: "zstd", text: string(must(zstd.NewWriter(nil)).EncodeAll([]byte(clean), nil))},
	}
	for i := range cases {
		cases[i].shapes = []string{`POINT (8.5 47.25) name="Zürich" size=1.5`, `POINT (-3 4) name="a, \"b\"" size=2`}
	}
	check(t, cases)
}

func TestCSVEdges(t *testing.T) {
	check(t, []textCase{
		{name: "empty"},
		{name: "blank", text: "\r\n \r\n"},
		{name: "header only", text: "lon,lat\n"},
		{
			name: "values", text: "x,y,z,zip,big,note\n1,2,3,00501,9007199254740993,\"two\nlines\"\n,,,,,\"\"\"\"\n",
			shapes: []string{`POINT Z (1 2 3) zip="00501" big=9007199254740993 note="two\nlines"`, `null zip=null big=null note="\""`},
		},
		{name: "names", text: ",a,a,a_1,x,y\n1,2,3,4,5,6\n", shapes: []string{"POINT (5 6) column_1=1 a=2 a_2=3 a_1=4"}},
		{name: "a shape that is no geometry", text: "shape,lon,lat\ndisk,1,2\n", shapes: []string{`POINT (1 2) shape="disk"`}},
		{name: "SRID", text: "geom\nSRID=5070;POINT(1 2)\n", shapes: []string{"POINT (1 2) @EPSG:5070"}},
		{
			name: "bad rows", text: "x,y,n\n1,2,\"a\nb\"\n1,,c\n1\n1,north,d\n1,2,\xfc\n1,2,e,f\n3,4,g\n",
			shapes: []string{`POINT (1 2) n="a\nb"`, `POINT (3 4) n="g"`}, rejects: []string{"f:4", "f:5", "f:6", "f:7", "f:8"},
		},
		{
			name: "stray quotes", text: "n,x,y\n5\" pipe,1,1\n\"open,2,2\n\"Big\" Lake,3,3\n\"ok\",4,4\n\"open,5,5\nlast,6,6\n",
			shapes:  []string{`POINT (1 1) n="5\" pipe"`, `POINT (3 3) n="\"Big\" Lake"`, `POINT (4 4) n="ok"`, `POINT (6 6) n="last"`},
			rejects: []string{"f:3", "f:6"},
		},
		{name: "x beside a latitude", text: "X,Y,Latitude\n2600000,1200000,47\n", shapes: []string{"POINT (2600000 1200000) Latitude=47"}},
		{name: "half of each pair", text: "x,lat\n1,2\n", err: "--x and --y"},
		{name: "missing coordinates", text: "x,y,n\nNA,NA,NA\n\\N,NULL,1\nNA,2,1\n", shapes: []string{`null n="NA"`, "null n=1"}, rejects: []string{"f:4"}},
		{
			name: "CRS column", text: "WKT,_crs\nPOINT (1 2),EPSG:5070\nPOINT (1 2),\nPOINT (1 2),Mars\nSRID=3857;POINT (1 2),EPSG:5070\nPOINT (1 2),none\n",
			shapes: []string{"POINT (1 2) @EPSG:5070", "POINT (1 2)", "POINT (1 2) @none"}, rejects: []string{"f:4", "f:5"},
		},
		{name: "unknown CRS named", text: "x,y,_crs\n1,2,none\n", input: format(schemas.Format{CRS: "EPSG:5070"}), shapes: []string{"POINT (1 2) @EPSG:5070"}},
		{name: "SRID column", text: "wkt,SRID\nPOINT (1 2),5070\nNULL,\n", shapes: []string{"POINT (1 2) @EPSG:5070 SRID=5070", "null SRID=null"}},
		{name: "KML", text: "<?xml version=\"1.0\"?>\n<kml/>\n", err: "--format gdal"},
		{name: "bzip2", text: bzipped, shapes: []string{"POINT (1 2)"}},
		{name: "no geometry", text: "a,b\n1,2\n", err: `["a" "b"]: name them with --geometry`},
		{name: "wrong name", text: "a,b\n1,2\n", input: format(schemas.Format{Geometry: "g"}), err: `no column is named "g"`},
		{name: "data above the header", text: "1,2\nx,y\n3,4\n", err: "--skip 1"},
		{name: "thousands or decimals", text: "x;y\n1,234;5,678\n", err: "--decimal"},
		{name: "settled", text: "x;y\n1,234;5,678\n", input: format(schemas.Format{Decimal: ","}), shapes: []string{"POINT (1.234 5.678)"}},
		{
			name: "thousands beside decimal commas", text: "wkt;a;b;c\nPOINT (1 2);12.000;3.500;0,5\n",
			shapes: []string{`POINT (1 2) a="12.000" b="3.500" c=0.5`},
		},
		{name: "like Parquet", text: "PAR1,x,y\n0,1,2\n", input: format(schemas.Format{Name: "csv"}), shapes: []string{"POINT (1 2) PAR1=0"}},
		{name: "minus sign", text: "x,y\n−1,2\n", shapes: []string{"POINT (-1 2)"}},
		{name: "header not UTF-8", text: "x,y,H\xf6he\n1,2,3\n", err: "--encoding"},
		{name: "cut gzip", text: gzipped("x,y\n1,2\n")[:20], err: "unexpected EOF"},
	})
}

func feature(n int) string {
	return fmt.Sprintf(`{"type":"Feature","properties":{"n":"}{\"%d"},"geometry":{"type":"Point","coordinates":[%[1]d,0]}}`, n)
}

func features(crs string, numbers ...int) (shapes []string) {
	for _, n := range numbers {
		shapes = append(shapes, fmt.Sprintf(`POINT (%d 0)%s n="}{\"%[1]d"`, n, crs))
	}
	return shapes
}

const (
	opening = `{"type":"FeatureCollection","features":[`
	local   = `"crs":{"type":"name","properties":{"name":"LOCAL_CS[\"Undefined Cartesian SRS\"]"}}`
	albers  = `"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::5070"}}`
)

func TestJSONForms(t *testing.T) {
	one, two, both := feature(1), feature(2), features("", 1, 2)
	check(t, []textCase{
		{name: "collection", text: opening + one + "," + two + `],"bbox":[1,0,2,0]}`, shapes: both},
		{name: "type last", text: `{"features": [` + one + ",\n" + two + `], "type": "FeatureCollection"}`, shapes: both},
		{name: "two collections", text: opening + one + "]}\n" + opening + two + "]}\n", shapes: both},
		{name: "array", text: "\uFEFF [" + one + ",\r\n" + two + "]\r\n", shapes: both},
		{name: "lines", text: one + "\n\n" + two, shapes: both},
		{name: "sequence", text: "\x1e" + one + "\n\x1e" + two + "\n", shapes: both},
		{name: "indented", text: strings.ReplaceAll(one+"\n"+two, `,"`, ",\n  \""), shapes: both},
		{name: "no features", text: opening + "]}"},
		{name: "CRS", text: "{" + albers + "," + opening[1:] + one + "]}", shapes: features(" @EPSG:5070", 1)},
		{name: "local CRS", text: "{" + local + "," + opening[1:] + one + "]}", shapes: features(" @none", 1)},
		{
			name: "local CRS named", text: "{" + local + "," + opening[1:] + one + "]}",
			input: format(schemas.Format{CRS: "EPSG:5070"}), shapes: features(" @EPSG:5070", 1),
		},
		{name: "unknown CRS", text: `{"crs":{"type":"link"},` + opening[1:] + one + "]}", err: "--crs"},
		{name: "plain objects", text: `[{"lon":1,"lat":2,"features":["wifi"]}]`, shapes: []string{`POINT (1 2) features=["wifi"]`}},
		{name: "plain lines", text: `{"features":["wifi"],"lon":1,"lat":2}` + "\n", shapes: []string{`POINT (1 2) features=["wifi"]`}},
		{name: "first type misspelt", text: strings.Replace(one, "Feature", "Featur", 1) + "\n" + two, shapes: both[1:], rejects: []string{"f:1"}},
		{
			name: "Python's NaN", text: opening + `{"type":"Feature","properties":{"a": NaN,"b":Infinity,"c":-Infinity,"d":-1},"geometry":null}]}`,
			shapes: []string{`null a=null b="+Inf" c="-Inf" d=-1`},
		},
		{name: "PHP's empty properties", text: `{"type":"Feature","properties": [],"geometry":null}`, shapes: []string{"null"}},
		{name: "NaN as a coordinate", text: `{"x":1,"y":2,"a":NaN}` + "\n" + `{"x":NaN,"y":2}`, shapes: []string{`POINT (1 2) a=null`}, rejects: []string{"f:2"}},
		{name: "cut short", text: opening + one + ",", err: "cut short"},
		{name: "WKT lines", text: "POINT (1 2)\nPOINT (3)\n", shapes: []string{"POINT (1 2)"}, rejects: []string{"f:2"}},
	})
}

func TestCRSAfterTheFeatures(t *testing.T) {
	text := opening + feature(1) + `],"totalFeatures":1,` + albers + "}\n"
	r := must(read(t, input.Options{}, true, write(t, t.TempDir(), "f.json", text)))
	same(t, "shapes", r.shapes, features(" @EPSG:5070", 1))

	stream := write(t, t.TempDir(), "f.json.gz", gzipped(text))
	_, err := read(t, input.Options{}, true, stream)
	wantError(t, err, "--crs EPSG:5070")
	same(t, "shapes", must(read(t, format(schemas.Format{CRS: "EPSG:5070"}), true, stream)).shapes, r.shapes)
}

// Whichever byte of a feature is lost, the features around it are not.
func TestDamagedFeature(t *testing.T) {
	const middle = `{"type":"Feature","geometry":{"type":"LineString","coordinates":[[7,7],[8,8]]},"properties":{"a":[{"b":"c"}]}}`
	for _, separator := range []string{",", ",\n", "\n"} {
		var paths []string
		for i := range middle {
			text := feature(1) + separator + middle[:i] + middle[i+1:] + separator + feature(2)
			if separator != "\n" {
				text = opening + text + "]}"
			}
			paths = append(paths, write(t, t.TempDir(), fmt.Sprint(i, ".geojson"), text))
		}
		r := must(read(t, input.Options{}, true, paths...))
		all := strings.Join(r.shapes, "\n")
		for _, neighbour := range features("", 1, 2) {
			same(t, fmt.Sprintf("copies of %s between %q", neighbour, separator), strings.Count(all, neighbour), len(middle))
		}
		if accounted := len(r.shapes) + len(r.rejects); accounted < 3*len(middle) {
			t.Errorf("only %d shapes and rejects from %d features", accounted, 3*len(middle))
		}
	}
}

func TestFolder(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "a.CSV", "x,y\n1,1\n")
	write(t, folder, "b/part-0", "x,y\n2,2\n")
	write(t, folder, "c.wkt.gz", gzipped("POINT (3 3)\n"))
	write(t, folder, "d.jsonl", "// exported today\n"+feature(4))
	for _, other := range []string{"README.md", "_SUCCESS", ".hidden.csv"} {
		write(t, folder, other, "not data")
	}
	same(t, "shapes", must(read(t, input.Options{}, true, folder)).shapes, []string{"POINT (1 1)", "POINT (2 2)", "POINT (3 3)", features("", 4)[0]})

	_, err := read(t, input.Options{}, true, t.TempDir())
	wantError(t, err, "no file with a known extension")

	// Another engine's Delta table is not ours to leave out.
	write(t, folder, "e/_delta_log/00000000000000000000.json", "{}")
	_, err = read(t, input.Options{}, true, folder)
	wantError(t, err, "reading it as a shapeloom index")
}

func TestHiveFoldersAreColumns(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "zip=00501/n=1/a.csv", "x,y\n1,1\n")
	write(t, folder, "zip=5%/a.jsonl", feature(2))
	write(t, folder, "zip=__HIVE_DEFAULT_PARTITION__/n=2/a.jsonl", feature(3))
	same(t, "shapes", must(read(t, input.Options{}, true, folder)).shapes, []string{
		`POINT (1 1) zip="00501" n=1`, features("", 2)[0] + ` zip="5%"`, features("", 3)[0] + " zip=null",
	})
}

func TestBinaryWKBFile(t *testing.T) {
	// Its last byte is a line feed, and so is one in the middle.
	const bigEndian = "\x00\x00\x00\x00\x01" + "\x40\x0a\x00\x00\x00\x00\x00\x00" + "\x3f\xf0\x00\x00\x00\x00\x00\x0a"
	for _, pack := range []bool{false, true} {
		r := must(read(t, input.Options{}, pack, write(t, t.TempDir(), "a.wkb", bigEndian)))
		same(t, "shapes", r.shapes, []string{"POINT (3.25 1.0000000000000022)"})
	}
}

func TestRowsInsideAResponseAreNamed(t *testing.T) {
	r := must(read(t, input.Options{}, true, write(t, t.TempDir(), "a.jsonl", `{"ids":[],"data":[ {"lon":1,"lat":2}]}`)))
	wantError(t, errors.New(r.rejects[0].Reason), `--layer "data"`)
}

func TestSpatialHadoopLines(t *testing.T) {
	as := func(name string) input.Options { return format(schemas.Format{Name: name}) }
	check(t, []textCase{
		{name: "point", text: "1,3\r\n-1.25E7,5.0E-4\n1\n", input: as("point"), shapes: []string{"POINT (1 3) @none", "POINT (-12500000 0.0005) @none"}, rejects: []string{"f:3"}},
		{name: "rect", text: "1,2,3,4\n", input: as("rect"), shapes: []string{"POLYGON ((1 2, 3 2, 3 4, 1 4, 1 2)) @none"}},
		{name: "polygon", text: "3,0,0,1,0,1,1\n9,0,0\n", input: as("polygon"), shapes: []string{"POLYGON ((0 0, 1 0, 1 1, 0 0)) @none"}, rejects: []string{"f:2"}},
		{name: "osm", text: "7\tEMPTY\t[name#a, b,ref#1]\n", input: as("osm"), shapes: []string{`GEOMETRYCOLLECTION EMPTY id=7 tags={"name":"a, b","ref":"1"}`}},
		{name: "osmpoint", text: "7\t1\t2\t[]\n8\t3\t4\todd\n", input: as("osmpoint"), shapes: []string{"POINT (1 2) id=7 tags={}", `POINT (3 4) id=8 tags="odd"`}},
		{name: "R-tree", text: "\xff\xff\xfe\xdc\xba\x98\x76\xf0\x00\x00", input: as("rect"), err: "shadoop rangequery"},
	})
}

func TestSpatialHadoopFiles(t *testing.T) {
	for name, want := range map[string]struct {
		format string
		shapes int
	}{"test.points": {"point", 11}, "test111.points": {"point", 111}, "test.rect": {"rect", 14}, "polys.osm": {"osm", 2}} {
		r := must(read(t, format(schemas.Format{Name: want.format}), true, testenv.Data(t, "spatialhadoop/"+name)))
		same(t, name, []int{len(r.shapes), len(r.rejects)}, []int{want.shapes, 0})
	}
}

func TestSpatialHadoopIndexGivesEachShapeOnce(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "_master.grid", "1,1,1,10,9,3,30,part-1\n2,10,2,14,8,2,20,part-2\n")
	write(t, folder, "part-1", "1,1,2,9\n1,1,2,9\n8,2,12,3\n")
	write(t, folder, "part-2", "8,2,12,3\n10,7,14,8\n")
	r := must(read(t, format(schemas.Format{Name: "rect"}), true, folder))
	same(t, "shapes", r.shapes, []string{
		"POLYGON ((1 1, 2 1, 2 9, 1 9, 1 1)) @none", "POLYGON ((1 1, 2 1, 2 9, 1 9, 1 1)) @none",
		"POLYGON ((8 2, 12 2, 12 3, 8 3, 8 2)) @none", "POLYGON ((10 7, 14 7, 14 8, 10 8, 10 7)) @none",
	})

	_, err := read(t, input.Options{}, true, folder)
	wantError(t, err, "--format")
	write(t, folder, "_master.grid", "1,1,1,10,9,3,30,"+filepath.Join("..", "secret")+"\n")
	_, err = read(t, format(schemas.Format{Name: "rect"}), true, folder)
	wantError(t, err, "outside the index")
}
