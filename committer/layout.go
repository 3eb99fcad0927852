package committer

import (
	"cmp"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
)

// minCellWeight is the lightest cell worth making for the sake of Settings.MinCells.
const minCellWeight = 2 << 20

// sampleTasks is how many tasks sampling has at least, if the ranges are long enough.
const sampleTasks = 4

func (p *plan) beginSampling() {
	p.CRS = cmp.Or(p.CRS, p.Settings.CRS)
	order := protocol.Order{Phase: protocol.Sampling}
	for _, split := range p.splits {
		order.Splits = append(order.Splits, divide(split, int64(max(1, sampleTasks/len(p.splits))))...)
	}
	if p.limit > 0 {
		order.Limits = slices.Repeat([]int64{1 + p.limit/int64(max(1, len(order.Splits)))}, len(order.Splits))
	}
	p.begin(order)
}

// afterSampling chooses the CRS, until the whole census says otherwise, the plan's size and the first layout.
func (p *plan) afterSampling() error {
	if err := p.checkReadable(); err != nil && len(p.stored) == 0 {
		return err
	}
	var samples []cells.Sample
	var census []typing.Census
	var total float64
	weights := make([]float64, len(p.splits))
	whole := 0
	for i, r := range p.reports {
		samples = append(samples, r.Sampled.Samples...)
		census = append(census, r.Mapped.Census)
		total += float64(r.Sampled.Weight)
		weights[whole] += float64(r.Sampled.Weight)
		if p.order.Splits[i].End == p.splits[whole].End {
			whole++
		}
	}
	sampled := typing.Sum(census...)
	p.CRS = cmp.Or(p.CRS, sampled.CRS())
	sized := p.size(weights)
	total *= sized.share
	if !p.layout.Fixed {
		n := max(math.Ceil(total/float64(p.Settings.CellSize)), min(float64(p.Settings.MinCells), total/minCellWeight))
		layout, err := cells.Plan(p.Settings.Layout, samples, int(n))
		if err != nil {
			return err
		}
		used := max(p.layout.NextID, 1) - 1
		for i := range layout.Cells {
			layout.Cells[i].ID += used
		}
		layout.NextID += used
		p.layout = layout
	}
	p.beginMapping(sized)
	return nil
}

// withParts replaces each cell that was divided by its parts.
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
