package history

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

const divideSamples = 8192

// rewrite adds a cell's stored segments to its new rows, and flushes them all.
func (s *sealer) rewrite(b *buffer) error {
	for _, stored := range b.rewrite.Segments {
		err := s.load(b, stored)
		if errors.Is(err, segment.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			err = fault.Permanent(err)
		}
		if err != nil {
			return fmt.Errorf("rewriting segment %s: %w", stored.Path, err)
		}
	}
	err := s.flush(b)
	for _, part := range s.sealed.Parts[b.cell] {
		if err == nil {
			err = s.flush(s.buffer(part.ID))
		}
	}
	return err
}

// load adds a segment's rows to a buffer, but for those that the plan replays.
func (s *sealer) load(b *buffer, stored manifest.Segment) error {
	reader, err := segment.Open(s.ctx, s.Store, stored)
	if err != nil {
		return err
	}
	defer reader.Close()
	var encoder wire.RowEncoder
	var row []byte
	var converted schemas.Shape
	var count int64
	rows := wire.NewBuffer(int(min(stored.Weight, wire.BufferSize)))
	admit := func() error {
		s.Progress()
		return s.admit(b, wire.Batch{Fields: wire.FieldNames(encoder.Fields()), Rows: rows}, count)
	}
	err = reader.Scan(s.ctx, func(r *schemas.Row) (err error) {
		if s.Plan.Replayed[r.Partition].Holds(r.Offset) {
			s.drop(b.cell, &r.Origin)
			return nil
		}
		if s.Plan.StoredCRS != schemas.Undeclared && b.cell >= 0 && !s.keepsItsPlace(r) {
			return s.reject(r)
		}
		shape := &r.Shape
		if types := s.Plan.Settings.Types; len(types) > 0 && b.cell != manifest.RejectCell {
			converted.Geometry, converted.Attributes = r.Geometry, types.Convert(converted.Attributes[:0], r.Attributes)
			shape = &converted
		}
		row = encoder.Append(row[:0], shape, &r.Origin)
		if len(rows)+len(row) >= wire.BufferSize-8 {
			err = admit()
			rows, count = wire.NewBuffer(wire.BufferSize), 0
		}
		rows, count = wire.AppendFrame(rows, row), count+1
		return err
	})
	if err != nil {
		return err
	}
	return admit()
}

// keepsItsPlace reports whether a stored row could be in the plan's CRS too, having declared none.
func (s *sealer) keepsItsPlace(r *schemas.Row) bool {
	from, to := s.Plan.StoredCRS, s.Plan.CRS
	return from == schemas.LonLat && to == schemas.Planar || from == schemas.Planar && to == schemas.LonLat && typing.Degrees.Covers(r.Bounds())
}

// reject turns a stored row, whose record is gone, into a reject that holds all of it as JSON.
func (s *sealer) reject(r *schemas.Row) error {
	data := schemas.StringValue(r.WKT()).AppendJSON([]byte(`{"geometry":`))
	for _, a := range r.Attributes {
		data = schemas.StringValue(a.Name).AppendJSON(append(data, ','))
		data = a.Value.AppendJSON(append(data, ':'))
	}
	shape := typing.RejectShape(schemas.Reject{
		Reason: fmt.Sprintf("its CRS is %s, but the index's is %s", crs.Name(s.Plan.StoredCRS), crs.Name(s.Plan.CRS)), Data: append(data, '}'),
	})
	row := new(wire.RowEncoder).Append(nil, &shape, &r.Origin)
	return s.admit(s.buffer(manifest.RejectCell), wire.Batch{Fields: rejectFields, Rows: wire.AppendFrame(nil, row)}, 1)
}

// drop counts a stored row that the plan replays, and whether anything takes its place.
func (s *sealer) drop(cell manifest.CellID, o *schemas.Origin) {
	unread := s.Unread[o.Partition]
	s.sealed.Dropped++
	if cell != manifest.RejectCell {
		s.sealed.Rederived++
	}
	switch {
	case unread.Absent.Holds(o.Offset):
		s.sealed.Absent++
	case cell != manifest.RejectCell && unread.Rejected.Holds(o.Offset):
		s.sealed.Rejected++
	}
	s.Progress()
}

// divide cuts a cell by the rows at hand, and hands them to its parts. If they
// coincide, the cell stays whole and b.parts stays nil.
func (s *sealer) divide(b *buffer, batches []wire.Batch) error {
	samples, weight, err := sampleRows(batches)
	if err != nil {
		return err
	}
	for _, stored := range b.rewrite.Segments {
		weight += stored.Weight
	}
	cell := b.rewrite.Cell
	boxes := cells.Divide(cell.Box, samples, len(b.rewrite.Into))
	if len(boxes) == 1 {
		cell.Indivisible = weight
		s.sealed.Parts[b.cell] = []manifest.Cell{cell}
		return nil
	}
	parts := make([]manifest.Cell, len(boxes))
	for i, box := range boxes {
		parts[i] = manifest.Cell{ID: b.rewrite.Into[i], Box: box}
		// Or each new neighbour of a heavy point would cost a rewrite of it.
		if holdsNearlyAll(box, samples) {
			parts[i].Indivisible = weight
		}
	}
	s.sealed.Parts[b.cell], b.parts = parts, cells.NewLocator(parts)
	for i := range batches {
		if err := s.route(b.parts, batches[i]); err != nil {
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
	step, random := float64(weight)/divideSamples, rand.New(rand.NewPCG(1, uint64(weight)))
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
		all += s.Weight
		if box.MinX <= s.X && s.X < box.MaxX && box.MinY <= s.Y && s.Y < box.MaxY {
			inside += s.Weight
		}
	}
	return inside > 0.9*all
}

// route hands each row to the part that it overlaps most.
func (s *sealer) route(parts *cells.Locator, batch wire.Batch) error {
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
		if err := s.fill(s.buffer(part), wire.Batch{Fields: batch.Fields, Rows: rows}); err != nil {
			return err
		}
	}
	return nil
}
