package table

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

// fold applies a run of commits to a snapshot. It goes over the live segments,
// and decodes each domain, once however long the run.
type fold struct {
	base    *Snapshot
	domains map[string]string
	added   []manifest.Segment
	removed map[string]bool
}

func newFold(base *Snapshot) *fold {
	return &fold{base: base, domains: map[string]string{}, removed: map[string]bool{}}
}

func (f *fold) apply(actions []action) error {
	for _, a := range actions {
		switch {
		case a.Domain != nil:
			f.domains[a.Domain.Domain] = a.Domain.Configuration
		case a.Remove != nil:
			f.removed[a.Remove.Path] = true // for good, since no path is used twice
		case a.Add != nil:
			var segment manifest.Segment
			if err := json.Unmarshal([]byte(a.Add.Tags[segmentTag]), &segment); err != nil {
				return fmt.Errorf("the tags of %s: %w", a.Add.Path, err)
			}
			f.added = append(f.added, segment)
		}
	}
	return nil
}

// snapshot returns what has been applied, as version v.
func (f *fold) snapshot(v schemas.Version) (*Snapshot, error) {
	s := *f.base
	var state timedState
	err := errors.Join(
		decodeDomain(f, settingsDomain, &s.Settings), decodeDomain(f, stateDomain, &state),
		decodeDomain(f, layoutDomain, &s.Layout), decodeDomain(f, rejectsDomain, &s.Rejects),
	)
	if err != nil {
		return nil, err
	}
	s.Version, s.Time, s.State = v, time.UnixMilli(state.Timestamp), state.State
	s.Segments, err = amend(s.Segments, f.added, f.removed)
	return s.finish(), err
}

func (s *Snapshot) finish() *Snapshot {
	s.grid = sync.OnceValue(s.renderGrid)
	return s
}

func decodeDomain[T any](f *fold, name string, into *T) error {
	text, ok := f.domains[name]
	if !ok && f.base.Version >= 0 && name != stateDomain {
		return nil
	}
	var fresh T // since *into shares memory with the base
	if err := json.Unmarshal([]byte(text), &fresh); err != nil {
		return fmt.Errorf("domain %s: %w", name, err)
	}
	*into = fresh
	return nil
}

// amend returns live and added without removed, all of which must be among them.
func amend(live, added []manifest.Segment, removed map[string]bool) ([]manifest.Segment, error) {
	if len(added)+len(removed) == 0 {
		return live, nil
	}
	next := slices.DeleteFunc(slices.Concat(live, added), func(s manifest.Segment) bool { return removed[s.Path] })
	if absent := len(next) + len(removed) - len(live) - len(added); absent != 0 {
		return nil, fmt.Errorf("%d of the segments to remove are not live", absent)
	}
	if len(next) == 0 {
		return nil, nil
	}
	return slices.Clip(next), nil
}
