package geometry_test

import (
	"bytes"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom/internal/geometry"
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
