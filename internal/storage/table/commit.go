package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Change is the step from one version to the next.
type Change struct {
	// Settings, State and Layout are the next version's, whole. State.Plan must
	// be new, since it is how a commit is known again.
	Settings manifest.Settings
	State    manifest.State
	Layout   manifest.Layout
	// Add and Remove hold segments of any cell, RejectCell included.
	Add, Remove []manifest.Segment
}

// Commit creates the version after base, or version 0 if base is nil. The version
// is durable once Commit returns it.
//
// After ErrSuperseded, load the log to learn what it holds. After another error
// the version may exist or not, and calling again with the same change is safe.
func Commit(ctx context.Context, st store.Store, base *Snapshot, c Change) (*Snapshot, error) {
	if base == nil {
		base = beforeFirst()
	}
	v := base.Version + 1
	data, err := c.encode(base)
	if err != nil {
		return nil, fmt.Errorf("version %d cannot be committed: %w", v, err)
	}
	// What we are about to store must load.
	next, err := base.with(st, data)
	if err != nil {
		return nil, err
	}
	if err := base.checkBase(ctx, st); err != nil {
		return nil, err
	}
	if err := st.Create(ctx, commitName(v), data); err != nil {
		data, err = readBack(ctx, st, next, err)
		if err != nil {
			return nil, err
		}
		next, err = base.with(st, data) // an earlier call's bytes hold another time
		if err != nil {
			return nil, err
		}
	}
	// While we were paused, a successor may have committed v, gone on, and cleaned
	// v up. Then our create succeeded, but the version is not the index's.
	if zombie, err := checkpointAfter(ctx, st, v); err != nil {
		return nil, err
	} else if zombie {
		return nil, superseded(v)
	}
	return next, nil
}

func superseded(v schemas.Version) error {
	return fmt.Errorf("%w: another committer has reached version %d", ErrSuperseded, v)
}

// with returns s after one more commit.
func (s *Snapshot) with(st store.Store, commit []byte) (*Snapshot, error) {
	place := st.Location(commitName(s.Version + 1))
	actions, err := decodeCommit(place, commit)
	if err != nil {
		return nil, err
	}
	f := newFold(s)
	if err := f.apply(actions); err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	next, err := f.snapshot(s.Version + 1)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return next, nil
}

// checkBase keeps a commit out of a log that has dropped s, or that is another index's.
func (s *Snapshot) checkBase(ctx context.Context, st store.Store) error {
	if s.Version < 0 {
		log, err := listLog(ctx, st, 1)
		if err == nil && log.head() > 0 {
			return superseded(0)
		}
		return err
	}
	if err := s.checkStored(ctx, st); !errors.Is(err, errBroken) {
		return err
	}
	switch head, err := s.Refresh(ctx, st); {
	case err != nil:
		return err
	case head.Version == s.Version && head.identity() == s.identity(): // only its checkpoint is left
		return nil
	}
	return superseded(s.Version + 1)
}

// readBack returns the stored commit if it is want's, although Create failed.
func readBack(ctx context.Context, st store.Store, want *Snapshot, failure error) ([]byte, error) {
	name, exists := commitName(want.Version), errors.Is(failure, fs.ErrExist)
	data, err := st.Read(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && exists: // and was cleaned up since
		return nil, superseded(want.Version)
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure
	case err != nil:
		return nil, err
	}
	actions, err := decodeCommit(st.Location(name), data)
	if err != nil {
		return nil, err
	} else if actions[0].Info.identity != want.identity() {
		return nil, superseded(want.Version)
	}
	if !exists { // what failed may have been the sync, and a refused create syncs
		if err := st.Create(ctx, name, data); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return data, nil
}

// encode returns the commit that takes base through c.
func (c *Change) encode(base *Snapshot) ([]byte, error) {
	if err := c.validate(base); err != nil {
		return nil, err
	}
	add, addRejects := splitRejects(c.Add)
	remove, removeRejects := splitRejects(c.Remove)
	rejects, err := amend(base.Rejects, addRejects, paths(removeRejects))
	if err != nil {
		return nil, err
	}
	next := &Snapshot{Time: time.Now(), Settings: c.Settings, State: c.State, Layout: c.Layout, Rejects: rejects}
	info := commitInfo{
		identity: next.identity(), Parent: base.State.Plan, Timestamp: next.Time.UnixMilli(), Operation: "WRITE",
		Counts: Counts{Added: len(add), Removed: len(remove), NewRows: manifest.Total(add).Rows - manifest.Total(remove).Rows},
	}
	info.Counts.Rows, info.Counts.Segments = manifest.Total(base.Segments).Rows+info.Counts.NewRows, len(base.Segments)+len(add)-len(remove)
	compaction := len(remove) > 0 && info.Counts.NewRows == 0 && c.keepsData(base)
	if compaction {
		info.Operation = "OPTIMIZE"
	} else if base.Version < 0 {
		info.Operation = "CREATE TABLE"
	}

	var l actionList
	l.putChanges(base, next)
	for _, s := range remove {
		l.put(action{Remove: &removeFile{s.Path, info.Timestamp, !compaction}})
	}
	for _, s := range add {
		l.putAdd(next, s, !compaction)
	}
	if l.err != nil {
		return nil, l.err
	}
	return encodeCommit(info, l.actions)
}

func (c *Change) validate(base *Snapshot) error {
	if base.Version >= 0 && c.Settings.ID != base.Settings.ID {
		return errors.New("an index's id cannot change")
	}
	if len(paths(c.Add, c.Remove)) != len(c.Add)+len(c.Remove) {
		return errors.New("a segment is named twice")
	}
	for _, s := range c.Add {
		if v, ok := manifest.SegmentVersion(s.Path); ok && v <= base.Version {
			return fmt.Errorf("%s was meant for version %d, so clean-up may have deleted it", s.Path, v)
		}
	}
	return nil
}

// keepsData reports whether c neither reads the source nor alters a value.
// Streaming readers skip a commit that only moves rows between files.
func (c *Change) keepsData(base *Snapshot) bool {
	was, is := base.State, c.State
	return is.Records == was.Records && is.Replay == was.Replay && slices.Equal(is.Columns, was.Columns) &&
		slices.EqualFunc(is.Sources, was.Sources, func(a, b manifest.Progress) bool { return a.Range == b.Range })
}

// putChanges adds the actions, other than files, by which next differs from base.
func (l *actionList) putChanges(base, next *Snapshot) {
	first := base.Version < 0
	if first {
		l.put(protocolAction())
	}
	if first || !slices.Equal(base.State.Columns, next.State.Columns) && l.schema(base) != l.schema(next) {
		l.putMetadata(next)
	}
	if first || !reflect.DeepEqual(base.Settings, next.Settings) {
		l.putDomain(settingsDomain, next.Settings)
	}
	l.putDomain(stateDomain, timedState{next.Time.UnixMilli(), next.State})
	if first || !reflect.DeepEqual(base.Layout, next.Layout) {
		l.putDomain(layoutDomain, next.Layout)
	}
	if first || !reflect.DeepEqual(base.Rejects, next.Rejects) {
		l.putDomain(rejectsDomain, next.Rejects)
	}
}

func splitRejects(all []manifest.Segment) (segments, rejects []manifest.Segment) {
	for _, s := range all {
		if s.Cell == manifest.RejectCell {
			rejects = append(rejects, s)
		} else {
			segments = append(segments, s)
		}
	}
	return segments, rejects
}

func paths(lists ...[]manifest.Segment) map[string]bool {
	set := map[string]bool{}
	for _, list := range lists {
		for i := range list {
			set[list[i].Path] = true
		}
	}
	return set
}
