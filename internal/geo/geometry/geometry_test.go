package geometry_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// samples are written as ToWKT writes them.
var samples = []string{
	"POINT (1 2)", "POINT Z (1 2 3)", "POINT M (1 2 4)", "POINT ZM (1 2 3 4)", "POINT EMPTY", "POINT M EMPTY",
	"POINT (-0 1e-7)", "POINT (180.00000000000006 -1.7976931348623157e+308)",
	"LINESTRING (1 2, 3.5 4)", "LINESTRING EMPTY", "LINESTRING M (1 2 3, 4 5 6)", "LINESTRING (1 1, 1 1)",
	"POLYGON ((0 0, 9 0, 9 9, 0 0), (1 1, 2 1, 2 2, 1 1))", "POLYGON EMPTY", "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))",
	"MULTIPOINT ((1 2), EMPTY, (3 4))", "MULTIPOINT Z (EMPTY, (3 4 5))", "MULTIPOINT EMPTY",
	"MULTILINESTRING ZM ((1 2 3 4, 5 6 7 8), EMPTY)", "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), EMPTY)",
	"GEOMETRYCOLLECTION EMPTY", "GEOMETRYCOLLECTION Z (POINT Z EMPTY, GEOMETRYCOLLECTION Z (POINT Z (1 2 3)))",
	"GEOMETRYCOLLECTION M (POINT M (1 2 3), LINESTRING M (1 2 4, 3 4 5))",
}

func fromWKT(t testing.TB, text string) []byte {
	t.Helper()
	wkb, _, err := geometry.AppendWKT(nil, []byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return wkb
}

func TestSamplesSurviveEveryForm(t *testing.T) {
	for _, text := range samples {
		wkb := fromWKT(t, text)
		want, err := geom.UnmarshalWKT(text, geom.NoValidate{})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := geom.UnmarshalWKB(wkb, geom.NoValidate{}); err != nil || got.AsText() != want.AsText() {
			t.Errorf("%s: simplefeatures reads our WKB as %s, %v", text, got.AsText(), err)
		}
		if got, err := geometry.ToWKT(nil, wkb); err != nil || string(got) != text {
			t.Errorf("%s came back as %s, %v", text, got, err)
		}
		json, err := geometry.ToGeoJSON(nil, wkb)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := geometry.AppendGeoJSON(nil, json); err != nil || !bytes.Equal(got, wkb) {
			t.Errorf("%s came back from %s as %x, %v", text, json, got, err)
		}
	}
}

// fromText reads GeoJSON, WKT or hex after a prefix, which must be left alone.
func fromText(t *testing.T, text string) (wkt string, srid int, err error) {
	t.Helper()
	var wkb []byte
	if strings.HasPrefix(text, "{") {
		wkb, err = geometry.AppendGeoJSON([]byte("kept"), []byte(text))
	} else {
		wkb, srid, err = geometry.AppendText([]byte("kept"), []byte(text))
	}
	if !bytes.HasPrefix(wkb, []byte("kept")) || err != nil && len(wkb) > len("kept") {
		t.Errorf("%s: dst became %q", text, wkb)
	}
	if err != nil {
		return "", 0, err
	}
	out, err := geometry.ToWKT(nil, wkb[len("kept"):])
	if err != nil {
		t.Errorf("%s gave WKB that is refused: %v", text, err)
	}
	return string(out), srid, nil
}

var dialects = []struct {
	text, want string
	srid       int
}{
	{" srid=5070; point(+1. .2e1) ", "POINT (1 2)", 5070},
	{"SRID=-1;POINTM(1 2 3)", "POINT M (1 2 3)", 0},
	{"MULTIPOINT(1 2 3,EMPTY,(4 5 6))", "MULTIPOINT Z ((1 2 3), EMPTY, (4 5 6))", 0},
	{"GEOMETRYCOLLECTION(POINT EMPTY,POINT(1 2 3 4))", "GEOMETRYCOLLECTION ZM (POINT ZM EMPTY, POINT ZM (1 2 3 4))", 0},
	{"GEOMETRYCOLLECTIONM(POINT(1 2 3))", "GEOMETRYCOLLECTION M (POINT M (1 2 3))", 0},
	{"0x0060000001000010e63ff000000000000040000000000000004008000000000000", "POINT M (1 2 3)", 4326},
	{"00000000040000000101010000" + "00000000000000f03f0000000000000040", "MULTIPOINT ((1 2))", 0},
	{`{"coordinates":[1,2,3,4],"bbox":[],"type":"Point"}`, "POINT ZM (1 2 3 4)", 0},
	{`{"measures":[7,8],"type":"LineString","coordinates":[[1,2,3],[4,5,6]]}`, "LINESTRING ZM (1 2 3 7, 4 5 6 8)", 0},
	{`{"type":"Point","coordinates":[1,2],"measures":["wide"]}`, "POINT (1 2)", 0},
	{`{"type":"Polygon","coordinates":[[]]}`, "POLYGON EMPTY", 0},
}

func TestDialects(t *testing.T) {
	for _, d := range dialects {
		if got, srid, err := fromText(t, d.text); got != d.want || srid != d.srid {
			t.Errorf("%s is %s with SRID %d, %v", d.text, got, srid, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const levels = geometry.MaxDepth + 1
	for text, want := range map[string]string{
		"POINT (1 2) x":                             "no more text",
		"POINT (1-2)":                               "a space",
		"POINT (1)":                                 "2 to 4 numbers",
		"POINT (NaN 1)":                             "finite",
		"POINT (1e999 1)":                           "finite",
		"POINT Z (1 2)":                             "same dimensions",
		"LINESTRING (1 2, 1 2 3)":                   "same dimensions",
		"LINESTRING (1 2)":                          "one vertex",
		"POLYGON ((0 0, 1 0, 1 1))":                 "not closed",
		"POLYGON ((0 0, 0 0))":                      "fewer than three",
		"CIRCULARSTRING (0 0, 1 1)":                 "needs POINT",
		"SRID=x;POINT (1 2)":                        "SRID=4326;",
		"01zz":                                      "neither WKT nor WKB",
		"0108000000" + "00000000":                   "type 8",
		"0102000000" + "ffffffff":                   "ends early",
		"0000000003" + "ffffffff":                   "ends early",
		"0000000007" + "ffffffff":                   "ends early",
		"010200000000000000" + "00":                 "bytes follow",
		"010400000001000000" + "010200000000000000": "MultiPoint holds a LineString",
		"0101000000" + "000000000000f07f" + "0000000000000000":       "finite",
		"0101000000" + "000000000000f87f" + "0000000000000000":       "finite",
		"01e9030000" + strings.Repeat("00", 16) + "000000000000f8ff": "finite",
		`{"type":"Point"}`:                                                    `no "coordinates"`,
		`{"coordinates":[1,2]}`:                                               `no "type"`,
		`{"type":"point","coordinates":[1,2]}`:                                "not a GeoJSON geometry type",
		`{"type":"Point","coordinates":[1,"2"]}`:                              "finite number",
		`{"type":"Point","coordinates":[1,2],"coordinates":[3,4]}`:            "has both",
		`{"type":"LineString","coordinates":[[1,2],[1,2,3]]}`:                 "same dimensions",
		strings.Repeat("GEOMETRYCOLLECTION(", levels):                         "nest more than",
		strings.Repeat("010700000001000000", 1e5):                             "nest more than",
		strings.Repeat("000000000400000001", 1e5):                             "nest more than",
		strings.Repeat(`{"type":"GeometryCollection","geometries":[`, levels): "nest more than",
	} {
		if got, _, err := fromText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gave %s, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestInspectRefusesEveryTruncation(t *testing.T) {
	for _, text := range samples {
		wkb := fromWKT(t, text)
		for n := range wkb {
			if _, err := schemas.BoxOf(wkb[:n:n]); err == nil {
				t.Errorf("%s passed as %s", hex.EncodeToString(wkb[:n]), text)
			}
		}
	}
	if box, err := schemas.BoxOf(fromWKT(t, "MULTIPOINT ZM (EMPTY)")); err != nil || box != schemas.NoBox() {
		t.Errorf("an empty geometry gave %v, %v", box, err)
	}
	if _, err := schemas.BoxOf(geometry.AppendPointZ(nil, 1, 2, math.Inf(-1))); err == nil {
		t.Error("an infinite height passed")
	}
}

func TestParts(t *testing.T) {
	wkb := fromWKT(t, "GEOMETRYCOLLECTION Z (POINT EMPTY, POINT (1 2 0), LINESTRING (0 0 0, 3 4 0),"+
		"POLYGON ((5 6 0, 9 0 0, 9 9 0, 5 6 0), (7 8 0, 8 8 0, 7 8 0)), POINT (9 9 9))")
	var got [][4]float64
	err := geometry.Parts(wkb, func(p geometry.Part) bool {
		x, y := p.XY(p.Len() - 1)
		got = append(got, [4]float64{float64(p.Kind), float64(p.Len()), x, y})
		return p.Kind != geometry.Hole
	})
	if want := [][4]float64{{0, 1, 1, 2}, {1, 2, 3, 4}, {2, 4, 5, 6}, {3, 3, 7, 8}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// operations each handle one polygon of eight vertices, in buffers that they keep.
func operations(tb testing.TB) map[string]func() error {
	tb.Helper()
	wkt := []byte("POLYGON ((-93.123456 44.234567, -93.122345 44.235678, -93.121234 44.235789, -93.120123 44.234891, " +
		"-93.120234 44.233912, -93.121345 44.232123, -93.122456 44.233234, -93.123456 44.234567))")
	wkb := fromWKT(tb, string(wkt))
	inHex := hex.AppendEncode(nil, wkb)
	json, err := geometry.ToGeoJSON(nil, wkb)
	if err != nil {
		tb.Fatal(err)
	}
	dst := make([]byte, 0, 1024)
	return map[string]func() error{
		"AppendWKT":     func() error { _, _, err := geometry.AppendWKT(dst, wkt); return err },
		"AppendText":    func() error { _, _, err := geometry.AppendText(dst, inHex); return err },
		"AppendGeoJSON": func() error { _, err := geometry.AppendGeoJSON(dst, json); return err },
		"Inspect":       func() error { _, err := schemas.BoxOf(wkb); return err },
		"ToGeoJSON":     func() error { _, err := geometry.ToGeoJSON(dst, wkb); return err },
	}
}

func TestNothingAllocates(t *testing.T) {
	for name, operation := range operations(t) {
		var err error
		if n := testing.AllocsPerRun(10, func() { err = operation() }); n != 0 || err != nil {
			t.Errorf("%s: %v allocations, %v", name, n, err)
		}
	}
}

func BenchmarkPolygon(b *testing.B) {
	for name, operation := range operations(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := operation(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
