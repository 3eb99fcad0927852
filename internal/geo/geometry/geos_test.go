package geometry_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestAgreesWithGEOS(t *testing.T) {
	out := testenv.Python(t, "testdata/geos.py", append([]string{testenv.Data(t, "")}, samples...)...)
	if n := bytes.Count(out, []byte("\n")); n < 8000 {
		t.Fatalf("only %d geometries", n)
	}
	for line := range strings.Lines(string(out)) {
		cells := strings.SplitN(line, "\t", 6)
		iso, extended, wkt, isoOfWKT, json, bounds := cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]
		expect := func(form, want string, got []byte, err error) {
			if err != nil || !strings.EqualFold(hex.EncodeToString(got), want) {
				t.Fatalf("%.200s from %s: got %.100x, %v; want %.200s", wkt, form, got, err, want)
			}
		}
		wkb, srid, err := geometry.AppendText(nil, []byte(extended))
		expect("EWKB", iso, wkb, err)
		if srid != 5070 {
			t.Fatalf("%.200s has SRID %d", wkt, srid)
		}
		parsed, _, err := geometry.AppendWKT(nil, []byte(wkt))
		expect("WKT", isoOfWKT, parsed, err)
		if json != "" {
			parsed, err = geometry.AppendGeoJSON(nil, []byte(json))
			expect("GeoJSON", iso, parsed, err)
		}
		want := schemas.NoBox()
		if !strings.HasPrefix(bounds, "nan") {
			if _, err := fmt.Sscan(bounds, &want.MinX, &want.MinY, &want.MaxX, &want.MaxY); err != nil {
				t.Fatal(err)
			}
		}
		// GEOS leaves out a hole that lies outside its shell.
		if box, err := schemas.BoxOf(wkb); err != nil || box != want && (!strings.Contains(wkt, "), (") || !box.Covers(want)) {
			t.Fatalf("%.200s has box %v, %v; want %v", wkt, box, err, want)
		}
	}
}
