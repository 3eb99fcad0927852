package cells

import (
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// The axes, which index a rect's corners and a point's place.
const (
	xAxis = 0
	yAxis = 1
)

// rect is a schemas.Box whose edges can be picked by axis.
type rect struct{ lo, hi [2]float64 }

func rectOf(b schemas.Box) rect {
	return rect{[2]float64{b.MinX, b.MinY}, [2]float64{b.MaxX, b.MaxY}}
}

func (r rect) box() schemas.Box {
	return schemas.Box{MinX: r.lo[xAxis], MinY: r.lo[yAxis], MaxX: r.hi[xAxis], MaxY: r.hi[yAxis]}
}

// cut returns the parts of r below and above a line across axis.
func (r rect) cut(axis int, at float64) (below, above rect) {
	below, above = r, r
	below.hi[axis], above.lo[axis] = at, at
	return below, above
}

// half returns half of r's side, which unlike the whole cannot overflow.
func (r *rect) half(axis int) float64 { return r.hi[axis]/2 - r.lo[axis]/2 }

// point is a sample whose coordinates can be picked by axis.
type point struct {
	at     [2]float64
	weight float64
}

// pointsIn returns the samples that have a place and a weight. A shape's centre
// may lie outside the cell that it overlaps best, so each is moved into bounds.
func pointsIn(bounds rect, samples []Sample) []point {
	right, top := math.Nextafter(bounds.hi[xAxis], math.Inf(-1)), math.Nextafter(bounds.hi[yAxis], math.Inf(-1))
	points := make([]point, 0, len(samples))
	for _, s := range samples {
		if s.Weight > 0 && !math.IsNaN(s.X) && !math.IsNaN(s.Y) {
			at := [2]float64{max(min(s.X, right), bounds.lo[xAxis]), max(min(s.Y, top), bounds.lo[yAxis])}
			points = append(points, point{at, s.Weight})
		}
	}
	return points
}

func sortAlong(points []point, axis int) {
	slices.SortFunc(points, func(a, b point) int {
		switch {
		case a.at[axis] < b.at[axis]:
			return -1
		case a.at[axis] > b.at[axis]:
			return 1
		}
		return 0
	})
}

func extentOf(points []point) rect {
	extent := rectOf(schemas.NoBox())
	for i := range points {
		extent.add(&points[i])
	}
	return extent
}

func (r *rect) add(p *point) {
	for axis, v := range p.at {
		if v < r.lo[axis] {
			r.lo[axis] = v
		}
		if v > r.hi[axis] {
			r.hi[axis] = v
		}
	}
}

func weightOf(points []point) (sum float64) {
	for i := range points {
		sum += points[i].weight
	}
	return sum
}

// edgeBefore returns a line that has sorted[:i] below it and the rest on or above it.
func edgeBefore(sorted []point, i, axis int) float64 {
	a, b := sorted[i-1].at[axis], sorted[i].at[axis]
	if middle := a/2 + b/2; a < middle && middle < b {
		return middle
	}
	return b
}

// leastFill is the share of the mean weight below which a cell is not worth
// having. It keeps a cluster of coincident points from shedding slivers.
const leastFill = 0.25

// nearestCut returns the place in sorted, between two distinct coordinates, with
// the weight below it closest to target and at least floor on both sides. It
// returns 0 if there is none.
func nearestCut(sorted []point, axis int, target, total, floor float64) (at int, below float64) {
	sum := 0.0
	for i := 1; i < len(sorted); i++ {
		sum += sorted[i-1].weight
		if sorted[i-1].at[axis] == sorted[i].at[axis] || sum < floor || total-sum < floor {
			continue
		}
		if at > 0 && math.Abs(sum-target) >= math.Abs(below-target) {
			break
		}
		at, below = i, sum
	}
	return at, below
}

// cellsFor returns how many of n cells go to a part of the weight, leaving one for the rest.
func cellsFor(part, total float64, n int) int {
	return min(max(int(part/total*float64(n)+0.5), 1), n-1)
}
