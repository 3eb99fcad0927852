package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/store"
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
	// What a zombie leaves lies before a checkpoint that starts the run.
	run := log.run()
	if len(run) < len(log.commits) && newest(log.checkpoints, run[0].version) != run[0].version {
		return fmt.Errorf("%w: %w: %s is missing", ErrCorrupt, errBroken, st.Location(commitName(run[0].version-1)))
	}
	// A file that has gone since the listing has expired.
	for _, f := range run {
		if _, err := readCommit(ctx, st, f.version); err != nil && !errors.Is(err, errBroken) {
			return err
		}
	}
	for _, f := range log.checkpoints {
		if _, err := readCheckpoint(ctx, st, f.version); err != nil && !errors.Is(err, errBroken) {
			return err
		}
	}
	return nil
}
