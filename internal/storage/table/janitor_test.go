package table

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestRetentionRunsFromReplacement(t *testing.T) {
	x, ctx, now := newIndex(t), t.Context(), time.Now().Truncate(time.Second)
	x.run(12)
	for v := range x.versions { // a commit a day, long ago
		at := now.Add(time.Duration(v-20) * 24 * time.Hour)
		check(t, os.Chtimes(x.st.Location(commitName(schemas.Version(v))), at, at))
	}
	j := NewJanitor(x.st, time.Hour)
	for v := 3; v <= 12; v++ {
		for oldest, after := range []time.Duration{45 * time.Minute, 61 * time.Minute} {
			oldest += v - 1
			j.now = func() time.Time { return now.Add(time.Duration(v-20)*24*time.Hour + after) }
			check(t, j.Tidy(ctx, x.head()))
			kept := map[string]bool{MasterName: true}
			for _, s := range x.versions[oldest:] {
				same(t, must(LoadVersion(ctx, x.st, s.Version)), s)
				whole(t, x.st, s)
				for path := range paths(s.Segments, s.Rejects) {
					kept[path] = true
				}
			}
			_, err := LoadVersion(ctx, x.st, schemas.Version(oldest-1))
			wantError(t, err, ErrNoVersion, "")
			if stored := names(t, x.st, "", manifest.RejectsFolder); len(stored) != len(kept) {
				t.Fatalf("keeping version %d on takes %d files, but there are %v", oldest, len(kept), stored)
			}
		}
	}
}

func TestJanitorDeletesOnlyWhatIsDead(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.run(2)
	staleGrid, listed := must(x.st.Read(ctx, MasterName)), x.head().Segments[0].Path
	x.run(1)
	check(t, x.st.Replace(ctx, MasterName, staleGrid))
	kept := []string{
		"notes.txt", "v1-mine.parquet", "_rejects/README", ".hidden", logFolder + "/00000000000000000001.crc",
		manifest.NewSegmentPath(4, 1, manifest.NewID()), manifest.NewSegmentPath(9, manifest.RejectCell, manifest.NewID()), store.TemporaryName(""),
	}
	dead := []string{
		manifest.NewSegmentPath(3, 1, manifest.NewID()), manifest.NewSegmentPath(1, manifest.RejectCell, manifest.NewID()),
		store.TemporaryName(""), store.TemporaryName(logFolder),
	}
	old := time.Now().Add(-time.Hour)
	for i, name := range slices.Concat(kept, dead) {
		check(t, x.st.Create(ctx, name, nil))
		if i != len(kept)-1 {
			check(t, os.Chtimes(x.st.Location(name), old, old))
		}
	}
	check(t, NewJanitor(x.st, 0).Tidy(ctx, x.versions[1]))
	stored := names(t, x.st, "", logFolder, manifest.RejectsFolder)
	for _, name := range slices.Concat(kept, dead, []string{listed}) {
		if is, want := slices.Contains(stored, name), !slices.Contains(dead, name); is != want {
			t.Errorf("%s: kept is %t, want %t", name, is, want)
		}
	}
}

func TestJanitorFreesAFullDisk(t *testing.T) {
	x := newIndex(t)
	x.run(3)
	full := storetest.NewFaulty(x.st, func(storetest.Op) storetest.Fault { return storetest.DiskFull })
	wantError(t, NewJanitor(full, 0).Tidy(t.Context(), x.head()), storetest.ErrInjected, "")
	if slices.Contains(names(t, x.st, ""), x.versions[1].Segments[0].Path) {
		t.Error("a retired segment is still there")
	}
	x.settle()
}

func TestWorkStaysFlat(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	counted := storetest.NewFaulty(x.st, nil)
	x.st, x.janitor = counted, NewJanitor(counted, time.Hour)
	cost := func(work func()) int {
		before := counted.Ops()
		work()
		return counted.Ops() - before
	}
	x.run(1)
	fresh := cost(func() { must(Load(ctx, x.st)) })
	if early, late := cost(func() { x.run(30) }), cost(func() { x.run(30) }); late > early {
		t.Errorf("30 commits took %d operations, and then %d", early, late)
	}
	x.run(7)
	if n := cost(func() { must(Load(ctx, x.st)) }); n > fresh {
		t.Errorf("Load took %d operations when fresh, and now %d", fresh, n)
	}
	if n := cost(func() { check(t, x.janitor.Tidy(ctx, x.head())) }); n > 0 {
		t.Errorf("an idle Tidy took %d operations", n)
	}
	counted.SetHook(func(op storetest.Op) storetest.Fault {
		if op.Kind.Changes() {
			t.Errorf("an idle tick did %+v", op)
		}
		return storetest.None
	})
	check(t, x.head().ReconcileMaster(ctx, x.st))
}

func TestUpkeepOnS3(t *testing.T) {
	st := must(store.Open(t.Context(), storetest.S3(t)))
	x := &index{t, st, NewJanitor(st, 0), []*Snapshot{must(Commit(t.Context(), st, nil, creation()))}}
	x.run(5)
	x.zombie(x.versions[2])
	x.wantRealOrExpired()
	x.settle()
}
