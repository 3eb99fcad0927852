package committer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// commit makes a plan the next version. It returns errGoal too if that meets the goal.
func (c *committer) commit(ctx context.Context, a commit, began time.Time) (event, error) {
	c.enter("commit")
	// A process that is told to stop gets a moment to bring _master.grid in step.
	ctx, cancel := lingering(ctx, time.Second)
	defer cancel()
	if err := checkStored(ctx, c.Store, a.change.Add); err != nil {
		return nil, err
	}
	head, err := table.Commit(ctx, c.Store, a.base, a.change)
	if err != nil {
		return nil, fmt.Errorf("committing version %d: %w", a.base.Version+1, err)
	}
	goal := c.adopt(head)
	if !head.Settings.Built { // whose publication writes it
		c.maintain(ctx, "_master.grid", func() error { return head.ReconcileMaster(ctx, c.Store) })
	}
	now := c.publish(head)
	for _, w := range a.warnings {
		c.warn(w)
	}
	c.Log.Info("committed", "version", head.Version, "records", head.State.Records-a.base.State.Records,
		"rows", now.rows, "rejects", now.rejects, "segments", len(head.Segments), "took", time.Since(began).Round(10*time.Microsecond))
	return committed{head}, goal
}

// lingering returns a context that ends a while after ctx does.
func lingering(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// lookUps is how many files are looked for at once.
const lookUps = 32

// checkStored keeps out of the log a segment that was sealed somewhere else. A copy
// of an index has the same id, so its roles join the same groups and take our tasks.
func checkStored(ctx context.Context, st store.Store, segments []manifest.Segment) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(lookUps)
	for _, s := range segments {
		checks.Go(func() error {
			err := readLastByte(ctx, st, s)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("a reducer sealed %s, but %s lacks it: is one running on another copy of this index?", s.Path, st.Location(""))
			}
			return err
		})
	}
	return checks.Wait()
}

func readLastByte(ctx context.Context, st store.Store, s manifest.Segment) error {
	file, err := st.Open(ctx, s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.ReadAt(ctx, make([]byte, 1), s.Bytes-1)
}
