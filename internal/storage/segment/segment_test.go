package segment

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func appendFloats(dst []byte, floats ...float64) []byte {
	for _, f := range floats {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
	}
	return dst
}

func point(x, y float64) []byte { return appendFloats([]byte{1, 1, 0, 0, 0}, x, y) }

func round6(f float64) float64 { return math.Round(f*1e6) / 1e6 }

func polygon(rng *rand.Rand, x, y, radius float64, vertices int) []byte {
	wkb := binary.LittleEndian.AppendUint32([]byte{1, 3, 0, 0, 0, 1, 0, 0, 0}, uint32(vertices+1))
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		r := radius * (0.5 + rng.Float64()/2)
		wkb = appendFloats(wkb, round6(x+r*cos), round6(y+r*sin))
	}
	return append(wkb, wkb[13:29]...)
}

// mixedRows returns rows with every kind of column: dense, sparse, constant and repetitive.
func mixedRows(seed uint64, n int) []schemas.Row {
	rng := rand.New(rand.NewPCG(seed, 1))
	rows := make([]schemas.Row, n)
	for i := range rows {
		r := &rows[i]
		x, y := rng.NormFloat64()*20, rng.NormFloat64()*10
		r.Geometry = point(x, y)
		if rng.IntN(3) == 0 {
			r.Geometry = polygon(rng, x, y, rng.Float64(), 3+rng.IntN(9))
		}
		r.Origin = schemas.Origin{
			Partition: rng.Int32N(3), Offset: schemas.Offset(100 + i/2), Row: int32(i % 2), Timestamp: 1_700_000_000_000 + rng.Int64N(1e6),
		}
		if rng.IntN(2) == 0 {
			r.Key = fmt.Appendf([]byte{}, "%.*s", rng.IntN(3), "\x00\xffkey")
		}
		add := func(percent int, name string, v schemas.Value) {
			if rng.IntN(100) < percent {
				r.Attributes = append(r.Attributes, schemas.Attribute{Name: name, Value: v})
			}
		}
		add(100, "id", schemas.IntValue(int64(i)))
		add(90, "wide", schemas.IntValue(int64(rng.Uint64())))
		add(80, "few", schemas.IntValue(rng.Int64N(3)<<40))
		add(100, "same", schemas.IntValue(-7))
		add(70, "flag", schemas.BoolValue(rng.IntN(2) == 0))
		add(100, "true", schemas.BoolValue(true))
		add(95, "height", schemas.FloatValue(rng.NormFloat64()))
		add(100, "zero", schemas.FloatValue(math.Copysign(0, rng.NormFloat64())))
		add(50, "seen", schemas.TimeValue(time.UnixMicro(rng.Int64N(4e15)-2e15)))
		add(50, "day", schemas.DateValue(rng.Int32N(40000)-20000))
		add(100, "name", schemas.StringValue(fmt.Sprintf("é %d", rng.Uint32())))
		add(60, "kind", schemas.StringValue([]string{"", "road", "lake"}[rng.IntN(3)]))
		add(100, "source", schemas.StringValue("survey"))
		add(1, "blob", schemas.BytesValue(binary.AppendUvarint(nil, rng.Uint64())))
		add(30, "geometry", schemas.JSONValue(fmt.Appendf(nil, `{"a":[%d]}`, rng.IntN(1e6))))
	}
	return rows
}

// encode returns rows in batches of a thousand, and the columns that fit them.
func encode(rows []schemas.Row) (batches []wire.Batch, columns typing.Columns) {
	var attempts []typing.Census
	var row []byte
	for part := range slices.Chunk(rows, 1000) {
		var encoder wire.RowEncoder
		var b wire.Batch
		for i := range part {
			row = encoder.Append(row[:0], &part[i].Shape, &part[i].Origin)
			b.Rows = wire.AppendFrame(b.Rows, row)
		}
		b.Fields = wire.FieldNames(encoder.Fields())
		batches, attempts = append(batches, b), append(attempts, typing.Census{Fields: encoder.Fields()})
	}
	columns = columns.Evolve(typing.Sum(attempts...).Fields, typing.Rules{Complete: true})
	return batches, columns
}

func newStore(tb testing.TB) store.Store {
	tb.Helper()
	return must(store.Open(tb.Context(), tb.TempDir()))
}

func write(tb testing.TB, st store.Store, cell manifest.CellID, rows []schemas.Row) manifest.Segment {
	tb.Helper()
	batches, columns := encode(rows)
	return must(Write(tb.Context(), st, manifest.NewSegmentPath(1, cell, manifest.NewID()), cell, columns, schemas.LonLat, batches))
}

func open(tb testing.TB, st store.Store, meta manifest.Segment) *Reader {
	tb.Helper()
	r := must(Open(tb.Context(), st, meta))
	tb.Cleanup(func() { _ = r.Close() })
	return r
}

// show spells out a row, so that equal rows give equal text.
func show(r *schemas.Row) string {
	parts := make([]string, 0, len(r.Attributes))
	for _, a := range r.Attributes {
		parts = append(parts, a.Name+"="+a.Value.Kind().String()+":"+a.Value.String())
	}
	slices.Sort(parts)
	return fmt.Sprintf("%d/%d/%d at %d key %v %x: %x %s", r.Partition, r.Offset, r.Row, r.Timestamp, r.Key != nil, r.Key, r.Geometry, strings.Join(parts, " "))
}

func showAll(rows []schemas.Row, keep func(*schemas.Row) bool) (shown []string) {
	for i := range rows {
		if keep == nil || keep(&rows[i]) {
			shown = append(shown, show(&rows[i]))
		}
	}
	slices.Sort(shown)
	return shown
}

func scan(tb testing.TB, r *Reader) (shown []string, err error) {
	tb.Helper()
	err = r.Scan(tb.Context(), func(row *schemas.Row) error {
		shown = append(shown, show(row))
		return nil
	})
	slices.Sort(shown)
	return shown, err
}

// search visits the rows whose exact box meets window, reading only the leaves it must.
func search(tb testing.TB, r *Reader, window schemas.Box, visit func(*schemas.Row)) error {
	tb.Helper()
	c := r.Cursor(nil)
	defer c.Close()
	var row schemas.Row
	for g, group := range r.Groups() {
		if !group.Box.Intersects(window) {
			continue
		}
		leaves, err := r.Leaves(g)
		for l := 0; err == nil && l < len(leaves); l++ {
			if leaves[l].Box.Intersects(window) {
				err = searchLeaf(c, c.Seek(tb.Context(), g, l), window, &row, visit)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func searchLeaf(c *Cursor, err error, window schemas.Box, row *schemas.Row, visit func(*schemas.Row)) error {
	for i := 0; err == nil && i < len(c.Boxes()); i++ {
		if c.Boxes()[i].Intersects(window) {
			err = c.Row(i, row)
			if err == nil && meets(row, window) {
				visit(row)
			}
		}
	}
	return err
}

func meets(row *schemas.Row, window schemas.Box) bool {
	return row.Geometry != nil && must(schemas.BoxOf(row.Geometry)).Intersects(window)
}

func checkWindow(t *testing.T, r *Reader, rows []schemas.Row, window schemas.Box) {
	t.Helper()
	var got []string
	if err := search(t, r, window, func(row *schemas.Row) { got = append(got, show(row)) }); err != nil {
		t.Fatal(err)
	}
	slices.Sort(got)
	checkEqual(t, got, showAll(rows, func(row *schemas.Row) bool { return meets(row, window) }))
}

func checkEqual(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d rows, want %d:\n%.2000s", len(got), len(want), cmp.Diff(want[:min(len(want), 300)], got[:min(len(got), 300)]))
	}
}

// roundTrip writes rows, and checks that they verify and come back.
func roundTrip(t *testing.T, st store.Store, cell manifest.CellID, rows []schemas.Row) (*Reader, manifest.Segment) {
	t.Helper()
	meta := write(t, st, cell, rows)
	if err := Verify(t.Context(), st, meta); err != nil {
		t.Fatal(err)
	}
	r := open(t, st, meta)
	checkEqual(t, must(scan(t, r)), showAll(rows, nil))
	return r, meta
}

func TestEverySizeAgainstALinearScan(t *testing.T) {
	st, rng := newStore(t), rand.New(rand.NewPCG(1, 2))
	sizes := []int{255, 256, 257, 511, 512, 513, 1025, 1537, 5000, 60_000}
	for n := range 140 {
		sizes = append(sizes, n)
	}
	for _, n := range sizes {
		rows := mixedRows(uint64(n), n)
		r, _ := roundTrip(t, st, 0, rows)
		if n > 50_000 && len(r.Groups()) < 2 {
			t.Errorf("%d rows made one row group", n)
		}
		for range 5 {
			x, y, side := rng.NormFloat64()*20, rng.NormFloat64()*10, rng.ExpFloat64()*5
			checkWindow(t, r, rows, schemas.Box{MinX: x - side, MinY: y - side, MaxX: x + side, MaxY: y + side})
		}
	}
}
