package table

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t testing.TB, got, want *Snapshot) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Snapshot{}), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("snapshots differ (-want +got):\n%s", diff)
	}
}

func creation() Change {
	return Change{
		Settings: manifest.Settings{ID: manifest.NewID(), Topic: "shapes", CellSize: 1 << 20, Layout: "str"},
		State:    manifest.State{Plan: manifest.NewID()},
	}
}

// fakeSegment describes a file meant for the version after base.
func fakeSegment(base *Snapshot, cell manifest.CellID, rows int64) manifest.Segment {
	x, at := rand.Float64()*100, schemas.Offset(base.State.Records)
	return manifest.Segment{
		Path: manifest.NewSegmentPath(base.Version+1, cell, manifest.NewID()), Cell: cell, Rows: rows, Bytes: 1, Weight: 100 * rows,
		Extent:  schemas.Box{MinX: x, MinY: -x, MaxX: x + 1, MaxY: x},
		Offsets: manifest.Ranges{0: {Start: at, End: at + 5}, 1: {Start: at, End: at + 1}, 3: {Start: 0, End: 1}},
		MinTime: 1_700_000_000_000, MaxTime: 1_700_000_000_999, Checksum: rand.Uint32(), Tail: 7, TailChecksum: rand.Uint32(),
	}
}

func unchanged(base *Snapshot) Change {
	c := Change{Settings: base.Settings, State: base.State, Layout: base.Layout}
	c.State.Plan = manifest.NewID()
	return c
}

// step returns the next change of a script that in turn appends, compacts,
// rejects, splits a cell and adds a column.
func step(base *Snapshot) Change {
	c, v := unchanged(base), base.Version+1
	if v%3 == 0 {
		c.Remove = slices.Concat(base.Segments[:2], base.Rejects)
		c.Add = []manifest.Segment{fakeSegment(base, 1, manifest.Total(base.Segments[:2]).Rows)}
		return c
	}
	c.State.Records += 10
	c.Add = []manifest.Segment{fakeSegment(base, 1, 7), fakeSegment(base, manifest.RejectCell, 3)}
	if v%4 == 1 {
		cell := manifest.Cell{ID: c.Layout.NextID, Box: schemas.Plane()}
		c.Layout = manifest.Layout{Cells: append(slices.Clip(c.Layout.Cells), cell), NextID: cell.ID + 1}
		name := fmt.Sprint("column ", v)
		c.State.Columns = append(slices.Clip(c.State.Columns), schemas.Column{Name: name, Field: name, Type: schemas.Int})
	}
	return c
}

func writeFiles(ctx context.Context, st store.Store, segments ...manifest.Segment) error {
	for _, s := range segments {
		err := st.Write(ctx, s.Path, func(w io.Writer) error {
			_, err := w.Write([]byte("x"))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// index is a well-behaved committer, and every version that it has made.
type index struct {
	t        testing.TB
	st       store.Store
	janitor  *Janitor
	versions []*Snapshot
}

func newIndex(t testing.TB) *index {
	st := store.NewLocal(t.TempDir())
	return &index{t: t, st: st, versions: []*Snapshot{must(Commit(t.Context(), st, nil, creation()))}}
}

func (x *index) head() *Snapshot { return x.versions[len(x.versions)-1] }

func (x *index) commit(c Change) {
	x.t.Helper()
	ctx := x.t.Context()
	check(x.t, writeFiles(ctx, x.st, c.Add...))
	x.versions = append(x.versions, must(Commit(ctx, x.st, x.head(), c)))
	check(x.t, x.head().ReconcileMaster(ctx, x.st))
	if x.janitor != nil {
		check(x.t, x.janitor.Tidy(ctx, x.head()))
	}
}

func (x *index) run(steps int) {
	x.t.Helper()
	for range steps {
		x.commit(step(x.head()))
	}
}

func names(t testing.TB, st store.Store, folders ...string) (all []string) {
	for _, folder := range folders {
		for _, e := range must(st.List(t.Context(), folder, "")) {
			all = append(all, e.Name)
		}
	}
	return all
}

// whole fails unless every file of s exists.
func whole(t testing.TB, st store.Store, s *Snapshot) {
	t.Helper()
	stored := names(t, st, "", manifest.RejectsFolder)
	for path := range paths(s.Segments, s.Rejects) {
		if !slices.Contains(stored, path) {
			t.Fatalf("version %d has lost %s", s.Version, path)
		}
	}
}
