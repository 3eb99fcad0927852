package input_test

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// readCases reads each case packed and unpacked. Unlike check, it lets a record hold several rows.
func readCases(t *testing.T, cases []textCase) {
	t.Helper()
	for _, c := range cases {
		for _, pack := range []bool{false, true} {
			r, err := read(t, c.input, pack, write(t, t.TempDir(), "f", c.text))
			if c.err != "" {
				wantError(t, err, c.err)
			} else if err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
			same(t, c.name+": shapes", r.shapes, c.shapes)
			same(t, c.name+": rejects", r.places(), c.rejects)
		}
	}
}

func TestDittoAndInchMarks(t *testing.T) {
	const ditto = ` n="\""`
	const joined = "x,y,n\n1,1,\"wide\n2,2,5\"\n"
	readCases(t, []textCase{
		{name: "two", text: "n,x,y\n\",1,1\n\",2,2\nc,3,3\n", shapes: []string{"POINT (1 1)" + ditto, "POINT (2 2)" + ditto, `POINT (3 3) n="c"`}},
		{name: "apart", text: "x\ty\tn\r\n1\t1\t\"\r\nbad\r\n3\t3\t\"\r\n", shapes: []string{"POINT (1 1)" + ditto, "POINT (3 3)" + ditto}, rejects: []string{"f:3"}},
		{name: "one", text: "n,x,y\n\",1,1\n\"a,b\",2,2\n", shapes: []string{"POINT (1 1)" + ditto, `POINT (2 2) n="a,b"`}},
		{name: "in one row", text: "n,m,x,y,k\n\",\",1,2,3\n", shapes: []string{`POINT (1 2) n="\"" m="\"" k=3`}},
		{name: "and an inch", text: "n,x,y\n\",1,1\n5\",2,2\n", shapes: []string{"POINT (1 1)" + ditto, `POINT (2 2) n="5\""`}},
		{name: "or a field that starts with a line break", text: "x,y,n\n5,6,\"\n3,4,a\"\n7,8,b\n", shapes: []string{`POINT (7 8) n="b"`}, rejects: []string{"f:2"}},
		{name: "or one with escaped quotes", text: "x,y,n\n5,6,\"\n1,2,\"\"q\"\"\n3,4,\"\n7,8,b\n", shapes: []string{`POINT (7 8) n="b"`}, rejects: []string{"f:2"}},
		{name: "with no position", text: "n,x,y\n\",,\n\",2,2\n", shapes: []string{"null" + ditto, "POINT (2 2)" + ditto}},
		{name: "inches", text: "n,x,y\n5\",1,1\n6\",2,2\n", shapes: []string{`POINT (1 1) n="5\""`, `POINT (2 2) n="6\""`}},
		{name: "doubtful", text: joined, rejects: []string{"f:2"}},
		{name: "strict", text: joined, input: format(schemas.Format{Quotes: "strict"}), shapes: []string{`POINT (1 1) n="wide\n2,2,5"`}},
		{name: "none", text: joined, input: format(schemas.Format{Quotes: "none"}), shapes: []string{`POINT (1 1) n="\"wide"`, `POINT (2 2) n="5\""`}},
		{name: "address", text: "k,n,wkt\n1,\"Quay 1, Flat 2\nLeith, UK\",POINT (1 2)\n", shapes: []string{`POINT (1 2) k=1 n="Quay 1, Flat 2\nLeith, UK"`}},
		{name: "line ends around", text: "x,y,n\n1,2,\"\na,b,c\n\"\n", shapes: []string{`POINT (1 2) n="\na,b,c\n"`}},
		{name: "a quoted delimiter", text: "n,x,y\n\",\",1,2\n", shapes: []string{`POINT (1 2) n=","`}},
	})
}

func TestRowsWithoutTheirLastFields(t *testing.T) {
	check(t, []textCase{
		{
			name: "absent before the position", text: "note,lat,lon,height,depth\n46.5123,8.1234,51,3\n0.125,46.5123,8.1234\n",
			shapes: []string{"POINT (8.1234 46.5123) note=0.125 height=null depth=null"}, rejects: []string{"f:2"},
		},
		{name: "absent", text: "x,y,a,b\n1,2\n3,4,c", shapes: []string{"POINT (1 2) a=null b=null", `POINT (3 4) a="c" b=null`}},
		{name: "cut off", text: "x,y,a\n1,2,a\n3\n5,6.1", shapes: []string{`POINT (1 2) a="a"`}, rejects: []string{"f:3", "f:4"}},
		{name: "height and CRS", text: "x,y,z,_crs\n1,2\n", shapes: []string{"POINT (1 2)"}},
		{name: "cut WKT", text: "wkt,a\nPOINT (1 2)\nPOINT (3 4\n", shapes: []string{"POINT (1 2) a=null"}, rejects: []string{"f:3"}},
	})
}

func TestOneColumn(t *testing.T) {
	const line = "LINESTRING (0 0, 1 1)"
	check(t, []textCase{
		{name: "bare", text: "geom\nPOINT (1 2)\nSRID=5070;" + line + "\n", shapes: []string{"POINT (1 2)", line + " @EPSG:5070"}},
		{name: "quoted", text: "geom\n\"" + line + "\"\n", shapes: []string{line}},
		{name: "trailing commas", text: "geom\n\"" + line + "\",\n", shapes: []string{line}},
		{name: "GeoJSON", text: "geojson\n" + `{"type":"Point","coordinates":[1,2]}` + "\n", shapes: []string{"POINT (1 2)"}},
	})
}

func TestPositionsInCells(t *testing.T) {
	const point = `"geometry":{"type":"Point","coordinates":[1,2]}`
	latLon := format(schemas.Format{LatLon: "Site"})
	check(t, []textCase{
		{name: "prefixed", text: "startLat,startLng,flat\n2,1,3\n", shapes: []string{"POINT (1 2) flat=3"}},
		{name: "suffixed", text: "Latitude (deg);Longitude (deg)\n2,5;1,5\n", shapes: []string{"POINT (1.5 2.5)"}},
		{name: "usual first", text: "a_lat,a_lon,lat,lon\n4,3,2,1\n", shapes: []string{"POINT (1 2) a_lat=4 a_lon=3"}},
		{name: "two pairs", text: "a_lat,a_lon,b_lat,b_lon\n1,2,3,4\n", err: `both "a_lon" with "a_lat" and "b_lon" with "b_lat"`},
		{name: "prefixed in JSON", text: `{"a_lat":2,"a_lon":1}` + "\n" + `{"a_lat":2,"a_lon":1,"b_lat":2,"b_lon":1}`, shapes: []string{"POINT (1 2)"}, rejects: []string{"f:2"}},
		{name: "pair", text: "n,Site\na,\"52.5, 4.5\"\n", err: `--latlon "Site"`},
		{
			name: "pair named", text: "Site;n\n(52.5, 4.5);1\n52°30'S 4°30'W;2\n;3\n100, 4;4\n", input: latLon,
			shapes: []string{"POINT (4.5 52.5) n=1", "POINT (-4.5 -52.5) n=2", "null n=3"}, rejects: []string{"f:5"},
		},
		{name: "longitude first", text: "Site\n100 4\n", input: format(schemas.Format{LonLat: "Site"}), shapes: []string{"POINT (100 4)"}},
		{name: "pair in JSON", text: `{"Site":"2,1"}{"Site":[4,3]}`, input: latLon, shapes: []string{"POINT (1 2)", "POINT (3 4)"}},
		{name: "text z", text: "x,y,z,n\n1,2,B,a\n3,4,7,b\n", shapes: []string{`POINT (1 2) z="B" n="a"`, `POINT (3 4) z=7 n="b"`}},
		{name: "text z in JSON", text: `{"x":1,"y":2,"z":"B"}`, shapes: []string{`POINT (1 2) z="B"`}},
		{name: "text z named", text: "x,y,z\n1,2,B\n", input: format(schemas.Format{Z: "z"}), rejects: []string{"f:2"}},
		{name: "z kept", text: "x,y,z\n1,2,3\n", input: format(schemas.Format{Z: "none"}), shapes: []string{"POINT (1 2) z=3"}},
		{name: "NaN", text: "x,y,n\nnan,NaN,1\n#N/A,#N/A,2\nNaN,1,3\n", shapes: []string{"null n=1", "null n=2"}, rejects: []string{"f:4"}},
		{name: "NaN in JSON", text: `{"x":NaN,"y":NaN}{"x":"NaN","y":"NaN"}`, shapes: []string{"null", "null"}},
		{name: "angles", text: "lat,lon\n12°30'S,\"3°15'00\"\"E\"\n3°15'E,12°30'S\n", shapes: []string{"POINT (3.25 -12.5)"}, rejects: []string{"f:3"}},
		{name: "angles in JSON", text: `{"lat":"12 30 N","lon":"3.25 W"}`, shapes: []string{"POINT (-3.25 12.5)"}},
		{name: "codes", text: "x;y;a;b;c\n1,5;2;4100E2;1,5E-3;7E2\n", shapes: []string{`POINT (1.5 2) a="4100E2" b=0.0015 c="7E2"`}},
		{name: "exponents in JSON", text: `{"x":1,"y":2,"a":4100E2}`, shapes: []string{"POINT (1 2) a=410000"}},
		{
			name: "Features", text: "geom|n\n" + `{"type":"Feature","properties":{},` + albers + "," + point + "}|1\n" +
				`{"type":"Feature","properties":{"a":1},"geometry":null}|2` + "\n" + opening + feature(1) + "]}|3\n",
			shapes:  []string{"POINT (1 2) @EPSG:5070 n=1", `null n=2 geom="{\"type\":\"Feature\",\"properties\":{\"a\":1},\"geometry\":null}"`},
			rejects: []string{"f:4"},
		},
	})
}

func TestRowsInsideAnObject(t *testing.T) {
	const rows = `[{"lon":1,"lat":2}, {"lon":3,"lat":4}]`
	const response = `{"origin":{"lon":9,"lat":9},"tags":[{"a":1}],"data":{"hits":` + rows + `,"total":2},"next":null}` + "\n"
	const route = `{"lon":9,"lat":9,"via":[{"lon":1,"lat":2}]}` + "\n"
	both, own := []string{"POINT (1 2)", "POINT (3 4)"}, `POINT (9 9) via=[{"lon":1,"lat":2}]`
	check(t, []textCase{
		{name: "unaided", text: response, err: "--layer data.hits"},
		{name: "picked", text: response, input: input.Options{Layer: "data.hits"}, shapes: both},
		{name: "pages", text: response + response, input: input.Options{Layer: "data.hits"}, shapes: append(both, both...)},
		{name: "misspelt", text: response, input: input.Options{Layer: "hits"}, err: "--layer data.hits"},
		{name: "no such array", text: rows, input: input.Options{Layer: "hits"}, err: `--layer names "hits"`},
		{name: "a collection", text: `{"map":{` + albers + "," + opening[1:] + feature(1) + "]}}", input: input.Options{Layer: "map.features"}, shapes: features(" @EPSG:5070", 1)},
		{name: "one row", text: route, input: format(schemas.Format{X: "lon", Y: "lat"}), shapes: []string{own}},
		{name: "rows with lists", text: route + route, shapes: []string{own, own}},
	})
}

const (
	topology = `{"type":"Topology","transform":{"scale":[0.5,0.25],"translate":[3,40]},"arcs":[],"objects":{"a":{"type":"Point","coordinates":[2,8]}}}`
	esri     = `{"features":[{"attributes":{"n":1},"geometry":{"x":7,"y":8}}],"geometryType":"esriGeometryPoint","spatialReference":{"wkid":5070}}`
)

func TestJSONThatOnlyLooksLikeGeoJSON(t *testing.T) {
	check(t, []textCase{
		{name: "TopoJSON", text: topology, err: "TopoJSON"},
		{name: "TopoJSON in a row", text: `{"map":` + topology + "}", rejects: []string{"f:1"}},
		{name: "Esri", text: esri, err: "Esri JSON"},
		{
			name: "Esri points", text: `{"geometry":{"x":7,"y":8,"spatialReference":{"wkid":102100}}}` +
				`{"geometry":{"x":7,"y":8,"spatialReference":{"wkid":102003}}}{"geometry":{"x":7,"y":8,"spatialReference":{"wkid":102718,"latestWkid":2263}}}`,
			shapes: []string{
				`POINT (7 8) @EPSG:3857 geometry={"x":7,"y":8,"spatialReference":{"wkid":102100}}`,
				`POINT (7 8) @ESRI:102003 geometry={"x":7,"y":8,"spatialReference":{"wkid":102003}}`,
				`POINT (7 8) @EPSG:2263 geometry={"x":7,"y":8,"spatialReference":{"wkid":102718,"latestWkid":2263}}`,
			},
		},
		{name: "Esri as plain JSON", text: esri, input: format(schemas.Format{Name: "json"}), err: "Esri JSON"},
	})
	t.Run("the way out", func(t *testing.T) {
		testenv.Program(t, "ogr2ogr")
		for text, want := range map[string]string{topology: "POINT (4 42) ", esri: "POINT (7 8) @EPSG:5070"} {
			r := must(read(t, format(schemas.Format{Name: "gdal"}), true, write(t, t.TempDir(), "f.json", text)))
			if len(r.shapes) != 1 || !strings.HasPrefix(r.shapes[0], want) {
				t.Errorf("got %q, want %s", r.shapes, want)
			}
		}
	})
}

func TestArchiveOfSeveralTables(t *testing.T) {
	for _, ext := range []string{".txt", ".csv"} {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		must(must(w.Create("feed/lines" + ext)).Write([]byte("line,name\n1,Red\n")))
		must(must(w.Create("feed/halts" + ext)).Write([]byte("halt_lat,halt_lon\n2,1\n")))
		must(0, w.Close())
		path := write(t, t.TempDir(), "feed.zip", b.String())
		for _, layer := range []string{"", "halt"} {
			_, err := read(t, input.Options{Layer: layer}, true, path)
			wantError(t, err, "--layer", "lines"+ext)
		}
		for _, layer := range []string{"halts", "halts" + ext, "feed/halts" + ext} {
			same(t, layer, must(read(t, input.Options{Layer: layer}, true, path)).shapes, []string{"POINT (1 2)"})
		}
	}
}

func TestLayerThatNamesNoFileOfAnArchive(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "a.geojson", opening+feature(1)+"]}")
	_, err := read(t, input.Options{Layer: "b"}, true, zipped(t, folder+"/*.geojson"))
	wantError(t, err, `--layer names "b"`)
	write(t, folder, "a.json", `{"b":[{"x":1,"y":2}]}`)
	same(t, "shapes", must(read(t, input.Options{Layer: "b"}, true, zipped(t, folder+"/*.json"))).shapes, []string{"POINT (1 2)"})
}

func TestRowOfTotals(t *testing.T) {
	const rows = "n,lon,lat\na,1.5,2\nb,3,4\n"
	readCases(t, []textCase{
		{name: "sums", text: rows + "Total,4.5,6", err: `the row "Total" holds the sums`},
		{name: "a filling station", text: rows + "Total,5,6\n", shapes: []string{`POINT (1.5 2) n="a"`, `POINT (3 4) n="b"`, `POINT (5 6) n="Total"`}},
	})
}
