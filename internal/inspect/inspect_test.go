package inspect

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is an index on disk. Its version 1 has a cell on each side of 180 degrees, its
// version 2 a null geometry and two rejects, and its version 3 more rows in the first cell.
type fixture struct {
	Index
	t      *testing.T
	folder string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, folder: t.TempDir()}
	f.Store = must(store.Open(t.Context(), f.folder))
	west, east := schemas.Plane(), schemas.Plane()
	west.MaxX, east.MinX = 0, 0
	f.Snapshot = must(table.Commit(t.Context(), f.Store, nil, table.Change{
		Settings: manifest.Settings{ID: "id", Topic: "shapes", TopicID: "t1", CellSize: 1 << 20},
		State:    manifest.State{Plan: "first", CRS: schemas.LonLat},
		Layout:   manifest.Layout{Cells: []manifest.Cell{{ID: 1, Box: west}, {ID: 2, Box: east}}, NextID: 3},
	}))
	f.commit(4000, nil, f.write(1, points(0, 3000, -179)), f.write(2, points(3000, 4000, 170)))
	null := points(4000, 4001, 0)
	null[0].Geometry = nil
	f.commit(4003, nil, f.write(manifest.NullCell, null), f.write(manifest.RejectCell, []schemas.Row{
		{Shape: typing.RejectShape(schemas.Reject{Place: "a.csv:7", Reason: "bad \x1b[2J", Data: []byte("é\n\u009b\u202e\x7f\U000e0001")}), Offset: 4001, Key: []byte{}},
		{Shape: typing.RejectShape(schemas.Reject{Reason: "not \xff text", Data: []byte{0xff, 0}}), Offset: 4002, Key: []byte{0x80}, Timestamp: 1500},
	}))
	f.commit(4010, nil, f.write(1, points(4003, 4010, -179)))
	return f
}

// points returns a row for each offset, on a grid 9 degrees wide from x, and up to 50 high.
func points(start, end int, x float64) (rows []schemas.Row) {
	for i := start; i < end; i++ {
		rows = append(rows, schemas.Row{
			Geometry:   geometry.AppendPoint(nil, x+float64(i%10), float64(i%51)),
			Attributes: []schemas.Attribute{{Name: "bbox", Value: schemas.IntValue(int64(i))}, {Name: "na\x1bme", Value: schemas.StringValue(fmt.Sprint("n", i%5))}},
			Offset:     schemas.Offset(i),
		})
	}
	return rows
}

func pointColumns() typing.Columns {
	var encoder wire.RowEncoder
	row := points(0, 1, 0)[0]
	encoder.Append(nil, &row.Shape, &row.Origin)
	columns, _ := typing.Columns{}.Evolve(encoder.Fields())
	return columns
}

func (f *fixture) write(cell manifest.CellID, rows []schemas.Row) manifest.Segment {
	var encoder wire.RowEncoder
	var batch wire.Batch
	for i := range rows {
		batch.Rows = wire.AppendFrame(batch.Rows, encoder.Append(nil, &rows[i].Shape, &rows[i].Origin))
	}
	batch.Fields = wire.FieldNames(encoder.Fields())
	columns := pointColumns()
	if cell == manifest.RejectCell {
		columns = typing.RejectColumns()
	}
	path := manifest.NewSegmentPath(f.Version+1, cell)
	return must(segment.Write(f.t.Context(), f.Store, path, cell, columns, schemas.LonLat, []wire.Batch{batch}))
}

// commit adds a version that holds the offsets up to end, each a record unless edit says otherwise.
func (f *fixture) commit(end schemas.Offset, edit func(*manifest.State), add ...manifest.Segment) {
	state := manifest.State{
		Plan: manifest.NewID(), CRS: schemas.LonLat, Columns: pointColumns(), Records: int64(end),
		Sources: []manifest.Progress{{End: end}},
	}
	if edit != nil {
		edit(&state)
	}
	f.Snapshot = must(table.Commit(f.t.Context(), f.Store, f.Snapshot, table.Change{Settings: f.Settings, State: state, Layout: f.Layout, Add: add}))
	if err := f.ReconcileMaster(f.t.Context(), f.Store); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.folder, filepath.FromSlash(name)) }

func TestFiles(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		version schemas.Version
		window  *schemas.Box
		want    string
	}{
		{0, nil, ""},
		{1, nil, "v1-cell1 v1-cell2"},
		{3, nil, "v1-cell1 v1-cell2 v2-null v3-cell1"},
		{3, &schemas.Box{MinX: -180, MinY: -90, MaxX: 180, MaxY: 90}, "v1-cell1 v1-cell2 v3-cell1"},
		{3, &schemas.Box{MinX: 179, MinY: 50, MaxX: 180, MaxY: 90}, "v1-cell2"},
		{3, &schemas.Box{MinX: 175, MinY: 0, MaxX: -178, MaxY: 1}, "v1-cell1 v1-cell2"},
		{3, &schemas.Box{MinX: -160, MinY: 0, MaxX: 160, MaxY: 50}, ""},
	} {
		var out bytes.Buffer
		if err := must(Open(t.Context(), f.folder, &test.version)).WriteFiles(&out, test.window); err != nil {
			t.Fatal(err)
		}
		var names []string
		for line := range strings.Lines(out.String()) {
			name, _ := strings.CutPrefix(line, f.folder+string(filepath.Separator))
			names = append(names, name[:strings.LastIndex(name, "-")])
		}
		if slices.Sort(names); strings.Join(names, " ") != test.want {
			t.Errorf("version %d, window %v: got %v, want %s", test.version, test.window, names, test.want)
		}
	}
	if err := f.WriteFiles(new(bytes.Buffer), &schemas.Box{MinY: 1}); !errors.Is(err, ErrWindow) {
		t.Errorf("an upside-down window gave %v", err)
	}
}

func TestRejects(t *testing.T) {
	var out bytes.Buffer
	if err := newFixture(t).WriteRejects(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	want := `{"place":"a.csv:7","topic":"shapes","partition":0,"offset":4001,"row":0,"timestamp":"1970-01-01T00:00:00Z",` +
		`"reason":"bad \u001b[2J","key":"","data":"é\n\u009b\u202e\u007f\udb40\udc01"}` + "\n" +
		`{"topic":"shapes","partition":0,"offset":4002,"row":0,"timestamp":"1970-01-01T00:00:01.5Z",` +
		`"reason":"not � text","keyBase64":"gA==","dataBase64":"/wA="}` + "\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestStatus(t *testing.T) {
	f := newFixture(t)
	status := must(f.Status(t.Context()))
	status.setLag([]schemas.Range{{Start: 0, End: 5020}, {Start: 3, End: 5}})
	var text, encoded bytes.Buffer
	if err := errors.Join(status.WriteText(&text), status.WriteJSON(&encoded)); err != nil {
		t.Fatal(err)
	}
	squeezed := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{
		"version 3, committed", "rows 4,008 rejects 2", "in 4 segments", "extent -179,0,179,50", "CRS OGC:CRS84", "2 of 2 in use", "overlap 0.0%",
		"topic shapes: 4,010 records, 0 tombstones", "lag 1,012 offsets", `bbox_1 ("bbox" in the input) int na\u001bme text`,
		"LAG 0 [0, 4010) 1,010 1 [3, 3) 2", "WRITE 4,000 +2 -0",
	} {
		if !strings.Contains(squeezed, want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
	var decoded Status
	if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded.Rows != 4008 || *decoded.Lag != 1012 || decoded.Columns[1].Name != "na\x1bme" {
		t.Errorf("%v in:\n%s", err, &encoded)
	}

	empty := must(must(Open(t.Context(), f.folder, new(schemas.Version(0)))).Status(t.Context()))
	if err := errors.Join(empty.WriteText(&text), empty.WriteJSON(&text)); err != nil || empty.Extent != nil || len(empty.History) != 1 {
		t.Errorf("version 0 gave %+v, %v", empty, err)
	}
}

func TestCells(t *testing.T) {
	const far = math.MaxFloat64
	for _, test := range []struct {
		a, b    schemas.Box
		overlap float64
	}{
		{schemas.Box{MaxX: 2, MaxY: 2}, schemas.Box{MinX: 1, MinY: 1, MaxX: 3, MaxY: 3}, 1.0 / 8},
		{schemas.Box{MaxX: 2, MaxY: 2}, schemas.Box{MinY: 2, MaxX: 2, MaxY: 3}, 0},
		{schemas.Box{}, schemas.Box{MaxX: 1}, 0},
		{schemas.Plane(), schemas.Box{MaxX: far, MaxY: far}, 1.0 / 5},
	} {
		x := Index{Snapshot: &table.Snapshot{Segments: []manifest.Segment{
			{Cell: 1, Bytes: 10, Extent: test.a}, {Cell: 2, Bytes: 10, Extent: test.b}, {Cell: 2, Bytes: 20, Extent: test.b},
			{Cell: manifest.NullCell, Bytes: 99, Extent: schemas.NoBox()},
		}}}
		if got := x.cells(); got.Used != 2 || got.MinBytes != 10 || got.MaxBytes != 30 || got.Balance != 1.5 || !(math.Abs(got.Overlap-test.overlap) < 1e-9) {
			t.Errorf("%v and %v gave %+v", test.a, test.b, got)
		}
	}
}

func TestPrintedEdgesCoverTheExtent(t *testing.T) {
	for _, f := range []float64{0, -179, float64(float32(0.1)), float64(float32(-176.64604)), math.MaxFloat64} {
		low, high := must(strconv.ParseFloat(edge(f, -1), 64)), must(strconv.ParseFloat(edge(f, 1), 64))
		if low > f || high < f || high-low > math.Abs(f)*1e-6 {
			t.Errorf("%v is printed as %v and %v", f, low, high)
		}
	}
}
