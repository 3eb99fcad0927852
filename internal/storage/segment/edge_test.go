package segment

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

var emptyPolygon = []byte{1, 3, 0, 0, 0, 0, 0, 0, 0}

func attributes(pairs ...string) (list []schemas.Attribute) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, schemas.Attribute{Name: pair[0], Value: typing.Infer([]byte(pair[1]))})
	}
	return list
}

func allLeaves(r *Reader) (leaves []Node) {
	for g := range r.Groups() {
		leaves = append(leaves, must(r.Leaves(g))...)
	}
	return leaves
}

func TestDescription(t *testing.T) {
	st := &memory{}
	batches, columns := encode([]schemas.Row{
		{Geometry: point(1, -2), Partition: 4, Offset: 9, Timestamp: -1},
		{Geometry: point(0.5, 8), Partition: 0, Offset: 0, Timestamp: 70},
		{Geometry: point(3, 4), Partition: 4, Offset: 2, Timestamp: 5},
	})
	before := slices.Clone(batches[0].Rows)
	got := must(Write(t.Context(), st, "a", 3, columns, schemas.Planar, batches))
	want := manifest.Segment{
		Path: "a", Cell: 3, Rows: 3, Bytes: int64(st.data.Len()), Weight: int64(len(before)),
		Extent: schemas.Box{MinX: 0.5, MinY: -2, MaxX: 3, MaxY: 8}, MinTime: -1, MaxTime: 70,
		Offsets:  manifest.Ranges{0: {Start: 0, End: 1}, 4: {Start: 2, End: 10}},
		Checksum: got.Checksum, Tail: got.Tail, TailChecksum: got.TailChecksum,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(before, batches[0].Rows) {
		t.Error("Write changed its batch")
	}
}

func TestRoundingIsOutwardAndTight(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	numbers := []float64{0, 1, 0.1, math.SmallestNonzeroFloat64, math.SmallestNonzeroFloat32, math.MaxFloat32, math.Nextafter(math.MaxFloat32, 1e300), math.MaxFloat64}
	for range 10000 {
		numbers = append(numbers, math.Ldexp(rng.Float64(), rng.IntN(400)-200))
	}
	for _, n := range numbers {
		for _, f := range []float64{n, -n} {
			if down := roundDown(f); float64(down) > f || float64(math.Nextafter32(down, float32(math.Inf(1)))) <= f {
				t.Errorf("%g rounds down to %g", f, down)
			}
		}
	}
}

func TestExtremeCoordinatesStayFindable(t *testing.T) {
	var rows []schemas.Row
	numbers := []float64{-math.MaxFloat64, -1e39, -1, -1e-300, 0, 1e-300, 1, 1e39, math.MaxFloat64}
	for i := range 3000 {
		rows = append(rows, schemas.Row{Geometry: point(numbers[i%9], numbers[i/9%9])})
	}
	r, meta := roundTrip(t, &memory{}, 0, rows)
	if meta.Extent != schemas.Plane() {
		t.Errorf("the extent is %v", meta.Extent)
	}
	for _, row := range rows[:81] {
		checkWindow(t, r, rows, must(schemas.BoxOf(row.Geometry)))
	}
}

func TestExtremeValues(t *testing.T) {
	rows, rng := mixedRows(1, 700), rand.New(rand.NewPCG(1, 1))
	for i := range rows {
		rows[i].Attributes = []schemas.Attribute{
			{Name: "int", Value: schemas.IntValue([]int64{math.MinInt64, math.MaxInt64}[i%2] ^ rng.Int64N(1000))},
			{Name: "day", Value: schemas.DateValue([]int32{-719162, 2932896 - 999, 0}[rng.IntN(3)] + rng.Int32N(1000))},
			{Name: "float", Value: schemas.FloatValue([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1}[i%4])},
			{Name: "nan", Value: schemas.FloatValue(math.NaN())},
			{Name: "minus zero", Value: schemas.FloatValue(math.Copysign(0, -1))},
			{Name: "", Value: schemas.StringValue("")},
		}
	}
	roundTrip(t, &memory{}, 0, rows)
}

func TestNullAndEmptyGeometries(t *testing.T) {
	for _, geometries := range [][][]byte{{nil}, {emptyPolygon}, {nil, emptyPolygon, point(math.NaN(), math.NaN())}} {
		rows := mixedRows(2, 1500)
		for i := range rows {
			rows[i].Geometry = geometries[i%len(geometries)]
		}
		r, meta := roundTrip(t, &memory{}, manifest.NullCell, rows)
		for _, n := range slices.Concat(r.Groups(), allLeaves(r), []Node{{Box: meta.Extent}}) {
			if n.Box != schemas.NoBox() {
				t.Errorf("a node has the box %v", n.Box)
			}
		}
	}
}

func TestValuesThatFitNoColumn(t *testing.T) {
	st := &memory{}
	_, columns := encode([]schemas.Row{{Attributes: attributes("n", "1", "none", "", "f", "1.5", "t", "x")}})
	batches, _ := encode([]schemas.Row{{
		Geometry: point(0, 0), Attributes: attributes("new\"", "true", "t", "1.50", "f", "2", "n", "n/a")}})
	read := func(fields []string) (row schemas.Row, shown []string) {
		c := open(t, st, must(Write(t.Context(), st, "a", 0, columns, schemas.LonLat, batches))).Cursor(fields)
		if err := errors.Join(c.Seek(t.Context(), 0, 0), c.Row(0, &row)); err != nil {
			t.Fatal(err)
		}
		for _, a := range row.Attributes {
			shown = append(shown, fmt.Sprint(a.Name, " ", a.Value.Kind(), " ", a.Value))
		}
		return row, shown
	}
	want := []string{`n json "n/a"`, "f float 2", "t text 1.50", `new" json true`}
	row, got := read(nil)
	checkEqual(t, got, want)
	batches, _ = encode([]schemas.Row{row})
	_, got = read(nil)
	checkEqual(t, got, want)
	_, got = read([]string{"t", "n", "absent"})
	checkEqual(t, got, []string{want[0], want[2]})
	_, got = read([]string{})
	checkEqual(t, got, nil)
}

func TestMalformedRowsAreRefused(t *testing.T) {
	batches, columns := encode(mixedRows(1, 1))
	good := batches[0]
	row, _, _ := wire.CutFrame(good.Rows)
	notWKB, _ := encode([]schemas.Row{{Geometry: []byte("POINT")}})
	for name, b := range map[string]wire.Batch{
		"cut frame":     {Fields: good.Fields, Rows: good.Rows[:len(good.Rows)-1]},
		"cut row":       {Fields: good.Fields, Rows: wire.AppendFrame(nil, row[:len(row)-1])},
		"unknown field": {Rows: good.Rows},
		"not WKB":       notWKB[0],
	} {
		if _, err := Write(t.Context(), &memory{}, "a", 0, columns, schemas.LonLat, []wire.Batch{b}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestLeavesAreTightAndEven(t *testing.T) {
	const side = 256
	for name, place := range map[string]func(i int) []byte{
		"grid":       func(i int) []byte { return point(float64(i%side), float64(i/side)) },
		"coincident": func(int) []byte { return point(1, 1) },
	} {
		rows := make([]schemas.Row, side*side)
		for i := range rows {
			rows[i].Geometry = place(i)
		}
		st := &memory{}
		leaves, margin := allLeaves(open(t, st, write(t, st, 0, rows))), 0.0
		for _, leaf := range leaves {
			margin += leaf.Box.MaxX - leaf.Box.MinX + leaf.Box.MaxY - leaf.Box.MinY
			if leaf.Rows < leafRows/3 || leaf.Rows > leafRows*3/2 {
				t.Errorf("%s: a leaf has %d rows", name, leaf.Rows)
			}
		}
		if squares := 2 * side * math.Sqrt(float64(len(leaves))); margin > 1.1*squares {
			t.Errorf("%s: the leaves' margin is %.0f, and squares would have %.0f", name, margin, squares)
		}
	}
}

func TestHugeShapesGetSmallLeaves(t *testing.T) {
	rows, rng := mixedRows(3, 40), rand.New(rand.NewPCG(1, 1))
	for i := range rows {
		rows[i].Geometry = polygon(rng, float64(i), 0, 1, 8000)
	}
	if r, _ := roundTrip(t, &memory{}, 0, rows); len(allLeaves(r)) != len(rows) {
		t.Errorf("%d huge polygons share %d leaves", len(rows), len(allLeaves(r)))
	}
}

func TestManySparseColumns(t *testing.T) {
	rows := mixedRows(4, 2000)
	for i := range rows {
		rows[i].Attributes = attributes(fmt.Sprint("a", i%300), fmt.Sprint(i), fmt.Sprint("b", i%7), strings.Repeat("x", 1+i%50))
	}
	roundTrip(t, &memory{}, 0, rows)
}

func TestReadsFollowTheGap(t *testing.T) {
	rows := mixedRows(5, 20_000)
	window := schemas.Box{MinX: -1, MinY: -1, MaxX: 1, MaxY: 1}
	for _, test := range []struct{ gap, reads, percent int64 }{{0, 200, 15}, {4 << 10, 200, 40}, {8 << 20, 3, 200}} {
		st := &memory{gap: test.gap}
		r := open(t, st, write(t, st, 0, rows))
		checkWindow(t, r, rows, window)
		if reads, percent := st.reads.Load(), 100*st.bytesRead.Load()/int64(st.data.Len()); reads > test.reads || percent > test.percent {
			t.Errorf("gap %d: %d reads took %d%% of the file", test.gap, reads, percent)
		}
	}
}

func TestCursorsInAnyOrderAtOnce(t *testing.T) {
	for _, gap := range []int64{0, 3000, 50_000, 1 << 30} {
		st := &memory{gap: gap}
		meta := write(t, st, 0, mixedRows(6, 8000))
		var want []schemas.Origin
		if err := open(t, st, meta).Scan(t.Context(), func(r *schemas.Row) error { want = append(want, r.Origin); return nil }); err != nil {
			t.Fatal(err)
		}
		r := open(t, st, meta)
		var wg sync.WaitGroup
		for seed := range uint64(4) {
			wg.Go(func() { wander(t, r, want, rand.New(rand.NewPCG(seed, 0))) })
		}
		wg.Wait()
	}
}

// wander visits the leaves of the first group at random, and loads columns in varied order.
func wander(t *testing.T, r *Reader, want []schemas.Origin, rng *rand.Rand) {
	t.Helper()
	c, leaves := r.Cursor(nil), must(r.Leaves(0))
	defer c.Close()
	for range 50 {
		leaf, first := rng.IntN(len(leaves)), int64(0)
		for _, before := range leaves[:leaf] {
			first += before.Rows
		}
		if err := c.Seek(t.Context(), 0, leaf); err != nil {
			t.Error(err)
			return
		}
		i := rng.IntN(len(c.Boxes()))
		origin := want[int(first)+i]
		if rng.IntN(2) == 0 && must(c.Timestamp(i)) != origin.Timestamp {
			t.Error("wrong timestamp")
		}
		if rng.IntN(2) == 0 && !c.Boxes()[i].Covers(must(schemas.BoxOf(must(c.Geometry(i))))) {
			t.Error("wrong geometry")
		}
		var row schemas.Row
		if err := c.Row(i, &row); err != nil || row.Offset != origin.Offset || row.Row != origin.Row {
			t.Errorf("wrong row: %v", err)
		}
	}
}
