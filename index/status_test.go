package index

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// history is an index on disk. Its version 1 has a cell on each side of 180 degrees, its
// version 2 a null geometry and two rejects, and its version 3 more rows in the first cell.
type history struct {
	*table.Snapshot
	Store  store.Store
	t      *testing.T
	folder string
}

func newHistory(t *testing.T) *history {
	t.Helper()
	f := &history{t: t, folder: t.TempDir()}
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
	columns := typing.Columns{}.Evolve(encoder.Fields(), typing.Rules{Complete: true})
	return columns
}

func (f *history) write(cell manifest.CellID, rows []schemas.Row) manifest.Segment {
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
	path := manifest.NewSegmentPath(f.Version+1, cell, manifest.NewID())
	return must(segment.Write(f.t.Context(), f.Store, path, cell, columns, schemas.LonLat, []wire.Batch{batch}))
}

// commit adds a version that holds the offsets up to end, each a record unless edit says otherwise.
func (f *history) commit(end schemas.Offset, edit func(*manifest.State), add ...manifest.Segment) {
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

func (f *history) path(name string) string { return filepath.Join(f.folder, filepath.FromSlash(name)) }

func TestFiles(t *testing.T) {
	f := newHistory(t)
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
		var names []string
		for _, line := range must(must(OpenVersion(t.Context(), f.folder, test.version)).Files(test.window)) {
			name, _ := strings.CutPrefix(line, f.folder+string(filepath.Separator))
			names = append(names, name[:strings.LastIndex(name, "-")])
		}
		slices.Sort(names)
		if strings.Join(names, " ") != test.want {
			t.Errorf("version %d, window %v: got %v, want %s", test.version, test.window, names, test.want)
		}
	}
	if _, err := must(Open(t.Context(), f.folder)).Files(&schemas.Box{MinY: 1}); !errors.Is(err, ErrQuery) {
		t.Errorf("an upside-down window gave %v", err)
	}
}

func TestRetiredFilesAreTheSegmentsThatAVersionLacks(t *testing.T) {
	f := newHistory(t)
	orphan, rejects := f.write(1, points(4010, 4020, -179)), f.write(manifest.RejectCell, points(4020, 4021, 0))
	for _, other := range []string{"LIVE-INDEX-read-it-as-a-Delta-table.parquet", "notes.txt"} {
		if err := os.WriteFile(f.path(other), []byte("not a segment"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := must(must(Open(t.Context(), f.folder)).Status(t.Context()))
	if s.RetiredFiles != 2 || s.RetiredBytes != orphan.Bytes+rejects.Bytes {
		t.Errorf("%d retired files of %d bytes, want 2 of %d", s.RetiredFiles, s.RetiredBytes, orphan.Bytes+rejects.Bytes)
	}
	if s := must(must(OpenVersion(t.Context(), f.folder, 2)).Status(t.Context())); s.RetiredFiles != 3 {
		t.Errorf("version 2 lacks %d files, want 3", s.RetiredFiles)
	}
}

func TestRejectsStopWhenTold(t *testing.T) {
	x := must(Open(t.Context(), newHistory(t).folder))
	for reject, err := range x.Rejects(t.Context()) {
		if err != nil || reject.Offset != 4001 {
			t.Errorf("got %+v, %v", reject, err)
		}
		break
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
		x := newView(&table.Snapshot{Segments: []manifest.Segment{
			{Cell: 1, Bytes: 10, Extent: test.a}, {Cell: 2, Bytes: 10, Extent: test.b}, {Cell: 2, Bytes: 20, Extent: test.b},
			{Cell: manifest.NullCell, Bytes: 99, Extent: schemas.NoBox()},
		}})
		if got := x.cells(); got.Used != 2 || got.MinBytes != 10 || got.MaxBytes != 30 || got.Balance != 1.5 || !(math.Abs(got.Overlap-test.overlap) < 1e-9) {
			t.Errorf("%v and %v gave %+v", test.a, test.b, got)
		}
	}
}

// NewHistory returns the folder of a history, for the tests of what is printed.
func NewHistory(t *testing.T) string { return newHistory(t).folder }
