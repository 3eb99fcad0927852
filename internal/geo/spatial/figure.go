// Package spatial decides exactly whether a shape meets a region, and how far it
// is from a point, on the plane or on the globe. It also says what a box tells
// about the shapes in it, which is all that a tree search needs. It knows nothing
// of trees, segments or attributes.
//
// No shape has to be valid: a shape is its edges, which may have no length, and
// the points that an odd number of one polygon's rings go round.
package spatial

import (
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// Point is a place with finite coordinates.
type Point struct{ X, Y float64 }

func (p Point) box() schemas.Box { return schemas.Box{MinX: p.X, MinY: p.Y, MaxX: p.X, MaxY: p.Y} }

func boxOf(points []Point) schemas.Box {
	b := schemas.NoBox()
	for _, p := range points {
		b = b.Union(p.box())
	}
	return b
}

// Figure is a geometry's points, lines and rings in two dimensions. Loading one
// after another reuses its memory.
type Figure struct {
	Parts  []Part
	Box    schemas.Box
	points []Point
}

// Part is a point, a line or a ring. It is never empty.
type Part struct {
	Points []Point
	// Polygon numbers a ring's polygon from 1. It is 0 for a point or a line.
	Polygon int
}

// Load replaces f with little-endian ISO WKB. Nil gives an empty figure.
func (f *Figure) Load(wkb []byte) error {
	f.Parts, f.points, f.Box = f.Parts[:0], f.points[:0], schemas.NoBox()
	if wkb == nil {
		return nil
	}
	polygons := 0
	err := geometry.Parts(wkb, func(in geometry.Part) bool {
		start := len(f.points)
		for i := range in.Len() {
			x, y := in.XY(i)
			f.points = append(f.points, Point{x, y})
		}
		part := Part{Points: f.points[start:]}
		if in.Kind == geometry.Shell {
			polygons++
		}
		if in.Kind == geometry.Shell || in.Kind == geometry.Hole {
			part.Polygon = polygons
		}
		f.Parts = append(f.Parts, part)
		return true
	})
	f.Box = boxOf(f.points)
	return err
}

// edges yields each edge with its part's Polygon. A point is an edge too.
func (f *Figure) edges(yield func(edge, int) bool) {
	for _, part := range f.Parts {
		for i := range max(len(part.Points)-1, 1) {
			if !yield(edge{part.Points[i], part.Points[min(i+1, len(part.Points)-1)]}, part.Polygon) {
				return
			}
		}
	}
}

// encloses reports whether p lies in one of f's polygons. On a ring, it may say either.
func (f *Figure) encloses(p Point) bool {
	if !f.Box.Covers(p.box()) {
		return false
	}
	current, odd := 0, false
	for e, polygon := range f.edges {
		if polygon != current && odd {
			break
		}
		current = polygon
		odd = odd != (polygon != 0 && e.passesRightOf(p))
	}
	return odd
}
