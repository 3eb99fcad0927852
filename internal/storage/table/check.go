package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// CheckLog reads every commit and checkpoint that is kept, most of which Load
// passes over but other engines and time travel need. It returns an error that
// is ErrCorrupt for a gap or a damaged file.
func CheckLog(ctx context.Context, st store.Store) error {
	if _, err := loadHead(ctx, st); err != nil {
		return err
	}
	log, err := listLog(ctx, st, 0)
	if err != nil {
		return err
	}
	// A file that has gone since the listing has expired.
	for _, f := range log.run() {
		if _, err := readCommit(ctx, st, f.version); err != nil && !errors.Is(err, errBroken) {
			return err
		}
	}
	for _, f := range log.checkpoints {
		if _, err := readCheckpoint(ctx, st, f.version); err != nil && !errors.Is(err, errBroken) {
			return err
		}
	}
	return log.checkGap(ctx, st)
}

// checkGap tells a lost commit from the gaps that zombies and clean-up leave.
func (l listing) checkGap(ctx context.Context, st store.Store) error {
	run := l.run()
	if len(run) == len(l.commits) {
		return nil
	}
	first := run[0].version
	if newest(l.checkpoints, first) == first { // the horizon
		return nil
	}
	if _, err := readInfo(ctx, st, first-1); err == nil {
		return nil // a listing in no order can miss a commit that is made meanwhile
	}
	info, err := readInfo(ctx, st, first)
	if err == nil { // is the commit after the gap real?
		err = checkReal(ctx, st, first, info.identity)
	}
	if err == nil { // and has the one before it outlasted any clean-up under way?
		_, err = readInfo(ctx, st, newest(l.commits, first-1))
	}
	if err == nil {
		return fmt.Errorf("%w: %w: %s is missing", ErrCorrupt, errBroken, st.Location(commitName(first-1)))
	} else if errors.Is(err, errBroken) {
		return nil
	}
	return err
}
