package schemas

import (
	"iter"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
)

// Point returns the WKB of a point, for a [Shape]'s Geometry. In degrees, x is the longitude.
func Point(x, y float64) []byte { return geometry.AppendPoint(nil, x, y) }

// Point returns the shape's coordinates, if it is a point that is not empty.
func (s *Shape) Point() (x, y float64, ok bool) {
	if s.GeometryType() != "Point" {
		return 0, 0, false
	}
	box := s.Bounds()
	if box.IsEmpty() {
		return 0, 0, false
	}
	return box.MinX, box.MinY, true
}

// GeometryType returns "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString",
// "MultiPolygon" or "GeometryCollection", and "" for a null geometry.
func (s *Shape) GeometryType() string { return geometry.TypeName(s.Geometry) }

// Bounds returns the least box that holds the shape. It is [NoBox] for a geometry
// that is null, empty or malformed.
func (s *Shape) Bounds() Box {
	box, _ := BoxOf(s.Geometry)
	return box
}

// BoxOf checks little-endian ISO WKB as an index would, and returns the least box
// that holds it. That is [NoBox] for an empty geometry, and beside an error.
func BoxOf(wkb []byte) (Box, error) {
	box, err := geometry.Inspect(wkb)
	return Box(box), err
}

// Vertices yields the x and y of each vertex, in order. A ring's last repeats its first.
func (s *Shape) Vertices() iter.Seq2[float64, float64] {
	return func(yield func(x, y float64) bool) {
		// Malformed WKB ends the walk, which is all that an iterator can do about it.
		_ = geometry.Parts(s.Geometry, func(part geometry.Part) bool {
			for i := range part.Len() {
				if !yield(part.XY(i)) {
					return false
				}
			}
			return true
		})
	}
}

// WKT returns the geometry as ISO WKT, with any Z and M. It is "" for one that is null or malformed.
func (s *Shape) WKT() string {
	text, _ := geometry.ToWKT(nil, s.Geometry)
	return string(text)
}
