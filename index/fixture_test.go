package index

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture writes an index without a broker.
type fixture struct {
	t     testing.TB
	dir   string
	store store.Store
	head  *table.Snapshot
}

// newFixture commits rows to an index of that many cells, in that many versions.
func newFixture(t testing.TB, crs schemas.CRS, rows []schemas.Row, cellCount, versions int) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.store = must(store.Open(t.Context(), f.dir))
	var samples []cells.Sample
	for i := range rows {
		if b := boxOf(&rows[i]); !b.IsEmpty() {
			x, y := b.Center()
			samples = append(samples, cells.Sample{X: x, Y: y, Weight: 1})
		}
	}
	f.head = must(table.Commit(t.Context(), f.store, nil, table.Change{
		Settings: manifest.Settings{ID: manifest.NewID()},
		State:    manifest.State{Plan: manifest.NewID(), CRS: crs},
		Layout:   must(cells.Plan(cells.Default, samples, cellCount)),
	}))
	for v := range versions {
		f.commit(rows[v*len(rows)/versions : (v+1)*len(rows)/versions])
	}
	return f
}

func boxOf(row *schemas.Row) schemas.Box {
	if row.Geometry == nil {
		return schemas.NoBox()
	}
	return must(schemas.BoxOf(row.Geometry))
}

func (f *fixture) commit(rows []schemas.Row, remove ...manifest.Segment) {
	var encoder wire.RowEncoder
	byCell, locator := map[manifest.CellID][]byte{}, cells.NewLocator(f.head.Layout.Cells)
	for i := range rows {
		cell := locator.Best(boxOf(&rows[i]))
		byCell[cell] = wire.AppendFrame(byCell[cell], encoder.Append(nil, &rows[i].Shape, &rows[i].Origin))
	}
	change := table.Change{Settings: f.head.Settings, State: f.head.State, Layout: f.head.Layout, Remove: remove}
	change.State.Plan = manifest.NewID()
	change.State.Columns = change.State.Columns.Evolve(encoder.Fields(), typing.Rules{Complete: true})
	for cell, encoded := range byCell {
		batches := []wire.Batch{{Fields: wire.FieldNames(encoder.Fields()), Rows: encoded}}
		path := manifest.NewSegmentPath(f.head.Version+1, cell, manifest.NewID())
		change.Add = append(change.Add, must(segment.Write(f.t.Context(), f.store, path, cell, change.State.Columns, change.State.CRS, batches)))
	}
	f.head = must(table.Commit(f.t.Context(), f.store, f.head, change))
}

func (f *fixture) open() *Index {
	x := must(Open(f.t.Context(), f.dir))
	f.t.Cleanup(func() { _ = x.Close() })
	return x
}

// newRow makes a row that is known by its offset. Empty text is a null geometry.
func newRow(offset int, wkt string, attributes ...schemas.Attribute) schemas.Row {
	row := schemas.Row{Attributes: attributes}
	row.Offset, row.Timestamp = schemas.Offset(offset), int64(offset)
	if wkt != "" {
		var err error
		row.Geometry, _, err = geometry.AppendText(nil, []byte(wkt))
		if err != nil {
			panic(err)
		}
	}
	return row
}

// randomRows lie in -180..east by -90..90. Many coordinates are whole, so that
// shapes touch windows and coincide, and many are no float32.
func randomRows(r *rand.Rand, n int, east float64) []schemas.Row {
	rows := make([]schemas.Row, n)
	for i := range rows {
		x, y := randomNumber(r, -180, east-3), randomNumber(r, -90, 87)
		wkt := fmt.Sprintf("POINT(%v %v)", x, y)
		switch r.IntN(20) {
		case 0:
			wkt = []string{"", "POLYGON EMPTY", "POINT EMPTY"}[r.IntN(3)]
		case 1, 2, 3:
			wkt = fmt.Sprintf("LINESTRING(%v %v,%v %v)", x, y+3, x+3, y)
		case 4, 5, 6:
			wkt = fmt.Sprintf("POLYGON((%[1]v %[2]v,%[3]v %[2]v,%[1]v %[4]v,%[1]v %[2]v))", x, y, x+3, y+3)
		}
		rows[i] = newRow(i, wkt, schemas.Attribute{Name: "name", Value: schemas.StringValue(fmt.Sprint("row ", i))})
	}
	return rows
}

func randomNumber(r *rand.Rand, low, high float64) float64 {
	if r.IntN(2) == 0 {
		return low + float64(r.IntN(int(high-low)+1))
	}
	return low + r.Float64()*(high-low)
}

func collect(t testing.TB, x *Index, q Query) (rows []*Row) {
	t.Helper()
	for row, err := range x.Rows(t.Context(), q) {
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	if count, err := x.Count(t.Context(), q); err != nil || count != int64(len(rows)) {
		t.Fatalf("%s: counted %d (%v), but there are %d rows", show(q), count, err, len(rows))
	}
	return rows
}

func offsets(rows []*Row) (sorted []schemas.Offset) {
	for _, row := range rows {
		sorted = append(sorted, row.Offset)
	}
	slices.Sort(sorted)
	return sorted
}

func show(q Query) string {
	return fmt.Sprintf("window %v, intersects %.200q, nearest %v within %v, %v to %v, limit %d",
		q.Window, q.Intersects, q.Nearest, *cmp.Or(q.Within, new(-1.0)), q.Since.UnixMilli(), q.Until.UnixMilli(), q.Limit)
}
