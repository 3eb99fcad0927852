package cells_test

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// bruteForce scores every cell, in floats of unlimited range.
func bruteForce(layout []manifest.Cell, b schemas.Box) manifest.CellID {
	side := func(lo, hi, cellLo, cellHi float64) *big.Float {
		switch {
		case lo < hi && max(lo, cellLo) < min(hi, cellHi):
			return new(big.Float).Sub(big.NewFloat(min(hi, cellHi)), big.NewFloat(max(lo, cellLo)))
		case lo == hi && cellLo <= lo && (lo < cellHi || cellHi == math.MaxFloat64):
			return big.NewFloat(1)
		}
		return big.NewFloat(0)
	}
	type scored struct {
		id       manifest.CellID
		overlap  *big.Float
		distance float64
	}
	scores := make([]scored, len(layout))
	for i, c := range layout {
		width := side(b.MinX, b.MaxX, c.Box.MinX, c.Box.MaxX)
		scores[i] = scored{c.ID, width.Mul(width, side(b.MinY, b.MaxY, c.Box.MinY, c.Box.MaxY)), math.Hypot(
			max(c.Box.MinX/4-b.MaxX/4, b.MinX/4-c.Box.MaxX/4, 0), max(c.Box.MinY/4-b.MaxY/4, b.MinY/4-c.Box.MaxY/4, 0))}
	}
	return slices.MinFunc(scores, func(a, b scored) int {
		return cmp.Or(b.overlap.Cmp(a.overlap), cmp.Compare(a.distance, b.distance), cmp.Compare(a.id, b.id))
	}).id
}

// span returns an interval that is often flat, and whose ends are often on or
// beside one of two edges, or far from both.
func span(r *rand.Rand, edges ...float64) (lo, hi float64) {
	end := func() float64 {
		edge := edges[r.IntN(len(edges))]
		return []float64{
			edge, edge, edge, math.Nextafter(edge, 0), math.Nextafter(edge, math.MaxFloat64), edge + r.NormFloat64(),
			float64(r.IntN(24)) / 2, r.NormFloat64() * 1e-200, r.NormFloat64() * 1e200, math.Copysign(math.MaxFloat64, r.NormFloat64()),
		}[r.IntN(10)]
	}
	lo, hi = end(), end()
	if r.IntN(3) == 0 {
		return lo, lo
	}
	return min(lo, hi), max(lo, hi)
}

func checkAgainstBruteForce(t *testing.T, r *rand.Rand, layout []manifest.Cell) {
	t.Helper()
	locator := cells.NewLocator(layout)
	for range 300 {
		var b schemas.Box
		near := layout[r.IntN(len(layout))].Box
		b.MinX, b.MaxX = span(r, near.MinX, near.MaxX)
		b.MinY, b.MaxY = span(r, near.MinY, near.MaxY)
		if got, want := locator.Best(b), bruteForce(layout, b); got != want {
			t.Fatalf("%v went to cell %d, not %d, of %v", b, got, want, layout)
		}
	}
}

func TestBestOnPlannedAndDividedLayouts(t *testing.T) {
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 4))
		samples := []func(*rand.Rand, int) []cells.Sample{clustered, awkward}[seed%2](r, 300)
		layout := plan(t, cells.Methods()[seed%3], samples, r.IntN(30))
		for range r.IntN(20) {
			i := r.IntN(len(layout.Cells))
			parts := cells.Divide(layout.Cells[i].Box, samples, 2+r.IntN(3))
			layout.Cells = slices.Delete(layout.Cells, i, i+1)
			for _, box := range parts {
				layout.Cells = append(layout.Cells, manifest.Cell{ID: layout.NextID, Box: box})
				layout.NextID++
			}
		}
		checkAgainstBruteForce(t, r, layout.Cells)
	}
}

func TestBestOnCellsThatOverlapOrLeaveHoles(t *testing.T) {
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 5))
		var layout []manifest.Cell
		for _, id := range r.Perm(1 + r.IntN(40)) {
			x, y := float64(r.IntN(10)), float64(r.IntN(10))
			box := schemas.Box{MinX: x, MinY: y, MaxX: x + float64(r.IntN(4)), MaxY: y + float64(r.IntN(4))}
			layout = append(layout, manifest.Cell{ID: manifest.CellID(id), Box: box})
		}
		checkAgainstBruteForce(t, r, layout)
	}
}

func TestBestOnSpatialHadoopsCells(t *testing.T) {
	f, err := os.Open(testenv.Data(t, "spatialhadoop/test.cells"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	lines, err := master.Read(f)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := cells.FromMaster(lines)
	if err != nil {
		t.Fatal(err)
	}
	if got := cells.NewLocator(layout.Cells).Best(pointBox(10, 46)); got != 10 {
		t.Errorf("10,46 went to cell %d", got)
	}
	checkAgainstBruteForce(t, rand.New(rand.NewPCG(1, 6)), layout.Cells)
}

func TestBestDoesNotAllocate(t *testing.T) {
	locator := cells.NewLocator([]manifest.Cell{{ID: 1, Box: schemas.Box{MaxX: 1, MaxY: 1}}, {ID: 2, Box: schemas.Box{MinX: 1, MaxX: 3, MaxY: 1}}})
	for box, want := range map[schemas.Box]manifest.CellID{
		pointBox(0, 0): 1, pointBox(9, 9): 2, schemas.Plane(): 2, schemas.NoBox(): manifest.NullCell,
	} {
		var got manifest.CellID
		if n := testing.AllocsPerRun(10, func() { got = locator.Best(box) }); n > 0 || got != want {
			t.Errorf("%v: cell %d with %v allocations, want cell %d", box, got, n, want)
		}
	}
}
