package committer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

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
