package cells

import (
	"math"
	"slices"
	"sync"

	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// slack is how far a cell's weight may stray from the mean, so that a cut can
	// move to a gap in the data.
	slack = 0.025
	// leastSide is the least share of a group's weight on one side of a cut. It
	// bounds the depth, and so the time to plan and to locate.
	leastSide = 0.2
)

// grove lays cells out as R*-Grove does: it divides as an R*-tree would, but only
// where both sides can still be divided into cells of nearly the mean weight.
func grove(bounds rect, points []point, n int) []rect {
	all := group{bounds, [2][]point{points, slices.Clone(points)}, n}
	var sorting sync.WaitGroup
	for axis, sorted := range all.sorted {
		sorting.Go(func() { sortAlong(sorted, axis) })
	}
	sorting.Wait()
	g := grower{mean: weightOf(points) / float64(n), scratch: make([]point, len(points))}
	g.divide(all)
	return g.tiles
}

// group is a rectangle that is to become a number of cells, with its points
// sorted along each axis.
type group struct {
	bounds rect
	sorted [2][]point
	cells  int
}

// groveCut divides a group before sorted[axis][at], with some of its cells below.
type groveCut struct{ axis, at, cells int }

// candidate is a valid cut and the extent of the points below it.
type candidate struct {
	groveCut
	below rect
}

type grower struct {
	mean       float64
	tiles      []rect
	scratch    []point
	candidates []candidate
}

func (g *grower) divide(all group) {
	cut, ok := g.choose(all)
	if !ok {
		g.tiles = append(g.tiles, all.bounds)
		return
	}
	edge := edgeBefore(all.sorted[cut.axis], cut.at, cut.axis)
	g.partition(all.sorted[1-cut.axis], cut.axis, edge)
	below, above := group{cells: cut.cells}, group{cells: all.cells - cut.cells}
	below.bounds, above.bounds = all.bounds.cut(cut.axis, edge)
	for axis, sorted := range all.sorted {
		below.sorted[axis], above.sorted[axis] = sorted[:cut.at], sorted[cut.at:]
	}
	g.divide(below)
	g.divide(above)
}

// partition moves the points below edge to the front, keeping each side's order.
func (g *grower) partition(points []point, axis int, edge float64) {
	below, above := points[:0], g.scratch[:0]
	for _, p := range points {
		if p.at[axis] < edge {
			below = append(below, p)
		} else {
			above = append(above, p)
		}
	}
	copy(points[len(below):], above)
}

// choose takes the axis whose valid cuts have the smaller margin, and on it the
// cut of least area.
func (g *grower) choose(all group) (groveCut, bool) {
	if all.cells == 1 {
		return groveCut{}, false
	}
	weight := weightOf(all.sorted[xAxis])
	x, xMargin := g.leastArea(all, xAxis, weight)
	y, yMargin := g.leastArea(all, yAxis, weight)
	switch {
	case x.at > 0 && (y.at == 0 || xMargin <= yMargin):
		return x, true
	case y.at > 0:
		return y, true
	}
	return g.mostEven(all, weight)
}

// leastArea returns the best valid cut along axis, at 0 if there is none, and
// the mean margin of them all.
func (g *grower) leastArea(all group, axis int, weight float64) (best groveCut, margin float64) {
	g.findCandidates(all, axis, weight)
	sorted := all.sorted[axis]
	above, next, least := rectOf(schemas.NoBox()), len(sorted), 0.0
	for i := len(g.candidates) - 1; i >= 0; i-- {
		c := &g.candidates[i]
		for ; next > c.at; next-- {
			above.add(&sorted[next-1])
		}
		w1, h1, w2, h2 := c.below.half(xAxis), c.below.half(yAxis), above.half(xAxis), above.half(yAxis)
		margin += w1 + h1 + w2 + h2
		if area := w1*h1 + w2*h2; best.at == 0 || area < least {
			best, least = c.groveCut, area
		}
	}
	return best, margin / float64(len(g.candidates))
}

func (g *grower) findCandidates(all group, axis int, weight float64) {
	fits := func(weight float64, cells int) bool {
		want := g.mean * float64(cells)
		return math.Abs(weight-want) <= slack*want
	}
	g.candidates = g.candidates[:0]
	sorted, below, sum := all.sorted[axis], rectOf(schemas.NoBox()), 0.0
	for i := 1; i < len(sorted) && sum <= (1-leastSide)*weight; i++ {
		below.add(&sorted[i-1])
		sum += sorted[i-1].weight
		if sum < leastSide*weight || sorted[i-1].at[axis] == sorted[i].at[axis] {
			continue
		}
		if cells := cellsFor(sum, weight, all.cells); fits(sum, cells) && fits(weight-sum, all.cells-cells) {
			g.candidates = append(g.candidates, candidate{groveCut{axis, i, cells}, below})
		}
	}
}

// mostEven is the fallback where heavy or coincident points leave no valid cut.
// Of two cuts that are equally even it takes the one across the longer side.
func (g *grower) mostEven(all group, weight float64) (best groveCut, ok bool) {
	target := weight / float64(all.cells) * float64(all.cells/2)
	extent, long := extentOf(all.sorted[xAxis]), xAxis
	if extent.half(yAxis) > extent.half(xAxis) {
		long = yAxis
	}
	least := math.Inf(1)
	for _, axis := range [...]int{long, 1 - long} {
		at, below := nearestCut(all.sorted[axis], axis, target, weight, leastFill*g.mean)
		if miss := math.Abs(below - target); at > 0 && miss < least-slack*g.mean {
			best, least = groveCut{axis, at, cellsFor(below, weight, all.cells)}, miss
		}
	}
	return best, best.at > 0
}
