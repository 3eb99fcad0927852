package committer

import (
	"context"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// abandon frees the files of a plan that will never be committed, if id names one.
func (t *term) abandon(ctx context.Context, id string) {
	if id == "" {
		return
	}
	t.abandoned = append(t.abandoned[max(0, len(t.abandoned)-maxAbandoned):], id)
	ctx, cancel := lingering(ctx, time.Second)
	defer cancel()
	_, _ = t.deleteOrphans(ctx) // the next survey tries again
}

// deleteOrphans frees what failed plans wrote, without waiting out the retention: plans
// that fail for want of room would never get any. A file can be added only by the version
// in its name. So one for the head that the head lacks is dead, and so is one for the next
// version, if its plan was ours and we gave that up before we tried to commit it.
//
// It reports whether other files wait for the next version. Their plan may be a paused
// committer's, so they are dead only once that version exists.
func (t *term) deleteOrphans(ctx context.Context) (others bool, err error) {
	files, err := table.DataFiles(ctx, t.Store)
	if err != nil {
		return false, err
	}
	live := map[string]bool{}
	for _, s := range slices.Concat(t.head.Segments, t.head.Rejects) {
		live[s.Path] = true
	}
	var dead []string
	for _, name := range files {
		v, segment := manifest.SegmentVersion(name)
		switch {
		case !segment || live[name] || v < t.head.Version || v > t.head.Version+1:
		case v == t.head.Version, slices.ContainsFunc(t.abandoned, func(plan string) bool { return manifest.WrittenBy(name, plan) }):
			dead = append(dead, name)
		default:
			others = true
		}
	}
	if len(dead) > 0 {
		err = t.Store.Delete(ctx, dead...)
	}
	return others, err
}
