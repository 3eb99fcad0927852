package segment

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

// clusteredRows returns points or polygons in random order, as one cell of a build gets them.
func clusteredRows(n int, polygons bool) []schemas.Row {
	rng := rand.New(rand.NewPCG(7, 7))
	rows := make([]schemas.Row, n)
	for i := range rows {
		cluster := rand.New(rand.NewPCG(rng.Uint64N(30), 0))
		x, y := cluster.Float64()*60+rng.NormFloat64(), cluster.Float64()*40+rng.NormFloat64()
		id := 6*i + rng.IntN(6)
		r := &rows[i]
		r.Origin = schemas.Origin{Offset: schemas.Offset(id / 2000), Row: int32(id % 2000), Timestamp: 1_700_000_000_000 + int64(id/2000)*2}
		r.Geometry, r.Attributes = point(round6(x), round6(y)), []schemas.Attribute{
			{Name: "id", Value: schemas.IntValue(int64(id))},
			{Name: "kind", Value: schemas.StringValue(fmt.Sprint("kind", rng.IntN(12)))},
			{Name: "value", Value: schemas.FloatValue(math.Round(rng.Float64()*1e5) / 100)},
		}
		if polygons {
			r.Geometry = polygon(rng, x, y, 0.002, 5+rng.IntN(8))
			r.Attributes = append(r.Attributes, schemas.Attribute{Name: "name", Value: schemas.StringValue(fmt.Sprint("shape ", rng.IntN(1e7)))})
		}
	}
	return rows
}

func eachSet(b *testing.B, run func(b *testing.B, rows []schemas.Row)) {
	b.Helper()
	b.Run("points", func(b *testing.B) { run(b, clusteredRows(800_000, false)) })
	b.Run("polygons", func(b *testing.B) { run(b, clusteredRows(300_000, true)) })
	b.Run("tiny", func(b *testing.B) { run(b, clusteredRows(50, true)) })
}

func BenchmarkWrite(b *testing.B) {
	eachSet(b, func(b *testing.B, rows []schemas.Row) {
		st, n := &memory{}, float64(len(rows))
		batches, columns := encode(rows)
		var meta manifest.Segment
		b.ReportAllocs()
		for b.Loop() {
			meta = must(Write(b.Context(), st, "a", 0, columns, schemas.LonLat, batches))
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/row")
		b.ReportMetric(float64(meta.Bytes)/n, "B/row")
	})
}

func BenchmarkOpen(b *testing.B) {
	eachSet(b, func(b *testing.B, rows []schemas.Row) {
		st := newStore(b)
		meta := write(b, st, 0, rows)
		b.ReportAllocs()
		for b.Loop() {
			_ = must(Open(b.Context(), st, meta)).Close()
		}
	})
}

func BenchmarkWindow(b *testing.B) {
	eachSet(b, func(b *testing.B, rows []schemas.Row) {
		st := newStore(b)
		r, side, found, i := open(b, st, write(b, st, 0, rows)), 60/math.Sqrt(float64(len(rows))), 0, 0
		b.ReportAllocs()
		for ; b.Loop(); i++ {
			x, y := must(schemas.BoxOf(rows[i%len(rows)].Geometry)).Center()
			window := schemas.Box{MinX: x - side, MinY: y - side, MaxX: x + side, MaxY: y + side}
			if err := search(b, r, window, func(*schemas.Row) { found++ }); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(found)/float64(i), "rows/op")
	})
}

func BenchmarkScan(b *testing.B) {
	eachSet(b, func(b *testing.B, rows []schemas.Row) {
		st := newStore(b)
		r := open(b, st, write(b, st, 0, rows))
		b.ReportAllocs()
		for b.Loop() {
			if err := r.Scan(b.Context(), func(*schemas.Row) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(len(rows)), "ns/row")
	})
}
