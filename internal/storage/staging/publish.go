package staging

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// Publish moves the built segments into place, and then the log, which is what makes
// them an index. Whatever fails, the old index or the new one opens, and the folder
// cannot be read as a plain dataset while it holds segments of both.
func (s *Stage) Publish(ctx context.Context, built *table.Snapshot) error {
	if err := s.checkClaim(ctx); err != nil {
		return err
	}
	// A deployment may have made an index here while we worked.
	if err := checkTarget(ctx, s.target, s.overwrite); err != nil {
		return err
	}
	oldLog, err := table.LogFiles(ctx, s.target)
	if err != nil {
		return err
	}
	oldFiles, err := table.DataFiles(ctx, s.target)
	if err != nil {
		return err
	}
	var paths []string
	for _, segment := range slices.Concat(built.Segments, built.Rejects) {
		paths = append(paths, segment.Path)
	}
	undo := func(cause error) error {
		ctx := context.WithoutCancel(ctx)
		err := s.target.Delete(ctx, paths...)
		if err == nil && !slices.Contains(oldFiles, table.UnfinishedMarker) {
			err = s.target.Delete(ctx, table.UnfinishedMarker)
		}
		return errors.Join(cause, err)
	}

	if err := table.Mark(ctx, s.target, table.UnfinishedMarker); err != nil {
		return undo(err)
	}
	if err := s.move(ctx, paths); err != nil {
		return undo(err)
	}
	// Moving takes long. Had another build taken over meanwhile, it would have deleted our segments.
	if err := s.checkClaim(ctx); err != nil {
		return errors.Join(err, s.target.Delete(context.WithoutCancel(ctx), paths...))
	}
	// From here on, finishing is quicker than undoing.
	ctx = context.WithoutCancel(ctx)
	err = built.Install(ctx, store.NewLocal(s.Index), s.target, oldLog)
	if errors.Is(err, table.ErrSuperseded) {
		return undo(err)
	}
	if err != nil {
		return err
	}
	if err := built.ReconcileMaster(ctx, s.target); err != nil {
		return err
	}
	return s.clear(ctx, slices.DeleteFunc(oldFiles, func(name string) bool { return name == table.UnfinishedMarker }))
}

func (s *Stage) checkClaim(ctx context.Context) error {
	if s.lease == nil {
		return nil // a lock cannot be lost
	}
	return s.lease.check(ctx)
}

// clear deletes the old index's files, and only then the marker.
func (s *Stage) clear(ctx context.Context, oldFiles []string) error {
	if len(oldFiles) > 0 {
		if err := s.target.Delete(ctx, oldFiles...); err != nil {
			return err
		}
		// A write syncs the folder, or a power cut could bring them back without the marker.
		if err := s.target.Replace(ctx, table.UnfinishedMarker, []byte(markerText)); err != nil {
			return err
		}
	}
	if err := s.target.Delete(ctx, table.UnfinishedMarker); err != nil || s.local == "" {
		return err
	}
	return store.SyncFolder(s.local)
}

func (s *Stage) move(ctx context.Context, paths []string) error {
	if s.local != "" {
		return s.rename(paths)
	}
	for _, name := range paths {
		if err := s.target.Write(ctx, name, func(w io.Writer) error { return copyFile(w, filepath.Join(s.Index, name)) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) rename(paths []string) error {
	folders := map[string]bool{}
	for _, name := range paths {
		to := filepath.Join(s.local, name)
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

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
