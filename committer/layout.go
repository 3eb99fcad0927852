package committer

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// minCellWeight is the lightest cell worth making for the sake of Settings.MinCells.
const minCellWeight = 2 << 20

// sampleTasks is how many tasks sampling has at least, if the ranges are long enough.
const sampleTasks = 4

func (f *flight) beginSampling() {
	order := protocol.Order{Phase: protocol.Sampling}
	for _, split := range f.splits {
		order.Splits = append(order.Splits, divide(split, int64(max(1, sampleTasks/len(f.splits))))...)
	}
	if f.limit > 0 {
		order.Limit = 1 + f.limit/int64(max(1, len(order.Splits)))
	}
	f.begin(order)
}

// afterSampling settles the CRS, the plan's size and the first layout.
func (f *flight) afterSampling() error {
	if err := f.checkReadable(); err != nil && len(f.stored) == 0 {
		return err
	}
	var samples []cells.Sample
	var total float64
	weights := make([]float64, len(f.splits))
	whole := 0
	for i, r := range f.reports {
		samples = append(samples, r.Sampled.Samples...)
		total += float64(r.Sampled.Weight)
		if weights[whole] += float64(r.Sampled.Weight); f.order.Splits[i].End == f.splits[whole].End {
			whole++
		}
	}
	f.plan.CRS = cmp.Or(f.plan.Settings.CRS, elect(f.reports))
	total *= f.trim(weights)
	if !f.layout.Fixed {
		n := max(math.Ceil(total/float64(f.plan.Settings.CellSize)), min(float64(f.plan.Settings.MinCells), total/minCellWeight))
		layout, err := cells.Plan(f.plan.Settings.Layout, samples, int(n))
		if err != nil {
			return err
		}
		used := max(f.layout.NextID, 1) - 1
		for i := range layout.Cells {
			layout.Cells[i].ID += used
		}
		layout.NextID += used
		f.layout = layout
	}
	f.beginMapping()
	return nil
}

// elect returns the CRS that most shapes declare or, if none does, what most could be in.
func elect(reports []*protocol.Report) (best schemas.CRS) {
	declared := map[schemas.CRS]int64{}
	var lead int64
	for _, r := range reports {
		lead += r.Sampled.Degrees - r.Sampled.NotDegrees
		for crs, n := range r.Sampled.Declared {
			declared[crs] += n
		}
	}
	if best = schemas.LonLat; lead < 0 && len(declared) == 0 {
		return schemas.Planar
	}
	for _, crs := range slices.Sorted(maps.Keys(declared)) {
		if declared[crs] > declared[best] {
			best = crs
		}
	}
	return best
}

// withParts replaces each cell that has split by its parts.
func withParts(layout manifest.Layout, parts map[manifest.CellID][]manifest.Cell) manifest.Layout {
	if len(parts) == 0 {
		return layout
	}
	whole := layout.Cells
	layout.Cells = nil
	for _, cell := range whole {
		if parts[cell.ID] == nil {
			layout.Cells = append(layout.Cells, cell)
		}
		layout.Cells = append(layout.Cells, parts[cell.ID]...)
	}
	return layout
}
