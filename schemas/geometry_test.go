package schemas_test

import (
	"fmt"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

func describe(s *schemas.Shape) string {
	x, y, ok := s.Point()
	vertices := 0
	for range s.Vertices() {
		vertices++
	}
	bounds := fmt.Sprint(s.Bounds())
	if s.Bounds() == schemas.NoBox() {
		bounds = "none"
	}
	return fmt.Sprintf("%s, point %v %v %v, %s, %d vertices", s.GeometryType(), x, y, ok, bounds, vertices)
}

func TestGeometryAccessors(t *testing.T) {
	for wkt, want := range map[string]string{
		"POINT ZM (1 -2 3 4)":                 "Point, point 1 -2 true, {1 -2 1 -2}, 1 vertices",
		"POINT EMPTY":                         "Point, point 0 0 false, none, 0 vertices",
		"MULTIPOINT ((1 2))":                  "MultiPoint, point 0 0 false, {1 2 1 2}, 1 vertices",
		"POLYGON ((0 0, 4 0, 4 3, 0 0))":      "Polygon, point 0 0 false, {0 0 4 3}, 4 vertices",
		"GEOMETRYCOLLECTION (POINT (1 2))":    "GeometryCollection, point 0 0 false, {1 2 1 2}, 1 vertices",
		"MULTILINESTRING M ((0 0 9, 1 1 10))": "MultiLineString, point 0 0 false, {0 0 1 1}, 2 vertices",
	} {
		wkb, _, err := geometry.AppendWKT(nil, []byte(wkt))
		if err != nil {
			t.Fatal(err)
		}
		shape := schemas.Shape{Geometry: wkb}
		if got := describe(&shape); got != want || shape.WKT() != wkt {
			t.Errorf("%s: got %s and %s, want %s", wkt, shape.WKT(), got, want)
		}
		for cut := range wkb {
			short := schemas.Shape{Geometry: wkb[:cut]}
			if _, _, ok := short.Point(); ok || short.WKT() != "" || short.Bounds() != schemas.NoBox() {
				t.Errorf("%s cut at %d: %s", wkt, cut, describe(&short))
			}
		}
	}
	if got := describe(new(schemas.Shape)); got != ", point 0 0 false, none, 0 vertices" {
		t.Errorf("a null geometry: %s", got)
	}
}
