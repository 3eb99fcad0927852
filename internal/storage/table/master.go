package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// MasterName is the file that lists the newest version in SpatialHadoop's format.
const MasterName = "_master.grid"

func (s *Snapshot) renderGrid() []byte { return master.Append(nil, s.Segments) }

// compareMaster returns the newest version, what _master.grid should hold for it,
// and why the stored one differs, or nil.
func (s *Snapshot) compareMaster(ctx context.Context, st store.Store) (head *Snapshot, want []byte, stale, err error) {
	got, unread := st.Read(ctx, MasterName)
	if unread != nil && !errors.Is(unread, fs.ErrNotExist) {
		return nil, nil, nil, unread
	}
	head, err = s.Refresh(ctx, st)
	if err != nil {
		return nil, nil, nil, err
	}
	want = head.grid()
	if unread != nil {
		stale = errors.New("is missing")
	} else if !sameLines(got, want) {
		stale = fmt.Errorf("does not match version %d of the log", head.Version)
	}
	return head, want, stale, nil
}

// sameLines ignores order, which another engine's checkpoint does not keep.
func sameLines(a, b []byte) bool {
	sorted := func(text []byte) []string { return slices.Sorted(strings.Lines(string(text))) }
	return bytes.Equal(a, b) || len(a) == len(b) && slices.Equal(sorted(a), sorted(b))
}

// ReconcileMaster makes _master.grid list the newest version, which may be later than s.
func (s *Snapshot) ReconcileMaster(ctx context.Context, st store.Store) error {
	// Look again after each replace: while we were paused, a successor may have
	// written a newer list, which we have then overwritten.
	for {
		head, want, stale, err := s.compareMaster(ctx, st)
		if err != nil || stale == nil {
			return err
		}
		if err := st.Replace(ctx, MasterName, want); err != nil {
			return err
		}
		s = head
	}
}

// masterLag is how long a running committer is given to follow a commit with _master.grid.
const masterLag = time.Second

// CheckMaster returns an error that is ErrCorrupt unless _master.grid lists the
// newest version, which may be later than s.
func (s *Snapshot) CheckMaster(ctx context.Context, st store.Store) error {
	for start := time.Now(); ; time.Sleep(masterLag / 50) {
		head, _, stale, err := s.compareMaster(ctx, st)
		if err != nil || stale == nil {
			return err
		}
		if time.Since(head.Time) > masterLag || time.Since(start) > masterLag {
			return fmt.Errorf("%w: %s %w; a running committer rewrites it", ErrCorrupt, st.Location(MasterName), stale)
		}
		s = head
	}
}

// namedByMaster returns the paths that SpatialHadoop may still be sent to.
func namedByMaster(ctx context.Context, st store.Store) (map[string]bool, error) {
	data, err := st.Read(ctx, MasterName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	lines, err := master.Read(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", st.Location(MasterName), err)
	}
	named := make(map[string]bool, len(lines))
	for _, line := range lines {
		named[line.Path] = true
	}
	return named, nil
}
