package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
)

// turn is all that a committer does with the store for one plan. It returns the
// version if Commit did, whatever failed after.
func turn(ctx context.Context, st store.Store, c Change, base *Snapshot) (*Snapshot, error) {
	if err := writeFiles(ctx, st, c.Add...); err != nil {
		return nil, err
	}
	next, err := Commit(ctx, st, base, c)
	if err != nil {
		return nil, err
	}
	if err := next.ReconcileMaster(ctx, st); err != nil {
		return next, err
	}
	return next, NewJanitor(st, 0).Tidy(ctx, next)
}

func (x *index) clone(t *testing.T) *index {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(x.st.Location(""))))
	st := store.NewLocal(dir)
	return &index{t, st, NewJanitor(st, 0), slices.Clone(x.versions)}
}

// settle does what a new leader would, and fails unless only the head is left, whole.
func (x *index) settle() {
	x.t.Helper()
	ctx, head := x.t.Context(), x.head()
	same(x.t, must(Load(ctx, x.st)), head)
	same(x.t, must(loadHead(ctx, x.st)), head)
	whole(x.t, x.st, head)
	j := NewJanitor(x.st, 0)
	j.now = func() time.Time { return time.Now().Add(time.Hour) }
	check(x.t, errors.Join(head.ReconcileMaster(ctx, x.st), j.Tidy(ctx, head), CheckLog(ctx, x.st)))
	want := slices.AppendSeq([]string{MasterName, commitName(head.Version), checkpointName(head.Version), lastCheckpointName, packedName},
		maps.Keys(paths(head.Segments, head.Rejects)))
	got := names(x.t, x.st, "", logFolder, manifest.RejectsFolder)
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		x.t.Fatalf("the index holds %v, want %v", got, want)
	}
	if last := string(must(x.st.Read(ctx, lastCheckpointName))); last != fmt.Sprintf(`{"version":%d,"size":%d}`, head.Version, 6+len(head.Segments)) {
		x.t.Fatalf("_last_checkpoint is %s at version %d", last, head.Version)
	}
}

// eachOperation runs test with every ordinal, until it reports that the ordinal was not reached.
func eachOperation(t *testing.T, test func(t *testing.T, ordinal int) (reached bool)) {
	ordinal := 0
	for reached := true; reached && !t.Failed(); ordinal++ {
		t.Run(fmt.Sprint(ordinal), func(t *testing.T) { reached = test(t, ordinal) })
	}
	if ordinal < 3 {
		t.Errorf("only %d operations ran", ordinal)
	}
}

func TestFailEachOperation(t *testing.T) {
	start := newIndex(t)
	start.run(2) // so that the next step compacts, and leaves files and log to clean up
	for _, fault := range storetest.Faults() {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			eachOperation(t, func(t *testing.T, ordinal int) bool {
				x, ctx := start.clone(t), t.Context()
				faulty, c := storetest.NewFaulty(x.st, storetest.At(ordinal, fault)), step(x.head())
				told, _ := turn(ctx, faulty, c, x.head())
				stored := must(Load(ctx, x.st))
				whole(t, x.st, stored)
				switch {
				case told != nil:
					same(t, stored, told)
				case stored.Version == x.head().Version:
					same(t, stored, x.head())
				default: // it went through unknown to the committer, who may try again
					same(t, must(Commit(ctx, x.st, x.head(), c)), stored)
				}
				x.versions = append(x.versions, stored)
				x.run(1)
				x.settle()
				return faulty.Ops() > ordinal
			})
		})
	}
}

func TestLostReplyIsACommit(t *testing.T) {
	x, creates := newIndex(t), 0
	faulty := storetest.NewFaulty(x.st, func(op storetest.Op) storetest.Fault {
		if op.Kind == storetest.Create {
			creates++
			if creates == 1 {
				return storetest.LoseReply
			}
		}
		return storetest.None
	})
	same(t, must(Commit(t.Context(), faulty, x.head(), step(x.head()))), must(Load(t.Context(), x.st)))
	if creates != 2 {
		t.Error("a commit whose sync may have failed was not synced again")
	}
}

// interrupt runs meanwhile before one operation, as if the caller were paused there.
func interrupt(st store.Store, ordinal int, meanwhile func()) *storetest.Faulty {
	return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
		if op.Ordinal == ordinal {
			meanwhile()
		}
		return storetest.None
	})
}

func TestPauseCommitterAtEachOperation(t *testing.T) {
	start := newIndex(t)
	start.run(2)
	eachOperation(t, func(t *testing.T, ordinal int) bool {
		x, ctx, base := start.clone(t), t.Context(), start.head()
		paused := interrupt(x.st, ordinal, func() {
			x.versions = append(x.versions, must(Load(ctx, x.st)))
			x.run(4)
		})
		told, err := turn(ctx, paused, step(base), base)
		if paused.Ops() <= ordinal {
			return false
		}
		if err != nil && !errors.Is(err, ErrSuperseded) {
			t.Fatal(err)
		}
		if told != nil && !slices.ContainsFunc(x.versions, func(s *Snapshot) bool { return s.identity() == told.identity() }) {
			t.Fatal("a zombie was told that it had committed")
		}
		check(t, x.head().CheckMaster(ctx, x.st))
		x.wantRealOrExpired()
		x.settle()
		return true
	})
}

func (x *index) wantRealOrExpired() {
	x.t.Helper()
	ctx := x.t.Context()
	for _, s := range x.versions {
		same(x.t, must(s.Refresh(ctx, x.st)), x.head())
		if got, err := LoadVersion(ctx, x.st, s.Version); !errors.Is(err, ErrNoVersion) {
			same(x.t, must(got, err), s)
		}
	}
	for _, summary := range must(History(ctx, x.st, 100)) {
		if !slices.ContainsFunc(x.versions, func(s *Snapshot) bool { return s.State.Plan == summary.Plan }) {
			x.t.Fatalf("the history holds a zombie's version %d", summary.Version)
		}
	}
}

// zombie writes what a committer that wakes after clean-up would, before it stands down.
func (x *index) zombie(base *Snapshot) {
	c := creation()
	if base.Version >= 0 {
		c = step(base)
	}
	check(x.t, x.st.Create(x.t.Context(), commitName(base.Version+1), must(c.encode(base))))
}

func TestZombieVersionsAreNeverRead(t *testing.T) {
	x := newIndex(t)
	x.janitor = NewJanitor(x.st, 0)
	x.run(3)
	for _, base := range []*Snapshot{beforeFirst(), x.versions[1], x.versions[0]} {
		x.zombie(base)
		x.wantRealOrExpired()
		check(t, CheckLog(t.Context(), x.st))
	}
	_, err := Commit(t.Context(), x.st, nil, creation())
	wantError(t, err, ErrSuperseded, "")
	x.settle()
}

func TestPauseReaderAtEachOperation(t *testing.T) {
	start := newIndex(t)
	start.janitor = NewJanitor(start.st, time.Hour)
	start.run(2)
	start.janitor = nil
	start.run(2)
	for name, read := range map[string]func(context.Context, store.Store) (*Snapshot, error){
		"load": Load, "log": loadHead, "refresh": start.versions[3].Refresh,
		"version": func(ctx context.Context, st store.Store) (*Snapshot, error) { return LoadVersion(ctx, st, 4) },
	} {
		t.Run(name, func(t *testing.T) {
			eachOperation(t, func(t *testing.T, ordinal int) bool {
				x := start.clone(t)
				paused := interrupt(x.st, ordinal, func() {
					x.run(2)
					x.zombie(x.versions[3])
				})
				if got, err := read(t.Context(), paused); name != "version" || !errors.Is(err, ErrNoVersion) {
					check(t, err)
					same(t, got, x.versions[max(got.Version, 4)])
				}
				return paused.Ops() > ordinal
			})
		})
	}
}
