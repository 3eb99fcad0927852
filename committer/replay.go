package committer

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

const replaysFolder = "_replays"

// Replay asks for a range's rows and rejects to be derived again. It travels
// through the store, so that whichever committer leads makes it one of its plans.
type Replay struct {
	ID   string                   `json:"id"`
	From map[int32]schemas.Offset `json:"from"`
	// To defaults, for each partition, to where the index ends when the plan is cut.
	To map[int32]schemas.Offset `json:"to,omitempty"`
	// Settings has the Format, Registry, CRS and Config to use from now on, and the
	// Mapper that the requester expects to do the work.
	Settings manifest.Settings `json:"settings"`
}

func replayPath(id string) string { return path.Join(replaysFolder, id+".json") }

// Submit queues the request. Its outcome appears in the index's State.
func (r *Replay) Submit(ctx context.Context, st store.Store) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return st.Replace(ctx, replayPath(r.ID), body)
}

// Withdraw removes the request. A plan already cut for it may still commit.
func (r *Replay) Withdraw(ctx context.Context, st store.Store) error {
	return st.Delete(ctx, replayPath(r.ID))
}

// nextReplay returns an open request, and removes those that have an outcome.
func nextReplay(ctx context.Context, st store.Store, head *table.Snapshot) (next *Replay, err error) {
	entries, err := st.List(ctx, replaysFolder, "")
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return a.Modified.Compare(b.Modified) })
	for _, entry := range entries {
		id, ours := strings.CutSuffix(path.Base(entry.Name), ".json")
		switch {
		case ours && head.State.Outcome(id) != nil:
			err = st.Delete(ctx, entry.Name)
		case ours && next == nil:
			next, err = readReplay(ctx, st, entry.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

func readReplay(ctx context.Context, st store.Store, name string) (r *Replay, err error) {
	body, err := st.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // withdrawn
	}
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", st.Location(name), err)
	}
	return r, nil
}

// cutReplay plans the open request, or says why it cannot be done.
func (s *surveyed) cutReplay() (*flight, error) {
	f, r := s.draft(), s.replay
	f.replay, f.plan.Replayed = r, manifest.Ranges{}
	settings := &f.plan.Settings
	settings.Format, settings.Registry, settings.CRS, settings.Config = r.Settings.Format, r.Settings.Registry, r.Settings.CRS, r.Settings.Config
	for _, p := range slices.Sorted(maps.Keys(r.From)) {
		if int(p) >= len(s.held) {
			return nil, fmt.Errorf("topic %s has no partition %d", s.source.Name, p)
		}
		if err := f.replayPartition(p, s.held[p]); err != nil {
			return nil, fmt.Errorf("topic %s, partition %d: %w", s.source.Name, p, err)
		}
	}
	// A segment wholly inside the range goes without being read.
	all := f.stored
	f.stored = nil
	for _, stored := range all {
		if covers(f.plan.Replayed, stored.Offsets) {
			f.dropped = append(f.dropped, stored)
		} else {
			f.stored = append(f.stored, stored)
		}
	}
	if !slices.ContainsFunc(f.stored, holdsRows) {
		f.state.Columns = nil
	}
	if crs := settings.CRS; crs != s.head.Settings.CRS && crs != f.state.CRS && !f.fresh() {
		return nil, fmt.Errorf("rows outside the range would stay in %.40s: replay the whole index to change its CRS", f.state.CRS)
	}
	return f, nil
}

func (f *flight) replayPartition(p int32, held schemas.Range) error {
	indexed := f.state.Sources[p].Range
	span := schemas.Range{Start: f.replay.From[p], End: indexed.End}
	if to, ok := f.replay.To[p]; ok {
		span.End = to
	}
	switch {
	case span.Len() == 0:
		return nil
	case span.Clip(held) != span:
		return fmt.Errorf("it holds offsets %v, not all of %v, so a replay would delete the only copy of some rows", held, span)
	case span.Start > indexed.End || span.End < indexed.Start:
		return fmt.Errorf("offsets %v do not touch the index's %v, and would leave a hole", span, indexed)
	}
	f.plan.Replayed[p] = span
	f.addSplit(schemas.Split{Partition: p, Start: span.Start, End: indexed.Start})
	f.addSplit(schemas.Split{Partition: p, Range: span.Clip(indexed), Again: true})
	f.addSplit(schemas.Split{Partition: p, Start: indexed.End, End: span.End})
	return nil
}

func covers(outer, inner manifest.Ranges) bool {
	for p, r := range inner {
		if r.Clip(outer[p]) != r {
			return false
		}
	}
	return len(inner) > 0
}

// refuse commits a version that only tells the requester why not.
func (s *surveyed) refuse(plan string, why error) commit {
	state := s.head.State
	state.Plan = plan
	state.AddOutcome(manifest.ReplayOutcome{ID: s.replay.ID, Refusal: strings.ToValidUTF8(why.Error(), "?")})
	return commit{base: s.head, change: table.Change{Settings: s.head.Settings, State: state, Layout: s.head.Layout}}
}
