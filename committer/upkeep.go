package committer

import (
	"cmp"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// maxSegments is how many segments a cell may have, beside full ones of a cell that cannot be divided.
	maxSegments = 8
	// A segment joins a merge if it is at most this many times what the merge has so
	// far. Each rewrite thus grows a row's segment by a fixed share, which bounds
	// how often the row is rewritten. A cell that has gone quiet can afford more.
	busyRatio, quietRatio = 2, 16
	// quietVersions is how long a cell goes without rows before it counts as quiet.
	quietVersions = 10
	maxParts      = 64
)

// load is what upkeep knows of one cell.
type load struct {
	cell     manifest.Cell
	incoming int64
	// must are the segments that the plan has to rewrite, and may are the others, lightest first.
	must, may []manifest.Segment
	weight    int64
	newest    schemas.Version
}

// upkeep chooses the segments that the plan rewrites and the cells that it divides.
// What can wait is done only up to a budget, so that no plan is held up for long.
func (p *plan) upkeep(incoming map[manifest.CellID]int64, change columnChange) (rewrites []protocol.Rewrite) {
	cellSize := p.Settings.CellSize
	budget := cellSize / 2
	for _, weight := range incoming {
		budget += weight
	}
	// The first layout has just been made to measure.
	divisible := !p.layout.Fixed && !p.fresh()
	for _, l := range p.loads(incoming, change) {
		rewrite := protocol.Rewrite{Cell: l.cell}
		switch total := l.weight + l.incoming; {
		case divisible && l.cell.ID >= 0 && total > max(cellSize*5/4, 2*l.cell.Indivisible) && (budget > 0 || total > 2*cellSize):
			rewrite.Segments = slices.Concat(l.must, l.may)
			for range min(1+total*4/3/cellSize, maxParts) {
				rewrite.Into = append(rewrite.Into, p.layout.NextID)
				p.layout.NextID++
			}
		case budget > 0 && l.incoming == 0 && l.newest+quietVersions <= p.Base:
			rewrite.Segments = l.merge(cellSize, quietRatio)
		default:
			rewrite.Segments = l.merge(cellSize, 0)
		}
		for _, s := range rewrite.Segments {
			budget -= s.Weight
		}
		if len(rewrite.Segments)+len(rewrite.Into) > 0 {
			rewrites = append(rewrites, rewrite)
		}
	}
	return rewrites
}

// loads returns one for each cell, heaviest first.
func (p *plan) loads(incoming map[manifest.CellID]int64, change columnChange) []*load {
	var all []*load
	byCell := map[manifest.CellID]*load{}
	for _, cell := range slices.Concat(p.layout.Cells, []manifest.Cell{{ID: manifest.NullCell}, {ID: manifest.RejectCell}}) {
		byCell[cell.ID] = &load{cell: cell, incoming: incoming[cell.ID]}
		all = append(all, byCell[cell.ID])
	}
	promoted := p.promotions(change)
	for _, s := range p.stored {
		l := byCell[s.Cell]
		if change.retyped && holdsRows(s) || promoted[s.Path] || p.Replayed.Overlap(s.Offsets) {
			l.must = append(l.must, s)
		} else {
			l.may = append(l.may, s)
		}
		version, _ := manifest.SegmentVersion(s.Path)
		l.weight, l.newest = l.weight+s.Weight, max(l.newest, version)
	}
	for _, l := range all {
		slices.SortStableFunc(l.may, func(a, b manifest.Segment) int { return cmp.Compare(a.Weight, b.Weight) })
	}
	slices.SortStableFunc(all, func(a, b *load) int { return cmp.Compare(b.weight+b.incoming, a.weight+a.incoming) })
	return all
}

// promotions returns the newest segments whose _extra may hold values of a column that
// was just added. Any beyond a small index's worth wait for their next merge.
func (p *plan) promotions(change columnChange) map[string]bool {
	paths, budget := map[string]bool{}, int64(smallWeight)
	for _, s := range slices.Backward(p.stored) {
		if change.added && s.Extras.Rare > 0 && budget > 0 {
			paths[s.Path] = true
			budget -= s.Weight
		}
	}
	return paths
}

// merge returns the segments to rewrite with the cell's new rows: as few as keep
// the cell within maxSegments, and then those that the ratio lets in. A ratio of
// 0 means busyRatio if a merge is needed, and no merge otherwise.
func (l *load) merge(cellSize, ratio int64) []manifest.Segment {
	small := l.may
	for len(small) > 0 && small[len(small)-1].Weight >= cellSize {
		small = small[:len(small)-1]
	}
	weight, slots := l.incoming, maxSegments
	for _, s := range l.must {
		weight += s.Weight
	}
	// A cell that is about to be divided may have one full segment.
	if len(small) < len(l.may) {
		slots--
	}
	n := 0
	if crowded := len(small) > slots || len(small) == slots && weight > 0; crowded {
		n, ratio = len(small)-slots+1, max(ratio, busyRatio)
	} else if weight == 0 && ratio > 0 {
		n = min(1, len(small))
	}
	for _, s := range small[:n] {
		weight += s.Weight
	}
	for ; n < len(small) && small[n].Weight <= ratio*weight && weight+small[n].Weight <= cellSize*3/2; n++ {
		weight += small[n].Weight
	}
	if n == 1 && weight == small[0].Weight {
		return l.must // nothing to merge it with
	}
	return slices.Concat(l.must, small[:n])
}
