package spatial

import (
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// turn is the degrees of longitude after which the globe repeats.
const turn = 360

// Space is where some shapes lie: on a plane, or on the globe in degrees.
type Space struct {
	Globe bool
	// Extent covers the shapes.
	Extent schemas.Box
}

// Window returns b as a region. On the globe, a window whose MinX is above its
// MaxX runs east from MinX across 180 degrees.
func (s Space) Window(b schemas.Box) Region {
	return s.repeat(s.Unwrap(b, 0), func(shift float64) Region { return window(s.Unwrap(b, shift)) })
}

// Unwrap returns a window as a box whose MaxX is not below its MinX, moved right by shift.
func (s Space) Unwrap(b schemas.Box, shift float64) schemas.Box {
	east := 0.0
	if s.Globe && b.MinX > b.MaxX {
		east = turn * math.Ceil((b.MinX-b.MaxX)/turn)
	}
	// The sum in brackets is exact, so each edge stays as given in one of the copies.
	b.MinX, b.MaxX = b.MinX+shift, b.MaxX+(east+shift)
	return b
}

// Figure returns the points of f as a region, and keeps no part of f.
func (s Space) Figure(f *Figure) Region {
	return s.repeat(f.Box, func(shift float64) Region { return newOutline(f, shift) })
}

// repeat returns the region that at(0) makes, whose box is b, with those of its
// copies whole turns away that may hold a shape.
func (s Space) repeat(b schemas.Box, at func(shift float64) Region) Region {
	r := repeated{Region: at(0), usual: usualLongitudes(b)}
	if !s.Globe || r.usual && usualLongitudes(s.Extent) {
		return r.Region
	}
	for _, shift := range []float64{-2 * turn, -turn, turn, 2 * turn} {
		if b.MinX+shift <= s.Extent.MaxX+1 && s.Extent.MinX-1 <= b.MaxX+shift {
			r.copies = append(r.copies, at(shift))
		}
	}
	return r
}

func usualLongitudes(b schemas.Box) bool { return -turn/2 <= b.MinX && b.MaxX <= turn/2 }

// repeated is a region of the globe, which finds shapes whichever way their
// longitudes are counted. Where region and shape both keep to -180..180 the
// copies are not asked: there the answer is the plane's, as in GEOS.
type repeated struct {
	Region
	usual  bool
	copies []Region
}

func (r repeated) Relate(b schemas.Box) Relation {
	relation, most := r.Region.Relate(b), Inside
	switch {
	case !r.usual, b.MinX > turn/2, b.MaxX < -turn/2:
	case usualLongitudes(b):
		return relation
	default:
		most = Partly // the copies apply to only some of the shapes in b
	}
	for _, c := range r.copies {
		relation = max(relation, min(most, c.Relate(b)))
	}
	return relation
}

func (r repeated) Meets(f *Figure) bool {
	return r.Region.Meets(f) || (!r.usual || !usualLongitudes(f.Box)) &&
		slices.ContainsFunc(r.copies, func(c Region) bool { return c.Meets(f) })
}

// From returns the ruler that measures from p: in metres on the globe, and
// else in the coordinates' unit.
func (s Space) From(p Point) Ruler {
	if s.Globe {
		return Ruler{newSphere(p)}
	}
	return Ruler{plane(p)}
}
