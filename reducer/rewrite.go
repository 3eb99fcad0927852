package reducer

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	batchSize    = 256 << 10
	splitSamples = 8192
)

// rewrite adds a cell's stored segments to its new rows, and flushes them all.
func (p *packer) rewrite(h *heap) error {
	for _, stored := range h.rewrite.Segments {
		err := p.load(h, stored)
		if errors.Is(err, segment.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			err = fault.Permanent(err)
		}
		if err != nil {
			return fmt.Errorf("rewriting segment %s: %w", stored.Path, err)
		}
	}
	err := p.flush(h)
	for _, part := range p.sealed.Parts[h.cell] {
		if err == nil {
			err = p.flush(p.heap(part.ID))
		}
	}
	return err
}

// load adds a segment's rows to a heap, but for those that the plan replays.
func (p *packer) load(h *heap, stored manifest.Segment) error {
	reader, err := segment.Open(p.ctx, p.store, stored)
	if err != nil {
		return err
	}
	defer reader.Close()
	var encoder wire.RowEncoder
	var row []byte
	rows := make([]byte, 0, min(stored.Weight, batchSize))
	admit := func() error {
		p.task.Progress()
		return p.admit(h, wire.Batch{Fields: wire.FieldNames(encoder.Fields()), Rows: rows})
	}
	err = reader.Scan(p.ctx, func(r *schemas.Row) (err error) {
		if p.task.Plan.Replayed[r.Partition].Holds(r.Offset) {
			p.sealed.Dropped++
			return nil
		}
		row = encoder.Append(row[:0], &r.Shape, &r.Origin)
		if len(rows)+len(row) >= batchSize-8 {
			err = admit()
			rows = make([]byte, 0, batchSize)
		}
		rows = wire.AppendFrame(rows, row)
		return err
	})
	if err != nil {
		return err
	}
	return admit()
}

// split divides a cell by the rows at hand, and hands them to its parts. If they
// coincide, the cell stays whole and h.parts stays nil.
func (p *packer) split(h *heap, batches []wire.Batch) error {
	samples, weight, err := sampleRows(batches)
	if err != nil {
		return err
	}
	for _, stored := range h.rewrite.Segments {
		weight += stored.Weight
	}
	cell := h.rewrite.Cell
	boxes := cells.Divide(cell.Box, samples, len(h.rewrite.Into))
	if len(boxes) == 1 {
		cell.Indivisible = weight
		p.sealed.Parts[h.cell] = []manifest.Cell{cell}
		return nil
	}
	parts := make([]manifest.Cell, len(boxes))
	for i, box := range boxes {
		parts[i] = manifest.Cell{ID: h.rewrite.Into[i], Box: box}
		// Or each new neighbour of a heavy point would cost a rewrite of it.
		if holdsNearlyAll(box, samples) {
			parts[i].Indivisible = weight
		}
	}
	p.sealed.Parts[h.cell], h.parts = parts, cells.NewLocator(parts)
	for i := range batches {
		if err := p.route(h.parts, batches[i]); err != nil {
			return err
		}
		batches[i] = wire.Batch{}
	}
	return nil
}

// sampleRows takes each row with a chance in proportion to its weight.
func sampleRows(batches []wire.Batch) (samples []cells.Sample, weight int64, err error) {
	for _, batch := range batches {
		weight += int64(len(batch.Rows))
	}
	step, random := float64(weight)/splitSamples, rand.New(rand.NewPCG(1, uint64(weight)))
	for _, batch := range batches {
		for row := range wire.Frames(batch.Rows) {
			if random.Float64()*step >= float64(len(row)) {
				continue
			}
			box, err := schemas.BoxOf(wire.RowGeometry(row))
			if err != nil {
				return nil, 0, err
			}
			x, y := box.Center()
			samples = append(samples, cells.Sample{X: x, Y: y, Weight: max(step, float64(len(row)))})
		}
	}
	return samples, weight, nil
}

func holdsNearlyAll(box schemas.Box, samples []cells.Sample) bool {
	var inside, all float64
	for _, s := range samples {
		if all += s.Weight; box.MinX <= s.X && s.X < box.MaxX && box.MinY <= s.Y && s.Y < box.MaxY {
			inside += s.Weight
		}
	}
	return inside > 0.9*all
}

// route hands each row to the part that it overlaps most.
func (p *packer) route(parts *cells.Locator, batch wire.Batch) error {
	routed := map[manifest.CellID][]byte{}
	for row := range wire.Frames(batch.Rows) {
		box, err := schemas.BoxOf(wire.RowGeometry(row))
		if err != nil {
			return err
		}
		part := parts.Best(box)
		routed[part] = wire.AppendFrame(routed[part], row)
	}
	for part, rows := range routed {
		if err := p.pile(p.heap(part), wire.Batch{Fields: batch.Fields, Rows: rows}); err != nil {
			return err
		}
	}
	return nil
}
