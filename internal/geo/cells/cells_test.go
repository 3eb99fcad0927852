package cells_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/schemas"
)

func clustered(r *rand.Rand, n int) []cells.Sample {
	towns := make([][3]float64, 30)
	for i := range towns {
		towns[i] = [3]float64{r.Float64()*360 - 180, r.Float64()*140 - 70, math.Exp(r.NormFloat64())}
	}
	samples := make([]cells.Sample, n)
	for i := range samples {
		town := towns[r.IntN(1+r.IntN(len(towns)))]
		// Weight grows eastwards, so a layout that only counts would be uneven.
		samples[i] = cells.Sample{
			X: town[0] + r.NormFloat64()*town[2], Y: town[1] + r.NormFloat64()*town[2], Weight: 200 + town[0] + 50*r.Float64(),
		}
	}
	return samples
}

// awkward returns samples that repeat, line up, or lie at the ends of the floats.
func awkward(r *rand.Rand, n int) []cells.Sample {
	coordinates := []func() float64{
		func() float64 { return 7 },
		func() float64 { return float64(r.IntN(5)) },
		func() float64 { return 1 + float64(r.IntN(4))*0x1p-52 },
		func() float64 { return float64(r.IntN(9)-4) * math.SmallestNonzeroFloat64 },
		func() float64 { return float64(r.IntN(9)-4) / 4 * math.MaxFloat64 },
		func() float64 { return max(r.NormFloat64(), 1) },
		r.NormFloat64,
	}
	x, y := coordinates[r.IntN(len(coordinates))], coordinates[r.IntN(len(coordinates))]
	samples := make([]cells.Sample, n)
	for i := range samples {
		samples[i] = cells.Sample{X: x(), Y: y(), Weight: math.Exp(2 * r.NormFloat64())}
	}
	return samples
}

func plan(t testing.TB, method string, samples []cells.Sample, n int) manifest.Layout {
	t.Helper()
	layout, err := cells.Plan(method, samples, n)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func pointBox(x, y float64) schemas.Box { return schemas.Box{MinX: x, MinY: y, MaxX: x, MaxY: y} }

func weights(layout manifest.Layout, samples []cells.Sample) []float64 {
	locator := cells.NewLocator(layout.Cells)
	sums := make([]float64, len(layout.Cells))
	for _, s := range samples {
		sums[locator.Best(pointBox(s.X, s.Y))-1] += s.Weight
	}
	return sums
}

// checkTiling asks that each rectangle between the boxes' edges lie in exactly one.
func checkTiling(t *testing.T, whole schemas.Box, boxes []schemas.Box) {
	t.Helper()
	xs, ys := []float64{whole.MinX}, []float64{whole.MinY}
	for _, b := range boxes {
		if b.MinX >= b.MaxX || b.MinY >= b.MaxY || !whole.Covers(b) {
			t.Fatalf("%v is flat or outside %v", b, whole)
		}
		xs, ys = append(xs, b.MinX, b.MaxX), append(ys, b.MinY, b.MaxY)
	}
	slices.Sort(xs)
	slices.Sort(ys)
	xs, ys = slices.Compact(xs), slices.Compact(ys)
	for _, x := range xs {
		for _, y := range ys {
			holders := 0
			for _, b := range boxes {
				if b.MinX <= x && x < b.MaxX && b.MinY <= y && y < b.MaxY {
					holders++
				}
			}
			if holders != 1 && x < whole.MaxX && y < whole.MaxY {
				t.Fatalf("%d boxes hold %v,%v: %v", holders, x, y, boxes)
			}
		}
	}
}

func TestPlanTilesThePlane(t *testing.T) {
	for _, method := range cells.Methods() {
		t.Run(method, func(t *testing.T) {
			for seed := range uint64(500) {
				r := rand.New(rand.NewPCG(seed, 1))
				samples, n := awkward(r, r.IntN(300)), r.IntN(30)
				layout := plan(t, method, samples, n)
				var boxes []schemas.Box
				for i, c := range layout.Cells {
					boxes = append(boxes, c.Box)
					if int(c.ID) != i+1 || int(layout.NextID) != len(layout.Cells)+1 {
						t.Fatalf("seed %d: ids of %v", seed, layout)
					}
				}
				checkTiling(t, schemas.Plane(), boxes)
				if method != "grid" && len(samples) > 0 && (len(boxes) > max(n, 1) || slices.Contains(weights(layout, samples), 0)) {
					t.Fatalf("seed %d: asked for %d cells, got weights %v", seed, n, weights(layout, samples))
				}
			}
		})
	}
}

func TestCellsWeighTheSameOnClusteredData(t *testing.T) {
	for _, method := range []string{"str", "rsgrove"} {
		for _, n := range []int{2, 3, 7, 16, 61} {
			// The layout sees a quarter of the data that it is judged on.
			data := clustered(rand.New(rand.NewPCG(uint64(n), 2)), 4000*n)
			sums := weights(plan(t, method, data[:len(data)/4], n), data)
			total := 0.0
			for _, w := range sums {
				total += w
			}
			if ratio := slices.Max(sums) / total * float64(n); len(sums) != n || ratio > 1.2 {
				t.Errorf("%s: %d of %d cells, the largest %.2f times the mean", method, len(sums), n, ratio)
			}
		}
	}
}

func TestGridIsNumberedRowByRow(t *testing.T) {
	layout := plan(t, "grid", slices.Repeat([]cells.Sample{{Weight: 1}, {X: 30, Y: 20, Weight: 1}}, 3), 6)
	locator := cells.NewLocator(layout.Cells)
	for id := range 6 {
		if got := locator.Best(pointBox(float64(id%3*10), float64(id/3*10))); int(got) != id+1 {
			t.Errorf("cell %d has id %d", id+1, got)
		}
	}
}

func TestCoincidentSamplesMakeOneCell(t *testing.T) {
	coincident := slices.Repeat([]cells.Sample{{X: 1, Y: 2, Weight: 3}}, 1000)
	for _, method := range cells.Methods() {
		if layout := plan(t, method, coincident, 8); len(layout.Cells) != 1 {
			t.Errorf("%s: %v", method, layout)
		}
	}
	if boxes := cells.Divide(schemas.Plane(), append(coincident, cells.Sample{X: 5, Weight: 3}), 2); len(boxes) != 1 {
		t.Errorf("one stray point made %v", boxes)
	}
}

func TestDivideTilesTheCell(t *testing.T) {
	cell := schemas.Box{MinX: -1, MinY: 0, MaxX: 1, MaxY: 3}
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 3))
		checkTiling(t, cell, cells.Divide(cell, awkward(r, r.IntN(200)), r.IntN(9)))
	}
}

func TestPlanNamesTheMethods(t *testing.T) {
	if _, err := cells.Plan("quad", nil, 1); err == nil || !strings.Contains(err.Error(), "grid, rsgrove, str") {
		t.Fatal(err)
	}
}

func TestFromMaster(t *testing.T) {
	layout, err := cells.FromMaster([]master.Line{{Cell: 9, Box: pointBox(1, 1)}, {Box: pointBox(5, 5)}, {Cell: 9, Box: pointBox(2, 3)}})
	want := []manifest.Cell{{Box: pointBox(5, 5)}, {ID: 9, Box: schemas.Box{MinX: 1, MinY: 1, MaxX: 2, MaxY: 3}}}
	if err != nil || !slices.Equal(layout.Cells, want) || layout.NextID != 10 || !layout.Fixed {
		t.Errorf("got %v, %v", layout, err)
	}
	for _, lines := range [][]master.Line{nil, {{Cell: manifest.NullCell}}, {{Cell: math.MaxInt32}}} {
		if _, err := cells.FromMaster(lines); err == nil {
			t.Errorf("%v was accepted", lines)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	samples := clustered(rand.New(rand.NewPCG(1, 1)), 200_000)
	for _, method := range cells.Methods() {
		b.Run(method, func(b *testing.B) {
			for b.Loop() {
				plan(b, method, samples, 64)
			}
		})
	}
}

func BenchmarkBest(b *testing.B) {
	samples := clustered(rand.New(rand.NewPCG(1, 1)), 1<<16)
	for _, n := range []int{16, 1024} {
		locator := cells.NewLocator(plan(b, cells.Default, samples, n).Cells)
		b.Run(fmt.Sprint(n, " cells"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				s := &samples[i%len(samples)]
				locator.Best(pointBox(s.X, s.Y))
			}
		})
	}
}
