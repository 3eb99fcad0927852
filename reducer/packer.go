package reducer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

var rejectFields = func() (names []string) {
	for _, c := range typing.RejectColumns() {
		names = append(names, c.Field)
	}
	return names
}()

// segmentLimit is the most weight in a segment of several rows. It leaves a cell
// room to pass the weight at which it splits, and a file room for its footer.
func segmentLimit(cellSize int64) int64 { return cellSize * 7 / 4 }

// heap is the rows of one cell that are not yet in a segment.
type heap struct {
	cell    manifest.CellID
	batches []wire.Batch
	weight  int64
	// rewrite is the cell's upkeep, if any.
	rewrite *protocol.Rewrite
	// parts is set once the cell has split. Its rows then go to their heaps.
	parts *cells.Locator
}

// packer collects rows by cell and writes them as segments: one for each cell,
// and more where a cell or the memory budget overflows.
type packer struct {
	ctx   context.Context
	store store.Store
	task  *role.Task

	heaps          map[manifest.CellID]*heap
	weight, budget int64
	sealed         protocol.Sealed
}

func newPacker(ctx context.Context, st store.Store, task *role.Task, budget int64) *packer {
	p := &packer{ctx: ctx, store: st, task: task, heaps: map[manifest.CellID]*heap{}, budget: budget}
	p.sealed.Parts = map[manifest.CellID][]manifest.Cell{}
	for _, rewrite := range task.Reductions[task.Index].Rewrites {
		p.heap(rewrite.Cell.ID).rewrite = &rewrite
	}
	return p
}

func (p *packer) heap(cell manifest.CellID) *heap {
	if p.heaps[cell] == nil {
		p.heaps[cell] = &heap{cell: cell}
	}
	return p.heaps[cell]
}

func (p *packer) add(key, rows []byte, fields []string) error {
	cell, err := manifest.ParseCellKey(key)
	if err != nil {
		return fmt.Errorf("shuffle key %q is no cell: %w", key, err)
	}
	if cell == manifest.RejectCell {
		fields = rejectFields
	}
	return p.admit(p.heap(cell), wire.Batch{Fields: fields, Rows: rows})
}

// admit adds a batch to a heap, and then keeps to the budget.
func (p *packer) admit(h *heap, batch wire.Batch) error {
	err := p.pile(h, batch)
	for err == nil && p.weight > p.budget {
		err = p.flush(slices.MaxFunc(slices.Collect(maps.Values(p.heaps)), func(a, b *heap) int {
			return cmp.Compare(a.weight, b.weight)
		}))
	}
	return err
}

// pile adds a batch to a heap, and flushes the heap each time it is full.
func (p *packer) pile(h *heap, batch wire.Batch) error {
	for len(batch.Rows) > 0 {
		if h.parts != nil {
			return p.route(h.parts, batch)
		}
		n := fitting(batch.Rows, segmentLimit(p.task.Plan.Settings.CellSize)-h.weight, h.weight == 0)
		h.batches = append(h.batches, wire.Batch{Fields: batch.Fields, Rows: batch.Rows[:n]})
		h.weight += int64(n)
		p.weight += int64(n)
		if batch.Rows = batch.Rows[n:]; len(batch.Rows) > 0 {
			if err := p.flush(h); err != nil {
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

// flush empties a heap: into its parts if its cell is to split, and else into a segment.
func (p *packer) flush(h *heap) error {
	if h.weight == 0 {
		return nil
	}
	batches := h.batches
	p.weight -= h.weight
	h.batches, h.weight = nil, 0
	if h.rewrite != nil && len(h.rewrite.Into) > 0 && p.sealed.Parts[h.cell] == nil {
		if err := p.split(h, batches); err != nil || h.parts != nil {
			return err
		}
	}
	// A leaf keeps its rows' order, and in the source's, offsets and serial numbers store small.
	slices.SortStableFunc(batches, func(a, b wire.Batch) int {
		first, second := firstOrigin(a), firstOrigin(b)
		return cmp.Or(cmp.Compare(first.Partition, second.Partition), cmp.Compare(first.Offset, second.Offset))
	})
	columns := p.task.Columns
	if h.cell == manifest.RejectCell {
		columns = typing.RejectColumns()
	}
	path := manifest.NewSegmentPath(p.task.Plan.Base+1, h.cell, p.task.Plan.ID)
	written, err := segment.Write(p.ctx, p.store, path, h.cell, columns, p.task.Plan.CRS, batches)
	if err != nil {
		return fmt.Errorf("writing segment %s: %w", path, err)
	}
	p.sealed.Segments = append(p.sealed.Segments, written)
	p.task.Progress()
	return nil
}

func firstOrigin(batch wire.Batch) (origin schemas.Origin) {
	row, _, _ := wire.CutFrame(batch.Rows)
	new(wire.RowDecoder).Start(row, &origin)
	return origin
}

func (p *packer) seal() (*protocol.Sealed, error) {
	// The cells with nothing to merge go first, to free memory for those that have.
	heaps := slices.Collect(maps.Values(p.heaps))
	for _, h := range heaps {
		if h.rewrite == nil {
			if err := p.flush(h); err != nil {
				return nil, err
			}
		}
	}
	for _, h := range heaps {
		if h.rewrite != nil {
			if err := p.rewrite(h); err != nil {
				return nil, err
			}
		}
	}
	return &p.sealed, nil
}
