package schemas

import "math"

// Box is a closed, axis-aligned rectangle with finite edges.
type Box struct {
	MinX float64 `json:"xmin"`
	MinY float64 `json:"ymin"`
	MaxX float64 `json:"xmax"`
	MaxY float64 `json:"ymax"`
}

// NoBox is the box of a null or empty geometry, and the identity of Union.
func NoBox() Box {
	return Box{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64, -math.MaxFloat64}
}

// Plane is the box that holds every finite coordinate.
func Plane() Box {
	return Box{-math.MaxFloat64, -math.MaxFloat64, math.MaxFloat64, math.MaxFloat64}
}

// IsEmpty reports whether b holds no point.
func (b Box) IsEmpty() bool { return b.MinX > b.MaxX || b.MinY > b.MaxY }

// Union returns the least box that holds b and o.
func (b Box) Union(o Box) Box {
	return Box{min(b.MinX, o.MinX), min(b.MinY, o.MinY), max(b.MaxX, o.MaxX), max(b.MaxY, o.MaxY)}
}

// Intersects reports whether b and o share a point.
func (b Box) Intersects(o Box) bool {
	return b.MinX <= o.MaxX && o.MinX <= b.MaxX && b.MinY <= o.MaxY && o.MinY <= b.MaxY &&
		!b.IsEmpty() && !o.IsEmpty()
}

// Covers reports whether every point of o lies in b.
func (b Box) Covers(o Box) bool {
	return b.MinX <= o.MinX && o.MaxX <= b.MaxX && b.MinY <= o.MinY && o.MaxY <= b.MaxY
}

// Center returns the middle of b, without overflow.
func (b Box) Center() (x, y float64) { return b.MinX/2 + b.MaxX/2, b.MinY/2 + b.MaxY/2 }
