package cells

import (
	"cmp"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

// Locator finds the cell that a box overlaps best. It is safe for concurrent use.
type Locator struct {
	nodes    []node
	shortcut shortcut
}

// node is a cell, or two subtrees that lie low and high along an axis. They may
// overlap, but in a tiling they seldom do.
type node struct {
	// The low subtree ends at lowEnd, and the high one starts at highStart.
	lowEnd, highStart float64
	// high is the high subtree's position, or 0 for a cell. The low one comes next.
	high int32
	axis uint8
	cell manifest.CellID
	// bounds covers the subtree. An unbounded upper edge is infinite, so that it
	// holds the largest float although it is open.
	bounds rect
}

// NewLocator indexes cells, which may overlap or leave holes. Best needs at least one.
func NewLocator(cells []manifest.Cell) *Locator {
	leaves := make([]node, len(cells))
	for i, c := range cells {
		leaves[i] = node{cell: c.ID, bounds: rectOf(c.Box)}
		for axis, edge := range leaves[i].bounds.hi {
			if edge == math.MaxFloat64 {
				leaves[i].bounds.hi[axis] = math.Inf(1)
			}
		}
	}
	l := &Locator{nodes: make([]node, 0, 2*len(cells))}
	l.build(leaves)
	l.shortcut = newShortcut(l.nodes)
	return l
}

func (l *Locator) build(leaves []node) {
	if len(leaves) <= 1 {
		l.nodes = append(l.nodes, leaves...)
		return
	}
	axis := xAxis
	_, xCost := cleanestDivision(leaves, xAxis)
	at, yCost := cleanestDivision(leaves, yAxis)
	if yCost < xCost {
		axis = yAxis
	} else {
		at, _ = cleanestDivision(leaves, xAxis)
	}
	self := len(l.nodes)
	l.nodes = append(l.nodes, node{})
	l.build(leaves[:at])
	highAt := len(l.nodes)
	l.build(leaves[at:])
	low, high := l.nodes[self+1].bounds, l.nodes[highAt].bounds
	l.nodes[self] = node{
		lowEnd: low.hi[axis], highStart: high.lo[axis], high: int32(highAt), axis: uint8(axis),
		bounds: rectOf(low.box().Union(high.box())),
	}
}

// cleanestDivision sorts leaves along axis and returns the place nearest the middle
// that no cell straddles. If only lopsided places are clean it returns the
// middle, at a cost that grows with the cells that straddle it.
func cleanestDivision(leaves []node, axis int) (at, cost int) {
	slices.SortFunc(leaves, func(a, b node) int { return cmp.Compare(a.bounds.lo[axis], b.bounds.lo[axis]) })
	n := len(leaves)
	at, cost = n/2, n
	for i := range leaves[:at] {
		if leaves[i].bounds.hi[axis] > leaves[at].bounds.lo[axis] {
			cost++
		}
	}
	end := math.Inf(-1)
	for i := 1; i < n; i++ {
		end = max(end, leaves[i-1].bounds.hi[axis])
		if skew := max(2*i-n, n-2*i); end <= leaves[i].bounds.lo[axis] && skew < cost && min(i, n-i) >= n/16 {
			at, cost = i, skew
		}
	}
	return at, cost
}

// Best returns the cell with the greatest overlap with box, and of equals the
// lowest id. On an axis where the box has no extent, a cell that holds it scores
// 1. A box that misses every cell goes to the nearest, and an empty one to NullCell.
func (l *Locator) Best(box schemas.Box) manifest.CellID {
	if box.IsEmpty() {
		return manifest.NullCell
	}
	// Most shapes lie well within one cell, and need no score.
	if c := l.shortcut.descend(box.MinX, box.MinY); c.owns(box) {
		return c.cell
	}
	s := search{nodes: l.nodes, shape: rectOf(box)}
	s.mostOverlap(0)
	if !s.found {
		s.nearest(0)
	}
	return s.cell
}

// search holds the best cell so far for one shape.
type search struct {
	nodes    []node
	shape    rect
	found    bool
	cell     manifest.CellID
	overlap  wide
	distance float64
}

// overlaps reports whether r scores above 0.
func (s *search) overlaps(r *rect) bool {
	for axis := range r.lo {
		lo, hi := s.shape.lo[axis], s.shape.hi[axis]
		if lo >= r.hi[axis] || hi < r.lo[axis] || lo < hi && (hi == r.lo[axis] || r.lo[axis] == r.hi[axis]) {
			return false
		}
	}
	return true
}

func (s *search) mostOverlap(at int32) {
	n := &s.nodes[at]
	switch {
	case !s.overlaps(&n.bounds):
	case n.high != 0:
		s.mostOverlap(at + 1)
		s.mostOverlap(n.high)
	default:
		overlap := s.side(&n.bounds, xAxis).times(s.side(&n.bounds, yAxis))
		if order := overlap.compare(s.overlap); !s.found || order > 0 || order == 0 && n.cell < s.cell {
			s.found, s.cell, s.overlap = true, n.cell, overlap
		}
	}
}

// side scores one axis of a cell that the shape overlaps.
func (s *search) side(r *rect, axis int) wide {
	if s.shape.lo[axis] == s.shape.hi[axis] {
		return length(0, 1)
	}
	return length(max(s.shape.lo[axis], r.lo[axis]), min(s.shape.hi[axis], r.hi[axis]))
}

func (s *search) nearest(at int32) {
	n := &s.nodes[at]
	switch distance := s.distanceTo(&n.bounds); {
	case s.found && distance > s.distance:
	case n.high != 0:
		near, far := at+1, n.high
		if s.shape.lo[n.axis] >= n.highStart {
			near, far = far, near
		}
		s.nearest(near)
		s.nearest(far)
	case !s.found || distance < s.distance || n.cell < s.cell:
		s.found, s.cell, s.distance = true, n.cell, distance
	}
}

// distanceTo returns a quarter of the distance to r, which cannot overflow.
func (s *search) distanceTo(r *rect) float64 {
	gap := func(axis int) float64 {
		return max(r.lo[axis]/4-s.shape.hi[axis]/4, s.shape.lo[axis]/4-r.hi[axis]/4, 0)
	}
	return math.Hypot(gap(xAxis), gap(yAxis))
}

// wide is a positive float with room for any exponent, since the product of two
// lengths may be too large or too small for a float64.
type wide struct {
	fraction float64 // in [0.5, 1)
	exponent int
}

func length(from, to float64) wide {
	if math.IsInf(to-from, 0) {
		fraction, exponent := math.Frexp(to/2 - from/2)
		return wide{fraction, exponent + 1}
	}
	fraction, exponent := math.Frexp(to - from)
	return wide{fraction, exponent}
}

func (a wide) times(b wide) wide {
	fraction, exponent := math.Frexp(a.fraction * b.fraction)
	return wide{fraction, exponent + a.exponent + b.exponent}
}

func (a wide) compare(b wide) int {
	return cmp.Or(cmp.Compare(a.exponent, b.exponent), cmp.Compare(a.fraction, b.fraction))
}
