// Package staging lets one build at a time make its index out of sight, and then
// put it in place whole. It deletes only what a build made.
package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// ErrBusy means that another build is making the same index.
var ErrBusy = errors.New("another build is running")

// Stage is a build's working folder. For a local index it lies inside the index's
// own folder, so that publishing is a matter of renames.
type Stage struct {
	// Scratch is a folder for whatever else the build needs on disk.
	Scratch string
	// Index is the folder to build in.
	Index string

	target    store.Store
	overwrite bool
	// local is the target's folder, or "" if it is remote.
	local  string
	folder *workFolder
	lease  *lease
	// made has the folders that were created for the stage, deepest first.
	made []string
}

// Begin claims target for this build, and clears what a killed one left. It
// refuses to replace an index unless overwrite is set.
func Begin(ctx context.Context, target store.Store, overwrite bool) (*Stage, error) {
	s := &Stage{target: target, overwrite: overwrite}
	// Before the claim, so that a refusal writes nothing.
	err := checkTarget(ctx, target, overwrite)
	if err != nil {
		return nil, err
	}
	err = s.claim(ctx)
	if err == nil {
		err = checkTarget(ctx, target, overwrite) // a build may have ended meanwhile
	}
	if errors.Is(err, ErrBusy) {
		err = fmt.Errorf("%w at %s: wait for it, or name another index", ErrBusy, target.Location(""))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Scratch, s.Index = filepath.Join(s.folder.path, "scratch"), filepath.Join(s.folder.path, "index")
	return s, nil
}

func (s *Stage) claim(ctx context.Context) (err error) {
	location := s.target.Location("")
	if store.IsURL(location) {
		s.lease, err = takeLease(ctx, s.target)
		if err == nil {
			s.folder, err = newTemporaryFolder()
		}
		return err
	}
	s.local = location
	for dir := location; !exists(dir); dir = filepath.Dir(dir) {
		s.made = append(s.made, dir)
	}
	s.folder, err = lockFolder(filepath.Join(location, claimName))
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", location, err)
	}
	return store.Probe(ctx, s.target)
}

// checkTarget makes sure that a build would destroy nothing unasked.
func checkTarget(ctx context.Context, target store.Store, overwrite bool) error {
	_, err := table.Load(ctx, target)
	noIndex, damaged := errors.Is(err, table.ErrNoIndex), errors.Is(err, table.ErrCorrupt)
	if err != nil && !noIndex && !damaged {
		return err
	}
	if err != nil && !overwrite {
		// A first build that was killed while it published has left nothing of value.
		_, unmarked := target.Read(ctx, table.UnfinishedMarker)
		_, unlisted := target.Read(ctx, table.MasterName)
		overwrite = unmarked == nil && errors.Is(unlisted, fs.ErrNotExist)
	}
	switch {
	case noIndex:
		return table.CheckVacant(ctx, target, overwrite)
	case !overwrite:
		return fmt.Errorf("%s is an index already: pass --overwrite to replace it", target.Location(""))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Close removes the stage, and the index's folder too if nothing was published in a new one.
func (s *Stage) Close() (err error) {
	if s.folder != nil {
		err = s.folder.remove()
	}
	if s.lease != nil {
		s.lease.release()
	}
	for _, dir := range s.made {
		_ = os.Remove(dir) // fails, as it should, on one that is not empty
	}
	return err
}
