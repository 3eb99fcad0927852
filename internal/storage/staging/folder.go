package staging

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/shapeloom/shapeloom/internal/storage/table"
)

const (
	// claimName is a local index's work folder, and a remote one's lease.
	claimName       = ".shapeloom-build"
	temporaryPrefix = "shapeloom-build-"
	markerText      = "A build is running, or was killed.\n"
	lockName        = "shapeloom.lock"
)

// workFolder is a folder that one build has locked. The system drops the lock
// when the process ends, so one that is free is a dead build's.
type workFolder struct {
	path string
	lock *flock.Flock
}

// lockFolder makes the folder, or empties a dead build's.
func lockFolder(path string) (*workFolder, error) {
	entries, _ := os.ReadDir(path)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == lockName }) {
		return nil, fmt.Errorf("%s is in the way, and no build made it: move it", path)
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	f, err := tryLock(path)
	if err != nil {
		return nil, err
	}
	err = f.empty()
	if err == nil {
		// DuckDB reads hidden folders too, and would take our segments for the index's.
		err = os.WriteFile(filepath.Join(path, table.UnfinishedMarker), []byte(markerText), 0o666)
	}
	if err != nil {
		return nil, errors.Join(err, f.remove())
	}
	return f, nil
}

func tryLock(path string) (*workFolder, error) {
	lock := flock.New(filepath.Join(path, lockName), flock.SetPermissions(0o666))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrBusy
	}
	// A build that ended just now has deleted the file that we opened, and a third may hold a new one.
	held, _ := lock.Stat()
	named, _ := os.Stat(lock.Path())
	if !os.SameFile(held, named) {
		return nil, errors.Join(ErrBusy, lock.Close())
	}
	return &workFolder{path, lock}, nil
}

// newTemporaryFolder makes a work folder outside the index, and removes those of dead builds.
func newTemporaryFolder() (*workFolder, error) {
	// The marker is written under the lock, so a build that is just starting has none.
	markers, _ := filepath.Glob(filepath.Join(os.TempDir(), temporaryPrefix+"*", table.UnfinishedMarker))
	for _, marker := range markers {
		if dead, err := tryLock(filepath.Dir(marker)); err == nil {
			_ = dead.remove() // another user's, if it fails
		}
	}
	path, err := os.MkdirTemp("", temporaryPrefix)
	if err != nil {
		return nil, err
	}
	return lockFolder(path)
}

// empty deletes all but the lock.
func (f *workFolder) empty() error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range slices.Backward(entries) { // the marker last
		if entry.Name() != lockName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.path, entry.Name())))
		}
	}
	return err
}

func (f *workFolder) remove() error {
	if err := f.empty(); err != nil {
		return errors.Join(err, f.lock.Close())
	}
	// Deleted while it is held, so that nobody locks a file that is about to go. Windows
	// refuses that, and in turn refuses to delete one that another build has opened.
	open := os.Remove(f.lock.Path())
	err := f.lock.Close()
	if open != nil {
		_ = os.Remove(f.lock.Path())
	}
	_ = os.Remove(f.path) // fails if the next build has moved in
	return err
}
