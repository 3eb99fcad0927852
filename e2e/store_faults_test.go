package e2e

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// TestEveryStoreOperationFails takes one history through each of its store
// operations in turn, with each kind of fault, and then lets a healthy process finish.
func TestEveryStoreOperationFails(t *testing.T) {
	if testing.Short() || !testenv.Full() || !testkafka.Embedded() {
		t.Skip("its hundreds of runs test the local store, once, in .ci/run")
	}
	t.Parallel()
	for _, fault := range []storetest.Fault{storetest.Fail, storetest.LoseReply, storetest.Crash} {
		t.Run(string(fault)+" while creating", func(t *testing.T) {
			w := newWorld(t, 1)
			w.send(60)
			w.failEach(fault, t.TempDir())
		})
		t.Run(string(fault)+" while splitting and cleaning up", func(t *testing.T) {
			w := newWorld(t, 1)
			for range 2 {
				w.send(150)
				w.mustCatchUp(w.options())
			}
			w.send(200)
			w.failEach(fault, w.index)
			if head := w.head(); len(head.Layout.Cells) < 2 {
				t.Error("no cell has split")
			}
		})
	}
}

func (w *world) failEach(fault storetest.Fault, from string) {
	for ordinal := 0; ; ordinal++ {
		w.index = filepath.Join(w.TempDir(), "index")
		w.must(os.CopyFS(w.index, os.DirFS(from)))
		healthy := w.options()
		healthy.Retention, healthy.Log = 1, slog.New(slog.DiscardHandler)

		ctx, crash := context.WithCancel(w.ctx)
		var faulty *storetest.Faulty
		run := *w
		run.ctx = ctx
		wrap := func(st store.Store) store.Store {
			faulty = storetest.NewFaulty(st, storetest.At(ordinal, fault))
			go func() {
				select {
				case <-faulty.Crashed():
					crash()
				case <-ctx.Done():
				}
			}()
			return faulty
		}
		_, err := run.through(wrap).catchUp(healthy)
		crash()
		if err != nil && fault != storetest.Crash {
			w.Fatalf("operation %d: one fault ended the run: %v", ordinal, err)
		}
		w.mustCatchUp(healthy)
		w.check()
		if faulty.Ops() <= ordinal {
			if ordinal < 20 {
				w.Errorf("only %d operations", ordinal)
			}
			return
		}
	}
}

// Under the default retention, and with no commit to expire them.
func TestFailedPlansFilesDoNotPileUp(t *testing.T) {
	w := newWorld(t, 1)
	w.send(1000)
	w.mustCatchUp(w.options())
	crashed := manifest.NewSegmentPath(w.head().Version+1, 1, manifest.NewID())
	w.must(w.store().Replace(w.ctx, crashed, nil))
	live := len(w.head().Segments)

	var failing atomic.Bool
	var refused atomic.Int64
	failing.Store(true)
	w.send(100)
	p := w.through(func(st store.Store) store.Store {
		return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
			if op.Kind != storetest.Write || !failing.Load() {
				return storetest.None
			}
			refused.Add(1)
			return storetest.LoseReply
		})
	}).start(w.options())
	w.until("several plans have written files and failed", func() bool { return refused.Load() > 8 })
	w.until("their files are gone, and the crashed plan's too", func() bool {
		files, err := w.store().List(w.ctx, "", "v")
		return err == nil && len(files) <= live+3 && !slices.ContainsFunc(files, func(e store.Entry) bool { return e.Name == crashed })
	})
	failing.Store(false)
	w.caughtUp()
	w.must(p.stop())
	w.check()
}

func TestAStartOnAFullDiskFreesRetiredFiles(t *testing.T) {
	w := newWorld(t, 1)
	w.send(300)
	w.mustCatchUp(w.options())
	_, err := w.replay(w.options(), "earliest", "")
	w.must(err)
	w.send(10)
	var freed atomic.Bool
	options := w.options()
	options.Retention = 1
	w.through(func(st store.Store) store.Store {
		return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
			if _, segment := manifest.SegmentVersion(op.Name); segment && op.Kind == storetest.Delete {
				freed.Store(true)
			}
			if freed.Load() {
				return storetest.None
			}
			return storetest.DiskFull
		})
	}).mustCatchUp(options)
	w.check()
}

func TestAFullDiskIsRiddenOut(t *testing.T) {
	testenv.Long(t)
	w := newWorld(t, 2)
	var full atomic.Bool
	var refused atomic.Int64
	options := w.options()
	options.Retention = 1
	wrap := func(st store.Store) store.Store {
		return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
			if !full.Load() || !op.Kind.Writes() {
				return storetest.None
			}
			refused.Add(1)
			return storetest.DiskFull
		})
	}
	p := w.through(wrap).start(options)
	w.send(300)
	w.caughtUp()
	version := w.head().Version
	full.Store(true)
	w.send(300)
	w.until("several plans have failed", func() bool { return refused.Load() > 12 })
	if w.head().Version != version {
		t.Error("a version was committed on a full disk")
	}
	shuffle := protocol.NamesOf(w.head().Settings.ID).Shuffle
	failed, err := w.admin.ListEndOffsets(w.ctx, shuffle)
	w.must(err)
	w.until("the failed plans' records are trimmed", func() bool {
		starts, err := w.admin.ListStartOffsets(w.ctx, shuffle)
		return err == nil && starts[shuffle][1].Offset >= failed[shuffle][1].Offset
	})
	full.Store(false)
	w.caughtUp()
	w.until("the torn files are gone", func() bool {
		files, err := w.store().List(w.ctx, "", "v")
		return err == nil && len(files) == len(w.head().Segments)
	})
	w.must(p.stop())
	w.check()
}
