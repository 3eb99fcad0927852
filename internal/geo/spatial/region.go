package spatial

import (
	"errors"
	"math"
	"slices"

	"github.com/peterstace/simplefeatures/rtree"

	"github.com/shapeloom/shapeloom/schemas"
)

// Relation is what a box tells about the shapes in it.
type Relation uint8

// The relations, in an order that makes min "and" and max "or".
const (
	Outside Relation = iota // none of them matches
	Partly                  // each must be asked
	Inside                  // all of them match
)

// Region is a closed set of points. It is safe for concurrent use.
type Region interface {
	// Relate places a box that is not empty. Partly is never wrong.
	Relate(schemas.Box) Relation
	// Meets reports whether the figure has a point in the region.
	Meets(*Figure) bool
}

// All matches the shapes that meet every one of its regions.
type All []Region

// Relate implements Region.
func (all All) Relate(b schemas.Box) Relation {
	relation := Inside
	for _, r := range all {
		relation = min(relation, r.Relate(b))
		if relation == Outside {
			break
		}
	}
	return relation
}

// Meets implements Region.
func (all All) Meets(f *Figure) bool {
	return !slices.ContainsFunc(all, func(r Region) bool { return !r.Meets(f) })
}

type window schemas.Box

func (w window) Relate(b schemas.Box) Relation {
	switch {
	case !schemas.Box(w).Intersects(b):
		return Outside
	case schemas.Box(w).Covers(b):
		return Inside
	}
	return Partly
}

func (w window) Meets(f *Figure) bool {
	if !schemas.Box(w).Intersects(f.Box) {
		return false
	}
	for e := range f.edges {
		if e.meetsBox(schemas.Box(w)) {
			return true
		}
	}
	return f.encloses(Point{w.MinX, w.MinY})
}

// outline is a figure with its edges in a tree, so that a detailed one costs
// little more to ask than a plain one.
type outline struct {
	box      schemas.Box
	edges    []edge
	polygons []int   // for each edge, as in Part
	starts   []Point // one point of each part
	tree     *rtree.RTree
}

// newOutline prepares f, moved right by shift.
func newOutline(f *Figure, shift float64) *outline {
	o := &outline{box: schemas.NoBox()}
	var items []rtree.BulkItem
	for e, polygon := range f.edges {
		e.a.X, e.b.X = e.a.X+shift, e.b.X+shift
		items = append(items, rtree.BulkItem{Box: rtree.Box(e.box()), RecordID: len(o.edges)})
		o.box, o.edges, o.polygons = o.box.Union(e.box()), append(o.edges, e), append(o.polygons, polygon)
	}
	for _, part := range f.Parts {
		o.starts = append(o.starts, Point{part.Points[0].X + shift, part.Points[0].Y})
	}
	o.tree = rtree.BulkLoad(items)
	return o
}

func (o *outline) Relate(b schemas.Box) Relation {
	switch {
	case !o.box.Intersects(b):
		return Outside
	case o.anyEdge(b, func(i int) bool { return o.edges[i].meetsBox(b) }):
		return Partly
	case o.encloses(Point{b.MinX, b.MinY}):
		return Inside
	}
	return Outside
}

func (o *outline) Meets(f *Figure) bool {
	if !o.box.Intersects(f.Box) {
		return false
	}
	if slices.ContainsFunc(f.Parts, func(part Part) bool { return o.encloses(part.Points[0]) }) {
		return true
	}
	for e := range f.edges {
		if o.anyEdge(e.box(), func(i int) bool { return o.edges[i].meets(e) }) {
			return true
		}
	}
	return slices.ContainsFunc(o.starts, f.encloses)
}

// encloses is Figure.encloses, through the tree.
func (o *outline) encloses(p Point) bool {
	odd := make([]int, 0, 8) // the polygons crossed an odd number of times
	o.anyEdge(schemas.Box{MinX: p.X, MinY: p.Y, MaxX: math.MaxFloat64, MaxY: p.Y}, func(i int) bool {
		if polygon := o.polygons[i]; polygon != 0 && o.edges[i].passesRightOf(p) {
			if at := slices.Index(odd, polygon); at >= 0 {
				odd = slices.Delete(odd, at, at+1)
			} else {
				odd = append(odd, polygon)
			}
		}
		return false
	})
	return len(odd) > 0
}

// errFound ends a search. The tree's own rtree.Stop ends only the node at hand.
var errFound = errors.New("found")

// anyEdge reports whether test holds for an edge whose box meets b.
func (o *outline) anyEdge(b schemas.Box, test func(i int) bool) bool {
	return o.tree.RangeSearch(rtree.Box(b), func(i int) error {
		if test(i) {
			return errFound
		}
		return nil
	}) != nil
}
