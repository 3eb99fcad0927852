package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

var rejectFields = func() (names []string) {
	for _, c := range typing.RejectColumns() {
		names = append(names, c.Field)
	}
	return names
}()

// SegmentLimit is the most weight in a segment of several rows. It leaves a cell
// room to pass the weight at which it is divided, and a file room for its footer.
func SegmentLimit(cellSize int64) int64 { return cellSize * 7 / 4 }

// rowOverhead is about what segment.Write takes for each row, beside the row itself.
const rowOverhead = 64

// buffer is the rows of one cell that are not yet in a segment.
type buffer struct {
	cell    manifest.CellID
	batches []wire.Batch
	weight  int64
	rows    int64
	// memory is what the batches lie in, to recycle once they are written.
	memory [][]byte
	// rewrite is the cell's upkeep, if any.
	rewrite *protocol.Rewrite
	// parts is set once the cell is divided. Its rows then go to their buffers.
	parts *cells.Locator
}

// sealer collects rows by cell and writes them as segments: one for each cell,
// and more where a cell or the memory budget overflows.
type sealer struct {
	job.Reduction
	ctx context.Context

	buffers map[manifest.CellID]*buffer
	weight  int64
	sealed  protocol.Sealed
}

func (Job) Sealer(ctx context.Context, r job.Reduction) job.Sealer {
	s := &sealer{Reduction: r, ctx: ctx, buffers: map[manifest.CellID]*buffer{}}
	s.sealed.Parts = map[manifest.CellID][]manifest.Cell{}
	for _, rewrite := range r.Rewrites {
		s.buffer(rewrite.Cell.ID).rewrite = &rewrite
	}
	return s
}

func (s *sealer) buffer(cell manifest.CellID) *buffer {
	if s.buffers[cell] == nil {
		s.buffers[cell] = &buffer{cell: cell}
	}
	return s.buffers[cell]
}

func (s *sealer) Add(key []byte, batch wire.Batch, count int64) error {
	cell, err := manifest.ParseCellKey(key)
	if err != nil {
		return fmt.Errorf("shuffle key %q is not a cell: %w", key, err)
	}
	if cell == manifest.RejectCell {
		batch.Fields = rejectFields
	}
	return s.admit(s.buffer(cell), batch, count)
}

// admit adds a batch of count rows to a buffer, and then keeps to the budget.
func (s *sealer) admit(b *buffer, batch wire.Batch, count int64) error {
	err := s.fill(b, batch)
	if b.weight == 0 {
		wire.Release(batch.Rows) // all written, or copied to the cell's parts
	} else {
		b.memory, b.rows = append(b.memory, batch.Rows), b.rows+count
	}
	if err == nil && b.rows*rowOverhead > s.Memory {
		err = s.flush(b)
	}
	for err == nil && s.weight > s.Memory {
		err = s.flush(slices.MaxFunc(slices.Collect(maps.Values(s.buffers)), func(x, y *buffer) int {
			return cmp.Compare(x.weight, y.weight)
		}))
	}
	return err
}

// fill adds a batch to a buffer, and flushes the buffer each time it is full.
func (s *sealer) fill(b *buffer, batch wire.Batch) error {
	for len(batch.Rows) > 0 {
		if b.parts != nil {
			return s.route(b.parts, batch)
		}
		n := fitting(batch.Rows, SegmentLimit(s.Plan.Settings.CellSize)-b.weight, b.weight == 0)
		b.batches = append(b.batches, wire.Batch{Fields: batch.Fields, Rows: batch.Rows[:n]})
		b.weight += int64(n)
		s.weight += int64(n)
		batch.Rows = batch.Rows[n:]
		if len(batch.Rows) > 0 {
			if err := s.flush(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// fitting returns the length of the leading rows that fit in room.
func fitting(rows []byte, room int64, atLeastOne bool) (n int) {
	for int64(len(rows)) > room {
		_, rest, ok := wire.CutFrame(rows[n:])
		if !ok {
			break // for the segment writer to refuse
		}
		end := len(rows) - len(rest)
		if int64(end) > room && (n > 0 || !atLeastOne) {
			return n
		}
		n = end
	}
	return len(rows)
}

// flush empties a buffer: into its parts if its cell is to be divided, and else into a segment.
func (s *sealer) flush(b *buffer) error {
	if b.weight == 0 {
		return nil
	}
	batches, memory := b.batches, b.memory
	s.weight -= b.weight
	b.batches, b.memory, b.weight, b.rows = nil, nil, 0, 0
	defer func() {
		for _, rows := range memory {
			wire.Release(rows)
		}
	}()
	if b.rewrite != nil && len(b.rewrite.Into) > 0 && s.sealed.Parts[b.cell] == nil {
		if err := s.divide(b, batches); err != nil || b.parts != nil {
			return err
		}
	}
	// A leaf keeps its rows' order, and in the source's, offsets and serial numbers store small.
	slices.SortStableFunc(batches, func(x, y wire.Batch) int {
		first, second := firstOrigin(x), firstOrigin(y)
		return cmp.Or(cmp.Compare(first.Partition, second.Partition), cmp.Compare(first.Offset, second.Offset))
	})
	columns := s.Columns
	if b.cell == manifest.RejectCell {
		columns = typing.RejectColumns()
	}
	path := manifest.NewSegmentPath(s.Plan.Base+1, b.cell, s.Plan.ID)
	written, err := segment.Write(s.ctx, s.Store, path, b.cell, columns, s.Plan.CRS, batches)
	if err != nil {
		return fmt.Errorf("writing segment %s: %w", path, err)
	}
	s.sealed.Segments = append(s.sealed.Segments, written)
	s.Progress()
	return nil
}

func firstOrigin(batch wire.Batch) (origin schemas.Origin) {
	row, _, _ := wire.CutFrame(batch.Rows)
	new(wire.RowDecoder).Start(row, &origin)
	return origin
}

func (s *sealer) Seal() (*protocol.Sealed, error) {
	// The cells with nothing to merge go first, to free memory for those that have.
	buffers := slices.Collect(maps.Values(s.buffers))
	for _, b := range buffers {
		if b.rewrite == nil {
			if err := s.flush(b); err != nil {
				return nil, err
			}
		}
	}
	for _, b := range buffers {
		if b.rewrite != nil {
			if err := s.rewrite(b); err != nil {
				return nil, err
			}
		}
	}
	return &s.sealed, s.flush(s.buffer(manifest.RejectCell)) // of which a rewrite may have made more
}
