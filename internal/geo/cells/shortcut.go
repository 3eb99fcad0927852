package cells

import (
	"math"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

// shortcut is a Locator's tree, laid out to take a point to a cell without a branch:
// which side comes next is a matter of chance, and so is where the way ends.
type shortcut struct {
	forks []fork
	// domains has an entry for each fork that is a cell.
	domains []domain
	depth   int
}

// fork leads to low for a point before line, and else to high. A cell leads to itself.
type fork struct {
	line int64
	// onY is all ones for a line across the y axis, and else zero.
	onY       int64
	low, high int
}

// domain is the part of a cell that no other reaches into.
type domain struct {
	rect
	cell manifest.CellID
}

func newShortcut(nodes []node) shortcut {
	s := shortcut{forks: make([]fork, len(nodes)), domains: make([]domain, len(nodes))}
	if len(nodes) > 0 {
		s.add(nodes, 0, 0, nodes[0].bounds)
	}
	return s
}

// add takes a subtree, which has all of free to itself.
func (s *shortcut) add(nodes []node, at, depth int, free rect) {
	n := &nodes[at]
	for axis := range free.lo {
		free.lo[axis], free.hi[axis] = max(free.lo[axis], n.bounds.lo[axis]), min(free.hi[axis], n.bounds.hi[axis])
	}
	if n.high == 0 {
		s.forks[at], s.domains[at], s.depth = fork{low: at, high: at}, domain{free, n.cell}, max(s.depth, depth)
		return
	}
	s.forks[at] = fork{ordered(n.highStart), -int64(n.axis), at + 1, int(n.high)}
	low, high := free, free
	low.hi[n.axis], high.lo[n.axis] = min(free.hi[n.axis], n.highStart), max(free.lo[n.axis], n.lowEnd)
	s.add(nodes, at+1, depth+1, low)
	s.add(nodes, int(n.high), depth+1, high)
}

// ordered returns an integer that sorts as f does, and is quicker to compare.
func ordered(f float64) int64 {
	bits := int64(math.Float64bits(f))
	return bits ^ int64(uint64(bits>>63)>>1)
}

// descend returns the only domain that may hold a point.
func (s *shortcut) descend(x, y float64) *domain {
	forks, at := s.forks, 0
	onX, either := ordered(x), ordered(x)^ordered(y)
	for range s.depth {
		f := &forks[at]
		before := 0
		if onX^either&f.onY < f.line {
			before = 1
		}
		at = f.high ^ (f.high^f.low)&-before
	}
	return &s.domains[at]
}

func (d *domain) owns(b schemas.Box) bool {
	return d.lo[xAxis] <= b.MinX && b.MaxX < d.hi[xAxis] && d.lo[yAxis] <= b.MinY && b.MaxY < d.hi[yAxis]
}
