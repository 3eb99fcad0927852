// Package staging lets a build make its index out of sight, and then put it in
// place whole. It knows an index only as files.
package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

const (
	logFolder = "_delta_log"
	master    = "_master.grid"
	prefix    = "_building-"
)

// Stage is a build's working folder. For a local index it lies inside the index's
// own folder, so that publishing is a matter of renames.
type Stage struct {
	// Scratch is a folder for whatever else the build needs on disk.
	Scratch string
	// Index is the folder to build in.
	Index string

	root     string
	location string
	target   store.Store
	// made has the folders that were created for the stage, deepest first.
	made []string
}

// Begin makes a stage for the index at location, and removes any that a killed build left.
func Begin(location string, target store.Store) (s *Stage, err error) {
	s = &Stage{location: location, target: target}
	parent := ""
	if s.local() {
		parent = location
		for dir := filepath.Clean(location); !exists(dir); dir = filepath.Dir(dir) {
			s.made = append(s.made, dir)
		}
		err = errors.Join(os.MkdirAll(location, 0o777), removeStages(location))
	}
	if err == nil {
		s.root, err = os.MkdirTemp(parent, prefix)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", location, err)
	}
	s.Scratch, s.Index = filepath.Join(s.root, "scratch"), filepath.Join(s.root, "index")
	return s, nil
}

func (s *Stage) local() bool { return !store.IsURL(s.location) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func removeStages(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Close removes the stage, and the index's folder too if nothing was published in a new one.
func (s *Stage) Close() error {
	err := os.RemoveAll(s.root)
	for _, dir := range s.made {
		_ = os.Remove(dir) // fails, as it should, on one that is not empty
	}
	return err
}

// Publish moves the segments into place, and then the log, which is what makes
// them an index. With replace, what is left of any other goes. After an error the
// new segments are removed, unless the log may name them.
func (s *Stage) Publish(ctx context.Context, segments []manifest.Segment, replace bool) error {
	var old []string
	if replace {
		var err error
		if old, err = s.list(ctx, s.target, isSegment, "", manifest.RejectsFolder); err != nil {
			return err
		}
	}
	var paths []string
	for _, segment := range segments {
		paths = append(paths, segment.Path)
	}
	move, moveLog := s.upload, s.uploadLog
	if s.local() {
		move, moveLog = s.rename, s.renameLog
	}
	if err := move(ctx, paths); err != nil {
		return errors.Join(err, s.target.Delete(context.WithoutCancel(ctx), paths...))
	}
	// From here on, finishing is quicker than undoing.
	ctx = context.WithoutCancel(ctx)
	if err := moveLog(ctx, replace); err != nil {
		if errors.Is(err, fs.ErrExist) {
			err = errors.Join(fmt.Errorf("another index has appeared at %s: %w", s.location, err), s.target.Delete(ctx, paths...))
		}
		return err
	}
	if grid, err := os.ReadFile(filepath.Join(s.Index, master)); err == nil {
		if err := s.target.Replace(ctx, master, grid); err != nil {
			return err
		}
	}
	return s.target.Delete(ctx, old...)
}

func isSegment(name string) bool {
	_, ours := manifest.SegmentVersion(name)
	return ours
}

func (*Stage) list(ctx context.Context, st store.Store, keep func(string) bool, folders ...string) (names []string, err error) {
	for _, folder := range folders {
		entries, err := st.List(ctx, folder, "")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if keep == nil || keep(entry.Name) {
				names = append(names, entry.Name)
			}
		}
	}
	return names, nil
}

func (s *Stage) rename(_ context.Context, paths []string) error {
	folders := map[string]bool{}
	for _, name := range paths {
		to := filepath.Join(s.location, name)
		folders[filepath.Dir(to)] = true
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(filepath.Join(s.Index, name), to)); err != nil {
			return err
		}
	}
	for _, made := range s.made {
		folders[filepath.Dir(made)] = true
	}
	for folder := range folders {
		if err := store.SyncFolder(folder); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) renameLog(_ context.Context, replace bool) error {
	log := filepath.Join(s.location, logFolder)
	if replace && exists(log) {
		if err := os.Rename(log, filepath.Join(s.root, "replaced")); err != nil {
			return err
		}
	}
	if err := os.Rename(filepath.Join(s.Index, logFolder), log); err != nil {
		return err
	}
	return store.SyncFolder(s.location)
}

func (s *Stage) upload(ctx context.Context, paths []string) error {
	for _, name := range paths {
		err := s.target.Write(ctx, name, func(w io.Writer) error {
			file, err := os.Open(filepath.Join(s.Index, name))
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = io.Copy(w, file)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// uploadLog creates the first version last, so that no reader takes a part for the whole.
func (s *Stage) uploadLog(ctx context.Context, replace bool) error {
	if replace {
		old, err := s.list(ctx, s.target, nil, logFolder)
		if err == nil {
			err = s.target.Delete(ctx, old...)
		}
		if err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(filepath.Join(s.Index, logFolder))
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		name := path.Join(logFolder, entry.Name())
		data, err := os.ReadFile(filepath.Join(s.Index, name))
		if err == nil {
			err = s.target.Create(ctx, name, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %s", s.target.Location(name), err.Error()) // unwrapped: the file may be ours
		}
	}
	return nil
}
