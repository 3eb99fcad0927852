package table

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// sweepsPerRetention bounds how long a file outstays its retention.
	sweepsPerRetention = 8
	// temporaryAge is far longer than any write takes.
	temporaryAge = 10 * time.Minute
)

// Janitor writes checkpoints and deletes what has expired. It is not safe for
// concurrent use, but any number may tend one index: what a Janitor once found
// safe to delete stays so, however long it is paused.
type Janitor struct {
	st        store.Store
	retention time.Duration
	now       func() time.Time

	swept time.Time
	// checkpointed and packed are the newest versions known to be stored so.
	checkpointed, packed schemas.Version
}

// NewJanitor returns a Janitor that keeps each version readable for retention
// after the next one replaced it.
func NewJanitor(st store.Store, retention time.Duration) *Janitor {
	return &Janitor{st: st, retention: retention, now: time.Now}
}

// Tidy does the upkeep that is due, which is mostly little or none: call it after
// each commit and on idle ticks. After an error the index is whole, and the next
// call carries on.
func (j *Janitor) Tidy(ctx context.Context, head *Snapshot) error {
	sweep := j.now().Sub(j.swept) >= j.retention/sweepsPerRetention
	var err error
	if sweep || j.checkpointDue(head) {
		head, err = head.Refresh(ctx, j.st)
		if err != nil {
			return err
		}
	}
	// No step waits on another, so that a full disk does not stop the sweep that would free it.
	if behind := head.Version - j.packed; head.worthPacking() && (behind >= head.packInterval() || sweep && behind > 0) {
		err = j.pack(ctx, head)
	}
	if sweep {
		err = errors.Join(err, j.sweep(ctx, head))
	}
	if j.checkpointDue(head) {
		err = errors.Join(err, j.checkpoint(ctx, head))
	}
	return err
}

func (j *Janitor) checkpointDue(head *Snapshot) bool {
	return head.Version-j.checkpointed >= head.checkpointInterval()
}

func (j *Janitor) pack(ctx context.Context, head *Snapshot) error {
	data, err := head.pack()
	if err != nil {
		return err
	}
	if err := j.st.Replace(ctx, packedName, data); err != nil {
		return err
	}
	j.packed = head.Version
	return nil
}

func (j *Janitor) checkpoint(ctx context.Context, s *Snapshot) error {
	if err := s.writeCheckpoint(ctx, j.st); err != nil {
		return err
	}
	if err := s.raiseLastCheckpoint(ctx, j.st); err != nil {
		return err
	}
	j.checkpointed = max(j.checkpointed, s.Version)
	return nil
}

// sweep expires the versions before the horizon, which is the oldest that must stay readable.
func (j *Janitor) sweep(ctx context.Context, head *Snapshot) error {
	entries, err := j.st.List(ctx, logFolder, "")
	if err != nil {
		return err
	}
	log := parseListing(entries)
	j.checkpointed = max(j.checkpointed, log.lastCheckpoint())
	horizon, err := j.horizon(ctx, log, head)
	if err != nil {
		return err
	}
	// The log goes first, so that a version that loads has its segments. But they
	// go even if it cannot: a full disk has no room for a checkpoint until they do.
	err = errors.Join(j.sweepLog(ctx, log, horizon), j.sweepSegments(ctx, horizon), j.delete(ctx, j.temporaries(entries)))
	if err == nil {
		j.swept = j.now()
	}
	return err
}

func (j *Janitor) sweepLog(ctx context.Context, log listing, horizon *Snapshot) error {
	if horizon.Version <= 1 { // version 0 has no segments to lose
		return nil
	}
	expired := log.before(horizon.Version)
	if len(expired) == 0 { // but a paused Janitor may have named a checkpoint long gone
		return horizon.raiseLastCheckpoint(ctx, j.st)
	}
	if err := j.checkpoint(ctx, horizon); err != nil {
		return err
	}
	return j.delete(ctx, expired)
}

// horizon returns the version that was the head one retention ago.
func (j *Janitor) horizon(ctx context.Context, log listing, head *Snapshot) (*Snapshot, error) {
	cutoff := j.now().Add(-j.retention)
	for _, c := range slices.Backward(log.commits) {
		if c.version > head.Version || j.retention > 0 && c.Modified.After(cutoff) {
			continue
		}
		if c.version == head.Version {
			return head, nil
		}
		s, err := LoadVersion(ctx, j.st, c.version)
		if errors.Is(err, ErrNoVersion) { // a zombie's, or another Janitor is ahead
			break
		}
		return s, err
	}
	return beforeFirst(), nil
}

// before returns the names of the files before version v, oldest first.
func (l listing) before(v schemas.Version) (names []string) {
	for _, f := range slices.Concat(l.checkpoints, l.commits) {
		if f.version < v {
			names = append(names, f.Name)
		}
	}
	slices.Sort(names)
	return names
}

// sweepSegments deletes retired and orphan segments alike. A file can be added
// only by the version in its name. So if that version is at most the horizon and
// the horizon lacks the file, then no later version has it, or ever will.
func (j *Janitor) sweepSegments(ctx context.Context, horizon *Snapshot) error {
	live := paths(horizon.Segments, horizon.Rejects)
	var dead, doomed []string
	for _, folder := range []string{"", manifest.RejectsFolder} {
		entries, err := j.st.List(ctx, folder, "")
		if err != nil {
			return err
		}
		doomed = append(doomed, j.temporaries(entries)...)
		for _, e := range entries {
			if live[e.Name] {
				continue
			}
			if v, ours := manifest.SegmentVersion(e.Name); ours && v <= horizon.Version {
				dead = append(dead, e.Name)
			}
		}
	}
	if len(dead) > 0 {
		named, err := namedByMaster(ctx, j.st)
		if err != nil {
			return err
		}
		dead = slices.DeleteFunc(dead, func(name string) bool { return named[name] })
	}
	return j.delete(ctx, append(doomed, dead...))
}

func (j *Janitor) temporaries(entries []store.Entry) (names []string) {
	for _, e := range entries {
		if store.IsTemporary(e.Name) && j.now().Sub(e.Modified) > temporaryAge {
			names = append(names, e.Name)
		}
	}
	return names
}

func (j *Janitor) delete(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return j.st.Delete(ctx, names...)
}
