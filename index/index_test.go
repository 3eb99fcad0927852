package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

func randomQuery(r *rand.Rand, rows int, globe bool) (q Query) {
	x, y := randomNumber(r, -180, 180), randomNumber(r, -90, 90)
	if r.IntN(2) == 0 {
		q.Window = &schemas.Box{MinX: x, MinY: y - randomNumber(r, 0, 90), MaxX: x + randomNumber(r, 0, 200), MaxY: y}
		if globe && q.Window.MaxX > 180 && r.IntN(2) == 0 {
			q.Window.MaxX -= 360
		}
	}
	if r.IntN(3) == 0 {
		q.Intersects = fmt.Sprintf("POLYGON((%[1]v %[2]v,100 -80,170 85,-150 60,%[1]v %[2]v))", x, y)
	}
	if r.IntN(3) == 0 {
		q.Since = time.UnixMilli(int64(r.IntN(rows + 1))).Add(time.Duration(r.IntN(2)))
		q.Until = q.Since.Add(time.Duration(r.IntN(rows+1)) * time.Millisecond)
	}
	if r.IntN(2) == 0 {
		q.Nearest, q.Limit = &Point{x, []float64{y, y, 90, -90}[r.IntN(4)]}, []int64{0, 1, 10, 700}[r.IntN(4)]
		if r.IntN(2) == 0 {
			q.Within = new(randomNumber(r, 0, 60))
			if globe {
				*q.Within *= 111_000
			}
		}
	}
	return q
}

// linearScan asks every row, with no box and no tree.
func linearScan(rows []schemas.Row, space spatial.Space, q Query) (found []*Row) {
	var regions spatial.All
	var f spatial.Figure
	if q.Window != nil {
		regions = append(regions, space.Window(*q.Window))
	}
	if q.Intersects != "" {
		_ = f.Load(newRow(0, q.Intersects).Geometry)
		regions = append(regions, space.Figure(&f))
	}
	for i := range rows {
		row, at := &Row{Row: rows[i]}, time.UnixMilli(rows[i].Timestamp)
		_ = f.Load(row.Geometry)
		if !regions.Meets(&f) || !q.Since.IsZero() && (at.Before(q.Since) || !at.Before(q.Until)) {
			continue
		}
		if q.Nearest != nil {
			row.Distance = space.From(spatial.Point(*q.Nearest)).To(&f)
		}
		if !math.IsInf(row.Distance, 1) && (q.Within == nil || row.Distance <= *q.Within) {
			found = append(found, row)
		}
	}
	return found
}

func distances(rows []*Row) (list []float64) {
	for _, row := range rows {
		list = append(list, row.Distance)
	}
	return list
}

func TestEverySizeEqualsALinearScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	type size struct{ rows, cells, versions, queries int }
	sizes := []size{{511, 1, 1, 40}, {512, 1, 1, 40}, {513, 1, 1, 40}, {3000, 17, 1, 60}, {3000, 30, 10, 60}, {3000, 5, 2, 60}, {36000, 1, 1, 20}}
	for n := range 36 {
		sizes = append(sizes, size{n, 1 + n/4, 1 + n%2, 40})
	}
	for i, size := range sizes {
		crs, east := []schemas.CRS{schemas.LonLat, schemas.LonLat, schemas.Planar}[i%3], []float64{180, 360, 180}[i%3]
		rows := randomRows(r, size.rows, east)
		x := newFixture(t, crs, rows, size.cells, size.versions).open()
		space := spatial.Space{Globe: crs == schemas.LonLat, Extent: schemas.Plane()}
		for range size.queries {
			q := randomQuery(r, size.rows, space.Globe)
			got, want := collect(t, x, q), linearScan(rows, space, q)
			if q.Limit == 0 && !slices.Equal(offsets(got), offsets(want)) {
				t.Fatalf("%v, %s: %d rows, want %d", size, show(q), len(got), len(want))
			}
			least := slices.Sorted(slices.Values(distances(want)))
			if q.Limit > 0 {
				least = least[:min(len(least), int(q.Limit))]
			}
			if !slices.Equal(distances(got), least) {
				t.Fatalf("%v, %s: distances %v, want %v", size, show(q), distances(got), least)
			}
			for _, row := range got { // all were read before any is looked at
				if was := rows[row.Offset]; !bytes.Equal(row.Geometry, was.Geometry) || row.CRS != crs ||
					row.Attribute("name").String() != was.Attribute("name").String() {
					t.Fatalf("%v, %s: row %v, want %v", size, show(q), row, was)
				}
			}
		}
	}
}

// meter counts what is asked of a store.
type meter struct {
	store.Store
	opened, open, bytes atomic.Int64
}

type meteredFile struct {
	store.File
	*meter
}

func (m *meter) Open(ctx context.Context, name string) (store.File, error) {
	f, err := m.Store.Open(ctx, name)
	m.opened.Add(1)
	m.open.Add(1)
	return meteredFile{f, m}, err
}

func (f meteredFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	f.bytes.Add(int64(len(p)))
	return f.File.ReadAt(ctx, p, offset)
}

func (f meteredFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func (f *fixture) metered(limit int) (*Index, *meter) {
	x, m := f.open(), &meter{Store: f.store}
	x.readers = newReaders(m, limit)
	return x, m
}

func TestReadsOnlyWhatItNeeds(t *testing.T) {
	f := newFixture(t, schemas.LonLat, randomRows(rand.New(rand.NewPCG(2, 2)), 120_000, 180), 2, 2)
	var total int64
	for _, s := range f.head.Segments {
		total += s.Bytes
	}
	x, m := f.metered(maxOpenSegments)
	for _, q := range []Query{{}, {Window: new(schemas.Plane())}, {Since: time.UnixMilli(60_000)}, {Nearest: &Point{}, Within: new(3e7)}} {
		if count := must(x.Count(t.Context(), q)); count < 60_000 || m.opened.Load() > 0 {
			t.Errorf("%s: opened %d segments to count %d rows", show(q), m.opened.Load(), count)
		}
	}
	for _, q := range []Query{{Window: &schemas.Box{MinX: 50, MinY: 50, MaxX: 52, MaxY: 52}}, {Nearest: &Point{50, 50}, Limit: 10}, {Limit: 10}} {
		m.bytes.Store(0)
		if rows := collect(t, x, q); len(rows) == 0 || m.bytes.Load() > total/8 {
			t.Errorf("%s: read %d of %d bytes for %d rows", show(q), m.bytes.Load(), total, len(rows))
		}
	}
}

func TestTreeOverManySegmentsIsShallow(t *testing.T) {
	segments := make([]manifest.Segment, 100_000)
	for i, place := range rand.New(rand.NewPCG(3, 3)).Perm(len(segments)) {
		x, y := float64(place%400), float64(place/400)
		segments[i] = manifest.Segment{Rows: 1, Extent: schemas.Box{MinX: x, MinY: y, MaxX: x + 1, MaxY: y + 1}}
	}
	var asked, found int
	var descend func(*node)
	descend = func(parent *node) {
		for _, n := range parent.children {
			asked++
			if n.Box.Intersects(schemas.Box{MinX: 100.5, MinY: 100.5, MaxX: 101.5, MaxY: 101.5}) {
				descend(n)
				if n.segment != nil {
					found++
				}
			}
		}
	}
	descend(newTree(segments))
	if found != 4 || asked > 300 {
		t.Errorf("asked %d nodes to find %d segments", asked, found)
	}
}

func TestFewOpenSegmentsServeManyGoroutines(t *testing.T) {
	rows := randomRows(rand.New(rand.NewPCG(4, 4)), 2000, 180)
	f := newFixture(t, schemas.LonLat, rows, 20, 1)
	x, m := f.metered(3)
	var running sync.WaitGroup
	for seed := range uint64(4) {
		running.Go(func() {
			r := rand.New(rand.NewPCG(seed, 5))
			for range 30 {
				q := randomQuery(r, len(rows), true)
				q.Limit = 0
				var out bytes.Buffer
				err := errors.Join(x.Export(t.Context(), &out, GeoJSONLines, q), x.Refresh(t.Context()))
				if got, want := bytes.Count(out.Bytes(), []byte("\n")), len(linearScan(rows, x.view.Load().space, q)); err != nil || got != want {
					t.Errorf("%s: %d rows (%v), want %d", show(q), got, err, want)
				}
			}
		})
	}
	for range 5 {
		f.commit(nil)
	}
	running.Wait()
	if open := m.open.Load(); open != 3 {
		t.Errorf("%d segments are open, want 3", open)
	}
	_ = x.Close()
	if err := x.Export(t.Context(), io.Discard, CSV, Query{}); !errors.Is(err, ErrClosed) || m.open.Load() != 0 {
		t.Errorf("after Close, %d segments are open and a query gives %v", m.open.Load(), err)
	}
}

func TestVersions(t *testing.T) {
	f := newFixture(t, schemas.LonLat, []schemas.Row{newRow(0, "POINT(1 2)"), newRow(1, "POINT(3 4)")}, 1, 2)
	x, m := f.metered(maxOpenSegments)
	expect := func(x *Index, v schemas.Version, want ...schemas.Offset) {
		t.Helper()
		if got := offsets(collect(t, x, Query{})); x.Version() != v || !slices.Equal(got, want) {
			t.Fatalf("version %d has %v, want %v in version %d", x.Version(), got, want, v)
		}
	}
	retired := f.head.Segments[0]
	f.commit([]schemas.Row{newRow(2, "POINT(5 6)", schemas.Attribute{Name: "new", Value: schemas.IntValue(1)})}, retired)
	expect(x, 2, 0, 1)
	if err := x.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(x, 3, 1, 2)
	if m.opened.Load() != 3 || m.open.Load() != 2 || len(x.Columns()) != 1 || x.Extent() != (schemas.Box{MinX: 3, MinY: 4, MaxX: 5, MaxY: 6}) {
		t.Errorf("opened %d, open %d, columns %v, extent %v", m.opened.Load(), m.open.Load(), x.Columns(), x.Extent())
	}

	for v, want := range [][]schemas.Offset{nil, {0}} {
		old := must(OpenVersion(t.Context(), f.dir, schemas.Version(v)))
		expect(old, schemas.Version(v), want...)
		_ = old.Close()
	}
	_ = os.Remove(filepath.Join(f.dir, retired.Path))
	if err := must(OpenVersion(t.Context(), f.dir, 1)).Export(t.Context(), io.Discard, CSV, Query{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing segment gives %v", err)
	}
	if _, err := OpenVersion(t.Context(), f.dir, 9); !errors.Is(err, ErrNoVersion) {
		t.Errorf("version 9 gives %v", err)
	}
	if _, err := Open(t.Context(), t.TempDir()); !errors.Is(err, ErrNoIndex) {
		t.Errorf("an empty folder gives %v", err)
	}
}

func TestInvalidQueries(t *testing.T) {
	rows := []schemas.Row{newRow(0, "POINT(1 2)", schemas.Attribute{Name: "name", Value: schemas.IntValue(1)})}
	globe, plane := newFixture(t, schemas.LonLat, rows, 1, 1).open(), newFixture(t, "EPSG:5070", rows, 1, 1).open()
	for _, c := range []struct {
		x    *Index
		q    Query
		want string
	}{
		{plane, Query{Window: &schemas.Box{MinX: 1}}, "inside out"},
		{globe, Query{Window: &schemas.Box{MinY: 1}}, "inside out"},
		{globe, Query{Window: &schemas.Box{MinX: 37, MinY: -123, MaxX: 38, MaxY: -122}}, "longitude first"},
		{globe, Query{Window: &schemas.Box{MinX: math.NaN()}}, "finite"},
		{globe, Query{Intersects: "POLYGON((0 0"}, "geometry to intersect"},
		{globe, Query{Intersects: "SRID=3857;POINT(0 0)"}, "EPSG:3857"},
		{globe, Query{Nearest: &Point{40, -122}}, "longitude first"},
		{plane, Query{Nearest: &Point{math.Inf(1), 0}}, "finite"},
		{globe, Query{Within: new(1.0)}, "needs a point"},
		{globe, Query{Nearest: &Point{}, Within: new(-1.0)}, "0 or more"},
		{globe, Query{Since: time.UnixMilli(2), Until: time.UnixMilli(1)}, "after"},
		{globe, Query{Limit: -1}, "limit"},
		{globe, Query{Columns: []string{"Name"}}, `the index has "name"`},
	} {
		if _, err := c.x.Count(t.Context(), c.q); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %q", show(c.q), err, c.want)
		}
	}
}

func TestStopsWhenTold(t *testing.T) {
	x := newFixture(t, schemas.LonLat, randomRows(rand.New(rand.NewPCG(6, 6)), 5000, 180), 4, 1).open()
	for _, q := range []Query{{}, {Nearest: &Point{}}} {
		for _, err := range x.Rows(t.Context(), q) {
			if err != nil {
				t.Fatal(err)
			}
			break // the runtime panics if the iterator goes on
		}
		ctx, cancel := context.WithCancel(t.Context())
		var last error
		for _, last = range x.Rows(ctx, q) {
			cancel()
		}
		if err := x.Export(ctx, io.Discard, CSV, q); !errors.Is(last, context.Canceled) || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: Rows ends with %v and Export with %v", show(q), last, err)
		}
		cancel()
		reader, writer := io.Pipe()
		_ = reader.Close()
		for _, format := range []Format{GeoJSONLines, GeoJSON, CSV, Parquet} {
			if err := x.Export(t.Context(), writer, format, q); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%s as %s to a closed pipe: %v", show(q), format, err)
			}
		}
	}
}

func benchmarkIndex(b *testing.B) (*Index, *rand.Rand) {
	r := rand.New(rand.NewPCG(7, 7))
	rows := make([]schemas.Row, 400_000)
	for i := range rows {
		x, y := r.Float64()*100, r.Float64()*50
		var ring []string
		for corner := range 9 {
			sin, cos := math.Sincos(float64(corner%8) * math.Pi / 4)
			ring = append(ring, fmt.Sprintf("%.6f %.6f", x+cos/100, y+sin/100))
		}
		rows[i] = newRow(i, "POLYGON(("+strings.Join(ring, ",")+"))",
			schemas.Attribute{Name: "id", Value: schemas.IntValue(int64(i))},
			schemas.Attribute{Name: "name", Value: schemas.StringValue(fmt.Sprint("shape ", i))},
			schemas.Attribute{Name: "height", Value: schemas.FloatValue(float64(r.IntN(10000)) / 100)})
	}
	return newFixture(b, schemas.LonLat, rows, 2, 1).open(), r
}

func BenchmarkIndex(b *testing.B) {
	x, r := benchmarkIndex(b)
	each := func(name string, query func(x, y float64) Query) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range x.Rows(b.Context(), query(r.Float64()*99, r.Float64()*49)) {
					must(0, err)
				}
			}
		})
	}
	each("window", func(x, y float64) Query {
		return Query{Window: &schemas.Box{MinX: x, MinY: y, MaxX: x + 0.6, MaxY: y + 0.6}}
	})
	each("nearest", func(x, y float64) Query { return Query{Nearest: &Point{x, y}, Limit: 10} })
	for _, format := range []Format{GeoJSONLines, CSV, Parquet} {
		b.Run(string(format), func(b *testing.B) {
			var out bytes.Buffer
			b.ReportAllocs()
			for b.Loop() {
				out.Reset()
				must(0, x.Export(b.Context(), &out, format, Query{}))
			}
			b.SetBytes(int64(out.Len()))
		})
	}
}
