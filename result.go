package shapeloom

import (
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// Result describes the index as a command left it.
type Result struct {
	Version schemas.Version
	// Rows and Rejects are the whole index's.
	Rows, Rejects int64
	// NewRows and NewRejects are what came in while the command ran or, for a
	// replay, what its range gave.
	NewRows, NewRejects int64
	Tombstones          int64
	// Cells counts those that hold rows.
	Cells, Segments int
	Bytes           int64
	CRS             schemas.CRS
	Counters        map[string]int64
}

func resultOf(start, end *table.Snapshot) Result {
	r := Result{
		Version: end.Version, Tombstones: end.State.Tombstones, Segments: len(end.Segments),
		CRS: end.State.CRS, Counters: end.State.Counters,
		Rows: manifest.Total(end.Segments).Rows, Rejects: manifest.Total(end.Rejects).Rows,
	}
	r.NewRows, r.NewRejects = r.Rows-manifest.Total(start.Segments).Rows, r.Rejects-manifest.Total(start.Rejects).Rows
	cells := map[manifest.CellID]bool{}
	for _, s := range end.Segments {
		r.Bytes += s.Bytes
		if s.Cell >= 0 {
			cells[s.Cell] = true
		}
	}
	r.Cells = len(cells)
	return r
}
