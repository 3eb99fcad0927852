package spatial

import (
	"math"

	"github.com/shapeloom/shapeloom/schemas"
)

// metric measures from one point.
type metric interface {
	toPoint(Point) float64
	// toEdge returns the distance to e, or limit if that is less.
	toEdge(e edge, limit float64) float64
	// nearest and furthest bound what the others return for anything in the box.
	nearest(schemas.Box) float64
	furthest(schemas.Box) float64
	// roughly is a quicker and lower bound than nearest.
	roughly(schemas.Box) float64
	// enclosedBy reports whether the point lies in one of f's polygons.
	enclosedBy(f *Figure) bool
}

// Ruler measures distances from one point. It is safe for concurrent use.
type Ruler struct{ metric metric }

// AtLeast returns a distance that no shape within b is nearer than.
func (r Ruler) AtLeast(b schemas.Box) float64 { return r.metric.nearest(b) }

// Roughly is like AtLeast, without the trigonometry. It is nearly as tight for a box close by.
func (r Ruler) Roughly(b schemas.Box) float64 { return r.metric.roughly(b) }

// To returns the distance to the nearest point of f: 0 inside a polygon, and
// infinity if f is empty.
func (r Ruler) To(f *Figure) float64 {
	if r.metric.enclosedBy(f) {
		return 0
	}
	// A look at every few points gives a limit that rules out most runs of edges.
	const run = 16
	best := math.Inf(1)
	for _, part := range f.Parts {
		for i := 0; i < len(part.Points); i += run {
			best = min(best, r.metric.toPoint(part.Points[i]))
		}
	}
	for _, part := range f.Parts {
		for i := 0; i < len(part.Points)-1; i += run {
			points := part.Points[i:min(i+run+1, len(part.Points))]
			if r.metric.nearest(boxOf(points)) >= best {
				continue
			}
			for j := range points[1:] {
				best = r.metric.toEdge(edge{points[j], points[j+1]}, best)
			}
		}
	}
	return best
}

// Within returns the region no further away than radius.
func (r Ruler) Within(radius float64) Region { return disc{r, radius} }

type disc struct {
	Ruler
	radius float64
}

func (d disc) Relate(b schemas.Box) Relation {
	switch {
	case d.metric.nearest(b) > d.radius:
		return Outside
	case d.metric.furthest(b) <= d.radius:
		return Inside
	}
	return Partly
}

func (d disc) Meets(f *Figure) bool { return d.To(f) <= d.radius }

// slack widens a bound by more than rounding can move a distance.
const slack = 1e-12

type plane Point

func (p plane) toPoint(q Point) float64 { return math.Hypot(q.X-p.X, q.Y-p.Y) }

func (p plane) toEdge(e edge, limit float64) float64 {
	limit = min(limit, p.toPoint(e.a), p.toPoint(e.b))
	length := plane(e.a).toPoint(e.b)
	dx, dy := (e.b.X-e.a.X)/length, (e.b.Y-e.a.Y)/length
	if along := (p.X-e.a.X)*dx + (p.Y-e.a.Y)*dy; !(0 < along && along < length) {
		return limit
	}
	if e.side(Point(p)) == 0 {
		return 0
	}
	// Rounding must not take the distance below the bound for the edge's box.
	return min(limit, max(math.Abs((p.X-e.a.X)*dy-(p.Y-e.a.Y)*dx), p.nearest(e.box())))
}

func (p plane) nearest(b schemas.Box) float64 {
	return math.Hypot(max(b.MinX-p.X, 0, p.X-b.MaxX), max(b.MinY-p.Y, 0, p.Y-b.MaxY)) * (1 - slack)
}

func (p plane) roughly(b schemas.Box) float64 { return p.nearest(b) }

func (p plane) furthest(b schemas.Box) float64 {
	return math.Hypot(max(p.X-b.MinX, b.MaxX-p.X), max(p.Y-b.MinY, b.MaxY-p.Y)) * (1 + slack)
}

func (p plane) enclosedBy(f *Figure) bool { return f.encloses(Point(p)) }
