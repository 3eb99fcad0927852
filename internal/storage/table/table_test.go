package table

import (
	"errors"
	"math"
	"math/rand"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

func wantError(t *testing.T, err, class error, words string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %v with %q", err, class, words)
	}
}

func TestEveryVersionComesBack(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.janitor = NewJanitor(x.st, time.Hour)
	for range 35 {
		base := x.head()
		c := step(base)
		x.commit(c)
		all := slices.DeleteFunc(slices.Concat(base.Segments, base.Rejects, c.Add), func(s manifest.Segment) bool {
			return paths(c.Remove)[s.Path]
		})
		want := &Snapshot{Version: base.Version + 1, Time: x.head().Time, Settings: c.Settings, State: c.State, Layout: c.Layout}
		want.Segments, want.Rejects = splitRejects(all)
		same(t, x.head(), want)
		same(t, must(Load(ctx, x.st)), want)
		same(t, must(loadHead(ctx, x.st)), want)
	}
	for _, s := range x.versions {
		same(t, must(LoadVersion(ctx, x.st, s.Version)), s)
		same(t, must(s.Refresh(ctx, x.st)), x.head())
		whole(t, x.st, s)
	}
	if must(x.head().Refresh(ctx, x.st)) != x.head() {
		t.Error("an unchanged head was loaded again")
	}
	if n := len(must(listLog(ctx, x.st, 0)).checkpoints); n != 3 {
		t.Errorf("%d checkpoints, want 3", n)
	}
	for _, v := range []schemas.Version{-1, 36} {
		_, err := LoadVersion(ctx, x.st, v)
		wantError(t, err, ErrNoVersion, "keeps versions 0 to 35")
	}
	check(t, CheckLog(ctx, x.st))
}

// Every field is filled by reflection, so one that is added to schemas and left
// out of an encoding fails here.
func TestEncodingsKeepEveryField(t *testing.T) {
	x, ctx, random := newIndex(t), t.Context(), rand.New(rand.NewSource(1))
	c := unchanged(x.head())
	for range 20 {
		segment, _ := quick.Value(reflect.TypeFor[manifest.Segment](), random)
		c.Add = append(c.Add, segment.Interface().(manifest.Segment))
	}
	layout, _ := quick.Value(reflect.TypeFor[manifest.Layout](), random)
	c.Layout, c.Add[19].Cell = layout.Interface().(manifest.Layout), manifest.RejectCell
	s := must(Commit(ctx, x.st, x.head(), c))
	want := &Snapshot{Version: 1, Time: s.Time, Settings: c.Settings, State: c.State, Layout: c.Layout, Segments: c.Add[:19], Rejects: c.Add[19:]}
	check(t, s.writeCheckpoint(ctx, x.st))
	same(t, s, want)
	same(t, must(readCheckpoint(ctx, x.st, 1)), want)
	same(t, unpack(must(s.pack())), want)
}

func TestCommitHoldsOnlyWhatChanged(t *testing.T) {
	x := newIndex(t)
	x.run(3)
	untyped := unchanged(x.head())
	untyped.State.Columns = append(slices.Clip(untyped.State.Columns), schemas.Column{Name: "later", Field: "later"})
	x.commit(untyped)
	rewrite := func(edit func(*Change)) {
		c := unchanged(x.head())
		c.Remove, c.Add = x.head().Segments, []manifest.Segment{fakeSegment(x.head(), 1, 14)}
		edit(&c)
		x.commit(c)
	}
	rewrite(func(c *Change) { c.State.Replay.ID, c.Settings.Format.Name = "again", "wkt" })
	rewrite(func(c *Change) { c.State.Columns = typing.Columns{{Name: "column 1", Type: schemas.Float}} })
	for v, want := range []string{
		"protocol metaData settings state layout rejects",
		"metaData state layout rejects add",
		"state rejects add",
		"state rejects moved moved moved",
		"state",
		"settings state remove add",
		"metaData state remove add",
	} {
		var got []string
		for _, a := range must(readCommit(t.Context(), x.st, schemas.Version(v)))[1:] {
			got = append(got, describe(a))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("version %d holds %v, want %s", v, got, want)
		}
	}
	history := must(History(t.Context(), x.st, 4))
	want := Summary{3, x.versions[3].Time, x.versions[3].State.Plan, "OPTIMIZE", Counts{Added: 1, Removed: 2, Rows: 14, Segments: 1}}
	if len(history) != 4 || history[3] != want {
		t.Errorf("history is %+v, want it to end in %+v", history, want)
	}
}

func describe(a action) string {
	switch {
	case a.Protocol != nil:
		return "protocol"
	case a.Metadata != nil:
		return "metaData"
	case a.Domain != nil:
		return strings.TrimPrefix(a.Domain.Domain, "shapeloom.")
	case a.Add != nil && a.Add.DataChange:
		return "add"
	case a.Remove != nil && a.Remove.DataChange:
		return "remove"
	}
	return "moved"
}

func TestOneRacerWins(t *testing.T) {
	st, ctx := store.NewLocal(t.TempDir()), t.Context()
	var head *Snapshot
	for range 5 {
		var racers errgroup.Group
		won := make(chan *Snapshot, 8)
		for range cap(won) {
			c := creation()
			if head != nil {
				c = step(head)
			}
			racers.Go(func() error {
				s, err := Commit(ctx, st, head, c)
				if err == nil {
					won <- s
				} else if !errors.Is(err, ErrSuperseded) {
					return err
				}
				return nil
			})
		}
		check(t, racers.Wait())
		if len(won) != 1 {
			t.Fatalf("%d racers won", len(won))
		}
		head = <-won
		same(t, must(Load(ctx, st)), head)
	}
}

func TestCommitRefusesBadChanges(t *testing.T) {
	x := newIndex(t)
	x.run(2)
	head := x.head()
	fresh := fakeSegment(head, 1, 1)
	for words, edit := range map[string]func(*Change){
		"id cannot change":    func(c *Change) { c.Settings.ID = "other" },
		"named twice":         func(c *Change) { c.Add = []manifest.Segment{fresh, fresh} },
		"meant for version 2": func(c *Change) { c.Add = []manifest.Segment{fakeSegment(x.versions[1], 1, 1)} },
		"are not live":        func(c *Change) { c.Remove = []manifest.Segment{fresh} },
		"NaN":                 func(c *Change) { c.Layout.Cells = []manifest.Cell{{Box: schemas.Box{MinX: math.NaN()}}} },
	} {
		c := unchanged(head)
		edit(&c)
		_, err := Commit(t.Context(), x.st, head, c)
		wantError(t, err, nil, words)
	}
	same(t, must(Load(t.Context(), x.st)), head)
}

func TestDeletedAndReplacedIndex(t *testing.T) {
	for _, versions := range []int{-1, 1, 3, 4, 5} {
		x, ctx := newIndex(t), t.Context()
		x.run(4)
		old, want := x.head(), ErrNoIndex
		check(t, os.RemoveAll(x.st.Location("")))
		if versions >= 0 {
			x.versions, want = []*Snapshot{must(Commit(ctx, x.st, nil, creation()))}, ErrReplaced
			x.run(versions)
		}
		before := names(t, x.st, "", logFolder)
		_, err := old.Refresh(ctx, x.st)
		wantError(t, err, want, x.st.Location(""))
		_, err = Commit(ctx, x.st, old, step(old))
		wantError(t, err, want, "")
		wantError(t, old.ReconcileMaster(ctx, x.st), want, "")
		wantError(t, NewJanitor(x.st, 0).Tidy(ctx, old), want, "")
		if after := names(t, x.st, "", logFolder); !slices.Equal(before, after) {
			t.Errorf("the old index's committer changed %v into %v", before, after)
		}
	}
}

func TestMaster(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.run(2)
	check(t, x.versions[0].CheckMaster(ctx, x.st))
	grid := string(must(x.st.Read(ctx, MasterName)))
	if strings.Count(grid, "\n") != 2 || !strings.Contains(grid, x.head().Segments[1].Path) {
		t.Fatalf("%s holds %q", MasterName, grid)
	}
	first, second, _ := strings.Cut(grid, "\n")
	check(t, x.st.Replace(ctx, MasterName, []byte(second+first+"\n")))
	check(t, x.head().CheckMaster(ctx, x.st))
	check(t, x.st.Replace(ctx, MasterName, []byte("2"+grid[1:])))
	wantError(t, x.head().CheckMaster(ctx, x.st), ErrCorrupt, "does not match version 2")
	check(t, x.st.Delete(ctx, MasterName))
	wantError(t, x.head().CheckMaster(ctx, x.st), ErrCorrupt, "is missing")
	check(t, x.versions[0].ReconcileMaster(ctx, x.st))
	if got := string(must(x.st.Read(ctx, MasterName))); got != grid {
		t.Errorf("reconciled to %q, want %q", got, grid)
	}
}

func TestStatisticsAreFiniteAndCover(t *testing.T) {
	stats := statisticsOf(manifest.Segment{Extent: schemas.Box{MinX: 0.1, MinY: -0.7, MaxX: 0.7, MaxY: 2}, MaxTime: 1500})
	low, high := stats.Min.Box, stats.Max.Box
	if low.MinX > 0.1 || low.MinY > -0.7 || high.MaxX < 0.7 || high.MaxY != 2 || float64(float32(low.MinX)) != low.MinX ||
		stats.Max.Timestamp != "1970-01-01T00:00:01.500Z" {
		t.Errorf("got %+v and %+v, %s", low, high, stats.Max.Timestamp)
	}
	for _, extent := range []schemas.Box{schemas.NoBox(), schemas.Plane()} {
		stats := statisticsOf(manifest.Segment{Extent: extent, MinTime: math.MinInt64, MaxTime: 1 << 60})
		if stats.Min != (bounds{}) || stats.Max != (bounds{}) || (stats.NullCount.Box == nil) != extent.IsEmpty() {
			t.Errorf("%v gives %+v", extent, stats)
		}
	}
}
