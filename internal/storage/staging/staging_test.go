package staging

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// remote is a folder that staging takes for a bucket.
type remote struct{ store.Store }

func (remote) Location(name string) string { return "s3://bucket/" + name }

// commit makes an index with a segment for each of its versions after the first.
func commit(t *testing.T, st store.Store, id string, versions int) *table.Snapshot {
	t.Helper()
	change := table.Change{Settings: manifest.Settings{ID: id}, State: manifest.State{Plan: manifest.NewID()}}
	head, err := table.Commit(t.Context(), st, nil, change)
	must(t, err)
	for range versions {
		path := manifest.NewSegmentPath(head.Version+1, 1, manifest.NewID())
		must(t, st.Write(t.Context(), path, func(io.Writer) error { return nil }))
		change.State.Plan, change.Add = manifest.NewID(), []manifest.Segment{{Path: path, Cell: 1, Rows: 1, Extent: schemas.Box{}}}
		head, err = table.Commit(t.Context(), st, head, change)
		must(t, err)
	}
	return head
}

func build(t *testing.T, target store.Store, id string, overwrite bool) error {
	stage, err := Begin(t.Context(), target, overwrite)
	if err != nil {
		return err
	}
	return errors.Join(stage.Publish(t.Context(), commit(t, store.NewLocal(stage.Index), id, 1)), stage.Close())
}

// opens returns the id of the index in dir, and whether the folder holds just its segments.
func opens(t *testing.T, dir string) (id string, plain bool) {
	t.Helper()
	st := store.NewLocal(dir)
	head, err := table.Load(t.Context(), st)
	must(t, err)
	files, err := table.DataFiles(t.Context(), st)
	must(t, err)
	for _, s := range head.Segments {
		if !slices.Contains(files, s.Path) {
			t.Fatalf("index %s lacks %s", head.Settings.ID, s.Path)
		}
	}
	plain = len(files) == len(head.Segments)
	if !plain && !slices.Contains(files, table.UnfinishedMarker) && !slices.Contains(files, table.LiveMarker) {
		t.Fatalf("the folder reads as a dataset, but holds %v", files)
	}
	return head.Settings.ID, plain
}

func TestEveryStoreOperationOfABuildFails(t *testing.T) {
	testenv.Long(t)
	t.Setenv("TMPDIR", t.TempDir())
	for name, old := range map[string]func(*testing.T, store.Store){
		"nothing":       nil,
		"a built index": func(t *testing.T, st store.Store) { must(t, build(t, st, "old", false)) },
		"a live index": func(t *testing.T, st store.Store) {
			head := commit(t, st, "old", 3)
			must(t, table.Mark(t.Context(), st, table.LiveMarker))
			must(t, table.NewJanitor(st, 0).Tidy(t.Context(), head))
		},
	} {
		for _, fault := range []storetest.Fault{storetest.Fail, storetest.LoseReply, storetest.Crash} {
			t.Run(string(fault)+" over "+name, func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) { failEach(t, fault, old) })
			})
		}
	}
}

func failEach(t *testing.T, fault storetest.Fault, old func(*testing.T, store.Store)) {
	template := t.TempDir()
	if old != nil {
		old(t, store.NewLocal(template))
	}
	for ordinal := 0; ; ordinal++ {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(template)))
		healthy := remote{store.NewLocal(dir)}
		faulty := storetest.NewFaulty(healthy, storetest.At(ordinal, fault))
		failure := build(t, faulty, "new", old != nil)
		_, unopened := table.Load(t.Context(), healthy)
		if old != nil || unopened == nil {
			if id, plain := opens(t, dir); failure == nil && (id != "new" || !plain && fault != storetest.Crash) {
				t.Fatalf("operation %d: the build succeeded, but left index %s", ordinal, id)
			}
		}
		// Only a whole index needs --overwrite.
		must(t, build(t, healthy, "next", unopened == nil))
		must(t, table.CheckLog(t.Context(), healthy))
		checkpoints, _ := filepath.Glob(filepath.Join(dir, "_delta_log", "*.parquet"))
		if id, plain := opens(t, dir); id != "next" || !plain || len(checkpoints) > 0 {
			t.Fatalf("operation %d: the next build left index %s, and %v", ordinal, id, checkpoints)
		}
		if faulty.Ops() <= ordinal {
			if ordinal < 20 {
				t.Errorf("only %d operations", ordinal)
			}
			return
		}
	}
}

func TestASecondBuildIsRefused(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		for _, target := range []store.Store{store.NewLocal(t.TempDir()), remote{store.NewLocal(t.TempDir())}} {
			first, err := Begin(t.Context(), target, false)
			must(t, err)
			built := commit(t, store.NewLocal(first.Index), "first", 1)
			if err := build(t, target, "second", true); !errors.Is(err, ErrBusy) {
				t.Errorf("%s: got %v", target.Location(""), err)
			}
			must(t, errors.Join(first.Publish(t.Context(), built), first.Close()))
		}
	})
}

func TestOnlyADeadBuildsFilesAreCleared(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	synctest.Test(t, func(t *testing.T) {
		dir, bucket := t.TempDir(), t.TempDir()
		for dir, target := range map[string]store.Store{dir: store.NewLocal(dir), bucket: remote{store.NewLocal(bucket)}} {
			mine := []string{
				filepath.Join(dir, "_building-permits", "a"), filepath.Join(dir, "_building-2024", "index"),
				filepath.Join(dir, "_rejects", "v1-roads-0123456789abcdef.parquet"), filepath.Join(temporary, temporaryPrefix+"notes", "a"),
			}
			for _, path := range mine {
				must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o600)))
			}
			dead, err := Begin(t.Context(), target, false)
			must(t, err)
			commit(t, store.NewLocal(dead.Index), "dead", 1)
			must(t, dead.folder.lock.Close())
			if dead.lease != nil {
				dead.lease.stop()
			}

			must(t, build(t, target, "next", true))
			if exists(dead.folder.path) || exists(filepath.Join(dir, claimName)) || slices.ContainsFunc(mine, func(path string) bool { return !exists(path) }) {
				t.Errorf("%s: the dead build's folder is left, or a file of the user's is gone", target.Location(""))
			}
		}
	})
}

func TestAFolderOfTheUsersIsRefused(t *testing.T) {
	for _, name := range []string{"notes.txt", table.MasterName, "v1-roads-0123456789abcdef.parquet", claimName + "/notes.txt"} {
		target := store.NewLocal(t.TempDir())
		must(t, target.Replace(t.Context(), name, []byte("mine")))
		err := build(t, target, "new", true)
		kept, _ := target.Read(t.Context(), name)
		if err == nil || !strings.Contains(err.Error(), strings.Split(name, "/")[0]) || string(kept) != "mine" {
			t.Errorf("%s: got %v, and it holds %q", name, err, kept)
		}
	}
}

func TestAnIndexThatAppearsMeanwhileIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	stage, err := Begin(t.Context(), store.NewLocal(dir), false)
	must(t, err)
	defer stage.Close()
	commit(t, store.NewLocal(dir), "deployment", 0)
	err = stage.Publish(t.Context(), commit(t, store.NewLocal(stage.Index), "build", 1))
	if id, plain := opens(t, dir); err == nil || id != "deployment" || !plain {
		t.Errorf("got %v, and index %s", err, id)
	}
}

func TestABuildThatWasTakenForDeadStandsDown(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		healthy := remote{store.NewLocal(dir)}
		var paused *Stage
		var uploads int
		paused, err := Begin(t.Context(), storetest.NewFaulty(healthy, func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.Write {
				uploads++
			}
			if op.Kind == storetest.Write && uploads == 2 {
				paused.lease.stop()
				must(t, build(t, healthy, "successor", true))
			}
			return storetest.None
		}), true)
		must(t, err)
		err = errors.Join(paused.Publish(t.Context(), commit(t, store.NewLocal(paused.Index), "paused", 2)), paused.Close())
		if id, plain := opens(t, dir); !errors.Is(err, ErrBusy) || id != "successor" || !plain {
			t.Errorf("got %v, and index %s", err, id)
		}
	})
}
