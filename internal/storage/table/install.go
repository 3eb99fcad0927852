package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// LogFiles lists all that the log's folder holds.
func LogFiles(ctx context.Context, st store.Store) ([]store.Entry, error) {
	return st.List(ctx, logFolder, "")
}

// Install copies s's log from one store to another, which has its segments already,
// in place of the log files in old.
//
// Whatever fails, the old index or the new one opens. After ErrSuperseded the log
// is someone else's, and names none of s's segments. After any other error it may.
func (s *Snapshot) Install(ctx context.Context, from, to store.Store, old []store.Entry) error {
	if len(old) == 0 {
		return s.copyCommits(ctx, from, to)
	}
	// A store cannot swap two folders. But readers start from the newest checkpoint, so
	// one of s beyond the old head hides all that is under it while the logs change places.
	cover := *s
	cover.Version = max(parseListing(old).head(), s.Version) + 2
	if err := cover.writeCheckpoint(ctx, to); err != nil {
		return err
	}
	// Listed again, since a committer may have got one more version in.
	under, err := LogFiles(ctx, to)
	if err != nil {
		return err
	}
	var names []string
	for _, file := range under {
		if file.Name != checkpointName(cover.Version) {
			names = append(names, file.Name)
		}
	}
	if err := to.Delete(ctx, names...); err != nil {
		return err
	}
	if err := s.copyCommits(ctx, from, to); err != nil {
		return errors.New(err.Error()) // never ErrSuperseded: the cover names s's segments
	}
	return to.Delete(ctx, checkpointName(cover.Version))
}

// copyCommits creates version 0 last, so that no reader takes a part of the log for the whole.
func (s *Snapshot) copyCommits(ctx context.Context, from, to store.Store) error {
	for v := s.Version; v >= 0; v-- {
		data, err := from.Read(ctx, commitName(v))
		if err != nil {
			return err
		}
		failure := to.Create(ctx, commitName(v), data)
		if !errors.Is(failure, fs.ErrExist) {
			if failure != nil {
				return failure
			}
			continue
		}
		stored, err := readInfo(ctx, to, v) // a retry may have met our own file
		if err != nil {
			return err
		}
		if stored.Index != s.Settings.ID {
			return errors.Join(fmt.Errorf("%w: another index has appeared at %s", ErrSuperseded, to.Location("")), s.deleteCommitsAfter(ctx, to, v))
		}
	}
	return nil
}

func (s *Snapshot) deleteCommitsAfter(ctx context.Context, st store.Store, v schemas.Version) (err error) {
	for v++; v <= s.Version && err == nil; v++ {
		err = st.Delete(ctx, commitName(v))
	}
	return err
}
