package history

import (
	"testing"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const cellSize = 16 << 10

// seal reduces a point of cell 1 for each offset of span, at x = offset * step.
func seal(t *testing.T, r job.Reduction, span schemas.Range, step float64) *protocol.Sealed {
	t.Helper()
	r.Plan.ID, r.Plan.CRS, r.Plan.Settings.CellSize, r.Progress = manifest.NewID(), schemas.LonLat, cellSize, func() {}
	sealer := Job{}.Sealer(t.Context(), r)
	var encoder wire.RowEncoder
	for offset := span.Start; offset < span.End; offset++ {
		row := encoder.Append(nil, &schemas.Shape{Geometry: schemas.Point(float64(offset)*step, 0)}, &schemas.Origin{Offset: offset})
		if err := sealer.Add([]byte("1"), wire.Batch{Rows: wire.AppendFrame(nil, row)}, 1); err != nil {
			t.Fatal(err)
		}
	}
	sealed, err := sealer.Seal()
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func reduction(t *testing.T, memory int64) job.Reduction {
	return job.Reduction{Order: &protocol.Order{}, Store: store.NewLocal(t.TempDir()), Memory: memory}
}

func TestSegmentsKeepToTheCellSizeAndTheBudget(t *testing.T) {
	for memory, limit := range map[int64]int64{1 << 20: SegmentLimit(cellSize), 8000: 8100} {
		sealed := seal(t, reduction(t, memory), schemas.Range{End: 2000}, 0.01)
		for _, s := range sealed.Segments {
			if s.Weight > limit || s.Cell != 1 {
				t.Errorf("with %d bytes: %+v", memory, s)
			}
		}
		if total := manifest.Total(sealed.Segments); total.Rows != 2000 || int64(len(sealed.Segments)) > 1+max(total.Weight/(limit-100), total.Rows*rowOverhead/memory) {
			t.Errorf("with %d bytes: %+v in %d segments", memory, total, len(sealed.Segments))
		}
	}
}

func TestACellIsDividedUnlessItsShapesCoincide(t *testing.T) {
	for step, parts := range map[float64]int{0.01: 2, 0: 1} {
		r := reduction(t, 1<<20)
		stored := seal(t, r, schemas.Range{End: 300}, step).Segments
		r.Rewrites = []protocol.Rewrite{{Cell: manifest.Cell{ID: 1, Box: schemas.Plane()}, Segments: stored, Into: []manifest.CellID{2, 3}}}
		sealed := seal(t, r, schemas.Range{Start: 300, End: 600}, step)
		cells := sealed.Parts[1]
		if len(cells) != parts || len(sealed.Segments) != parts || manifest.Total(sealed.Segments).Rows != 600 || (cells[0].Indivisible > 0) != (parts == 1) {
			t.Errorf("with a step of %v: %+v", step, sealed)
		}
	}
}

func TestAReplayCountsWhatNothingReplaces(t *testing.T) {
	r := reduction(t, 1<<20)
	stored := seal(t, r, schemas.Range{End: 100}, 0.01).Segments
	r.Rewrites = []protocol.Rewrite{{Cell: manifest.Cell{ID: 1}, Segments: stored}}
	r.Plan.Replayed = manifest.Ranges{0: {Start: 10, End: 30}}
	r.Unread = map[int32]protocol.Unread{0: {Absent: protocol.Offsets{{Start: 10, End: 13}}, Rejected: protocol.Offsets{{Start: 13, End: 15}}}}
	sealed := seal(t, r, schemas.Range{Start: 15, End: 30}, 0.01)
	if sealed.Dropped != 20 || sealed.Absent != 3 || sealed.Rejected != 2 || manifest.Total(sealed.Segments).Rows != 95 {
		t.Errorf("%+v", sealed)
	}
}
